//! Matrix Market and METIS files.

use hivemem::{EdgeDirection, Format, Import};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::common::assert_says;
use crate::common::imports::{edges, floats, gzip, imported, integers, named_edges, refusal, run_import, tree};

fn matrix(rest: &str) -> [(&'static str, Vec<u8>); 1] {
    [("m", gzip(&format!("%%MatrixMarket matrix coordinate {rest}")))]
}

#[test]
fn a_symmetric_matrix_gives_both_directions_and_an_oblong_one_two_types() {
    let data = imported(&matrix("real symmetric\r\n% a note\r\n\r\n4 4 3\r\n2 1 .5\r\n3 3 2\r\n3 1 -1e1\r\n"), "m").0;
    assert_eq!((&*named_edges(&data), data.graph().num_nodes()), ("2>1 3>3 3>1 1>2 1>3", 4));
    assert_eq!(floats(&data, "weight"), [0.5, 2.0, -10.0, 0.5, -10.0]);
    assert_eq!(integers(&imported(&matrix("integer skew-symmetric\n2 2 1\n2 1 7\n"), "m").0, "weight"), [7, -7]);
    let data = imported(&matrix("pattern general\n2 5 1\n2 5\n"), "m").0;
    assert_eq!((edges(&data, Some("row:to:column")), data.graph().num_nodes()), (vec![(1, 4)], 7));
}

#[test]
fn the_spec_of_a_matrix_has_its_types_and_its_direction() {
    let spec = |rest| Import::new(tree(&matrix(rest)).path().join("m")).spec().unwrap();
    let (symmetric, oblong) = (spec("real symmetric\n2 2 1\n"), spec("unsigned-integer general\n2 5 1\n"));
    assert_eq!((symmetric.direction, oblong.direction), (EdgeDirection::Mirrored, EdgeDirection::AsListed));
    assert_eq!(oblong.node_types, ["row", "column"]);
    assert_says(symmetric, &["edge tensor \"weight\"", "the matrix is symmetric", "directed(true)"]);
    let skew = matrix("integer skew-symmetric\n2 2 1\n2 1 7\n");
    assert_eq!(integers(&imported(&skew, "m --undirected").0, "weight"), [7, -7]);
    assert_eq!(named_edges(&imported(&skew, "m --directed").0), "2>1");
}

#[test]
fn metis_weights_and_blank_lines_are_read() {
    let text = "% a note\n3 1 111 2\n9 1 2 3 5\n8 3 4\n% another\n7 5 6 1 5\n\n";
    let data = imported(&[("g.graph", text.into())], "g.graph").0;
    assert_eq!((&*named_edges(&data), integers(&data, "weight")), ("1>3 3>1", vec![5, 5]));
    assert_eq!((integers(&data, "node_size"), integers(&data, "node_weight")), (vec![9, 8, 7], vec![1, 2, 3, 4, 5, 6]));
    assert_eq!(named_edges(&imported(&[("g", "4 1\n\n3\n2".into())], "g --format metis").0), "2>3 3>2");
}

#[test]
fn a_file_that_contradicts_itself_is_refused_at_its_line() {
    let matrices = [
        ("pattern general\n2 2 2\n1 2\n", "m line 2: it declares 2 entries, and the file has 1"),
        ("pattern general\n2 2 1\n0 1\n", "m line 3, column 1: node 0 is out of range, since IDs start at 1"),
        ("pattern general\n2 2 2\n1 3\n1 1          \n", "m line 3, column 2: node 3 is out of range"),
        ("real general\n2 2 1\n1 2\n", "m line 3, column 3"),
        ("complex general\n2 2 0\n", "m line 1, column 4: no tensor holds complex"),
        ("pattern symmetric\n2 3 0\n", "m line 2: a symmetric matrix is square"),
        ("pattern general\n2 -2 0\n", "m line 2, column 2: \"-2\" is not a count"),
    ];
    matrices.into_iter().for_each(|(rest, message)| assert_says(refusal(&matrix(rest), "m"), &[message]));
    let graphs = [
        ("2 2\n2\n1\n", "line 1: it declares 2 nodes and 2 edges"),
        ("2 1\n2\n3\n", "line 3, column 1: node 3 is out of range"),
        ("2 1 1\n2 4\n1\n", "line 3, column 2: a weight is missing"),
        ("2 1\n\n2\n1\n", "line 4: the 2 nodes have had their lines"),
        ("3 1\n2\n3\n\n", "node 1 lists node 2 and is not listed back"),
        ("2 1 7\n", "line 1, column 3"),
    ];
    graphs
        .into_iter()
        .for_each(|(text, message)| assert_says(refusal(&[("g.graph", text.into())], "g.graph"), &[message]));
}

fn import(text: &[u8], format: Format) -> hivemem::Result<Vec<(i64, i64)>> {
    let root = tree(&[("g", text.into())]);
    run_import(Import::new(root.path().join("g")).format(format)).map(|(data, _)| edges(&data, None))
}

proptest! {
    #![proptest_config(Config { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_graph_comes_back_from_both_formats_and_no_changed_byte_panics(
        pairs in prop::collection::vec((0..12i64, 0..12i64), 0..30),
        end in "\n|\r\n| \n",
        at: prop::sample::Index,
        byte in prop::sample::select(&b"019 -.%\n\"e\xff"[..]),
    ) {
        let mut both = Vec::from_iter(pairs.iter().flat_map(|&(u, v)| [(u, v), (v, u)]));
        both.sort_unstable();
        let line = |node| both.iter().filter(|edge| edge.0 == node).map(|edge| format!(" {}", edge.1 + 1)).collect::<String>() + &end;
        let metis = format!("12 {}{end}{}", pairs.len(), (0..12).map(line).collect::<String>());
        let entries: String = both.iter().map(|(u, v)| format!("{} {}{end}", u + 1, v + 1)).collect();
        let market = format!("%%MatrixMarket matrix coordinate pattern general{end}12 12 {}{end}{entries}", both.len());
        for (mut text, format) in [(metis.into_bytes(), Format::Metis), (market.into_bytes(), Format::MatrixMarket)] {
            prop_assert_eq!(&import(&text, format).unwrap(), &both);
            *at.get_mut(&mut text) = byte;
            prop_assert!(import(&text, format).ok().is_none_or(|edges| edges.len() == both.len()));
        }
    }
}
