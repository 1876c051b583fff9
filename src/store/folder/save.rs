//! Writing a folder so that it is whole at every moment.
//!
//! The files are written in a staged folder. Where the target is new, that is then renamed to it. Otherwise the files
//! move over, and a new manifest [commits](super::commit) them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::checked_file::CheckedFile;
use super::file_name::{self, FileName};
use super::manifest::{self, EdgeRecord, FileRecord, GraphRecord, Manifest, TensorRecord};
use super::origin::{memory_of, place_of};
use super::rules::SaveRules;
use super::{BLOCK_SUMS_NAME, Origin, OriginFacts, SaveKind, Writer, commit};
use crate::error::{Context, Result};
use crate::files::{self, Access, Claim, Folder, StagedFolder};
use crate::graph::{CSC_NAMES, CscTensors};
use crate::kernel::DType;
use crate::progress::{Progress, Step};
use crate::schema::{Domain, Key, Schema};
use crate::store::entries::{Entries, Entry};
use crate::tensor::{Layout, Tensor};

/// A tensor of up to this many bytes gets no file of checksums for its blocks, since reading it whole is as quick.
const SMALL_TENSOR: usize = 1 << 20;

/// A save under way. Dropping it removes all that it has written.
pub(crate) struct Save {
    target: PathBuf,
    rules: SaveRules,
    staged: StagedFolder,
    replaced: ReplacedFiles,
    boot_id: Vec<u8>,
    /// The names of the files so far.
    written: Vec<String>,
    tensors: Vec<TensorRecord>,
}

impl Save {
    /// Refuses a folder that the save could not replace before any work is done. `origin` is that of the store.
    pub fn begin(target: &Path, kind: SaveKind, origin: &Origin, force: bool) -> Result<Self> {
        let rules = SaveRules { kind, origin: origin.clone(), place: place_of(target), force };
        let mut replaced = ReplacedFiles::default();
        if target.is_dir() {
            let folder = Folder::open(target).cannot_at("open", target)?;
            rules.base(&folder)?;
            replaced = ReplacedFiles::in_folder(&folder)?;
        }
        let staged = StagedFolder::new(target)?;
        let boot_id = files::boot_id();
        Ok(Self { target: target.into(), rules, staged, replaced, boot_id, written: Vec::new(), tensors: Vec::new() })
    }

    /// Adds a frozen tensor that `fill` writes straight to its file, so that it need not fit in memory.
    pub fn stream(
        &mut self,
        key: &Key,
        domain: Domain,
        layout: &Layout,
        fill: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<()> {
        self.add(key, domain, None, layout, fill)
    }

    /// A frozen copy of the tensor that was [streamed](Self::stream) last.
    pub fn read_back(&self) -> Result<Tensor> {
        let record = self.tensors.last().expect("a tensor has been streamed");
        let file = CheckedFile::new(self.staged.path(), &record.file, &record.name, &record.key().label())?;
        Tensor::frozen_from(file.layout.clone(), |bytes| file.read(bytes, &Progress::default().step("reading", 0)))
    }

    /// Writes the graph, and those of the `entries` that have these keys, and commits them.
    pub fn finish<'k>(
        mut self,
        graph: Option<(&Schema, &[CscTensors])>,
        entries: &Entries,
        keys: impl IntoIterator<Item = &'k Key>,
        progress: &Progress,
    ) -> Result<OriginFacts> {
        let entries = keys.into_iter().map(|key| Ok((key, entries.get(key)?))).collect::<Result<Vec<_>>>()?;
        let csc = graph.iter().flat_map(|(_, csc)| csc.iter().flatten());
        let all = csc.chain(entries.iter().map(|(_, entry)| &entry.tensor));
        let step = progress.step("writing", all.map(Tensor::bytes).sum());

        let graph = graph.map(|(schema, csc)| self.write_graph(schema, csc, &step)).transpose()?;
        for (key, Entry { domain, tensor }) in entries {
            self.add(key, *domain, Some(tensor), tensor.layout(), |writer| writer.put_all(tensor, &step))?;
        }
        self.commit(graph.as_ref())
    }

    fn write_graph(&mut self, schema: &Schema, csc: &[CscTensors], step: &Step) -> Result<GraphRecord> {
        let mut edge_types = Vec::new();
        for (edge_type, tensors) in schema.edge_types().iter().zip(csc) {
            let mut write = |i: usize| {
                let mut writer = self.create(CSC_NAMES[i], tensors[i].layout(), CSC_NAMES[i])?;
                writer.put_all(&tensors[i], step)?;
                writer.finish().map(|(file, _)| file)
            };
            let (indptr, indices, edge_ids) = (write(0)?, write(1)?, write(2)?);
            edge_types.push(EdgeRecord { edge_type: edge_type.clone(), indptr, indices, edge_ids });
        }
        Ok(GraphRecord { node_types: schema.node_types().to_vec(), edge_types })
    }

