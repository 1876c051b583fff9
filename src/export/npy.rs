//! An export as a NumPy array.

use half::bf16;
use npyz::{WriteOptions, WriterBuilder};

use super::contents::{ByteSink, Contents, Rows, edge_index};
use crate::error::{Error, Result};
use crate::kernel::DType;

const BLOCK: usize = 1 << 18;

pub(super) fn write(export: &Contents, out: ByteSink) -> Result<()> {
    let tensor = match (export.tensor, export.rows) {
        (Some(tensor), _) => tensor,
        (None, Rows::Edges(csc, _)) => {
            out(&header(DType::I64, &[2, csc.indices.len()])?)?;
            return out(bytemuck::cast_slice(&edge_index(&csc)?));
        }
        (None, _) => return Err(Error::bad_argument("there is nothing to export")),
    };
    // NumPy has no bfloat16, and an `f32` holds each exactly.
    if tensor.dtype() == DType::BF16 {
        out(&header(DType::F32, tensor.shape())?)?;
        return tensor.for_each_block(BLOCK, |block| {
            let values = Vec::from_iter(block.as_chunks().0.iter().map(|&bytes| bf16::from_le_bytes(bytes).to_f32()));
            out(bytemuck::cast_slice(&values))
        });
    }
    out(&header(tensor.dtype(), tensor.shape())?)?;
    tensor.for_each_block(BLOCK, out)
}

/// What comes before the elements. Those are in the file as they are in memory, so they are written in whole blocks.
fn header(dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    let kind = match dtype {
        DType::Bool => "|b",
        DType::U8 => "|u",
        DType::I8 => "|i",
        _ if dtype.is_float() => "<f",
        _ => "<i",
    };
    let dtype = npyz::DType::Plain(format!("{kind}{}", dtype.size()).parse().map_err(Error::internal)?);
    let shape = Vec::from_iter(shape.iter().map(|&len| len as u64));
    let options = WriteOptions::new_header_only().dtype(dtype).shape(&shape);
    options.writer(Vec::new()).write_header_only().map_err(Error::internal)
}
