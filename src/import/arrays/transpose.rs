//! Streaming a column-major array as rows.
//!
//! Its elements are copied to a scratch file, since a member of an archive cannot be read at will.
//! A band of rows then takes one read from each column.

use std::io::Write;
use std::os::unix::fs::FileExt;

use super::dense::Dense;
use crate::error::{Context, Result};
use crate::import::imported::tensor_sink::TensorSink;
use crate::os::memory::buffer::Buffer;

const BAND: usize = if cfg!(test) { 64 } else { 32 << 20 };
const WHAT: &str = "reordering an array";

pub(super) fn stream(array: &Dense, sink: &mut TensorSink) -> Result<()> {
    let mut file = sink.scratch_file()?;
    array.blocks(|bytes| file.write_all(bytes).cannot(format_args!("write a copy of {}", array.location.label())))?;

    let (dtype, (&rows, axes)) = (array.dtype, array.shape.split_first().unwrap_or((&0, &[])));
    let (size, row_len) = (dtype.size(), axes.iter().product::<usize>());
    let most = (BAND / (row_len * size)).clamp(1, rows);
    let (mut band, mut run) = (Buffer::<u8>::zeroed(most * row_len * size, WHAT)?, vec![0; most * size]);
    for first in (0..rows).step_by(most) {
        let run = &mut run[..most.min(rows - first) * size];
        for column in 0..row_len {
            file.read_exact_at(run, ((column * rows + first) * size) as u64).cannot("read a scratch file")?;
            // The file's first axis changes fastest, and a row's last.
            let (place, _) =
                axes.iter().fold((0, column), |(place, rest), &len| (place * len + rest % len, rest / len));
            let scatter = match size {
                1 => scatter::<1>,
                2 => scatter::<2>,
                4 => scatter::<4>,
                _ => scatter::<8>,
            };
            scatter(run, &mut band[place * size..], row_len);
        }
        sink.push(dtype, &band[..run.len() * row_len])?;
    }
    Ok(())
}

fn scatter<const N: usize>(from: &[u8], to: &mut [u8], stride: usize) {
    to.as_chunks_mut::<N>().0.iter_mut().step_by(stride).zip(from.as_chunks().0).for_each(|(to, from)| *to = *from);
}
