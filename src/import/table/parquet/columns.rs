//! The columns of a table, which are matched by name among its parts.

use std::collections::HashMap;

use super::fields::StoredAs;
use super::pandas::ColumnMetadata;
use super::part::Part;

#[derive(Clone, Debug)]
pub(crate) struct ParquetColumn {
    pub name: String,
    pub stored: StoredAs,
    /// How many values a cell has.
    pub width: usize,
    pub pandas: ColumnMetadata,
    /// Whether it is an index that only the metadata has.
    pub is_implied: bool,
    /// Whether it is unreadable since its parts disagree, and not for its type.
    pub is_mismatched: bool,
    /// The categories of an ordered categorical of text, in their order.
    pub categories: Vec<String>,
    /// Its field in each part. Only an unreadable column lacks some.
    pub(super) fields: Vec<usize>,
}

/// The columns that any part has, in the order in which they come first, with an implied one last.
pub(super) fn join(parts: &[Part]) -> Vec<ParquetColumn> {
    // A file may have several columns of one name, so a key says which of those it is.
    let (mut positions, mut places) = (HashMap::<(&str, usize), usize>::new(), Vec::<Vec<ColumnInPart>>::new());
    for (number, part) in parts.iter().enumerate() {
        let mut counts = HashMap::<&str, usize>::new();
        for (field, name) in part.fields.iter().map(|field| field.name.as_str()).enumerate() {
            let count = counts.entry(name).and_modify(|count| *count += 1).or_default();
            let position = *positions.entry((name, *count)).or_insert(places.len());
            places.resize_with(places.len().max(position + 1), Vec::new);
            places[position].push(ColumnInPart { part: number, field });
        }
    }
    let mut columns = Vec::from_iter(places.iter().filter_map(|places| join_column(parts, places)));
    columns.sort_by_key(|column| column.is_implied);
    columns
}

/// Where a part has a column.
struct ColumnInPart {
    part: usize,
    field: usize,
}

/// `None` for an index that has no name and that some parts lack.
fn join_column(parts: &[Part], places: &[ColumnInPart]) -> Option<ParquetColumn> {
    let field = |place: &ColumnInPart| &parts[place.part].fields[place.field];
    let (first, name) = (&parts[places[0].part], field(&places[0]).name.clone());
    let pandas = first.pandas.columns.get(&name).cloned().unwrap_or_default();
    let is_implied = first.pandas.range.as_ref().is_some_and(|range| range.field == name);

    // A writer that sees only nulls may choose any type for them.
    let mut filled = places.iter().filter(|place| {
        let source = &field(place).source;
        source.stored() != StoredAs::Nothing && !parts[place.part].has_only_nulls(source)
    });
    let model = filled.next().unwrap_or(&places[0]);
    let mut stored = field(model).source.stored();
    let mut is_mismatched = false;
    let path = |part: usize| parts[part].path.display();
    if let Some(other) = filled.find(|place| field(place).source.stored() != stored) {
        let (here, there) = (path(model.part), path(other.part));
        is_mismatched = true;
        stored = StoredAs::Unreadable(format!("has one type in {here} and another in {there}; save the parts alike"));
    }
    if let Some(lacking) = (0..parts.len()).find(|&part| places.get(part).is_none_or(|place| place.part != part)) {
        if pandas.index.as_ref().is_some_and(|level| level.name.is_none()) {
            return None;
        }
        let (here, there) = (first.path.display(), path(lacking));
        is_mismatched = true;
        stored = StoredAs::Unreadable(format!("is in {here} and not in {there}; save the parts alike"));
    }
    let fields = places.iter().map(|place| place.field).collect();
    Some(ParquetColumn { name, stored, width: 1, pandas, is_implied, is_mismatched, categories: Vec::new(), fields })
}
