//! One graph from several that have different edge types, with no copy of their edges.

use crate::error::Result;
use crate::graph::Graph;
use crate::schema::{NodeType, Schema};
use crate::tensor::Tensor;

impl Graph {
    /// The edge types of all `parts`, in order. A node type may have more nodes than it has in a part.
    pub(crate) fn union(node_types: Vec<NodeType>, parts: &[Self]) -> Result<Self> {
        let edge_types = parts.iter().flat_map(|part| part.schema().edge_types()).cloned().collect();
        let schema = Schema::new(node_types, edge_types)?;
        let mut csc = Vec::from_iter(parts.iter().flat_map(Self::tensors).cloned());

        // Where the destinations have grown, the new ones get empty columns.
        let (mut short, mut layouts) = (Vec::new(), Vec::new());
        for ([indptr, ..], edge_type) in csc.iter_mut().zip(schema.edge_types()) {
            let rows = schema.node_type(&edge_type.destination)?.count + 1;
            if indptr.rows() < rows {
                layouts.push(Tensor::unnamed_layout(indptr.dtype(), &[rows])?);
                short.push(indptr);
            }
        }
        let lengthened = Tensor::pack("the graph", layouts, |arrays| {
            for (array, indptr) in arrays.into_iter().zip(&short) {
                let (old, width) = (indptr.view()?.as_bytes(), indptr.dtype().size());
                let (start, rest) = array.split_at_mut(old.len());
                start.copy_from_slice(old);
                rest.chunks_mut(width).for_each(|end| end.copy_from_slice(&old[old.len() - width..]));
            }
            Ok(())
        })?;
        short.into_iter().zip(lengthened).for_each(|(indptr, longer)| *indptr = longer);
        Self::from_csc(schema, csc)
    }
}
