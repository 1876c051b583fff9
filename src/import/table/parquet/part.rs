//! One Parquet file.

use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

use parquet::basic::Type;
use parquet::column::page::Page;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::reader::FileReader;

use super::cursor::Cursor;
use super::fields::{self, Field, Source};
use super::file::{guarded, open};
use super::pandas::{self, RangeIndex};
use crate::error::{Error, Result};

#[derive(Debug)]
pub(super) struct Part {
    pub path: PathBuf,
    pub rows: usize,
    pub fields: Vec<Field>,
    pub pandas: pandas::Metadata,
    /// For each leaf, whether the file says that it has only nulls.
    are_null: Vec<bool>,
}

impl Part {
    /// A column that the file has too is not taken from `partitions`.
    pub fn open(path: &Path, mut partitions: Vec<Field>) -> Result<Self> {
        let file = open(path)?;
        let (metadata, schema) = (file.metadata(), file.metadata().file_metadata().schema_descr());
        let mut fields = guarded(path, || Ok(fields::of(schema)))?;
        partitions.retain(|partition| fields.iter().all(|field| field.name != partition.name));
        fields.append(&mut partitions);

        let mut pairs = metadata.file_metadata().key_value_metadata().into_iter().flatten();
        let text = pairs.find(|pair| pair.key == "pandas").and_then(|pair| pair.value.as_deref());
        let pandas = text.map_or(Ok(pandas::Metadata::default()), |text| pandas::read(text, &mut fields));
        let pandas = pandas.map_err(|cause| {
            Error::bad_file(path, format!("what pandas wrote of its index is damaged ({cause}); save the table again"))
        })?;
        let has_only_nulls = |leaf: usize| {
            let mut chunks = metadata.row_groups().iter().filter_map(|group| group.columns().get(leaf));
            chunks.all(|chunk| chunk.statistics().and_then(|s| s.null_count_opt()) == Some(chunk.num_values() as u64))
        };
        let are_null = (0..schema.num_columns()).map(has_only_nulls).collect();
        Ok(Self { path: path.into(), rows: count_rows(metadata), fields, pandas, are_null })
    }

    pub fn has_only_nulls(&self, source: &Source) -> bool {
        matches!(source, Source::Leaf(leaf) if self.are_null[leaf.position])
    }

    /// Gives the cursors to `take` after each run of up to `at_once` rows, until that breaks off.
    pub fn scan(
        &self,
        sources: &[&Source],
        at_once: usize,
        mut take: impl FnMut(&[Cursor], Range<usize>) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        let (path, file) = (&self.path, open(&self.path)?);
        let leaves = file.metadata().file_metadata().schema_descr().num_columns();
        if leaves != self.are_null.len() || count_rows(file.metadata()) != self.rows {
            return Err(Error::bad_file(path, "it changed while it was being read"));
        }
        let mut done = 0usize;
        for (number, group) in file.metadata().row_groups().iter().enumerate().filter(|(_, g)| g.num_rows() > 0) {
            let mut cursors: Vec<_> = guarded(path, || {
                let group = file.get_row_group(number)?;
                sources.iter().map(|source| Cursor::new(source, &*group)).collect()
            })?;
            let end = done.saturating_add(group.num_rows() as usize);
            while done < end {
                let rows = done..done + at_once.min(end - done);
                guarded(path, || cursors.iter_mut().try_for_each(|cursor| cursor.read(rows.clone())))?;
                done = rows.end;
                if take(&cursors, rows)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// The words in the first dictionary of a column of text. That of a categorical has its categories in their order.
    pub fn dictionary(&self, source: &Source) -> Result<Vec<String>> {
        let (Source::Leaf(leaf), file) = (source, open(&self.path)?) else { return Ok(Vec::new()) };
        let kind = file.metadata().file_metadata().schema_descr().column(leaf.position).physical_type();
        if kind != Type::BYTE_ARRAY {
            return Ok(Vec::new());
        }
        let group = file.metadata().row_groups().iter().position(|group| group.num_rows() > 0);
        let Some(group) = group else { return Ok(Vec::new()) };
        let page =
            guarded(&self.path, || file.get_row_group(group)?.get_column_page_reader(leaf.position)?.get_next_page())?;
        let Some(Page::DictionaryPage { buf, num_values, .. }) = page else { return Ok(Vec::new()) };
        // The library decodes a dictionary only for its own use. Each word follows its length.
        let mut rest = &buf[..];
        let word = |_| {
            let (len, after) = rest.split_first_chunk()?;
            let word;
            (word, rest) = after.split_at_checked(u32::from_le_bytes(*len) as usize)?;
            String::from_utf8(word.into()).ok()
        };
        Ok((0..num_values).map_while(word).collect())
    }
}

fn count_rows(metadata: &ParquetMetaData) -> usize {
    metadata.row_groups().iter().map(|group| group.num_rows().max(0) as usize).fold(0, usize::saturating_add)
}

/// Gives the parts whose index is a range a field for it, unless the index has no name and only counts the rows.
pub(super) fn add_ranges(parts: &mut [Part], is_partitioned: bool) {
    let total = parts.iter().map(|part| part.rows).fold(0, usize::saturating_add);
    // pyarrow copies the range of a table into each part that it cuts from it. Partitions also change the rows' order.
    let is_shared = !is_partitioned
        && parts.iter().all(|part| part.pandas.range == parts[0].pandas.range)
        && parts[0].pandas.range.as_ref().is_some_and(|range| range.len == total);
    let (mut before, mut are_defaults, mut count_on) = (0usize, true, true);
    let mut sources = Vec::new();
    for part in parts.iter() {
        let source = match part.pandas.range {
            Some(RangeIndex { start, step, .. }) if is_shared => {
                Source::Range { start: start.wrapping_add(step.wrapping_mul(before as i64)), step }
            }
            Some(RangeIndex { start, step, len, .. }) if len == part.rows => Source::Range { start, step },
            _ => Source::Unreadable(
                "is an index that pandas saved only as a range, and the rows have been regrouped or filtered since; \
                 save the table with index=True"
                    .into(),
            ),
        };
        are_defaults &= matches!(source, Source::Range { start: 0, step: 1 });
        count_on &= matches!(source, Source::Range { start, step: 1 } if start as usize == before);
        before = before.saturating_add(part.rows);
        sources.push(source);
    }
    for (part, source) in parts.iter_mut().zip(sources) {
        let Some(range) = &part.pandas.range else { continue };
        let has_name = part.pandas.columns[&range.field].index.as_ref().is_some_and(|level| level.name.is_some());
        let is_lost = matches!(source, Source::Unreadable(_));
        if range.is_named || !is_lost && (has_name || !are_defaults && !count_on) {
            part.fields.push(Field { name: range.field.clone(), source });
        }
    }
}
