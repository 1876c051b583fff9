//! Sums and means over neighbours, against a plain loop over the edge list.

use fastrand::Rng;
use hivemem::testing::Ranks;
use hivemem::{Aggregate, Communities, DType, Element, Graph, Init, NewTensor, Store, Tensor, Transport, bf16, f16};

use crate::common::assert_says;

const EDGE_TYPE: &str = "paper:by:author";

fn graph([papers, authors]: [usize; 2], sources: &[i64], destinations: &[i64]) -> Graph {
    let builder = Graph::builder().nodes("author", authors).nodes("paper", papers);
    builder
        .edges(("author", "none", "paper"), &[], &[])
        .edges(("paper", "by", "author"), sources, destinations)
        .build()
        .unwrap()
}

/// Adding in the order of edge IDs gives the very same bits. `Sum` holds every `T` exactly.
fn compare<T: Element, Sum>(narrow: impl Fn(f32) -> T)
where
    Sum: Element + From<T> + From<u16> + std::ops::AddAssign + std::ops::DivAssign,
{
    let mut rng = Rng::with_seed(0);
    // Among these are hubs that span several blocks, long runs with no edges, and rows wider than a block.
    let shapes = [(1, 1, 0, 3), (5, 9, 30, 0), (30, 9000, 20_000, 1), (50, 700, 12_000, 100), (3, 4, 9, 40_000)];
    for (papers, authors, edges, width) in shapes.into_iter().chain((1..20).map(|width| (20, 30, 200, width))) {
        let sources = Vec::from_iter((0..edges).map(|_| rng.i64(0..papers as i64)));
        let destinations = Vec::from_iter((0..edges).map(|_| (rng.f64().powi(12) * authors as f64) as i64));
        let graph = graph([papers, authors], &sources, &destinations);
        let values = Vec::from_iter((0..papers * width).map(|_| narrow(200.0 * rng.f32() - 90.0)));

        let (mut sums, mut degrees) = (vec![Sum::default(); authors * width], vec![0u16; authors]);
        for (&source, &destination) in sources.iter().zip(&destinations) {
            degrees[destination as usize] += 1;
            let (from, to) = (source as usize * width, destination as usize * width);
            (0..width).for_each(|column| sums[to + column] += values[from + column].into());
        }
        let mut means = sums.clone();
        means.iter_mut().enumerate().for_each(|(at, mean)| *mean /= degrees[at / width].max(1).into());

        let frozen = Tensor::frozen(&[papers, width], &values).unwrap();
        let start = rng.usize(..authors);
        for (how, expected) in [(Aggregate::Sum, sums), (Aggregate::Mean, means)] {
            for tensor in [&frozen, &frozen.to_mutable().unwrap()] {
                let all = graph.aggregate::<Sum>(EDGE_TYPE, tensor, 0..authors as i64, how).unwrap();
                assert!(all == expected, "{how:?} of {tensor:?}");
                let end = rng.usize(start..=authors);
                let mut some = vec![Sum::from(7u16); (end - start) * width];
                graph.aggregate_into(EDGE_TYPE, tensor, start as i64..end as i64, how, &mut some).unwrap();
                assert!(some == expected[start * width..end * width], "{how:?} of {tensor:?} at {start}..{end}");
            }
        }
    }
}

#[test]
fn every_float_type_gives_the_bits_of_a_plain_loop() {
    compare::<_, f32>(f16::from_f32);
    compare::<_, f32>(bf16::from_f32);
    compare::<_, f32>(f32::from);
    compare::<_, f64>(f64::from);
}

#[test]
fn halves_are_added_beyond_their_own_range_and_keep_infinity_and_nan() {
    let row = [f16::MAX, f16::INFINITY, f16::NAN, f16::MIN_POSITIVE_SUBNORMAL].repeat(3);
    let x = Tensor::frozen(&[1, 3, 4], &row).unwrap();
    let sums = graph([1, 1], &[0, 0], &[0, 0]).aggregate::<f32>(EDGE_TYPE, &x, 0..1, Aggregate::Sum).unwrap();
    assert_eq!(format!("{sums:?}"), format!("{:?}", [131_008.0, f32::INFINITY, f32::NAN, 2f32.powi(-23)].repeat(3)));
}

