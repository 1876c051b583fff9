//! Finding the arrays in the files that DGL's `save_tensors` and `save_graphs` write. `docs/formats.md` says which.
//!
//! Both are streams of little-endian fields, in which a list or a text follows its length.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::path::Path;

use super::array::Array;
use super::dense::Dense;
use super::location::ArrayLocation;
use super::npy::{Header, invalid};
use crate::error::{Error, Result};
use crate::import::files;
use crate::kernel::DType;
use crate::tensor::Layout;

// The number with which each kind of thing begins.
const TENSOR_FILE: u64 = 0xDD5A_9FBE_3FA2_443F;
const GRAPH_FILE: u64 = 0xDD2E_4FF0_46B4_A13F;
const ARRAY: u64 = 0xDD5E_40F0_96B4_A13F;
const TYPED_GRAPH: u64 = 0xDD58_9FBE_3522_4ABF;
const GRAPH_OF_TYPES: u64 = 0xDD3C_5FFE_2004_6ABF;
const RELATION: u64 = 0xDD2E_60F0_F6B4_A127;
const LISTED_MATRIX: u64 = 0xDD61_FFD3_05DF_F127;
const COMPRESSED_MATRIX: u64 = 0xDD6C_D312_05DF_F127;

const GRAPH_FILE_HEADER: u64 = 4096;
const LONGEST_NAME: u64 = 1 << 16;
const MOST_AXES: i32 = 32;

/// A graph of one node type and one edge type, as each part of a partition is.
pub(crate) struct DglGraph {
    pub edges: DglEdges,
    pub node_data: BTreeMap<String, Array>,
    pub edge_data: BTreeMap<String, Array>,
}

pub(crate) struct DglEdges {
    /// The sources and the destinations.
    pub ends: [Array; 2],
    /// The end whose array holds the pointers of a compressed form, if one does.
    pub compressed: Option<usize>,
    /// The row of each edge in the edge data. If it is empty, that is the edge's position.
    pub rows: Array,
}

/// The named arrays of a file of tensors.
pub(crate) fn dgl_tensors(path: &Path) -> Result<BTreeMap<String, Array>> {
    Fields::of(path, |fields| {
        fields.expect(TENSOR_FILE, "a file of DGL's tensors")?;
        fields.number()?;
        fields.named_arrays()
    })
}

/// The only graph of a file of graphs.
pub(crate) fn dgl_graph(path: &Path) -> Result<DglGraph> {
    Fields::of(path, |fields| {
        fields.expect(GRAPH_FILE, "a file of DGL's graphs")?;
        let [version, _kind, graphs] = [fields.number()?, fields.number()?, fields.number()?];
        if (version, graphs) != (2, 1) {
            return Err(invalid(format!(
                "it has {graphs} graphs in version {version}, and a part has one in version 2"
            )));
        }
        fields.skip(GRAPH_FILE_HEADER - fields.position)?;
        let start = fields.number()?;
        fields.skip(start.checked_sub(fields.position).ok_or_else(damaged)?)?;
        fields.graph()
    })
}

fn damaged() -> io::Error {
    invalid("it is damaged")
}

struct Fields<'a> {
    path: &'a Path,
    reader: BufReader<File>,
    position: u64,
    len: u64,
}

impl<'a> Fields<'a> {
    fn of<T>(path: &'a Path, read: impl FnOnce(&mut Self) -> io::Result<T>) -> Result<T> {
        let files::OpenFile { file, len } = files::open(path)?;
        let mut fields = Self { path, reader: BufReader::new(file), position: 0, len };
        read(&mut fields).map_err(|error| Error::bad_file(path, files::reason(&error)))
    }

