//! The columns that a file's schema has. A struct gives one for each of its members.

use parquet::basic::{ConvertedType, LogicalType, Repetition};
use parquet::schema::types::{SchemaDescriptor, Type};

use super::value::{LeafType, Value};

/// The members of Spark's `VectorUDT`.
const SPARK_VECTOR: [&str; 4] = ["type", "size", "indices", "values"];

/// A column of one file.
#[derive(Clone, Debug)]
pub(super) struct Field {
    pub name: String,
    pub source: Source,
}

/// Where a column's cells come from.
#[derive(Clone, Debug)]
pub(super) enum Source {
    Leaf(Leaf),
    List(Leaf),
    /// The leaves of [`SPARK_VECTOR`], in its order.
    SparkVector([Leaf; 4]),
    /// pandas' `RangeIndex`.
    Range {
        start: i64,
        step: i64,
    },
    /// The value of a partition, and what that of any partition is.
    Constant(Value, StoredAs),
    /// Why it has none that a tensor can hold, as in [`StoredAs::Unreadable`].
    Unreadable(String),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Leaf {
    pub position: usize,
    pub leaf_type: LeafType,
}

/// What a column holds.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum StoredAs {
    Numbers,
    Dates,
    Text,
    /// Bytes that may be text.
    Binary,
    /// Only nulls, of no type.
    Nothing,
    Vectors,
    /// Why it cannot be read, as the end of a sentence about the column.
    Unreadable(String),
}

impl Source {
    pub fn leaves(&self) -> &[Leaf] {
        match self {
            Self::Leaf(leaf) | Self::List(leaf) => std::slice::from_ref(leaf),
            Self::SparkVector(leaves) => leaves,
            _ => &[],
        }
    }

    pub fn stored(&self) -> StoredAs {
        match self {
            Self::Leaf(leaf) => match leaf.leaf_type {
                LeafType::Instant { .. } => StoredAs::Dates,
                LeafType::Text | LeafType::Uuid => StoredAs::Text,
                LeafType::Binary => StoredAs::Binary,
                LeafType::Null => StoredAs::Nothing,
                _ => StoredAs::Numbers,
            },
            Self::List(_) | Self::SparkVector(_) => StoredAs::Vectors,
            Self::Range { .. } => StoredAs::Numbers,
            Self::Constant(_, stored) => stored.clone(),
            Self::Unreadable(reason) => StoredAs::Unreadable(reason.clone()),
        }
    }
}

pub(super) fn of(schema: &SchemaDescriptor) -> Vec<Field> {
    let (mut fields, mut first_leaf) = (Vec::new(), 0);
    // What is still to be looked at, with its name. The next is the last.
    let mut pending = Vec::from_iter(schema.root_schema().get_fields().iter().rev().map(|t| (t, t.name().to_string())));
    while let Some((node, name)) = pending.pop() {
        match source(schema, node, first_leaf) {
            Some(source) => {
                fields.push(Field { name, source });
                first_leaf += count_leaves(node);
            }
            None => pending.extend(node.get_fields().iter().rev().map(|t| (t, format!("{name}.{}", t.name())))),
        }
    }
    fields
}

fn count_leaves(node: &Type) -> usize {
    if node.is_primitive() { 1 } else { node.get_fields().iter().map(|member| count_leaves(member)).sum() }
}

/// `None` for a plain struct.
fn source(schema: &SchemaDescriptor, node: &Type, first_leaf: usize) -> Option<Source> {
    let (info, leaves) = (node.get_basic_info(), count_leaves(node));
    let leaf = |position| Leaf { position, leaf_type: LeafType::of(&schema.column(position)) };
    let depth = |position| schema.column(position).max_rep_level();
    let unreadable = |what: &str| Some(Source::Unreadable(format!("holds {what}, which fit no tensor")));
    if matches!(info.converted_type(), ConvertedType::MAP | ConvertedType::MAP_KEY_VALUE) {
        return unreadable("maps");
    }
    if matches!(info.logical_type_ref(), Some(LogicalType::Variant(_))) {
        return unreadable("variants");
    }
    if info.converted_type() == ConvertedType::INTERVAL {
        return unreadable("intervals of months, days and milliseconds");
    }
    let is_repeated = info.has_repetition() && info.repetition() == Repetition::REPEATED;
    if is_repeated || info.converted_type() == ConvertedType::LIST {
        if leaves != 1 {
            return unreadable("lists of structs");
        }
        return match (depth(first_leaf), leaf(first_leaf).leaf_type) {
            (_, LeafType::Text | LeafType::Uuid | LeafType::Binary) => unreadable("lists of text"),
            (1, _) => Some(Source::List(leaf(first_leaf))),
            _ => unreadable("lists of lists"),
        };
    }
    if node.is_primitive() {
        return Some(Source::Leaf(leaf(first_leaf)));
    }
    let member = |name: &str| node.get_fields().iter().position(|member| member.name() == name);
    if member("colPtrs").is_some() && member("isTransposed").is_some() {
        return unreadable("Spark's matrices");
    }
    let [Some(kind), Some(size), Some(indices), Some(values)] = SPARK_VECTOR.map(member) else { return None };
    let positions = [kind, size, indices, values].map(|member| first_leaf + member);
    let has_a_leaf_each = node.get_fields().len() == 4 && node.get_fields().iter().all(|t| count_leaves(t) == 1);
    (has_a_leaf_each && positions.map(depth) == [0, 0, 1, 1]).then(|| Source::SparkVector(positions.map(leaf)))
}
