//! Importing .npy and .npz files.

use crate::common;

use std::fs;

use common::imports::{Files, edges, floats, integers};
use common::{assert_says, file_names, folder_with, npy, npy_raw, npy_with_header, npz};
use hivemem::{DType, Dataset, Domain, Import, ImportReport};

fn import(files: &Files, undirected: bool) -> (Dataset, ImportReport) {
    let (source, out) = (folder_with(files), tempfile::tempdir().unwrap());
    let report = Import::new(source.path()).undirected(undirected).run(&out).unwrap();
    (Dataset::open(&out).unwrap(), report)
}

/// The error, given that the import left nothing behind.
fn refusal(files: &Files) -> String {
    let (source, parent) = (folder_with(files), tempfile::tempdir().unwrap());
    let error = Import::new(source.path()).run(parent.path().join("out")).unwrap_err();
    assert_eq!(file_names(parent.path()), [""; 0]);
    error.to_string()
}

fn edge_index() -> (&'static str, Vec<u8>) {
    ("edge_index.npy", npy(&[2, 3], &[0i64, 1, 3, 1, 2, 0]))
}

#[test]
fn edges_read_the_same_however_they_were_saved() {
    let (rows, pairs) = ([0u8, 1, 3, 1, 2, 0], [0u8, 1, 1, 2, 3, 0]);
    for descr in ["|u1", "|i1", "<i2", ">u2", "<i4", ">i4", "<u4", "<i8", ">i8", "<u8"] {
        let size: usize = descr[2..].parse().unwrap();
        let widen =
            |id: u8| if descr.starts_with('>') { [vec![0; size - 1], vec![id]] } else { [vec![id], vec![0; size - 1]] };
        for (shape, fortran, ids) in
            [([2, 3], false, rows), ([2, 3], true, pairs), ([3, 2], false, pairs), ([3, 2], true, rows)]
        {
            let file = npy_raw(descr, fortran, &shape, &ids.map(widen).concat().concat());
            assert_eq!(edges(&import(&[("edge_index.npy", file)], false).0, None), [(0, 1), (1, 2), (3, 0)], "{descr}");
        }
    }
}

#[test]
fn tensors_keep_their_values_in_any_byte_or_memory_order() {
    let column_major: Vec<u8> =
        (0..24).flat_map(|i| ((i % 4 * 6 + i / 4 % 3 * 2 + i / 12) as f32).to_be_bytes()).collect();
    let files = [
        edge_index(),
        ("x.npy", npy_raw(">f4", true, &[4, 3, 2], &column_major)),
        ("y.NPY", npy_raw(">i2", false, &[4], &[255, 255, 0, 1, 1, 0, 128, 0])),
        ("count.npy", npy(&[4], &[0, 1, 2, u32::MAX])),
        ("mask.npz", npz(&[("arr_0", npy_raw("|b1", false, &[4], &[0, 1, 255, 0]))])),
        ("split.npz", npz(&[("train_idx", npy(&[4], &[3i64, 2, 1, 0])), ("classes", npy(&[], &[7u8]))])),
        ("._x.npy", b"a resource fork".to_vec()),
        ("README", Vec::new()),
    ];
    let (data, report) = import(&files, false);
    let tensor = |name: &str| data.tensor(name).unwrap();
    assert_eq!(tensor("x").as_slice::<f32>().unwrap(), Vec::from_iter((0..24).map(|i| i as f32)));
    assert_eq!(tensor("y").as_slice::<i16>().unwrap(), [-1, 1, 256, i16::MIN]);
    assert_eq!(tensor("count").as_slice::<i64>().unwrap(), [0, 1, 2, u32::MAX.into()]);
    assert_eq!(tensor("mask").as_slice::<bool>().unwrap(), [false, true, true, false]);
    assert_eq!((tensor("classes").dtype(), tensor("classes").shape()), (DType::U8, &[][..]));
    let others = report.tensors.iter().filter(|info| info.domain == Domain::Other).map(|info| info.key.name());
    assert_eq!(Vec::from_iter(others), ["classes", "train_idx"]);
    assert_says(report.notes.concat(), &["README"]);
}

