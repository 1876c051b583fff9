//! A servable's arrays and ranks, as another language holds them.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use nix::sys::memfd::{MFdFlags, memfd_create};

use super::{Array, Elements};
use crate::dataset::Dataset;
use crate::error::{Context, Result};
use crate::group::Rank;
use crate::kernel::with_element;
use crate::os::descriptors;
use crate::os::memory::budget;
use crate::serve::{Arrays, Outputs, Stage};
use crate::tensor::View;

/// Each array with its name. Those of up to `most_copied` bytes are copies, and the others keep `arrays` alive.
/// A stage's inputs are in memory that all its ranks read.
pub fn served_arrays(arrays: &Arrays, most_copied: usize) -> Result<Vec<(String, Array)>> {
    let owner = Arc::new(arrays.clone());
    let lend = |view: View<'_>| match Elements::from(view) {
        values if values.bytes.len() <= most_copied => {
            with_element!(values.dtype, |T| Array::from(values.typed::<T>()?.into_owned()).reshaped(view.shape()))
        }
        values => Ok(Array::new(values.bytes.as_ptr(), values.dtype, view.shape(), owner.clone())),
    };
    arrays.iter().map(|(name, view)| Ok((name.into(), lend(view)?))).collect()
}

/// The array of this name where it lies, read-only. It keeps `arrays` alive.
pub fn served_array(arrays: &Arrays, name: &str) -> Result<Array> {
    let view = arrays.get(name)?;
    Ok(Array::new(view.as_bytes().as_ptr(), view.dtype(), view.shape(), Arc::new(arrays.clone())).read_only())
}

impl<'a> From<View<'a>> for Elements<'a> {
    fn from(view: View<'a>) -> Self {
        Self { dtype: view.dtype(), bytes: view.as_bytes() }
    }
}

/// [`Arrays::with`].
pub fn with_input(arrays: Arrays, name: &str, shape: &[usize], values: Elements) -> Result<Arrays> {
    with_element!(values.dtype, |T| arrays.with(name, shape, &values.typed::<T>()?))
}

/// [`Outputs::put`].
pub fn put_output(outputs: &mut Outputs, name: &str, shape: &[usize], values: Elements) -> Result<()> {
    with_element!(values.dtype, |T| outputs.put(name, shape, &values.typed::<T>()?))
}

/// A handle of its own to a rank that is only borrowed, such as a stage's. It is for use in turn with that.
pub fn lend_rank(rank: &Rank) -> Rank {
    rank.lend()
}

/// The number and the dataset of the generation that a stage follows, unless it is the `known` one.
pub fn news(stage: &Stage<'_>, known: &mut Option<u64>) -> Option<(u64, Dataset)> {
    let client = stage.client()?;
    (known.replace(client.id()) != Some(client.id())).then(|| (client.generation(), client.dataset().clone()))
}

/// A file with no name that holds `bytes`, which a rank reads as it starts. Unlike a pipe, it keeps no writer waiting.
pub fn readable_copy(bytes: &[u8]) -> Result<File> {
    budget::require(bytes.len(), "a rank's work")?;
    let write = || {
        budget::require_file(bytes.len())?;
        descriptors::reserve_standard()?;
        let file = File::from(memfd_create("hivemem", MFdFlags::MFD_CLOEXEC)?);
        file.write_all_at(bytes, 0).map(|()| file)
    };
    write().cannot("pass a rank its work")
}
