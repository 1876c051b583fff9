//! Whether the loaders' random choices come up as often as they should.

use std::collections::{BTreeMap, HashSet};

use hivemem::{
    Batch, Communities, Dataset, Domain, Exclude, Graph, LinkNeighborLoader, LoaderBuilder, Negatives, NeighborLoader,
    NeighborLoaderBuilder, Tensor,
};

pub const ROUNDS: usize = 12_000;

pub type Chances = BTreeMap<Vec<i64>, f64>;

/// Edge `i` runs from node `i + 1` to node 0, and has the value `v`. So has its source.
fn star(values: &[f64]) -> Dataset {
    let edges = values.len();
    let mut data =
        Dataset::new(Graph::from_edges(edges + 1, &Vec::from_iter(1..=edges as i64), &vec![0; edges]).unwrap());
    data.insert("v", Domain::Edge, Tensor::frozen(&[edges], values).unwrap()).unwrap();
    data.insert("of_node", Domain::Node, Tensor::frozen(&[edges + 1], &[&[0.0], values].concat()).unwrap()).unwrap();
    data
}

fn centre(data: &Dataset, fanout: i64) -> NeighborLoaderBuilder<'_> {
    NeighborLoader::builder(data).seeds([0]).fanout([fanout])
}

/// The chance of each set of `picks` draws, each in proportion to the weights that are left.
pub fn chances(weights: &[f64], picks: usize, replace: bool) -> Chances {
    let mut chances = Chances::from([(Vec::new(), 1.0)]);
    for _ in 0..picks {
        for (picked, chance) in std::mem::take(&mut chances) {
            let left = (0..).zip(weights).filter(|&(i, &weight)| weight > 0.0 && (replace || !picked.contains(&i)));
            let total: f64 = left.clone().map(|(_, weight)| weight).sum();
            for (i, weight) in left {
                let mut set = [&picked[..], &[i]].concat();
                set.sort_unstable();
                *chances.entry(set).or_default() += chance * weight / total;
            }
        }
    }
    chances
}

/// Whether what `outcome` sees in the first batch of many epochs fits `chances`.
fn fits<K>(loader: LoaderBuilder<K>, chances: &Chances, outcome: impl Fn(&Batch) -> Vec<i64>) -> bool {
    let loader = loader.workers(0).no_tensors().build().unwrap();
    let sorted = |epoch: u64| {
        let mut seen = outcome(&loader.epoch(epoch).next().unwrap().unwrap());
        seen.sort_unstable();
        seen
    };
    are_likely((0..ROUNDS as u64).map(sorted), chances)
}

/// Whether [`ROUNDS`] outcomes fit `chances`. The bound on chi-squared is 4 standard deviations, in the Wilson-Hilferty
/// approximation.
pub fn are_likely(outcomes: impl IntoIterator<Item = Vec<i64>>, chances: &Chances) -> bool {
    let mut counts = Chances::new();
    outcomes.into_iter().for_each(|seen| *counts.entry(seen).or_default() += 1.0);
    let likely = Vec::from_iter(chances.iter().filter(|(_, chance)| **chance * ROUNDS as f64 >= 5.0));
    let term = |&(set, chance): &(&Vec<i64>, &f64)| {
        (counts.get(set).unwrap_or(&0.0) - chance * ROUNDS as f64).powi(2) / (chance * ROUNDS as f64)
    };
    let (chi_squared, freedom) = (likely.iter().map(term).sum::<f64>(), likely.len() as f64 - 1.0);
    let variance = 2.0 / (9.0 * freedom);
    counts.keys().all(|set| chances.contains_key(set))
        && (chi_squared / freedom).cbrt() < 1.0 - variance + 4.0 * variance.sqrt()
}

fn edges(batch: &Batch) -> Vec<i64> {
    batch.e_id().into()
}

#[test]
fn weighted_sets_come_up_as_successive_draws_would_give_them() {
    // With the second, repeats of the heavy edge leave the rest to a race among weights that the
    // running sums cannot tell apart.
    for weights in
        [[1.0, 0.0, 2.0, 3.0, 0.5, 4.0], [1e-20, 3e-20, 0.0, 1.0, 2e-20, 1e-20], [9.0, 1.0, 0.0, 30.0, 2.0, 1.0]]
    {
        let data = star(&weights);
        let loader = centre(&data, 3).weights("v");
        assert!(fits(loader.clone(), &chances(&weights, 3, false), edges));
        assert!(fits(loader.labor(true), &chances(&weights, 3, false), edges));
    }
    let weights = [1.0, 0.0, 2.0, 3.0];
    assert!(fits(centre(&star(&weights), 3).weights("v").replace(true), &chances(&weights, 3, true), edges));
}

#[test]
fn the_test_of_chances_notices_a_weight_that_is_a_tenth_too_great() {
    assert!(!fits(centre(&star(&[1.1, 1.0, 1.0]), 1).weights("v"), &chances(&[1.0; 3], 1, false), edges));
}

