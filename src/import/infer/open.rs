//! Surveying a table in either format.

use std::path::Path;

use super::names::normalised;
use super::survey::{Survey, TablePurpose};
use super::{format, graphml_table, neo4j, text_table};
use crate::error::option_names::TRANSPOSE;
use crate::error::{Error, Result};
use crate::import::options::{Format, TableOptions};

/// Surveys a table, in the format that its content shows unless one is given.
pub(super) fn table(
    path: &Path,
    format: Option<Format>,
    options: &TableOptions,
    purpose: &TablePurpose,
) -> Result<Survey> {
    let is_header = |names: &[String]| {
        (purpose.is_header)(names)
            || has_chosen_names(options, names)
            || names.iter().any(|name| neo4j::is_of_ids(name))
    };
    let purpose = TablePurpose { is_header: &is_header, kind: purpose.kind };
    let format = format.or(path.is_dir().then_some(Format::Parquet));
    let mut survey = match format.map_or_else(|| format::of_file(path), Ok)? {
        Format::Text => text_table::survey(path, options, &purpose),
        Format::GraphMl => graphml_table::survey(path, options, &purpose),
        Format::Parquet if options.transpose => {
            Err(Error::bad_file(path, format!("{TRANSPOSE} is for text, and this is Parquet")))
        }
        #[cfg(feature = "parquet")]
        Format::Parquet => super::parquet_table::survey(path, options, &purpose),
        #[cfg(not(feature = "parquet"))]
        Format::Parquet => Err(Error::bad_file(path, "this build reads no Parquet; turn on the feature `parquet`")),
        _ => Err(Error::bad_file(path, "it is not a table in text or Parquet")),
    }?;
    neo4j::read_header(&mut survey.columns);
    Ok(survey)
}

/// Whether a header has all the names that the user chose columns by, and there are some.
fn has_chosen_names(options: &TableOptions, names: &[String]) -> bool {
    let is_name = |column: &&String| !column.chars().all(|c| c.is_ascii_digit() || c == '-');
    let mut chosen = options.columns.iter().map(|(_, column)| column).filter(is_name).peekable();
    chosen.peek().is_some() && chosen.all(|column| names.contains(&normalised(column)))
}