#[test]
fn nodes_after_the_last_one_in_an_edge_are_kept() {
    for file in
        [("x.npy", npy(&[9], &[0u8; 9])), ("age.npy", npy(&[9], &[0u8; 9])), ("num_nodes.npy", npy(&[], &[9i64]))]
    {
        assert_eq!(import(&[edge_index(), file], false).0.graph().num_nodes(), 9);
    }
    assert_eq!(import(&[edge_index()], false).0.graph().num_nodes(), 4);
    assert_eq!(import(&[("edge_index.npy", npy::<i64>(&[2, 0], &[]))], true).0.graph().num_nodes(), 0);
}

#[test]
fn missing_reverses_are_numbered_last_and_keep_their_attributes() {
    let ends = [[0i64, 1, 2, 2, 0, 0], [1, 0, 2, 0, 1, 3]].concat();
    let files = [("edge_index.npy", npy(&[2, 6], &ends)), ("weight.npy", npy(&[6], &[10f32, 11., 12., 13., 14., 15.]))];
    let (data, report) = import(&files, true);
    assert_eq!(edges(&data, None), [(0, 1), (1, 0), (2, 2), (2, 0), (0, 1), (0, 3), (0, 2), (1, 0), (3, 0)]);
    assert_eq!(
        data.tensor("weight").unwrap().as_slice::<f32>().unwrap(),
        [10., 11., 12., 13., 14., 15., 13., 14., 15.]
    );
    assert_eq!(report.added_edges, 3);
}

#[test]
fn bad_arrays_are_named_and_leave_nothing_behind() {
    let with = |name, bytes| refusal(&[edge_index(), (name, bytes)]);
    let alone = |bytes| refusal(&[("edge_index.npy", bytes)]);
    let expected = "the source of edge 2 in edge_index.npy: ID 3 is out of range, since x.npy has 3 rows";
    assert_eq!(with("x.npy", npy(&[3], &[0u8; 3])), expected);
    assert_says(alone(npy(&[2, 1], &[0i32, -1])), &["destination of edge 0", "ID -1"]);
    assert_says(alone(npy(&[2, 1], &[0f32, 1.0])), &["edge_index.npy holds f32", "integer"]);
    assert_says(alone(npy(&[2, 1], &[0, u64::MAX])), &["18446744073709551615"]);
    assert_says(alone(npy(&[2, 1], &[0, 1i64 << 50])), &["1125899906842625 nodes", "needs"]);
    assert_says(alone(npy(&[2, 1], &[0, i64::MAX])), &["2^63"]);
    assert_says(alone(npy(&[3, 3], &[0i64; 9])), &["[2, E] or [E, 2]", "[3, 3]"]);
    assert_says(alone(b"0,1\n1,2\n".to_vec()), &["not a .npy file"]);
    assert_says(refusal(&[("edges.npy", edge_index().1)]), &["named edge_index", "edges.npy"]);
    assert_says(with("edge_attr.npy", npy(&[4], &[0u8; 4])), &["edge_attr.npy", "3 edges", "4 rows"]);
    assert_says(with("names.npy", npy_raw("<U1", false, &[1], &[0; 4])), &["names.npy", "text"]);
    assert_says(with("o.npy", npy_raw("|O", false, &[1], &[0; 4])), &["o.npy", "pickled"]);
    assert_says(with("edge_index.npz", npz(&[("a", edge_index().1)])), &["both be named \"edge_index\""]);
    assert_says(with("num_nodes.npy", npy(&[], &[4f32])), &["num_nodes.npy must hold one integer"]);
    assert_says(with("x.npy", npy_raw("<f4", false, &[1 << 40, 1 << 40], &[])), &["larger than any memory"]);
    assert_says(with("x.npy", npy_with_header(&"[".repeat(9000), &[])), &["header is damaged"]);
    let records = "{'descr': [('a', '<i4')], 'fortran_order': False, 'shape': (1,), }";
    assert_says(with("x.npy", npy_with_header(records, &[0; 4])), &["records"]);
}