    /// Without a `source`, the tensor is frozen.
    fn add(
        &mut self,
        key: &Key,
        domain: Domain,
        source: Option<&Tensor>,
        layout: &Layout,
        fill: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<()> {
        let mut writer = self.create(&key.name, layout, &key.name)?;
        if layout.bytes() > SMALL_TENSOR {
            writer.sum_blocks()?;
        }
        fill(&mut writer)?;
        let (file, block_sums) = writer.finish()?;
        let block_sums = block_sums.map(|sums| self.write_block_sums(key, &sums)).transpose()?;
        let (group, name) = (key.group.clone(), key.name.clone());
        let frozen = source.is_none_or(Tensor::is_frozen);
        let saved_by = source.map(|tensor| memory_of(tensor, &self.boot_id)).unwrap_or_default();
        self.tensors.push(TensorRecord { group, name, domain, frozen, file, block_sums, saved_by });
        Ok(())
    }

    fn write_block_sums(&mut self, key: &Key, sums: &[u32]) -> Result<FileRecord> {
        let layout = Layout::new(format!("the checksums of {}", key.label()), DType::I32, &[sums.len()])?;
        let mut writer = self.create(BLOCK_SUMS_NAME, &layout, &key.name)?;
        writer.put(0, bytemuck::cast_slice(sums))?;
        writer.finish().map(|(file, _)| file)
    }

    /// A new file for the array `name`, which is no more open than the old one of the array `replaced`.
    fn create(&mut self, name: &str, layout: &Layout, replaced: &str) -> Result<Writer> {
        let file_name = file_name::of_array(name, self.staged.number, self.written.len());
        let path = self.staged.path().join(&file_name);
        let file = self.staged.create_file(&file_name, self.replaced.access(replaced))?;
        self.written.push(file_name);
        Writer::new(file, path, name, layout)
    }

    fn commit(self, graph: Option<&GraphRecord>) -> Result<OriginFacts> {
        let facts = |manifest| self.rules.origin.note_saved(&manifest, &self.rules.place, &self.tensors);
        if !self.staged.is_in_target
            && let Some(manifest) = self.commit_as_new_folder(graph)?
        {
            return Ok(facts(manifest));
        }
        let folder = Folder::open(&self.target).cannot_at("open", &self.target)?;
        let facts = self.commit_into(&folder, graph).map(facts)?;
        // With the claim gone, these files go too if another save has replaced them already.
        drop(self);
        commit::remove_unlisted(&folder);
        Ok(facts)
    }

    /// Gives `None` if another save has made the folder meanwhile.
    fn commit_as_new_folder(&self, graph: Option<&GraphRecord>) -> Result<Option<Manifest>> {
        let (manifest, path) =
            (self.rules.merge(&self.target, None, graph, &self.tensors)?, self.target.join(manifest::FILE_NAME));
        commit::write(self.staged.create_file(manifest::FILE_NAME, None)?, &manifest, &path)?;
        self.staged.folder.sync().cannot_at("write", &self.target)?;
        Ok(self.staged.move_to(&self.target)?.then_some(manifest))
    }

    fn commit_into(&self, folder: &Folder, graph: Option<&GraphRecord>) -> Result<Manifest> {
        let staged = &self.staged;
        let late_claim;
        let claim = if staged.is_in_target {
            &staged.claim
        } else {
            late_claim = Claim::new(folder, staged.number, None).cannot_at("write to", &self.target)?;
            &late_claim
        };
        let next = || self.rules.merge(&self.target, self.rules.base(folder)?, graph, &self.tensors);
        commit::commit(staged, &self.written, claim, next)
    }
}

/// Who may use the files that a folder has before a save.
#[derive(Default)]
struct ReplacedFiles {
    by_hint: HashMap<String, Access>,
    /// What all of them allow, for an array that had no file.
    narrowest: Option<Access>,
}

impl ReplacedFiles {
    fn in_folder(folder: &Folder) -> Result<Self> {
        let (mut files, names) = (Self::default(), folder.names().cannot_at("list", folder.path())?);
        for file in names.iter().filter_map(|name| FileName::parse(name)).filter(|file| !file.is_draft) {
            let Some(access) = Access::of(&folder.path().join(file.whole)) else { continue };
            let narrow = |earlier: Option<Access>| earlier.unwrap_or_else(|| access.clone()).narrowed_by(&access);
            let of_hint = narrow(files.by_hint.remove(file.hint));
            files.by_hint.insert(file.hint.into(), of_hint);
            files.narrowest = Some(narrow(files.narrowest));
        }
        Ok(files)
    }

    fn access(&self, name: &str) -> Option<&Access> {
        self.by_hint.get(&file_name::hint(name)).or(self.narrowest.as_ref())
    }
}