#[test]
fn arguments_that_do_not_fit_are_named() {
    let graph = graph([3, 2], &[2], &[1]);
    let zeros = |dtype, rows| Tensor::zeros(dtype, &[rows, 4]).unwrap();
    let refusal = |edge_type: Option<&str>, tensor: Tensor, nodes| {
        graph.aggregate_into(edge_type, &tensor, nodes, Aggregate::Sum, &mut [0f32; 8]).unwrap_err()
    };
    let named = Some(EDGE_TYPE);
    assert_says(refusal(None, zeros(DType::F32, 3), 0..2), &["2 edge types, so one must be named"]);
    assert_says(refusal(Some("cites"), zeros(DType::F32, 3), 0..2), &["no edge type \"cites\""]);
    assert_says(refusal(named, zeros(DType::U8, 3), 0..2), &["holds u8", "float"]);
    assert_says(refusal(named, zeros(DType::F64, 3), 0..2), &["the output for f64 rows holds f32"]);
    assert_says(refusal(named, zeros(DType::F32, 2), 0..2), &["3 rows, one for each node of the source type"]);
    assert_says(refusal(named, zeros(DType::F32, 3), 1..3), &["ID 2 is out of range", "2 nodes"]);
    assert_says(refusal(named, zeros(DType::F32, 3), -1..1), &["IDs start at 0"]);
    assert_says(refusal(named, zeros(DType::F32, 3), 0..1), &["1 rows of 4 elements", "found 8"]);
}

#[test]
fn a_pull_handler_gives_the_rows_even_of_a_frozen_tensor() {
    Ranks::new(1).run(|rank| {
        let mut store = Store::new();
        store.put(&rank, "x", &[2], &[1f32, 2.0])?;
        store.freeze(&rank, "x")?;
        store.set_pull_handler(&rank, "x", |_, _, rows: &mut [f32]| {
            rows.fill(5.0);
            Ok(())
        })?;
        let sums =
            graph([2, 1], &[0, 1], &[0, 0]).aggregate::<f32>(EDGE_TYPE, store.tensor("x")?, 0..1, Aggregate::Sum);
        assert_eq!(sums?, [10.0]);
        Ok(())
    });
}

fn two_layers_by_three_ranks_equal_those_by_one(transport: Transport) {
    Ranks::new(3).transport(transport).run(|rank| {
        let data = Communities::new().nodes(1000).features(10).generate()?;
        let (graph, mut store) = (data.graph(), Store::new());
        let [mut shared, mut alone] = [data.tensor("x")?.clone(), data.tensor("x")?.clone()];
        for name in ["h1", "h2"] {
            let rows = Init::with(|ids, out: &mut [f32]| {
                graph.aggregate_into(None, &shared, ids[0]..ids[0] + ids.len() as i64, Aggregate::Mean, out)
            });
            store.init_data(&rank, name, NewTensor::new(DType::F32, &[1000, 10]).init(rows))?;
            store.freeze(&rank, name)?;
            shared = store.tensor(name)?.clone();
            alone = Tensor::frozen(&[1000, 10], &graph.aggregate::<f32>(None, &alone, 0..1000, Aggregate::Mean)?)?;
        }
        assert!(shared.pull::<f32>(&Vec::from_iter(0..1000))? == alone.as_slice::<f32>()?);
        rank.barrier()
    });
}

#[test]
fn ranks_compute_layers_in_shared_memory() {
    two_layers_by_three_ranks_equal_those_by_one(Transport::Shared);
}

#[test]
fn ranks_compute_layers_over_channels() {
    two_layers_by_three_ranks_equal_those_by_one(Transport::Channel);
}
