//! Making a dataset of what was read.

mod edges;

use std::collections::BTreeSet;

use super::import_report::ImportReport;
use super::imported::graph::ImportedGraph;
use super::imported::lazy_tensor::{LazyTensor, Owner};
use super::imported::tensor_sink::{EdgeSelection, TensorSink};
use super::options::Options;
use super::spec::import_spec::ImportSpec;
use crate::dataset::{Dataset, Names};
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::kernel::DType;
use crate::schema::{Domain, Key, Schema};
use crate::store::TensorInfo;
use crate::store::folder::Save;
use crate::tensor::Layout;

/// A tensor that is ready to be written.
struct OutputTensor<'a> {
    tensor: &'a LazyTensor,
    info: TensorInfo,
    /// With the rows that were read, and with those that are written.
    layouts: [Layout; 2],
    selection: Option<&'a EdgeSelection>,
}

pub(crate) fn dataset(
    spec: ImportSpec,
    mut imported: ImportedGraph,
    options: &Options,
    mut save: Save,
) -> Result<ImportReport> {
    let changes = edges::drop_and_mirror(&mut imported, options)?;
    let mut builder = Graph::builder().progress(options.progress.clone());
    for node_type in &imported.node_types {
        builder = builder.nodes(&node_type.name, node_type.count);
    }
    for (position, set) in imported.edge_sets.iter().enumerate() {
        builder = builder.edge_list(imported.triple(position), set.ids());
    }
    let graph = builder.build()?;
    imported.edge_sets.clear();

    let selection = |set: usize| changes.selections[set].as_ref();
    let outputs = outputs(&options.dtypes, &imported.tensors, graph.schema(), selection)?;
    let total = outputs.iter().map(|output| output.layouts[0].bytes()).fold(0, usize::saturating_add);
    let step = options.progress.step("writing the tensors", total);
    // It has the tensors that came from the files under reserved names, to check them as a program's are.
    let mut reserved = Dataset::new(graph.clone());
    for OutputTensor { tensor, info, layouts: [read, written], selection } in &outputs {
        save.stream(&info.key, info.domain, written, |writer| {
            (tensor.read)(&mut TensorSink::new(writer, read, *selection, &step))
        })?;
        if info.key.is_reserved() && !tensor.is_of_names {
            reserved.insert(&info.key, info.domain, save.read_back()?)?;
        }
    }
    reserved.check_reserved()?;
    let schema = graph.schema().clone();
    Dataset::new(graph).finish_save(save, &options.progress)?;
    Ok(ImportReport {
        spec,
        schema,
        added_edges: changes.added,
        dropped_loops: changes.loops,
        dropped_duplicates: changes.duplicates,
        dropped_dangling: imported.dangling,
        tensors: outputs.into_iter().map(|output| output.info).collect(),
        files: imported.files,
        notes: imported.notes,
    })
}

/// Settles each tensor's key, dtype and shape. They come in the order of their keys.
fn outputs<'a>(
    dtypes: &[(Key, DType)],
    tensors: &'a [LazyTensor],
    schema: &Schema,
    selection: impl Fn(usize) -> Option<&'a EdgeSelection>,
) -> Result<Vec<OutputTensor<'a>>> {
    let (mut outputs, mut unused) = (Vec::new(), BTreeSet::from_iter(dtypes.iter().map(|(name, _)| name)));
    for tensor in tensors {
        let (domain, group, selection) = match tensor.owner {
            Owner::Nodes(t) => (Domain::Node, Some(schema.node_types()[t].name.clone()), None),
            Owner::Edges(t) => (Domain::Edge, Some(schema.edge_types()[t].name()), selection(t)),
            Owner::AboutNodes(t) => (Domain::Other, Some(schema.node_types()[t].name.clone()), None),
            Owner::AboutEdges(t) => (Domain::Other, Some(schema.edge_types()[t].name()), None),
            Owner::Nothing => (Domain::Other, None, None),
        };
        let key = Key::within(if schema.is_homogeneous() { None } else { group.as_deref() }, &tensor.name);
        key.check()?;
        // IDs have a row for each node, and are no feature for all that.
        let domain = if key.is_reserved() && domain == Domain::Node { Domain::Other } else { domain };
        let mut dtype = tensor.dtype;
        let names = [Key::from(&tensor.name), key.clone()];
        for (name, wanted) in dtypes.iter().filter(|(name, _)| names.contains(name) && !Names::is_part(&key)) {
            unused.remove(name);
            dtype = *wanted;
        }
        let read = Layout::new(key.label(), dtype, &tensor.shape)?;
        let mut written = read.clone();
        if let Some(EdgeSelection { dropped, mirrored }) = selection {
            written.set_rows(read.rows() - dropped.count() + mirrored.count())?;
        }
        written.check_domain(schema, domain, key.group())?;
        let info = TensorInfo::new(key, domain, &written, true);
        outputs.push(OutputTensor { tensor, info, layouts: [read, written], selection });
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