#[test]
fn a_file_cut_at_any_byte_is_called_truncated() {
    let whole = edge_index().1;
    for (name, bytes) in [("edge_index.npy", whole.clone()), ("edge_index.npz", npz(&[("arr_0", whole)]))] {
        (0..bytes.len()).for_each(|len| assert_says(refusal(&[(name, bytes[..len].to_vec())]), &[name, "truncated"]));
    }
}

#[test]
fn no_changed_byte_causes_a_panic_or_passes_an_archives_checksum() {
    let (whole, mut rng) = (edge_index().1, fastrand::Rng::with_seed(5));
    for (name, bytes) in [("edge_index.npy", whole.clone()), ("edge_index.npz", npz(&[("arr_0", whole)]))] {
        for at in 0..bytes.len() - if name.ends_with("npy") { 48 } else { 0 } {
            let mut bytes = bytes.clone();
            bytes[at] = if rng.bool() { rng.u8(..) } else { *rng.choice(b"0189(),'[ -").unwrap() };
            let (source, out) = (folder_with(&[(name, bytes)]), tempfile::tempdir().unwrap());
            match Import::new(source.path()).run(&out) {
                Ok(_) => {
                    assert_eq!(edges(&Dataset::open(&out).unwrap(), None), [(0, 1), (1, 2), (3, 0)], "{name} at {at}")
                }
                Err(_) => assert_eq!(file_names(out.path()), [""; 0]),
            }
        }
    }
}

#[test]
fn a_tensor_larger_than_the_disk_is_refused_before_it_is_read() {
    let header = npy_raw("<f4", false, &[4, 1 << 39], &[]);
    let source = folder_with(&[edge_index(), ("x.npy", header.clone())]);
    let sparse = fs::OpenOptions::new().write(true).open(source.path().join("x.npy")).unwrap();
    sparse.set_len(header.len() as u64 + (16 << 39)).unwrap();
    let out = source.path().join("out");
    assert_says(Import::new(source.path()).run(&out).unwrap_err(), &["tensor \"x\" needs 8.0 TiB on disk"]);
    assert!(!out.exists());
}

#[test]
fn a_column_major_array_of_several_bands_is_reordered() {
    let (rows, width) = (1100, 4001);
    let values = Vec::from_iter((0..rows * width).map(|at| (at % rows * width + at / rows) as i64));
    let files = [edge_index(), ("x.npy", npy_raw("<i8", true, &[rows, width], bytemuck::cast_slice(&values)))];
    assert!(integers(&import(&files, false).0, "x").into_iter().eq(0..(rows * width) as i64));
}

#[test]
fn types_are_read_from_the_names_and_reversed_where_they_differ() {
    let files = [
        ("edge_index__user__rates__top_item.npy", npy(&[3, 2], &[0i32, 1, 1, 0, 1, 1])),
        ("stars__user__rates__top_item.npy", npy(&[3], &[5u8, 4, 3])),
        ("edge_index__user__knows__user.npy", npy(&[2, 1], &[0i64, 1])),
        ("x_top_item.npy", npy(&[3, 1], &[0.5f32, 1.5, 2.5])),
        ("train_idx_user.npy", npy(&[2], &[1i64, 0])),
        ("num_nodes_tag.npy", npy(&[], &[7i64])),
    ];
    let (data, report) = import(&files, true);
    let counts = report.schema.node_types().iter().map(|t| (t.name.as_str(), t.count));
    assert_eq!(Vec::from_iter(counts), [("user", 2), ("top_item", 3), ("tag", 7)]);
    assert_eq!(edges(&data, Some("user:knows:user")), [(0, 1), (1, 0)]);
    assert_eq!(edges(&data, Some("top_item:rev_rates:user")), [(1, 0), (0, 1), (1, 1)]);
    assert_eq!(integers(&data, ("top_item:rev_rates:user", "stars")), [5, 4, 3]);
    assert_eq!(
        (floats(&data, ("top_item", "x")), integers(&data, ("user", "train_idx"))),
        (vec![0.5, 1.5, 2.5], vec![1, 0])
    );
}

