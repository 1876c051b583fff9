//! A last hop that is not listed: its neighbours keep their IDs in the graph, and do not become nodes of the batch.

use super::request::{Naming, Relation};
use super::subgraph::{EdgeSlices, Subgraph};
use crate::batch::pointers;
use crate::error::{Error, Result};
use crate::sample::relabel::Relabeller;

/// Moves the last hop's edges, whose far ends are still names, from the subgraph to each type's neighbours. The
/// subgraph is then one of a hop fewer. With `relabellers`, it also finds the far ends that are nodes of that.
pub(super) fn set_aside(
    relations: &[Relation],
    naming: Naming,
    mut relabellers: Option<&mut [Relabeller]>,
    out: &mut Subgraph,
) -> Result<()> {
    for ((relation, edges), neighbors) in relations.iter().zip(&mut out.edges).zip(&mut out.neighbors) {
        let (n_id, listed) = (&out.nodes[relation.far].n_id, edges.len() - edges.counts.pop().unwrap_or(0));
        let EdgeSlices { far, near, e_id } = edges.tail(0);
        let indptr = pointers(near, out.nodes[relation.near].n_id.len())?;
        neighbors.indptr = indptr.ok_or_else(|| Error::internal("sampled edges are out of order"))?;

        neighbors.ids.resize(far.len())?;
        let (of_listed, of_last_hop) = neighbors.ids.split_at_mut(listed);
        of_listed.iter_mut().zip(&*far).for_each(|(id, &place)| *id = naming.id(n_id[place as usize]));
        of_last_hop.iter_mut().zip(&far[listed..]).for_each(|(id, &name)| *id = naming.id(name));

        if let Some(relabellers) = &mut relabellers {
            relabellers[relation.far].look_up(&mut far[listed..], n_id)?;
            neighbors.places.resize(far.len())?;
            neighbors.places.iter_mut().zip(&*far).for_each(|(to, &place)| *to = place.max(-1));
            neighbors.e_id.resize(e_id.len())?;
            neighbors.e_id.copy_from_slice(e_id);
        }
        edges.resize(listed)?;
    }
    out.nodes.iter_mut().for_each(|nodes| _ = nodes.counts.pop());
    Ok(())
}
