//! The row of totals with which a spreadsheet's table often ends, and which would otherwise become a node.

use crate::error::Result;
use crate::import::cells::chunk::Chunk;
use crate::import::spec::table_spec::TableSpec;
use crate::import::table::file::TableFile;
use crate::import::text::fault::shown;

/// What spreadsheets and their users call such a row, in lower case.
const NAMES: &[&str] = &[
    "total",
    "totals",
    "grand total",
    "subtotal",
    "total result",
    "sum",
    "average",
    "summe",
    "gesamt",
    "ergebnis",
    "gesamtergebnis",
    "total général",
    "total general",
    "total geral",
    "totale",
    "totaal",
    "итог",
    "итого",
    "合計",
    "合计",
    "总计",
    "集計",
    "汇总",
    "합계",
];

/// A last row that is named like a row of totals. It may still be a node, such as the company Total.
pub(super) struct TotalRow {
    pub row: usize,
    column: usize,
    name: String,
}

impl TotalRow {
    /// Looks at the last of `cells`, which is in this `row` and `column` of the table.
    pub fn find(spec: &TableSpec, cells: &Chunk, row: usize, column: usize) -> Option<Self> {
        let (TableFile::Text(_), Chunk::Texts(texts)) = (&spec.file, cells) else { return None };
        let name = texts.get(texts.len().checked_sub(1)?);
        let plain = name.trim_end_matches([':', '：', ' ']).to_lowercase();
        NAMES.contains(&plain.as_str()).then(|| Self { row, column, name: name.into() })
    }

    /// Refuses the row, unless an edge shows that it is a node.
    pub fn check(&self, spec: &TableSpec, has_an_edge: bool) -> Result<()> {
        if has_an_edge {
            return Ok(());
        }
        let reason = format!(
            "the last row is named {} and has no edge, so it may be a row of totals; delete it or, if it is a node, \
             move it further up",
            shown(self.name.as_bytes())
        );
        Err(spec.file.fault(self.row, self.column, reason))
    }
}
