//! Making a dataset of what was read.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Import;
use super::id_list::IdList;
use super::parts::{EdgeSet, Owner, Parts, Pending};
use super::report::ImportReport;
use super::sink::{Selection, Sink};
use crate::dataset::{Dataset, Names};
use crate::error::{Error, Result};
use crate::graph::{BitSet, Graph, repeated_edges, unpaired_edges};
use crate::schema::{Domain, Schema};
use crate::store::folder::Save;
use crate::store::{Key, TensorInfo};
use crate::tensor::Layout;

/// What a relation's reverse is named with, as in PyG.
const REVERSE: &str = "rev_";

/// How many edges were added, and dropped as loops and as duplicates.
#[derive(Default)]
struct Changes {
    added: usize,
    loops: usize,
    duplicates: usize,
}

/// A tensor that is ready to be written.
struct Output<'a> {
    pending: &'a Pending,
    info: TensorInfo,
    /// With the rows that were read, and with those that are written.
    layouts: [Layout; 2],
    selection: Option<&'a Selection>,
}

impl Import {
    pub(super) fn write(&self, mut parts: Parts, mut save: Save) -> Result<ImportReport> {
        let (mut changes, mut selections) = (Changes::default(), Vec::new());
        for set in &mut parts.edge_sets {
            selections.push(self.select(set, set.types.map(|t| parts.node_types[t].count), &mut changes)?);
        }
        // The edge set whose rows each one's tensors have.
        let mut origins = Vec::from_iter(0..parts.edge_sets.len());
        if self.undirected {
            add_reverse_types(&mut parts, &mut origins, &mut changes)?;
        }

        let mut builder = Graph::builder().progress(self.progress.clone());
        for node_type in &parts.node_types {
            builder = builder.nodes(&node_type.name, node_type.count);
        }
        for (position, set) in parts.edge_sets.iter().enumerate() {
            builder = builder.edge_list(parts.triple(position), set.ids());
        }
        let graph = builder.build()?;
        parts.edge_sets.clear();

        let selection = |set: usize| selections[origins[set]].as_ref();
        let outputs = self.outputs(&parts.tensors, graph.schema(), selection)?;
        let total = outputs.iter().map(|output| output.layouts[0].bytes()).fold(0, usize::saturating_add);
        let step = self.progress.step("writing the tensors", total);
        // It has the tensors that came from the files under reserved names, to check them as a program's are.
        let mut reserved = Dataset::new(graph.clone());
        for Output { pending, info, layouts: [read, written], selection } in &outputs {
            save.stream(&info.key, info.domain, written, |writer| {
                (pending.read)(&mut Sink::new(writer, read, *selection, &step))
            })?;
            if info.key.is_reserved() && !pending.is_of_names {
                reserved.insert(&info.key, info.domain, save.read_back()?)?;
            }
        }
        reserved.check_reserved()?;
        let schema = graph.schema().clone();
        Dataset::new(graph).finish_save(save, &self.progress)?;
        Ok(ImportReport {
            schema,
            added_edges: changes.added,
            dropped_loops: changes.loops,
            dropped_duplicates: changes.duplicates,
            tensors: outputs.into_iter().map(|output| output.info).collect(),
            files: parts.files,
            notes: parts.notes,
        })
    }

    /// Drops and mirrors edges as the user asked, and says which, unless none.
    fn select(&self, set: &mut EdgeSet, nodes: [usize; 2], changes: &mut Changes) -> Result<Option<Selection>> {
        let (len, one_type, mut selection) = (set.len(), set.types[0] == set.types[1], Selection::default());
        if self.drop_loops || self.drop_duplicates {
            let [sources, destinations] = set.ids();
            let dropped = match self.drop_duplicates {
                true => repeated_edges(nodes, set.ids(), &self.progress)?,
                false => BitSet::new(len)?,
            };
            let loops =
                (0..len).filter(|&edge| self.drop_loops && one_type && sources.get(edge) == destinations.get(edge));
            let (loops, all) = (loops.inspect(|&edge| dropped.insert(edge)).count(), dropped.count());
            (changes.loops, changes.duplicates) = (changes.loops + loops, changes.duplicates + all - loops);
            for end in set.ends.iter_mut().filter(|_| all > 0) {
                let kept = end.iter().enumerate().filter(|&(edge, _)| !dropped.contains(edge));
                *end = IdList::collect(len - all, kept.map(|(_, id)| id))?;
            }
            selection.dropped = dropped;
        }
        if self.undirected && one_type {
            let unpaired = unpaired_edges(nodes[0], set.ids(), &self.progress)?;
            selection.mirrored = BitSet::new(len)?;
            let kept = (0..len).filter(|&edge| !selection.dropped.contains(edge)).enumerate();
            kept.filter(|&(edge, _)| unpaired.contains(edge)).for_each(|(_, read)| selection.mirrored.insert(read));
            changes.added += unpaired.count();
            set.append_reverses(&unpaired)?;
        }
        Ok((selection.dropped.count() + selection.mirrored.count() > 0).then_some(selection))
    }

