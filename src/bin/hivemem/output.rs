//! What a subcommand prints, as text and as JSON.

use std::io::{self, Write};

use bytesize::ByteSize;
use hivemem::TensorInfo;
use hivemem::binding::printable;
use serde_json::Value;

/// The default prints nothing.
#[derive(Default)]
pub struct Output {
    /// Blocks of whole lines. A blank line goes between those that are not empty.
    pub text: Vec<String>,
    pub json: Value,
}

impl Output {
    pub fn print(mut self, as_json: bool) -> io::Result<()> {
        self.text.retain(|block| !block.is_empty());
        let text = if as_json && !self.json.is_null() { format!("{}\n", self.json) } else { self.text.join("\n") };
        let mut stdout = io::stdout();
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
    }
}

/// Aligned and escaped columns under a heading, or nothing if there are no rows.
pub fn table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut rows: Vec<[String; N]> = rows.into_iter().map(|row| row.map(|cell| printable(&cell))).collect();
    if rows.is_empty() {
        return String::new();
    }
    rows.insert(0, heading.map(String::from));
    let widths: [usize; N] = std::array::from_fn(|i| rows.iter().map(|row| row[i].chars().count()).fold(0, usize::max));
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

pub fn size(bytes: usize) -> String {
    ByteSize(bytes as u64).to_string()
}

pub fn tensor_name(group: Option<&str>, name: &str) -> String {
    group.map_or(name.into(), |group| format!("{group}/{name}"))
}

pub fn tensor_table(tensors: &[TensorInfo]) -> String {
    let row = |info: &TensorInfo| {
        let name = tensor_name(info.key.group(), info.key.name());
        let kind = if info.frozen { "frozen" } else { "mutable" };
        [
            name,
            info.domain.to_string(),
            info.dtype.to_string(),
            format!("{:?}", info.shape),
            size(info.bytes),
            kind.into(),
        ]
    };
    table(["tensor", "rows", "dtype", "shape", "size", "kind"], tensors.iter().map(row))
}
