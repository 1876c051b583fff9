//! Edge lists as people save them.

use hivemem::{DType, Dataset};

use crate::common::assert_says;
use crate::common::imports::{contents, edges, floats, gzip, imported, integers, named_edges, refusal};

pub fn read(text: &str, flags: &str) -> Dataset {
    imported(&[("e.csv", text.into())], &format!("e.csv {flags}")).0
}

pub fn refused(text: &str, flags: &str) -> String {
    refusal(&[("e.csv", text.into())], &format!("e.csv {flags}"))
}

#[test]
fn a_file_as_people_save_it_gives_the_same_dataset_as_the_clean_one() {
    let clean = "source,target,weight\n10,3,0.5\n3,7,1234.25\n7,10,-2\n";
    let expected = read(clean, "");
    assert_eq!((&*named_edges(&expected), floats(&expected, "weight")), ("10>3 3>7 7>10", vec![0.5, 1234.25, -2.0]));
    let texts = [
        "source;target;weight\n10;3;0,5\n3;7;1234,25\n7;10;-2\n",
        "source;target;weight\n10;3;0,5\n3;7;1.234,25\n7;10;-2\n",
        "source,target,weight\n10,3,\"0,5\"\n3,7,\"1234,25\"\n7,10,-2\n",
        "source,target,weight\n10,3,0.5\n3,7,\"1,234.25\"\n7,10,-2\n",
        "source target weight\n10 3 0,5\n3 7 1234,25\n7 10 -2\n",
        &clean.replace('\n', "\r\n"),
        &clean.replace('\n', "\r"),
        &format!("\u{feff}{clean}"),
        clean.trim_end(),
        &clean.replace(',', "\t"),
        &clean.replace(',', "|"),
        &clean.replace(',', "  \t "),
        &clean.replace(',', " , "),
        &clean.replace('\n', ",\n"),
        &clean.replace('\n', "\n\n,,\n  \n"),
        &clean.to_uppercase(),
        &format!("My graph\n\n{clean}"),
        &format!("Exported,2024-01-31,\n,,\n{clean}"),
        &format!("sep=,\n% a comment\n{clean}# the end\n"),
        &format!("# {clean}"),
        "\"source\", \"target\", \"weight\"\n\"10\", \"3\", \"0.5\"\n\"3\",\"7\",\"1234.25\"\n\"7\",\"10\",\"-2\"\n",
        "source,target,weight\n10.0,3.0,5e-1\n3.0,7.0,1.23425E+3\n7.000000000000000000e+00,1e+01,-2.0\n",
        "Weight,Target,Source\n0.5,3,10\n1234.25,7,3\n-2,10,7\n",
        ",source,target,weight\n0,10,3,0.5\n1,3,7,1234.25\n2,7,10,-2\n",
        "paper,reference,weight\n10,3,0.5\n3,7,1234.25\n7,10,-2\n",
    ];
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let packed = [gzip(clean), [gzip(&clean[..25]), gzip(&clean[25..])].concat(), utf16];
    for bytes in texts.into_iter().map(Vec::from).chain(packed) {
        let data = imported(&[("edges", bytes.clone())], "edges").0;
        assert_eq!(contents(&data), contents(&expected), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_header_is_never_an_edge_and_the_first_edge_never_a_header() {
    let cases = [
        ("0,1\n1,2\n", "0>1 1>2"),
        ("a,b\n0,1\n1,2\n", "0>1 1>2"),
        (",0,1\n0,5,6\n1,6,7\n", "5>6 6>7"),
        ("ann,bob\nbob,cy\n", "ann>bob bob>cy"),
        ("from,to\nann,bob\n", "ann>bob"),
        ("ann,bob,1\ncy,di,2\n", "ann>bob cy>di"),
        ("who,whom,calls\nann,bob,1\ncy,di,2\n", "ann>bob cy>di"),
        ("node1,node2,0.5\nnode3,node4,1\n", "node1>node2 node3>node4"),
        ("A title, with a comma\n1 2\n2 3\n", "1>2 2>3"),
        ("1 2\t5\n2 3\t6\n", "1>2 2>3"),
        ("id,user,friend,source\n1,5,6,web\n2,6,7,app\n", "5>6 6>7"),
    ];
    for (text, expected) in cases {
        assert_eq!(named_edges(&read(text, "")), expected, "{text}");
    }
    for text in [
        "ann,bob\ncy,di\n",
        "head,tail\ntail,fin\n",
        "node1,node2\nnode3,node4\n",
        "person,company,sort\nann,acme,company\n",
        "0,1,2\nann,bob,0.5\n",
        "0,1,2,3\n6,2,4,1289241911\n",
    ] {
        assert_says(refused(text, ""), &["e.csv line 1:", "may be a header or an edge", "--header yes"]);
        let ends = if text.starts_with("person") { "--src 1 --dst 2" } else { "" };
        let edges = |header| read(text, &format!("{ends} --header {header}")).graph().num_edges();
        assert_eq!(["yes", "no"].map(edges), [1, 2], "{text}");
    }
    assert_eq!(named_edges(&read("0,1\n0,1\n1,2\n", "--header yes")), "0>1 1>2");
}

#[test]
fn an_edge_with_the_names_of_a_header_makes_no_titles_of_those_above() {
    for (text, expected) in [
        ("word,antonym\nhot,cold\nstart,end\nup,down\n", "hot>cold start>end up>down"),
        ("a,b,cost\ns,u,10\nu,v,1\nv,y,4\n", "s>u u>v v>y"),
    ] {
        let flags = "--skip-lines 1 --header no";
        assert_says(
            refused(text, "--header yes"),
            &["line 1: the header may be", "in line 3", "--skip-lines 2", flags],
        );
        assert_eq!(named_edges(&read(text, flags)), expected);
    }
    assert_eq!(named_edges(&read("Exported,today\nfrom,to\n1,2\n", "--header yes")), "1>2");
    assert_eq!(named_edges(&read("Exported,today\nfrom,to\nann,bob\n", "--skip-lines 1")), "ann>bob");
}

#[test]
fn what_is_ambiguous_is_refused_with_the_flag_that_settles_it() {
    let thousands = "u;v;weight\n1;2;1,234\n";
    assert_says(refused(thousands, ""), &["line 2, column 3", "\"1,234\"", "--decimal"]);
    assert_says(refused(&thousands.replace(',', "."), ""), &["\"1.234\"", "--decimal"]);
    assert_eq!(floats(&read(thousands, "--decimal comma"), "weight"), [1.234]);
    assert_eq!(floats(&read(thousands, "--decimal point"), "weight"), [1234.0]);

    let dates = "u,v,time\n1,2,01/02/1970\n";
    assert_says(refused(dates, ""), &["line 2, column 3", "--time-format"]);
    assert_eq!(integers(&read(dates, "--time-format %d/%m/%Y"), "time"), [31 * 86_400]);

    let names = "Lee, A;Kim, B;1\nKim, B;Roe, C;2\n";
    assert_says(refused(names, ""), &["';'", "','", "--delimiter"]);
    assert_eq!(named_edges(&read(names, "--delimiter ;")), "Lee, A>Kim, B Kim, B>Roe, C");

    let tags = "from,to\nrust,#go\n#go,zig\n";
    assert_says(refused(tags, ""), &["line 3", "--comments"]);
    assert_eq!(named_edges(&read(tags, "--comments=")), "rust>#go #go>zig");

    assert_says(refused("a likes b\nc likes d\n", ""), &["--src 1 --relation 2 --dst 3"]);
    let counted = format!("10 9\n{}", (1..10).map(|i| format!("{i} {}\n", i + 1)).collect::<String>());
    assert_says(refused(&counted, ""), &["line 1", "10 nodes and 9 edges", "--skip-lines"]);
    assert_eq!(read(&counted, "--skip-lines 1").graph().num_edges(), 9);
}

#[test]
fn errors_give_file_line_and_column() {
    let long = "1,2,3\r\n".repeat(200_000);
    let cases = [
        ("1,2,3\n\n# note\n2,x,4\n3,4,5\n", "e.csv line 4, column 2: \"x\" is no whole number"),
        (&format!("{long}1,2,heavy\n{long}1,2\n"), "e.csv line 200001, column 3: \"heavy\" is not a number"),
        ("1,2,3\n2,3\n3,4,5\n", "e.csv line 2, column 3: \"2,3\" has 2 cells, and the table has 3 columns"),
        ("1,2\n2,3,4\n3,4,5\n", "e.csv line 1, column 3"),
        ("1,2\n3,4\n,5\n", "e.csv line 3, column 1: the ID is missing"),
        ("1,2\n3,4\n#N/A,5\n", "e.csv line 3, column 1: \"#N/A\""),
        ("1,2\n1.5,2\n", "e.csv line 2, column 1: \"1.5\" is no whole number"),
        ("1,2\n1.23457E+14,2\n", "e.csv line 2, column 1: the ID \"1.23457E+14\" has lost digits"),
        ("from,to\n\"a\nb\",c\nc,\"d\n", "e.csv line 4, column 2: this quote is never closed"),
        ("from,to\na,b\nfrom,to\nb,c\n", "e.csv line 3: it repeats the header"),
        ("a b\n1 5 6\n2 6 7\n", "e.csv line 1, column 3"),
        ("1 2 {'w': 3}\n2 3 {'w': {4}}\n", "e.csv line 2, column 3: \"{'w': {4}}\" is no dictionary of numbers"),
        ("# nothing\n", "e.csv: it has no rows"),
    ];
    for (text, message) in cases {
        assert_says(refused(text, ""), &[message]);
    }
    assert_says(refusal(&[("e", b"from,to\nJos\xe9,b\n".into())], "e"), &["e line 2, column 1", "not UTF-8"]);
    assert_says(refusal(&[("e.gz", gzip(&long)[..500].into())], "e.gz"), &["e.gz: "]);
    assert_says(refused("u,v\n1,2\n", "--time when"), &["no column \"when\"", "\"u\" and \"v\""]);
}

#[test]
fn further_columns_become_tensors_and_the_account_says_so() {
    let text = "When,A,B,Kind,Stars,Note\n1970-01-02,1,2,call,4,x\n1970-01-01T02:00:00.5+01:00,2,0,,NA,y\n";
    let (data, account) = imported(&[("e.csv", text.into())], "e.csv --src b --dst 2 --time when --ignore -1");
    assert_eq!(named_edges(&data), "2>1 0>2");
    assert_eq!(data.tensor("time").unwrap().as_slice::<f64>().unwrap(), [86_400.0, 3600.5]);
    assert_eq!(integers(&data, "kind"), [0, -1]);
    assert_eq!(data.class_names("kind").unwrap().unwrap().find("call"), Some(0));
    assert!(floats(&data, "stars")[1].is_nan() && !data.store().contains("note"));
    assert_says(
        account,
        &["2 rows of text with commas and a header in line 1", "\"stars\": numbers, 1 missing", "ignored"],
    );
}

#[test]
fn relations_become_edge_types_over_several_files() {
    let files = [("a", "01 is 02 5\n02 has 03 6\n03 is 01 7\n".into()), ("b", "04 has 01 8\n".into())];
    let data = imported(&files, "a b --weight 4").0;
    assert_eq!(edges(&data, Some("_N:has:_N")), [(1, 2), (3, 0)]);
    assert_eq!([integers(&data, ("_N:has:_N", "weight")), integers(&data, ("_N:has:_N", "file"))], [[6, 8], [0, 1]]);
    assert_eq!(
        (edges(&data, Some("_N:is:_N")), integers(&data, ("_N:is:_N", "weight"))),
        (vec![(0, 1), (2, 0)], vec![5, 7])
    );
}

#[test]
fn nothing_is_dropped_unless_asked_and_tensors_follow_their_edges() {
    let text = "u,v,w\n0,0,1\n0,1,2\n0,1,3\n2,1,4\n1,2,5\n0,0,6\n2,0,7\n";
    assert_eq!(integers(&read(text, ""), "w"), [1, 2, 3, 4, 5, 6, 7]);
    assert_eq!(integers(&read(text, "--drop-loops"), "w"), [2, 3, 4, 5, 7]);
    assert_eq!(integers(&read(text, "--drop-duplicates"), "w"), [1, 2, 4, 5, 7]);
    let (data, account) = imported(&[("e", text.into())], "e --drop-loops --drop-duplicates --undirected");
    assert_eq!((&*named_edges(&data), integers(&data, "w")), ("0>1 2>1 1>2 2>0 1>0 0>2", vec![2, 4, 5, 7, 2, 7]));
    assert_says(account, &["2 reverses added, 2 loops dropped, 1 duplicates dropped"]);
}

#[test]
fn a_dtype_narrows_a_tensor_and_loses_nothing_but_precision() {
    let text = "u,v,a,b\n0,1,0.1,7\n1,0,70000,300\n";
    let data = read(text, "--dtype a=f32,b=i16");
    assert_eq!(data.tensor("a").unwrap().as_slice::<f32>().unwrap(), [0.1, 70000.0]);
    assert_eq!((data.tensor("b").unwrap().dtype(), integers(&data, "b")), (DType::I16, vec![7, 300]));
    for (flag, message) in [
        ("a=f16", "70000.0 in row 1"),
        ("a=i32", "0.1 in row 0"),
        ("b=u8", "300 in row 1"),
        ("c=u8", "no tensor \"c\""),
    ] {
        assert_says(refused(text, &format!("--dtype {flag}")), &[message]);
    }
}
