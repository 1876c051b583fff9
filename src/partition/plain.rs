//! The two methods that do not look at the edges. Both share out every node type evenly.

use crate::random::Rng;
use crate::schema::NodeType;

/// Gives each part a run of the nodes of each type. The nodes left over go to the parts in turn,
/// from one type to the next, so that the parts' totals too differ by one at most.
pub(super) fn ranges(node_types: &[NodeType], parts: usize, mut owners: &mut [u32]) {
    let mut next = 0;
    for &NodeType { count, .. } in node_types {
        for part in 0..parts {
            let len = count / parts + usize::from((part + parts - next) % parts < count % parts);
            let run;
            (run, owners) = owners.split_at_mut(len);
            run.fill(part as u32);
        }
        next = (next + count) % parts;
    }
}

/// Shuffles the owners within each type.
pub(super) fn shuffle(node_types: &[NodeType], key: u64, mut owners: &mut [u32]) {
    let mut rng = Rng::new(key);
    for &NodeType { count, .. } in node_types {
        (1..count).for_each(|i| owners.swap(i, rng.below(i + 1)));
        owners = &mut owners[count..];
    }
}
