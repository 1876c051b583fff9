//! An export as CSV.

use std::fmt::{Debug, Write};

use bytemuck::pod_read_unaligned as read;
use half::{bf16, f16};

use super::contents::{ByteSink, Contents, Rows, edge_index};
use crate::dataset::{Name, Names};
use crate::error::Result;
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::tensor::Tensor;

const BLOCK: usize = 1 << 16;

/// A line under way. Each cell is followed by a comma, and the last of those gives way to the line end.
#[derive(Default)]
struct Line(String);

impl Line {
    fn number(&mut self, number: impl Debug) {
        // Writing to a string cannot fail.
        let _ = write!(self.0, "{number:?},");
    }

    /// Text is always quoted, so that no semicolon in it begins a cell where that is the delimiter.
    fn text(&mut self, text: &str) {
        let is_formula = text.starts_with(['\t', '\r', '\n'])
            || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        self.0.extend([if is_formula { "\"'" } else { "\"" }, &text.replace('"', "\"\""), "\","]);
    }

    /// A node or a class, by its name if there are names.
    fn name(&mut self, number: i64, names: Option<Names>) -> Result<()> {
        match names.map(|names| (number >= 0).then(|| names.get(number)).transpose()).transpose()? {
            None => self.number(number),
            Some(None) => self.0.push(','),
            Some(Some(Name::Number(number))) => self.number(number),
            Some(Some(Name::Text(text))) => self.text(text),
        }
        Ok(())
    }

    fn element(&mut self, dtype: DType, bytes: &[u8], names: Option<Names>) -> Result<()> {
        match dtype {
            DType::Bool => self.number(u8::from(bytes[0] != 0)),
            DType::U8 => self.name(bytes[0].into(), names)?,
            DType::I8 => self.name(read::<i8>(bytes).into(), names)?,
            DType::I16 => self.name(read::<i16>(bytes).into(), names)?,
            DType::I32 => self.name(read::<i32>(bytes).into(), names)?,
            DType::I64 => self.name(read(bytes), names)?,
            DType::F16 => self.number(read::<f16>(bytes).to_f32()),
            DType::BF16 => self.number(read::<bf16>(bytes).to_f32()),
            DType::F32 => self.number(read::<f32>(bytes)),
            DType::F64 => self.number(read::<f64>(bytes)),
        }
        Ok(())
    }

    fn end(&mut self, out: ByteSink) -> Result<()> {
        self.0.pop();
        // A lone empty cell would make a blank line, which readers pass over.
        self.0.push_str(if self.0.is_empty() { "\"\"\n" } else { "\n" });
        out(self.0.as_bytes()).inspect(|()| self.0.clear())
    }
}

pub(super) fn write(export: &Contents, out: ByteSink) -> Result<()> {
    let (titles, ends): (&[&str], _) = match export.rows {
        Rows::Plain => (&[], Buffer::new("no edges")),
        Rows::Nodes(_) => (&["id"], Buffer::new("no edges")),
        Rows::Edges(csc, _) => (&["source", "destination"], edge_index(&csc)?),
    };
    let (rows, width) = (export.tensor.map_or(ends.len() / 2, Tensor::rows), export.tensor.map_or(0, Tensor::row_len));
    let mut line = Line::default();
    titles.iter().for_each(|title| line.text(title));
    (0..width)
        .for_each(|at| line.text(&if width == 1 { export.name.clone() } else { format!("{}_{at}", export.name) }));
    line.end(out)?;

    let begin = |line: &mut Line, row: usize| match export.rows {
        Rows::Plain => Ok(()),
        Rows::Nodes(ids) => line.name(row as i64, ids),
        Rows::Edges(_, ids) => line.name(ends[row], ids[0]).and_then(|()| line.name(ends[rows + row], ids[1])),
    };
    let Some(tensor) = export.tensor.filter(|tensor| tensor.row_len() > 0) else {
        return (0..if titles.is_empty() { 0 } else { rows })
            .try_for_each(|row| begin(&mut line, row).and_then(|()| line.end(out)));
    };
    let (mut row, mut column) = (0, 0);
    tensor.for_each_block(BLOCK, |block| {
        for element in block.chunks_exact(tensor.dtype().size()) {
            if column == 0 {
                begin(&mut line, row)?;
            }
            line.element(tensor.dtype(), element, export.names)?;
            column += 1;
            if column == width {
                (row, column) = (row + 1, 0);
                line.end(out)?;
            }
        }
        Ok(())
    })
}
