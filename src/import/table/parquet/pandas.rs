//! What pandas says of a table, in the JSON that pyarrow and fastparquet store under the key `pandas`.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::fields::{Field, Source};
use super::value::{LeafType, SECOND};

/// The name under which pyarrow stores an index that has none. A range that has none gets it too.
const UNNAMED_INDEX: &str = "__index_level_0__";

/// What pandas says of a column.
#[derive(Clone, Debug, Default)]
pub(crate) struct ColumnMetadata {
    pub index: Option<Level>,
    pub is_categorical: bool,
    /// Whether its categories have an order.
    pub is_ordered: bool,
}

/// A level of the index.
#[derive(Clone, Debug)]
pub(crate) struct Level {
    /// Counted from 0.
    pub number: usize,
    /// It differs from the name of its field where a column has that too.
    pub name: Option<String>,
}

/// A `RangeIndex`, which is stored nowhere else.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct RangeIndex {
    pub field: String,
    pub is_named: bool,
    pub start: i64,
    pub step: i64,
    pub len: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Metadata {
    /// By the names of their fields.
    pub columns: HashMap<String, ColumnMetadata>,
    pub range: Option<RangeIndex>,
}

/// Reads the metadata, and gives the fields that are durations their unit.
pub(super) fn read(text: &str, fields: &mut [Field]) -> Result<Metadata, serde_json::Error> {
    // Python writes a number that JSON lacks where one is among a table's `attrs`.
    let lenient = |_| serde_json::from_str(&text.replace(" NaN", " 0").replace("[NaN", "[0").replace("Infinity", "0"));
    let json: Json = serde_json::from_str(text).or_else(lenient)?;
    let list = |key: &str| json[key].as_array().into_iter().flatten();
    let mut metadata = Metadata::default();
    let mut columns = HashMap::new();
    for column in list("columns") {
        let Some(field) = name(&column["field_name"]).or_else(|| name(&column["name"])) else { continue };
        let is_categorical = column["pandas_type"] == "categorical";
        let is_ordered = column["metadata"]["ordered"] == true;
        metadata.columns.insert(field.clone(), ColumnMetadata { index: None, is_categorical, is_ordered });
        columns.insert(field, column);
    }
    for Field { name, source } in fields.iter_mut() {
        let numpy_type = columns.get(name).and_then(|column| column["numpy_type"].as_str()).unwrap_or_default();
        if numpy_type.starts_with("period[") {
            *source = Source::Unreadable(
                "has periods, which are stored as their numbers; save to_timestamp() of them".into(),
            );
        }
        if let (Source::Leaf(leaf), Some(tick)) = (source, tick_of_duration(numpy_type))
            && leaf.leaf_type == LeafType::Number
        {
            leaf.leaf_type = LeafType::Duration { tick };
        }
    }

    // fastparquet and Dask make up names of their own for an index that has none.
    let is_made_up = |name: &String| {
        name.starts_with("__index_level_")
            || name == "__null_dask_index__"
            || json["creator"]["library"] == "fastparquet" && (name == "index" || name.starts_with("level_"))
    };
    for (number, level) in list("index_columns").enumerate() {
        let (field, name) = if let Some(field) = level.as_str() {
            (field.to_string(), columns.get(field).map_or(Some(field.into()), |column| name(&column["name"])))
        } else if let Some(range) = range(level, fields) {
            (metadata.range.insert(range).field.clone(), name(&level["name"]))
        } else {
            continue;
        };
        let level = Level { number, name: name.filter(|name| !is_made_up(name)) };
        metadata.columns.entry(field).or_default().index = Some(level);
    }
    Ok(metadata)
}

/// pandas lets a name be a number too.
fn name(json: &Json) -> Option<String> {
    match json {
        Json::Null => None,
        Json::String(name) => Some(name.clone()),
        other => Some(other.to_string()),
    }
}

fn range(level: &Json, fields: &[Field]) -> Option<RangeIndex> {
    let [start, stop, step] = [level["start"].as_i64()?, level["stop"].as_i64()?, level["step"].as_i64()?];
    let span = (i128::from(stop) - i128::from(start)) * i128::from(step.signum());
    let len = (span.max(0) as u128).div_ceil(step.unsigned_abs().max(1).into()) as usize;
    let own = name(&level["name"]).filter(|name| fields.iter().all(|field| field.name != *name));
    let is_named = own.is_some();
    let field = own.unwrap_or(UNNAMED_INDEX.into());
    let is_free = fields.iter().all(|other| other.name != field);
    (level["kind"] == "range" && is_free).then_some(RangeIndex { field, is_named, start, step, len })
}

/// The nanoseconds in a tick of a type such as `timedelta64[us]` or `duration[us][pyarrow]`.
fn tick_of_duration(numpy_type: &str) -> Option<i64> {
    let unit = numpy_type.strip_prefix("timedelta64[").or_else(|| numpy_type.strip_prefix("duration["))?;
    match unit.split_once(']')?.0 {
        "s" => Some(SECOND),
        "ms" => Some(1_000_000),
        "us" => Some(1000),
        "ns" => Some(1),
        _ => None,
    }
}
