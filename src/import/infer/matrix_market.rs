//! What a Matrix Market file means, by its banner and its size.

use std::path::Path;

use super::stated_graph::StatedGraph;
use crate::error::option_names::FORMAT;
use crate::error::{Error, Result};
use crate::import::file_report::FileReport;
use crate::import::spec::import_spec::Source;
use crate::import::spec::matrix_spec::MatrixSpec;
use crate::import::spec::table_spec::EdgeDirection;
use crate::import::text::blocks::{Block, Blocks, Line};
use crate::import::text::fault::{Fault, shown};
use crate::schema::DEFAULT_NODE_TYPE;

const BANNER: &[u8] = b"%MatrixMarket";

/// The standard has two per cent signs, and the Network Repository's files have one.
pub(super) fn is_banner(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    let text = if text.starts_with(b"%%") { &text[1..] } else { text };
    text.get(..BANNER.len()).is_some_and(|start| start.eq_ignore_ascii_case(BANNER))
}

/// What the banner says.
struct Banner {
    has_values: bool,
    symmetry: String,
}

impl Banner {
    fn parse(line: &[u8], number: u64) -> Result<Self, Fault> {
        let line = String::from_utf8_lossy(line).to_lowercase();
        let words = Vec::from_iter(line.split_whitespace());
        match words[..] {
            [_, "matrix", "array", ..] => {
                Err(Fault::new(number, 2, "a dense matrix is no edge list; save it as a sparse one"))
            }
            [_, "matrix", _, "complex", _] => {
                Err(Fault::new(number, 3, "no tensor holds complex numbers; save the real part or the pattern"))
            }
            [
                _,
                "matrix",
                "coordinate",
                field @ ("real" | "double" | "integer" | "unsigned-integer" | "pattern"),
                symmetry @ ("general" | "symmetric" | "skew-symmetric" | "hermitian"),
            ] if is_banner(line.as_bytes()) => Ok(Self { has_values: field != "pattern", symmetry: symmetry.into() }),
            _ => Err(Fault::new(
                number,
                None,
                "a Matrix Market file begins like %%MatrixMarket matrix coordinate real general",
            )),
        }
    }
}

/// The counts on a line, each with its column.
pub(super) fn counts(line: &[u8], number: u64) -> Result<Vec<usize>, Fault> {
    let count = |(column, word): (usize, &[u8])| {
        let count = str::from_utf8(word)
            .ok()
            .and_then(|word| word.parse::<i64>().ok())
            .and_then(|count| usize::try_from(count).ok());
        count.ok_or_else(|| Fault::new(number, column, format!("{} is not a count", shown(word))))
    };
    line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).take(8).enumerate().map(count).collect()
}

struct Header {
    banner: Banner,
    /// The numbers of rows, columns and entries.
    sizes: [usize; 3],
    /// The line that has those.
    line: u64,
}

fn header(path: &Path) -> Result<Header> {
    let (mut blocks, mut block, mut banner) = (Blocks::open(path, None)?, Block::default(), None);
    while blocks.read(&mut block)? {
        for Line { number, text: line, .. } in block.lines().filter(|line| !line.text.trim_ascii().is_empty()) {
            let in_file = |fault: Fault| fault.in_file(path);
            match banner.take() {
                None => banner = Some(Banner::parse(line, number).map_err(in_file)?),
                known if line.trim_ascii().starts_with(b"%") => banner = known,
                Some(banner) => {
                    let sizes = counts(line, number).map_err(in_file)?.try_into();
                    let wrong =
                        |_| in_file(Fault::new(number, None, "the numbers of rows, columns and entries belong here"));
                    return Ok(Header { banner, sizes: sizes.map_err(wrong)?, line: number });
                }
            }
        }
    }
    Err(Error::bad_file(path, "it ends before the line with the size of its matrix"))
}

pub(super) fn stated_graph(path: &Path) -> Result<StatedGraph> {
    let Header { banner: Banner { has_values, symmetry }, sizes: [rows, columns, entries], line } = header(path)?;
    let is_mirrored = symmetry != "general";
    if is_mirrored && rows != columns {
        let reason = format!("a {symmetry} matrix is square, and this one is {rows} by {columns}");
        return Err(Fault::new(line, None, reason).in_file(path));
    }
    let (node_types, on_types) = if rows == columns {
        (vec![DEFAULT_NODE_TYPE.into()], format!("the rows and the columns are the same {rows} nodes"))
    } else {
        let sentence =
            "the node types \"row\" and \"column\" each have IDs of their own, since the matrix is not square";
        (vec!["row".into(), "column".into()], sentence.into())
    };
    let values = if has_values { ", with its value in edge tensor \"weight\"" } else { "" };
    let read_as = format!(
        "{entries} entries of a {symmetry} {rows} by {columns} Matrix Market matrix, each an edge from its row to its \
         column{values}"
    );
    let is_skew = symmetry == "skew-symmetric";
    let matrix = MatrixSpec { path: path.into(), line, shape: [rows, columns], entries, has_values, is_skew };
    Ok(StatedGraph {
        source: Source::MatrixMarket(matrix),
        files: vec![FileReport { path: path.into(), read_as, to_change: FORMAT.to_string(), columns: Vec::new() }],
        node_types,
        on_types,
        direction: if is_mirrored { EdgeDirection::Mirrored } else { EdgeDirection::AsListed },
        reason_for_direction: Some(format!("the file says that the matrix is {symmetry}")),
        notes: Vec::new(),
    })
}
