//! Sharing the mutable tensors that a test has made with its ranks, as a fork would.
//!
//! A rank runs the test from its top, and so makes tensors of its own. On its way it fills them with what each earlier
//! call left in the test's. At its own call it switches them to the test's memory. The two sides pair their tensors by
//! dtype and shape, and then by the order in which they were made.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::tensor::Tensor;

const BLOCK: usize = 1 << 20;

/// The tensors that this thread has made, by their dtype and shape.
pub(super) struct MadeTensors(BTreeMap<String, Vec<Tensor>>);

/// For each of a test's tensors, the file that a rank finds it in, if any.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TensorFiles(BTreeMap<String, Vec<Option<PathBuf>>>);

impl MadeTensors {
    pub fn now() -> Self {
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        for tensor in Tensor::made_on_this_thread() {
            by_kind.entry(format!("{} {:?}", tensor.dtype(), tensor.shape())).or_default().push(tensor);
        }
        Self(by_kind)
    }

    fn files(&self, mut file_of: impl FnMut(&Tensor) -> Result<Option<PathBuf>>) -> Result<TensorFiles> {
        let mut files = BTreeMap::new();
        for (kind, tensors) in &self.0 {
            files.insert(kind.clone(), tensors.iter().map(&mut file_of).collect::<Result<_>>()?);
        }
        Ok(TensorFiles(files))
    }

    /// Where another process can open their segments.
    pub fn segments(&self) -> Result<TensorFiles> {
        let path = |number| PathBuf::from(format!("/proc/{}/fd/{number}", std::process::id()));
        self.files(|tensor| Ok(tensor.descriptor().map(|descriptor| path(descriptor.as_raw_fd()))))
    }

    pub fn hashes(&self) -> Vec<Option<u64>> {
        self.0.values().flatten().map(hash).collect()
    }

    /// Saves those whose [`hashes`](Self::hashes) are no longer the same, unless a death has torn them.
    pub fn save_changed(
        &self,
        before: Vec<Option<u64>>,
        new_file: impl Fn() -> Result<PathBuf>,
    ) -> Result<TensorFiles> {
        let mut before = before.into_iter();
        self.files(|tensor| {
            let (before, now) = (before.next().flatten(), hash(tensor));
            (now.is_some() && now != before).then(|| save(tensor, new_file()?)).transpose()
        })
    }

    /// In a rank, copies what an earlier call has saved.
    pub fn fill_from(&self, saved: &TensorFiles) -> Result<()> {
        self.pair_with(saved, |tensor, path| {
            let bytes = fs::read(path).cannot_at("read", path)?;
            let copy = Tensor::frozen_from(tensor.layout().clone(), |mut room| Ok(room.write_all(&bytes)?))?;
            Tensor::overwrite_all(&[(&copy, tensor)], |_| Ok(()))
        })
    }

    /// In a rank, takes up the test's [`segments`](Self::segments).
    pub fn switch_to(&self, segments: &TensorFiles) -> Result<()> {
        self.pair_with(segments, |tensor, path| {
            tensor.switch_to(File::options().read(true).write(true).open(path).cannot_at("open", path)?.into())
        })
    }

    /// In a rank, those of which the test has none. Another test's thread may have made the test's, as for a `static`.
    pub fn unpaired(mut self, segments: &TensorFiles) -> Self {
        self.0.retain(|kind, _| !segments.0.contains_key(kind));
        self
    }

    /// Runs a rank's function, which must not write these, since nobody would see that.
    pub fn left_alone_by<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let (before, result) = (self.hashes(), body()?);
        let reason = "this rank has written a tensor that the test did not make on its own thread, such as a static, \
                      and that is therefore not shared; make it within the test";
        if self.hashes() == before { Ok(result) } else { Err(Error::bad_argument(reason)) }
    }

    fn pair_with(&self, files: &TensorFiles, visit: impl Fn(&Tensor, &Path) -> Result<()>) -> Result<()> {
        for (kind, tensors) in &self.0 {
            let Some(paths) = files.0.get(kind) else { continue };
            if paths.len() != tensors.len() {
                return Err(Error::bad_argument(format!(
                    "the test has {} mutable tensors of {kind} and this rank has {}, so they cannot be paired; make \
                     the same ones in both, or give one that only the test makes another shape",
                    paths.len(),
                    tensors.len()
                )));
            }
            for (tensor, path) in tensors.iter().zip(paths) {
                path.as_deref().map_or(Ok(()), |path| visit(tensor, path))?;
            }
        }
        Ok(())
    }
}

/// `None` if the tensor cannot be read.
fn hash(tensor: &Tensor) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    let add = |block: &[u8]| {
        hasher.write(block);
        Ok(())
    };
    tensor.for_each_block(BLOCK, add).ok().map(|()| hasher.finish())
}

fn save(tensor: &Tensor, path: PathBuf) -> Result<PathBuf> {
    let mut file = File::create(&path).cannot_at("create", &path)?;
    tensor.for_each_block(BLOCK, |block| file.write_all(block).cannot_at("write", &path))?;
    Ok(path)
}