    fn bytes<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.position += N as u64;
        self.reader.read_exact(&mut bytes).map(|()| bytes)
    }

    fn number(&mut self) -> io::Result<u64> {
        self.bytes().map(u64::from_le_bytes)
    }

    fn skip(&mut self, bytes: u64) -> io::Result<()> {
        self.position =
            self.position.checked_add(bytes).filter(|&end| end <= self.len).ok_or(ErrorKind::UnexpectedEof)?;
        self.reader.seek_relative(bytes as i64)
    }

    fn expect(&mut self, number: u64, what: &str) -> io::Result<()> {
        match (self.number()? == number, self.position) {
            (true, _) => Ok(()),
            (false, 8) => Err(invalid(format!("it is not {what}"))),
            (false, position) => Err(invalid(format!("it is damaged: {what} does not begin at byte {}", position - 8))),
        }
    }

    /// The length of a list that has something for each type.
    fn one_type(&mut self) -> io::Result<()> {
        match self.number()? {
            1 => Ok(()),
            types => Err(invalid(format!("its graph has {types} types, where that of a part has one"))),
        }
    }

    fn array(&mut self, name: &str) -> io::Result<Array> {
        self.expect(ARRAY, "an array")?;
        // A reserved word, and a device.
        self.skip(16)?;
        let (axes, [kind, bits, lanes @ ..]) = (i32::from_le_bytes(self.bytes()?), self.bytes::<4>()?);
        let dtype = match (kind, bits, u16::from_le_bytes(lanes)) {
            (0, 8, 1) => DType::I8,
            (0, 16, 1) => DType::I16,
            (0, 32, 1) => DType::I32,
            (0, 64, 1) => DType::I64,
            (1, 8, 1) => DType::U8,
            (2, 16, 1) => DType::F16,
            (2, 32, 1) => DType::F32,
            (2, 64, 1) => DType::F64,
            (4, 16, 1) => DType::BF16,
            _ => {
                return Err(invalid(format!(
                    "{name:?} has elements of kind {kind} and {bits} bits, which no tensor holds"
                )));
            }
        };
        if !(0..=MOST_AXES).contains(&axes) {
            return Err(damaged());
        }
        let shape = (0..axes).map(|_| Ok(self.number()? as usize)).collect::<io::Result<Vec<_>>>()?;
        let layout = Layout::new(format!("{name:?}"), dtype, &shape).map_err(|error| invalid(error.to_string()))?;
        if self.number()? != layout.bytes() as u64 {
            return Err(invalid(format!("it is damaged: the size of {name:?} is not that of shape {shape:?}")));
        }
        let start = self.position;
        self.skip(layout.bytes() as u64)?;
        let location = ArrayLocation::bytes(self.path, name.into(), start..self.position);
        Ok(Array::dense(Dense::new(Header::plain(dtype, dtype.size(), true, shape), location)))
    }

    fn named_arrays(&mut self) -> io::Result<BTreeMap<String, Array>> {
        let mut arrays = BTreeMap::new();
        for _ in 0..self.number()? {
            let len = Some(self.number()?).filter(|&len| len <= LONGEST_NAME).ok_or_else(damaged)?;
            let mut name = vec![0; len as usize];
            self.reader.read_exact(&mut name)?;
            self.position += len;
            let name = String::from_utf8(name).map_err(|_| damaged())?;
            let array = self.array(&name)?;
            if arrays.insert(name, array).is_some() {
                return Err(damaged());
            }
        }
        Ok(arrays)
    }

    /// Its rows or their pointers, its columns, and its values.
    fn matrix(&mut self, is_compressed: bool) -> io::Result<[Array; 3]> {
        self.expect(if is_compressed { COMPRESSED_MATRIX } else { LISTED_MATRIX }, "a matrix")?;
        // Its shape.
        self.skip(16)?;
        let arrays = [self.array("rows")?, self.array("columns")?, self.array("edge IDs")?];
        // Whether it is sorted.
        self.skip(if is_compressed { 1 } else { 2 }).map(|()| arrays)
    }

    fn skip_graph_of_types(&mut self) -> io::Result<()> {
        self.expect(GRAPH_OF_TYPES, "a list of types")?;
        self.matrix(true).map(drop)
    }

    /// The first of the forms in which it has the edges.
    fn relation(&mut self) -> io::Result<DglEdges> {
        const HAS_BITS: u64 = 1 << 32;
        self.expect(RELATION, "a list of edges")?;
        let [saved, _allowed] = [self.number()?, self.number()?];
        // Before it had a bit for each form, it had the number of one.
        let forms = if saved & HAS_BITS == 0 && saved == 3 { 4 } else { saved };
        let mut first = None;
        for (bit, compressed) in [(1, None), (2, Some(0)), (4, Some(1))] {
            if forms & bit != 0 {
                self.skip_graph_of_types()?;
                let [rows, columns, values] = self.matrix(compressed.is_some())?;
                let ends = if compressed == Some(1) { [columns, rows] } else { [rows, columns] };
                first.get_or_insert(DglEdges { ends, compressed, rows: values });
            }
        }
        first.ok_or_else(damaged)
    }

    fn graph(&mut self) -> io::Result<DglGraph> {
        self.expect(TYPED_GRAPH, "a graph")?;
        self.skip_graph_of_types()?;
        self.one_type()?;
        let edges = self.relation()?;
        // The number of nodes.
        self.one_type().and_then(|()| self.skip(8))?;
        let node_data = self.one_type().and_then(|()| self.named_arrays())?;
        let edge_data = self.one_type().and_then(|()| self.named_arrays())?;
        Ok(DglGraph { edges, node_data, edge_data })
    }
}