    /// Settles each tensor's key, dtype and shape. They come in the order of their keys.
    fn outputs<'a>(
        &self,
        tensors: &'a [Pending],
        schema: &Schema,
        selection: impl Fn(usize) -> Option<&'a Selection>,
    ) -> Result<Vec<Output<'a>>> {
        let (mut outputs, mut unused) = (Vec::new(), BTreeSet::from_iter(self.dtypes.iter().map(|(name, _)| name)));
        for pending in tensors {
            let (domain, group, selection) = match pending.owner {
                Owner::Nodes(t) => (Domain::Node, Some(schema.node_types()[t].name.clone()), None),
                Owner::Edges(t) => (Domain::Edge, Some(schema.edge_types()[t].name()), selection(t)),
                Owner::AboutNodes(t) => (Domain::Other, Some(schema.node_types()[t].name.clone()), None),
                Owner::AboutEdges(t) => (Domain::Other, Some(schema.edge_types()[t].name()), None),
                Owner::Nothing => (Domain::Other, None, None),
            };
            let key = Key::within(group.filter(|_| !schema.is_homogeneous()).as_deref(), &pending.name);
            key.check()?;
            // IDs have a row for each node, and are no feature for all that.
            let domain = if key.is_reserved() && domain == Domain::Node { Domain::Other } else { domain };
            let mut dtype = pending.dtype;
            let names = [Key::from(&pending.name), key.clone()];
            for (name, wanted) in self.dtypes.iter().filter(|(name, _)| names.contains(name) && !Names::is_part(&key)) {
                unused.remove(name);
                dtype = *wanted;
            }
            let read = Layout::new(key.label(), dtype, &pending.shape)?;
            let mut written = read.clone();
            if let Some(Selection { dropped, mirrored }) = selection {
                written.set_rows(read.rows() - dropped.count() + mirrored.count())?;
            }
            written.check_domain(schema, domain, key.group())?;
            let info = TensorInfo::new(key, domain, &written, true);
            outputs.push(Output { pending, info, layouts: [read, written], selection });
        }
        outputs.sort_by(|a, b| a.info.key.cmp(&b.info.key));
        if let Some(pair) = outputs.windows(2).find(|pair| pair[0].info.key == pair[1].info.key) {
            return Err(Error::bad_argument(format!("two tensors would be named {}; rename one", pair[0].info.key)));
        }
        if let Some(name) = unused.first() {
            let known = outputs.iter().map(|output| &output.info.key).filter(|key| !Names::is_part(key));
            return Err(Error::not_found(format!("tensor {name} to give a dtype"), known));
        }
        Ok(outputs)
    }
}

/// Gives each edge type between two node types a reverse type, with the same tensors.
fn add_reverse_types(parts: &mut Parts, origins: &mut Vec<usize>, changes: &mut Changes) -> Result<()> {
    let mut known: HashSet<_> = parts.edge_sets.iter().map(|set| (set.types, set.relation.clone())).collect();
    let mut reverses = HashMap::new();
    for position in 0..parts.edge_sets.len() {
        let EdgeSet { types: [source, destination], relation, ends } = &parts.edge_sets[position];
        let (types, reverse) = ([*destination, *source], format!("{REVERSE}{relation}"));
        let exists = |relation: &str| known.contains(&(types, relation.into()));
        if source == destination || exists(&reverse) || relation.strip_prefix(REVERSE).is_some_and(exists) {
            continue;
        }
        let copy = |list: &IdList| IdList::collect(list.len(), list.iter());
        changes.added += ends[0].len();
        reverses.insert(position, parts.add_edges(types, Some(&reverse), [copy(&ends[1])?, copy(&ends[0])?]));
        known.insert((types, reverse));
        origins.push(position);
    }
    let reversed = |tensor: &Pending| match tensor.owner {
        Owner::Edges(set) => Some(Pending { owner: Owner::Edges(*reverses.get(&set)?), ..tensor.clone() }),
        _ => None,
    };
    let tensors = Vec::from_iter(parts.tensors.iter().filter_map(reversed));
    parts.tensors.extend(tensors);
    Ok(())
}
