//! Properties of splitting text, of the fast path, and of reading numbers and IDs.

use proptest::prelude::*;

use super::plain;
use crate::graph::tests::seeded;
use crate::import::cells::id::{Id, id};
use crate::import::cells::number::{DecimalMarks, NoNumber, Number, number};
use crate::import::text::blocks::{Block, Blocks};
use crate::import::text::fault::Fault;
use crate::import::text::split::{Dialect, Splitter};

type Cells = Vec<Vec<u8>>;

fn dialect(delimiter: u8) -> Dialect {
    Dialect { delimiter, comments: b"#".into() }
}

/// The line and the cells of each row that is not blank, up to the first fault.
fn split(text: &[u8], dialect: &Dialect, line: u64) -> Result<Vec<(u64, Cells)>, Fault> {
    let (mut rows, mut all) = (Splitter::new(text, dialect, line), Vec::new());
    while rows.advance()? {
        all.extend((!rows.is_blank()).then(|| (rows.line, rows.cells().map(Vec::from).collect())));
    }
    Ok(all)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn quoted_cells_come_back_as_they_were_written(
        rows in prop::collection::vec(prop::collection::vec("[a\",; \t#\r\né]{1,6}", 1..4), 0..8),
        delimiter in "[,;\t ]",
        end in "\n|\r\n|\r| \n\n",
    ) {
        let quoted = |cell: &String| format!(" \"{}\"", cell.replace('"', "\"\""));
        let line = |row: &Vec<String>| Vec::from_iter(row.iter().map(quoted)).join(&delimiter);
        let text = Vec::from_iter(rows.iter().map(line)).join(&end);
        let found = split(text.as_bytes(), &dialect(delimiter.as_bytes()[0]), 1).unwrap();
        let as_text = |cell| String::from_utf8(cell).unwrap();
        let found = found.into_iter().map(|(_, cells)| Vec::from_iter(cells.into_iter().map(as_text)));
        prop_assert_eq!(Vec::from_iter(found), rows);
    }

    #[test]
    fn reading_in_blocks_gives_the_rows_and_lines_of_the_whole(
        text in "([a1, #\r\n]{1,9}|,\"[a,\r\n]{0,40}\"[,\n]|\"\"){0,40}",
    ) {
        let (dialect, file) = (dialect(b','), tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&file, &text).unwrap();
        let mut rows = Vec::new();
        let in_file = |fault: Fault| fault.in_file(file.path());
        let parse = |block: &Block| split(block.text(), &dialect, block.first_line).map_err(in_file);
        let read = Blocks::open(file.path(), Some(&dialect)).unwrap().parse(parse, |more| {
            rows.extend(more);
            Ok(())
        });
        prop_assert_eq!(read.map(|()| rows), split(text.as_bytes(), &dialect, 1).map_err(in_file));
    }

    #[test]
    fn the_fast_path_agrees_with_the_splitter_and_stops_only_at_what_is_not_plain(
        plain in "((0|[1-9][0-9]{0,8}|[1-9][0-9]{0,17}),(0|[1-9][0-9]{0,8}|[1-9][0-9]{0,17})\r?\n){0,19}",
        rest in "((0[0-9]|[1-9][0-9]{18}|[0-9]{0,9}[-/: .é])[0-9]{0,3},1|1,(|0[0-9]|[0-9]{0,8}[-/:,\r.é][0-9])|,1|1;2)",
        padding in "\n[0-9]{8,48}",
    ) {
        let (text, mut values) = (format!("{plain}{rest}{padding}"), Vec::new());
        prop_assert_eq!(plain::rows(text.as_bytes(), 0, b',', 2, &mut values), plain.len());
        let cells = split(plain.as_bytes(), &dialect(b','), 1).unwrap().into_iter().flat_map(|(_, cells)| cells);
        prop_assert_eq!(Vec::from_iter(values.into_iter().map(Id::Int)), Vec::from_iter(cells.map(|cell| id(&cell))));
    }

    #[test]
    fn a_number_reads_the_same_with_either_mark(
        value in prop_oneof![any::<f64>(), (-99_999..99_999).prop_map(|n| f64::from(n) / 1e3)],
    ) {
        if value.is_nan() || value.abs() >= 9e15 {
            return Ok(());
        }
        for text in [format!("{value:e}"), format!("{value:?}")] {
            prop_assert_eq!(number(text.as_bytes(), DecimalMarks::POINT), Ok(Number::of(value)));
            let comma = text.replace('.', ",");
            prop_assert_eq!(number(comma.as_bytes(), DecimalMarks::COMMA), Ok(Number::of(value)));
            let unsure = number(comma.as_bytes(), DecimalMarks::UNKNOWN);
            prop_assert!(unsure == Ok(Number::of(value)) || unsure == Err(NoNumber::Ambiguous));
        }
    }

    #[test]
    fn an_id_that_is_read_as_an_integer_has_that_value(
        text in "[-+]?[0-9]{0,5}([.][0-9]{0,2}0{0,4})?([eE][-+]?[0-9]{1,2})?",
    ) {
        if let Id::Int(value) = id(text.as_bytes()) {
            prop_assert_eq!(text.parse(), Ok(value as f64));
        }
    }
}
