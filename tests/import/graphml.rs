//! GraphML files.

use hivemem::{Dataset, Format, Import};

use crate::common::assert_says;
use crate::common::imports::{contents, floats, gzip, imported, integers, named_edges, refusal, run_import, tree};

const TWO_NODES: &str = r#"<node id="a"/><node id="b"/>"#;

fn file(keys: &str, default: &str, body: &str) -> [(&'static str, Vec<u8>); 1] {
    [("g", format!("<graphml>\n{keys}\n<graph {default}>\n{body}\n</graph></graphml>").into())]
}

fn classes(data: &Dataset, name: &str) -> Vec<String> {
    let names = data.class_names(name).unwrap().unwrap();
    integers(data, name)
        .into_iter()
        .map(|class| names.get(class).map(|name| name.to_string()).unwrap_or_default())
        .collect()
}

#[test]
fn each_edge_has_the_direction_that_the_file_gives_it() {
    let both = format!(
        r#"{TWO_NODES}<edge source="a" target="b"/><edge source="b" target="a"/><edge source="a" target="a"/>"#
    );
    let edges = |default, body: &str, arguments| named_edges(&imported(&file("", default, body), arguments).0);
    assert_eq!(edges(r#"edgedefault="directed""#, &both, "g"), "a>b b>a a>a");
    for arguments in ["g", "g --undirected"] {
        assert_eq!(edges(r#"edgedefault="undirected""#, &both, arguments), "a>b b>a a>a b>a a>b");
    }
    for arguments in ["g --directed", "g --drop-duplicates"] {
        assert_eq!(edges(r#"edgedefault="undirected""#, &both, arguments), "a>b b>a a>a");
    }
    let mixed = format!(
        r#"<edge source="a" target="b"/><edge source="b" target="c" directed="false"/><node id="c"/>{TWO_NODES}"#
    );
    assert_eq!(edges(r#"edgedefault="directed""#, &mixed, "g"), "a>b b>c c>b");
    assert_says(refusal(&file("", "", &mixed), "g"), &["no edgedefault", "--directed or --undirected"]);
    assert_eq!(edges("", &mixed, "g --undirected"), "a>b b>c b>a c>b");
}

#[test]
fn the_nodes_are_those_that_are_declared() {
    let ids = |ids: &[&str]| {
        let nodes = String::from_iter(ids.iter().map(|id| format!(r#"<node id="{id}"/>"#)));
        let data = imported(&file("", "", &nodes), "g").0;
        let names = data.original_ids(None).unwrap().unwrap();
        Vec::from_iter((0..data.graph().num_nodes() as i64).map(|node| names.get(node).unwrap().to_string())).join(" ")
    };
    assert_eq!(ids(&["10", "9", "8", "7", "6", "5", "4", "3", "2", "1"]), "1 2 3 4 5 6 7 8 9 10");
    assert_eq!(ids(&["3", "3.0", "03", "1", "2", "R&amp;D&#x21;"]), "03 1 2 3 3.0 R&D!");
    assert_eq!(ids(&[]), "");
}

#[test]
fn attributes_have_their_types_and_defaults_in_any_encoding() {
    let keys = r#"<key id="w" for="edge" attr.name="weight" attr.type="double"><default>1.5</default></key>
        <key id="t" for="edge" attr.name="time" attr.type="string"/>
        <key id="c" attr.name="class" attr.type="string"/><key id="unused" for="node" attr.type="int"/>
        <key id="old" for="node" attr.type="boolean"><desc>Born early</desc><default>false</default></key>"#;
    let body = r#"<data key="c">of the graph</data>
        <node id="a"><data key="c">caf&#233; <![CDATA[<b>]]></data><data key="old">true</data><port name="p"/></node>
        <node id="b"><!-- a note --><data key="c">thé</data></node>
        <edge source="a" target="b"><data key="t">1970-01-02</data></edge>
        <edge source="b" target="a"><data key="w"> 2 </data><data key="t">1970-01-03</data></edge>"#;
    let plain = file(keys, r#"edgedefault="directed""#, body);
    let data = imported(&plain, "g").0;
    assert_eq!((floats(&data, "weight"), floats(&data, "x")), (vec![1.5, 2.0], vec![1.0, 0.0]));
    assert_eq!(classes(&data, "y"), ["café <b>", "thé"]);
    assert_eq!(integers(&imported(&plain, "g --undirected").0, "time"), [1, 2, 1, 2].map(|days| days * 86_400));
    assert!(imported(&plain, "g --label old").0.tensor("x").is_err());

    let text = String::from_utf8(plain[0].1.clone()).unwrap();
    let latin =
        format!("<?xml version='1.0' encoding='ISO-8859-1'?>{text}").chars().map(|letter| letter as u8).collect();
    let wide = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [gzip(&text), latin, wide] {
        assert_eq!(contents(&imported(&[("g", bytes)], "g").0), contents(&data));
    }
}

#[test]
fn how_gephi_and_yed_draw_a_node_is_no_feature_and_no_label() {
    let key =
        |name: &str, kind: &str| format!(r#"<key attr.name="{name}" attr.type="{kind}" for="node" id="{name}"/>"#);
    let numbers = ["r", "g", "b", "x", "y", "size", "age"];
    let keys = key("label", "string") + &numbers.map(|name| key(name, "float")).concat();
    let values = numbers.map(|name| format!(r#"<data key="{name}">{}</data>"#, name.len())).concat();
    let data =
        imported(&file(&keys, "", &format!(r#"<node id="0"><data key="label">Ann</data>{values}</node>"#)), "g").0;
    assert_eq!(
        (floats(&data, "x"), classes(&data, "label"), data.tensor("y").is_err()),
        (vec![3.0], vec!["Ann".into()], true)
    );

    let drawn = r#"<node id="n0"><data key="d5"/><data key="d6"><y:ShapeNode><y:Geometry x="1.0" y="2.0"/>
        <y:NodeLabel hasText="true">Ann<y:LabelModel><y:SmartNodeLabelModel distance="4.0"/></y:LabelModel>
        </y:NodeLabel></y:ShapeNode></data></node>"#;
    let keys = r#"<key attr.name="description" attr.type="string" for="node" id="d5"/>
        <key for="node" id="d6" yfiles.type="nodegraphics"/>"#;
    let data = imported(&file(keys, "", drawn), "g").0;
    assert_eq!((classes(&data, "label"), data.tensor("description").is_err()), (vec!["Ann".into()], true));
}

#[test]
fn what_is_no_single_plain_graph_is_refused_at_its_line() {
    let deep = format!(r#"<node id="a"><desc>{}"#, "<b>".repeat(10_000));
    let bodies = [
        (r#"<hyperedge><endpoint node="a"/></hyperedge>"#, "g line 4: a hyperedge"),
        (r#"<node id="a"><graph/></node>"#, "g line 4: a graph is nested in this node"),
        ("</graph>\n<graph>", "g line 5: a second graph"),
        (r#"<node id="a"><data key="k">&secret;</data></node>"#, "\"secret\" is not one of XML's own"),
        (r#"<node id="a"><data key="j">1</data></node>"#, "has the ID \"j\""),
        (
            r#"<node id="a"><data key="k">many</data></node>"#,
            "g line 4: in the attribute \"k\", \"many\" is not a number",
        ),
        (r#"<node id="a"><data key="k">1</data><data key="k">2</data></node>"#, "two values"),
        ("<node id=\"a\"/>\n<node id=\"a\"/>", "g line 5: ID \"a\""),
        (r#"<node id="a"/><edge source="a" target="b"/>"#, "lacks 1 of the IDs"),
        (r#"<edge source="a"/>"#, "lacks the attribute target"),
        (r#"<edge source="a" target="a" directed="both"/>"#, "and not \"both\""),
        (&deep, "nested over 256 deep"),
    ];
    for (body, message) in bodies {
        assert_says(
            refusal(&file(r#"<key id="k" attr.type="int"/>"#, r#"edgedefault="directed""#, body), "g"),
            &[message],
        );
    }
    let entities = r#"<!DOCTYPE graphml [<!ENTITY a "aa"><!ENTITY b SYSTEM "other.txt">]><graphml><graph/></graphml>"#;
    assert_says(refusal(&[("g", entities.into())], "g"), &["declares entities"]);
}

#[test]
fn a_file_that_is_cut_is_refused_and_no_changed_byte_panics() {
    let body = format!(r#"{TWO_NODES}<edge source="a" target="b"><data key="k">1</data></edge>"#);
    let [(_, rest)] = file(r#"<key id="k" attr.type="int"/>"#, r#"edgedefault="directed""#, &body);
    let (whole, mut rng) =
        ([b"<?xml version='1.0' encoding='latin1'?>", &rest[..]].concat(), fastrand::Rng::with_seed(3));
    let import =
        |bytes: &[u8]| run_import(Import::new(tree(&[("g", bytes.into())]).path().join("g")).format(Format::GraphMl));
    assert!(import(&whole).is_ok());
    for at in 0..whole.len() {
        assert!(import(&whole[..at]).is_err(), "{at}");
        let mut changed = whole.clone();
        changed[at] = *rng.choice(b"<>&\"/ \0\xff").unwrap();
        assert!(import(&changed).ok().is_none_or(|(data, _)| data.graph().num_edges() <= 1), "{at}");
    }
}
