//! An export as a NumPy array.

use half::bf16;

use super::contents::{Contents, Out, Rows, edge_index};
use crate::error::{Error, Result};
use crate::kernel::DType;

const BLOCK: usize = 1 << 18;

pub(super) fn write(export: &Contents, out: Out) -> Result<()> {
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

/// A header of version 1, padded so that the data starts at a multiple of 64 bytes.
fn header(dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    let kind = match dtype {
        DType::Bool => "|b",
        DType::U8 => "|u",
        DType::I8 => "|i",
        _ if dtype.is_float() => "<f",
        _ => "<i",
    };
    let axes: String = shape.iter().map(|len| format!("{len}, ")).collect();
    let text = format!("{{'descr': '{kind}{}', 'fortran_order': False, 'shape': ({axes}), }}", dtype.size());
    let len = u16::try_from((text.len() + 11).next_multiple_of(64) - 10);
    let len = len.map_err(|_| Error::bad_argument(format!("an .npy file cannot have {} axes", shape.len())))?;
    let text = format!("{text:width$}\n", width = usize::from(len) - 1);
    Ok([b"\x93NUMPY\x01\x00", &len.to_le_bytes()[..], text.as_bytes()].concat())
}