#[test]
fn a_weighted_hub_is_fair_to_its_far_end() {
    let data = star(&Vec::from_iter((0..40_000).map(|edge| f64::from(1 + edge / 10_000))));
    for fanout in [1, 100] {
        let loader = centre(&data, fanout).weights("v").workers(0).build().unwrap();
        let mut counts = [0.0f64; 4];
        for epoch in 0..10_000 / fanout as u64 {
            edges(&loader.epoch(epoch).next().unwrap().unwrap())
                .iter()
                .for_each(|&e| counts[e as usize / 10_000] += 1.0);
        }
        assert!(
            counts.iter().zip([1e3, 2e3, 3e3, 4e3]).all(|(count, mean)| (count - mean).abs() < 160.0),
            "{counts:?}"
        );
    }
}

#[test]
fn uniform_choices_are_even_with_replacement_in_labor_and_up_to_a_time() {
    let data = star(&[5.0, 1.0, 9.0, 2.5, 3.0, 3.5]);
    assert!(fits(centre(&data, 2).replace(true), &chances(&[1.0; 6], 2, true), edges));
    assert!(fits(centre(&data, 2).labor(true), &chances(&[1.0; 6], 2, false), edges));
    for time in ["v", "of_node"] {
        assert!(fits(
            centre(&data, 2).time(time).seed_times([3.5]),
            &chances(&[0., 1., 0., 1., 1., 1.], 2, false),
            edges
        ));
    }
    assert!(fits(centre(&star(&[1.0; 40]), 1).labor(true), &chances(&[1.0; 40], 1, false), edges));
}

#[test]
fn the_edges_beside_an_excluded_one_keep_their_chances() {
    let data = star(&[1.0, 5.0, 2.0, 0.0, 3.0]);
    for replace in [false, true] {
        let loader = LinkNeighborLoader::builder(&data).seeds([1]).fanout([2]).exclude(Exclude::Seeds).replace(replace);
        assert!(fits(loader.clone(), &chances(&[1.0, 0.0, 1.0, 1.0, 1.0], 2, replace), edges));
        assert!(fits(loader.weights("v"), &chances(&[1.0, 0.0, 2.0, 0.0, 3.0], 2, replace), edges));
    }
}

#[test]
fn an_excluded_edge_with_most_of_the_weight_leaves_the_others_their_chances() {
    let data = star(&[1.0, 30.0, 2.0, 0.0, 3.0]);
    for replace in [false, true] {
        let loader = LinkNeighborLoader::builder(&data).seeds([1]).fanout([2]).weights("v").replace(replace);
        assert!(fits(loader, &chances(&[1.0, 0.0, 2.0, 0.0, 3.0], 2, replace), edges));
    }
}

#[test]
fn negatives_follow_their_weights_and_times_and_can_avoid_true_edges() {
    let data = star(&[4.0, 1.0, 3.0, 2.0]);
    let loader = LinkNeighborLoader::builder(&data).seeds([1]).fanout([]);
    let end = |end: usize| move |batch: &Batch| vec![batch.n_id()[batch.edge_label_index().unwrap()[end][1] as usize]];
    let (binary, one_of) = (Negatives::binary(1.0), |weights: [f64; 5]| chances(&weights, 1, false));
    assert!(fits(loader.clone().negatives(binary.clone()), &one_of([1.0; 5]), end(1)));
    let weighted =
        loader.clone().negatives(binary.clone().source_weights([1, 0, 0, 2, 5]).destination_weights("of_node"));
    assert!(fits(weighted.clone(), &one_of([1.0, 0.0, 0.0, 2.0, 5.0]), end(0)));
    assert!(fits(weighted.clone(), &one_of([0.0, 4.0, 1.0, 3.0, 2.0]), end(1)));
    assert!(fits(weighted.time("of_node").seed_times([3]), &one_of([0.0, 0.0, 1.0, 3.0, 2.0]), end(1)));
    // Of the five pairs that end at node 0, only its loop is no edge.
    assert!(fits(loader.clone().negatives(binary.reject_true_edges(true)), &one_of([1.0, 5.0, 5.0, 5.0, 5.0]), end(1)));
    let third = |batch: &Batch| vec![batch.n_id()[batch.triplets().unwrap()[2][0] as usize]];
    assert!(fits(
        loader.negatives(Negatives::triplet(1).reject_true_edges(true)),
        &one_of([0., 1., 1., 1., 1.]),
        third
    ));
}

#[test]
fn labor_finds_far_fewer_nodes_with_as_many_edges() {
    let data = Communities::new().degree(100).features(1).generate().unwrap();
    let first = |labor| {
        let loader = NeighborLoader::builder(&data).fanout([10]).labor(labor).workers(0);
        loader.build().unwrap().epoch(0).next().unwrap().unwrap()
    };
    let (plain, labor) = (first(false), first(true));
    assert_eq!(HashSet::<&i64>::from_iter(labor.e_id()).len(), plain.e_id().len());
    assert!(labor.num_sampled_nodes()[1] * 3 < plain.num_sampled_nodes()[1] * 2, "{labor:?} {plain:?}");
}
