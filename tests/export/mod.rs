//! `hivemem export`.

use std::fs;

use hivemem::{Store, Tensor};

use crate::common::imports::{contents, import_in, tree};
use crate::common::{Ended, hivemem, run};

struct Folder(tempfile::TempDir);

impl Folder {
    fn new(edges: &str, flags: &str) -> Self {
        let nodes = "id,a,b,label\n007,0.1,2,=cmd\n\"@x,\"\"y\",-3,4,\n-2+3,5,6,ok\n";
        let folder = Self(tree(&[("e.csv", edges.into()), ("n.csv", nodes.into())]));
        folder.run(&format!("import e.csv --out data {flags}")).text();
        folder
    }

    fn run(&self, line: &str) -> Ended {
        let mut command = hivemem(line, &[]);
        command.current_dir(self.0.path());
        run(command)
    }

    fn export(&self, arguments: &str, file: &str) -> Vec<u8> {
        self.run(&format!("export {arguments} --out {file} --force")).text();
        fs::read(self.0.path().join(file)).unwrap()
    }

    fn csv(&self, arguments: &str) -> String {
        String::from_utf8(self.export(arguments, "out.csv")).unwrap().replace('"', "`")
    }
}

const EDGES: &str = "from,to,weight\n007,-2+3,-1.5\n-2+3,007,2\n";

#[test]
fn csv_has_the_users_ids_and_no_text_that_is_a_formula() {
    let folder = Folder::new(EDGES, "--nodes n.csv --ids text");
    assert_eq!(folder.csv("data x"), "`id`,`x_0`,`x_1`\n`'-2+3`,5.0,6.0\n`007`,0.1,2.0\n`'@x,``y`,-3.0,4.0\n");
    assert_eq!(folder.csv("data y"), "`id`,`y`\n`'-2+3`,`ok`\n`007`,`'=cmd`\n`'@x,``y`,\n");
    assert_eq!(folder.csv("data weight"), "`source`,`destination`,`weight`\n`007`,`'-2+3`,-1.5\n`'-2+3`,`007`,2.0\n");
}

#[test]
fn csv_has_the_users_ids_beside_their_parts() {
    let folder = Folder::new("from,to\nann,bob\n", "");
    folder.run("partition data --parts 2 --method range").text();
    assert_eq!(folder.csv("data _owners"), "`id`,`_owners`\n`ann`,0\n`bob`,1\n");
}

#[test]
fn npy_has_the_shape_and_the_elements() {
    fn read<T: npyz::Deserialize>(bytes: Vec<u8>) -> (Vec<u64>, Vec<T>) {
        let file = npyz::NpyFile::new(&bytes[..]).unwrap();
        (file.shape().to_vec(), file.into_vec().unwrap())
    }
    let folder = Folder::new(EDGES, "--nodes n.csv --ids text --dtype weight=bf16");
    assert_eq!(read(folder.export("data x", "x.npy")), (vec![3, 2], vec![5f32, 6.0, 0.1, 2.0, -3.0, 4.0]));
    assert_eq!(read(folder.export("data weight", "w.NPY")), (vec![2], vec![-1.5f32, 2.0]));
    assert_eq!(read(folder.export("data edge_index", "e.npy")), (vec![2, 2], vec![1i64, 0, 0, 1]));
}

#[test]
fn exported_edges_import_as_the_same_graph_and_a_store_takes_a_datasets_ids() {
    let folder = Folder::new("900,-4\n-4,31\n", "");
    folder.export("data edge_index", "again.csv");
    let read = |file| contents(&import_in(folder.0.path(), file).unwrap().0);
    assert_eq!(read("again.csv"), read("e.csv"));

    let mut store = Store::new();
    store.insert("score", Tensor::mutable(&[3], &[7i32, 8, 9]).unwrap()).unwrap();
    store.insert("short", Tensor::mutable(&[2], &[true, false]).unwrap()).unwrap();
    store.save(folder.0.path().join("store")).unwrap();
    assert_eq!(folder.csv("store score --ids-from data"), "`id`,`score`\n-4,7\n31,8\n900,9\n");
    assert_eq!(folder.csv("store short"), "`short`\n1\n0\n");
    folder.run("export store short --ids-from data --out s.csv").refused(&["a row for each of 3 nodes"]);
    folder.run("export store score --out out.csv").refused(&["already exists", "--force"]);
    folder.run("export store score --out out.xlsx").refused(&[".npy or .csv"]);
    folder.run("export store scor --out s.csv").refused(&["no tensor \"scor\"", "\"score\""]);
}

#[cfg(feature = "parquet")]
#[test]
fn a_dataset_comes_back_from_its_parquet_exports() {
    let folder = Folder::new(EDGES, "--nodes n.csv --ids text --dtype x=bf16");
    folder.export("data weight", "e.parquet");
    folder.export("data x", "n.parquet");
    folder.run("import e.parquet --nodes n.parquet --out again").text();
    for tensor in ["x", "weight"] {
        assert_eq!(folder.csv(&format!("again {tensor}")), folder.csv(&format!("data {tensor}")));
    }
}
