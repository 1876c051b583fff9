//! The formats of graphs that are refused by name.

use crate::common::assert_says;
use crate::common::imports::{gzip, imported, named_edges, refusal};

#[test]
fn other_formats_are_named_whatever_the_file_is_called() {
    let files = [
        ("GML", "Creator \"me\"\ngraph\n[\n node [ id 1 ]\n]\n"),
        ("GEXF", "<?xml version='1.0'?>\n<!-- <graphml> -->\n<gexf version='1.2'/>\n"),
        ("XML that is no GraphML", "<?xml version='1.0'?>\n<gxl/>\n"),
        ("Pajek", "% a note\n*Vertices 3\n*Edges\n1 2\n2 3\n"),
        ("DIMACS", "c a note\np sp 3 2\na 1 2 5\na 2 3 5\n"),
        ("DIMACS", "p tw 3 2\n1 2\n2 3\n"),
        ("an adjacency list", "#run.py\n# GMT Mon Jan  1 00:00:00 2024\n# \n0 1 2\n1 2 0\n2 0 1\n"),
        ("multiline adjacency list", "0 2\n1 {}\n2 {}\n1 0\n2 0\n"),
        ("DOT", "// a note\ndigraph g {\n graph [size=1]\n a -> b\n}\n"),
        ("JSON", "{\n \"nodes\": [],\n \"links\": []\n}\n"),
        ("JSON Lines", "{\"a\": 0, \"b\": 1}\n{\"a\": 1, \"b\": 2}\n"),
        ("UCINET", "DL n = 3\nformat = edgelist1\ndata:\n1 2\n"),
        ("graph6", "Cg\n"),
        ("LEDA", "LEDA.GRAPH\nvoid\nvoid\n-1\n0\n0\n"),
        ("LGL", "# a\nb 1\nc 2\n# b\nc 3\n"),
        ("Trivial Graph Format", "1 Ann\n2 Bob\n#\n1 2\n"),
        ("GDF", "nodedef>name VARCHAR\na\n"),
    ];
    for (name, text) in files {
        let error = refusal(&[("g.txt.gz", gzip(text))], "g.txt.gz");
        assert!(!error.contains("--format"), "{error}");
        assert_says(error, &[name, "is not read"]);
    }
    assert_says(refusal(&[("g.adjlist", "0 1 2\n1 2 0\n".into())], "g.adjlist"), &["adjacency list"]);
}

#[test]
fn an_edge_list_is_read_though_it_has_the_ending_or_the_first_word_of_another_format() {
    for name in ["g.net", "g.gml", "g.dot", "g.graphml"] {
        assert_eq!(named_edges(&imported(&[(name, "# a note\n5 6\n6 7\n".into())], name).0), "5>6 6>7");
    }
    for first in ["graph", "dl", "c", "p", "<http://a.org/graphml>"] {
        let text = format!("{first} b {{}}\nb {first} {{}}\n");
        assert_eq!(named_edges(&imported(&[("g", text.into())], "g").0), format!("{first}>b b>{first}"));
    }
}