#[test]
fn safetensors_files_are_read_and_a_cut_one_is_refused() {
    use safetensors::{Dtype, tensor::TensorView};
    let (ends, x) = ([0u32, 1, 3, 1, 2, 0], [1.0, -2.0, 0.5, 4.0].map(hivemem::bf16::from_f32));
    let views = [
        ("edge_index", TensorView::new(Dtype::U32, vec![2, 3], bytemuck::cast_slice(&ends)).unwrap()),
        ("x", TensorView::new(Dtype::BF16, vec![4, 1], bytemuck::cast_slice(&x)).unwrap()),
    ];
    let bytes = safetensors::serialize(views, None).unwrap();
    let data = import(&[("graph.safetensors", bytes.clone())], false).0;
    assert_eq!((edges(&data, None), floats(&data, "x")), (vec![(0, 1), (1, 2), (3, 0)], vec![1.0, -2.0, 0.5, 4.0]));
    for len in 0..bytes.len() {
        assert_says(refusal(&[("graph.safetensors", bytes[..len].to_vec())]), &["truncated"]);
    }
}

fn sparse(format: &str, shape: [i64; 2], indices: [(&str, &[i32]); 2]) -> Vec<u8> {
    let [a, b] = indices.map(|(name, values)| (name, npy(&[values.len()], values)));
    let format = npy_raw("|S3", false, &[], format.as_bytes());
    npz(&[a, b, ("format", format), ("shape", npy(&[2], &shape)), ("data", npy(&[3], &[0.5f32, 2.0, 4.0]))])
}

#[test]
fn a_sparse_matrix_gives_edges_or_dense_features() {
    let forms = [
        sparse("csr", [4, 4], [("indptr", &[0, 1, 2, 2, 3]), ("indices", &[0, 2, 2])]),
        sparse("csc", [4, 4], [("indptr", &[0, 1, 1, 3, 3]), ("indices", &[0, 1, 3])]),
        sparse("coo", [4, 4], [("row", &[0, 1, 3]), ("col", &[0, 2, 2])]),
    ];
    for form in forms {
        let data = import(&[("adj.npz", form.clone()), ("x.npz", form)], false).0;
        assert_eq!((edges(&data, None), floats(&data, "weight")), (vec![(0, 0), (1, 2), (3, 2)], vec![0.5, 2.0, 4.0]));
        assert_eq!(floats(&data, "x"), [[0.5, 0., 0., 0.], [0., 0., 2., 0.], [0.; 4], [0., 0., 4., 0.]].concat());
    }
    let coordinates = |shape, rows| refusal(&[("adj.npz", sparse("coo", shape, [("row", rows), ("col", &[0, 2, 2])]))]);
    assert_says(coordinates([4, 4], &[0, 1, 4]), &["adj.npz", "outside its shape"]);
    assert_says(coordinates([1 << 40; 2], &[0, 1, 3]), &["1099511627776 nodes", "needs"]);
    let falling = sparse("csr", [2, 2], [("indptr", &[0, 4, 3]), ("indices", &[0, 1, 1])]);
    assert_says(refusal(&[("adj.npz", falling)]), &["indptr does not rise"]);
}

