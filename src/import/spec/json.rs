//! A spec as JSON, for programs in any language.

use serde_json::{Value, json};

use super::import_spec::ImportSpec;
use super::table_spec::{ColumnSpec, TableSpec};
use crate::import::options::ColumnRole;

impl ImportSpec {
    /// The spec as `hivemem import --dry-run --json` gives it. The key `text` has it in words.
    pub fn to_json(&self) -> Value {
        json!({
            "format": self.format.to_string(),
            "edge_lists": Vec::from_iter(self.edge_lists.iter().map(table)),
            "node_tables": Vec::from_iter(self.node_tables.iter().map(table)),
            "node_types": self.node_types,
            "direction": self.direction,
            "notes": self.notes,
            "proposed_schema": self.proposed_schema,
            "text": self.to_string(),
        })
    }
}

fn table(table: &TableSpec) -> Value {
    json!({
        "path": table.path.display().to_string(),
        "format": table.format.to_string(),
        "delimiter": table.delimiter,
        "header_line": table.header_line,
        "node_types": table.node_types,
        "columns": Vec::from_iter(table.columns.iter().map(column)),
    })
}

fn column(column: &ColumnSpec) -> Value {
    let holds = (column.role != ColumnRole::Ignore).then(|| column.holds());
    json!({ "title": column.title, "role": column.role.to_string(), "holds": holds, "tensor": column.tensor })
}
