//! The columns that are in the names of a table's folders, as in `year=2024/relation=follows/part-0.parquet`.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode;

use super::fields::{Field, Source, StoredAs};
use super::value::Value;
use crate::import::cells::number::Number;

/// What Hive, Spark and pyarrow write for a null.
const NULL: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

struct Partition {
    key: String,
    value: Option<Vec<u8>>,
}

/// The fields of each part. A column holds numbers if every value is an integer as it is usually written, or a truth.
pub(super) fn fields(folder: &Path, parts: &[PathBuf]) -> Vec<Vec<Field>> {
    let partitions = Vec::from_iter(parts.iter().map(|part| of_part(folder, part)));
    let mut are_numbers = HashMap::new();
    for Partition { key, value } in partitions.iter().flatten() {
        *are_numbers.entry(key).or_insert(true) &= value.as_deref().is_none_or(|value| integer(value).is_some());
    }
    let field = |Partition { key, value }: &Partition| {
        let source = if are_numbers[key] {
            let number = value.as_deref().and_then(integer).map_or(Number::Missing, Number::Int);
            Source::Constant(Value::Number(number), StoredAs::Numbers)
        } else {
            Source::Constant(value.clone().map_or(Value::NULL, Value::text), StoredAs::Text)
        };
        Field { name: key.clone(), source }
    };
    partitions.iter().map(|own| own.iter().map(field).collect()).collect()
}

fn of_part(folder: &Path, part: &Path) -> Vec<Partition> {
    let partition = |name: &[u8]| {
        let equals = name.iter().position(|&byte| byte == b'=')?;
        let (key, value) = (percent_decode(&name[..equals]).decode_utf8_lossy().into(), &name[equals + 1..]);
        Some(Partition { key, value: (value != NULL).then(|| percent_decode(value).collect()) })
    };
    let between = part.strip_prefix(folder).ok().and_then(Path::parent);
    between.into_iter().flatten().filter_map(|name| partition(name.as_bytes())).collect()
}

fn integer(value: &[u8]) -> Option<i64> {
    match str::from_utf8(value).ok()? {
        "false" | "False" => Some(0),
        "true" | "True" => Some(1),
        text => text.parse().ok().filter(|number: &i64| number.to_string() == text),
    }
}
