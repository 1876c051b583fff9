//! The IDs that a dataset's nodes have in their users' own files and programs.

use super::{Dataset, Name, Names};
use crate::error::{Error, Result};
use crate::schema::{Domain, Key, NameTensors, ORIGINAL_ID};
use crate::tensor::Tensor;

impl Dataset {
    /// The IDs that the nodes had in the imported files. `node_type` may be `None` in a graph that
    /// has only one.
    ///
    /// The result is `None` where the files numbered the nodes from 0 by their format, as arrays
    /// do, or where the [tensors that hold the IDs](Names::is_part) were not loaded.
    pub fn original_ids<'t>(&self, node_type: impl Into<Option<&'t str>>) -> Result<Option<Names<'_>>> {
        let (stem, nodes) = self.original_id_list(node_type.into())?;
        let ids = Names::of(self, &stem)?;
        ids.map_or(Ok(()), |ids| check_count(&stem, nodes, ids.len())).map(|()| ids)
    }

    /// Gives each node of a type that has none yet its [original ID](Self::original_ids). No two may be the same. They
    /// are stored as integers if all are, and otherwise as text.
    pub fn set_original_ids<'t, 'n>(
        &mut self,
        node_type: impl Into<Option<&'t str>>,
        ids: impl IntoIterator<Item: Into<Name<'n>>>,
    ) -> Result<()> {
        let (stem, nodes) = self.original_id_list(node_type.into())?;
        let ids = Vec::from_iter(ids.into_iter().map(Into::into));
        check_count(&stem, nodes, ids.len())?;
        if NameTensors::ALL.iter().any(|ending| self.has_name_part(&stem, ending)) {
            return Err(Error::already_exists(format!("the list {stem}")));
        }
        let number = |id: &Name| if let Name::Number(number) = *id { Some(number) } else { None };
        let parts = match ids.iter().map(number).collect::<Option<Vec<_>>>() {
            Some(numbers) => vec![(NameTensors::NUMBERS, list(&numbers)?), (NameTensors::ORDER, order_of(&numbers)?)],
            None => text_parts(&Vec::from_iter(ids.iter().map(Name::to_string)))?,
        };
        let entry = |(ending, tensor)| (stem.with_ending(ending), Domain::Other, tensor);
        self.insert_all(parts.into_iter().map(entry).collect())
    }

    /// What the tensors of a type's IDs are named after, and the number of its nodes.
    fn original_id_list(&self, node_type: Option<&str>) -> Result<(Key, usize)> {
        let schema = self.graph().schema();
        let node_type = &schema.node_types()[schema.named_or_only_node_type(node_type)?];
        Ok((Key::within((!schema.is_homogeneous()).then_some(&node_type.name), ORIGINAL_ID), node_type.count))
    }
}

fn check_count(stem: &Key, nodes: usize, ids: usize) -> Result<()> {
    if ids == nodes {
        return Ok(());
    }
    Err(Error::wrong_shape(format!("the list {stem}"), format!("an ID for each of {nodes} nodes"), ids))
}

fn list(values: &[i64]) -> Result<Tensor> {
    Tensor::frozen(&[values.len()], values)
}

/// The nodes in the order of their IDs.
fn order_of(ids: &[impl Ord]) -> Result<Tensor> {
    let mut order = Vec::from_iter(0..ids.len() as i64);
    order.sort_by_key(|&node| &ids[node as usize]);
    list(&order)
}

fn text_parts(ids: &[String]) -> Result<Vec<(&'static str, Tensor)>> {
    let (mut text, mut offsets) = (Vec::<u8>::new(), vec![0]);
    for id in ids {
        text.extend(id.as_bytes());
        offsets.push(text.len() as i64);
    }
    let text = Tensor::frozen(&[text.len()], &text)?;
    Ok(vec![(NameTensors::TEXT, text), (NameTensors::OFFSETS, list(&offsets)?), (NameTensors::ORDER, order_of(ids)?)])
}