#[test]
fn an_archive_of_many_edge_types_is_not_read_again_for_each() {
    let bytes_read = || {
        let counts = fs::read_to_string("/proc/thread-self/io").unwrap();
        counts.lines().find_map(|line| line.strip_prefix("rchar: ")?.parse::<usize>().ok()).unwrap()
    };
    let names = Vec::from_iter((0..200).map(|at| format!("edge_index__user{at}__buys__item")));
    let members = Vec::from_iter(names.iter().map(|name| (name.as_str(), npy(&[2, 1], &[2i64, 5]))));
    let archive = npz(&members);
    let (source, out) = (folder_with(&[("all.npz", archive.clone())]), tempfile::tempdir().unwrap());
    let before = bytes_read();
    Import::new(source.path()).undirected(true).run(&out).unwrap();
    // The directory alone is a third of the archive.
    let read = bytes_read() - before;
    assert!(read < 20 * archive.len(), "{read} bytes of {}", archive.len());
    let data = Dataset::open(&out).unwrap();
    assert_eq!((data.graph().num_nodes(), data.graph().num_edges()), (3 * 200 + 6, 400));
    assert_eq!(edges(&data, Some("item:rev_buys:user199")), [(5, 2)]);
}

#[test]
fn a_dry_run_says_what_each_array_becomes() {
    let spec = |files: &Files| Import::new(folder_with(files).path()).spec().unwrap();
    let typed = spec(&[
        ("edge_index__user__buys__item.npy", npy(&[2, 1], &[0i64, 1])),
        ("x_item.npy", npy(&[5, 1], &[0f32; 5])),
    ]);
    assert_eq!(typed.node_types, ["user", "item"]);
    assert_says(
        typed,
        &["1 edges of \"user:buys:item\"", "node tensor \"x\" of \"item\"", "5, by the rows of x_item.npy"],
    );

    let tensors =
        [("age.npy", npy(&[4], &[0u8; 4])), ("t.npy", npy(&[3], &[0u8; 3])), ("odd.npy", npy(&[2], &[0u8; 2]))];
    for edges in [edge_index(), ("edges.csv", b"src,dst\n0,1\n1,2\n3,0\n".to_vec())] {
        let says = ["node tensor \"age\"", "edge tensor \"t\", which has the times", "odd.npy has 2 rows"];
        assert_says(spec(&[&tensors[..], &[edges]].concat()), &says);
    }
}

#[test]
fn arrays_find_the_edge_types_that_an_edge_list_names() {
    let files = [
        ("edges.csv", b"src,relation,dst\n0,sees,1\n1,hears,2\n2,sees,0\n".to_vec()),
        ("loudness___N__hears___N.npy", npy(&[1], &[7u8])),
        ("light___N__sees___N.npy", npy(&[2], &[8u8, 9])),
    ];
    let data = import(&files, false).0;
    assert_eq!(
        [integers(&data, ("_N:hears:_N", "loudness")), integers(&data, ("_N:sees:_N", "light"))],
        [&[7][..], &[8, 9]]
    );
}

#[test]
fn an_event_is_the_reverse_of_another_only_at_the_same_time() {
    let ends = ("edge_index.npy", npy(&[2, 4], &[0i64, 1, 1, 2, 1, 0, 2, 1]));
    let list = ("edges.csv", b"src,dst\n0,1\n1,0\n1,2\n2,1\n".to_vec());
    let times = [10i64, 20, 30, 30];
    for source in [ends, list] {
        for (name, dtype) in [("t", "<i8"), ("edge_year", "<i8"), ("timestamp", "<i8"), ("made", "<M8[s]")] {
            let file = (&*format!("{name}.npy"), npy_raw(dtype, false, &[4], bytemuck::cast_slice(&times)));
            let data = import(&[source.clone(), file], true).0;
            assert_eq!((&edges(&data, None)[4..], &integers(&data, name)[4..]), (&[(1, 0), (0, 1)][..], &[10, 20][..]));
        }
        assert_eq!(import(&[source, ("weight.npy", npy(&[4], &times))], true).1.added_edges, 0);
    }
}

#[test]
fn the_header_of_python_2_is_read() {
    let header = "{'descr': '|u1', 'fortran_order': False, 'shape': (4L, 1L), }";
    assert_eq!(
        integers(&import(&[edge_index(), ("x.npy", npy_with_header(header, &[1, 2, 3, 4]))], false).0, "x"),
        [1, 2, 3, 4]
    );
}
