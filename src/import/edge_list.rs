//! Edge lists in text or Parquet, with their node tables or arrays.

use std::rc::Rc;

use super::Import;
use super::arrays;
use super::detect::Sources;
use super::edge_columns::{self, EdgeColumns};
use super::id_list::IdList;
use super::node_table::NodeTable;
use super::numbering::{NameList, Namespace, Numbering};
use super::options::IdRule;
use super::parts::{Owner, Parts};
use super::table::chunk::{Chunk, Read};
use super::table::{Kind, Table, Want};
use super::values::{Collector, ValueColumn, Values};
use crate::dataset::{Dataset, Names, OpenOptions};
use crate::error::{Error, Result};
use crate::os::buffer::Buffer;
use crate::store::Key;
use crate::store::ORIGINAL_ID;

/// Each has arrays of its own, in memory and on disk.
const MOST_RELATIONS: usize = 10_000;
/// The edge tensor that tells several edge lists apart.
const FILE: &str = "file";
/// A node type's lists are the sources, the destinations and the IDs of its node table.
pub(super) const TABLE_LIST: usize = 2;

/// An edge list that has been looked at.
struct EdgeFile {
    table: Table,
    columns: EdgeColumns,
    rows: usize,
}

/// The columns of all the edge lists but their ends.
struct Extras {
    relations: Option<Collector>,
    values: Vec<(ValueColumn, Collector)>,
}

impl Import {
    pub(super) fn read_edge_lists(&self, sources: Sources, parts: &mut Parts) -> Result<()> {
        let mut files = self.open_edge_lists(&sources)?;
        let types = [0, 1].map(|end| parts.node_type(self.node_types.as_ref().map(|names| names[end].as_str())));
        let mut node_tables = NodeTable::open_all(&sources.node_tables, &self.node_options, parts)?;
        let open = |folder| OpenOptions::new().filter(|info| Names::is_part(&info.key)).open(folder);
        let earlier = self.ids_from.as_ref().map(open).transpose()?;
        let spaces = parts.node_types.iter().map(|t| namespace(earlier.as_ref(), &t.name, parts.node_types.len()));
        let mut spaces = spaces.collect::<Result<Vec<_>>>()?;

        // Beside arrays, an ID is the position of a row.
        let positions = (!sources.arrays.is_empty()).then_some(Read::Index { first: 0, count: usize::MAX });
        let mut extras = Extras::new(&files, earlier.as_ref())?;
        for (number, file) in files.iter_mut().enumerate() {
            let reads = file.columns.ends.map(|column| positions.unwrap_or(self.id_read(&file.table, column)));
            self.read_edges(file, number, reads, types, &mut spaces, &mut extras)?;
        }
        refuse_counts(&files[0], &spaces, types, self.edge_options.header)?;
        for table in &mut node_tables {
            table.read_ids(self, &mut spaces[table.node_type], earlier.as_ref())?;
        }

        let mut ends = [IdList::default(), IdList::default()];
        let mut joins = Vec::new();
        for (node_type, space) in spaces.into_iter().enumerate() {
            let mut lists = match positions {
                Some(_) => space.into_lists(),
                None => {
                    let numbering = space.finish(self.ids)?;
                    parts.node_types[node_type].count = numbering.names.len();
                    parts.notes.extend(account(&numbering, parts, node_type));
                    if let Some(at) = node_tables.iter().position(|table| table.node_type == node_type) {
                        joins.push(node_tables.remove(at).join(&numbering, self.allow_missing_nodes, parts)?);
                    }
                    parts.add_names(ORIGINAL_ID, Owner::AboutNodes(node_type), numbering.names)?;
                    numbering.lists
                }
            };
            (0..2).filter(|&end| types[end] == node_type).for_each(|end| ends[end] = std::mem::take(&mut lists[end]));
        }
        let least_nodes = ends.each_ref().map(IdList::least_nodes);
        extras.finish(&mut files, types, ends, parts)?;
        joins.into_iter().try_for_each(|join| join.add_tensors(parts))?;

        if positions.is_some() {
            arrays::attach(sources.arrays, parts)?;
            let counts = types.map(|node_type| parts.node_types[node_type].count);
            // Reading again with the counts finds the line.
            for file in files.iter().filter(|_| (0..2).any(|end| least_nodes[end] > counts[end])) {
                let wants =
                    [0, 1].map(|end| Want::one(file.columns.ends[end], Read::Index { first: 0, count: counts[end] }));
                file.table.read(&wants, &self.progress, &mut |_, _| Ok(()))?;
            }
        }
        Ok(())
    }

    pub(super) fn id_read(&self, table: &Table, column: usize) -> Read {
        if self.ids != IdRule::Text && table.columns[column].numeric_ids { Read::NumericId } else { Read::TextId }
    }

    fn open_edge_lists(&self, sources: &Sources) -> Result<Vec<EdgeFile>> {
        let mut files: Vec<EdgeFile> = Vec::new();
        for (path, format) in &sources.edge_tables {
            let table = edge_columns::open(path, *format, &self.edge_options)?;
            let unnamed = |table: &Table| table.columns.iter().all(|column| column.title.is_none());
            let columns = match files.first() {
                Some(first) if unnamed(&table) && table.columns.len() == first.table.columns.len() => {
                    first.columns.clone()
                }
                _ => EdgeColumns::new(&table, &self.edge_options)?,
            };
            let outline = |columns: &EdgeColumns| {
                let mut names = Vec::from_iter(columns.values.iter().map(|value| value.name.clone()));
                names.sort();
                (names, columns.relation.is_some())
            };
            if let Some(first) = files.first().filter(|first| outline(&first.columns) != outline(&columns)) {
                return Err(Error::bad_file(
                    path,
                    format!("its columns are not those of {}", first.table.path.display()),
                ));
            }
            files.push(EdgeFile { table, columns, rows: 0 });
        }
        Ok(files)
    }

    fn read_edges(
        &self,
        file: &mut EdgeFile,
        number: usize,
        reads: [Read; 2],
        types: [usize; 2],
        spaces: &mut [Namespace],
        extras: &mut Extras,
    ) -> Result<()> {
        let EdgeFile { table, columns, rows } = file;
        let mut wants = Vec::from([0, 1].map(|end| Want::one(columns.ends[end], reads[end])));
        wants.extend(columns.relation.map(|column| Want::one(column, Read::Relation)));
        for (value, _) in &extras.values {
            let here = columns.values.iter().find(|here| here.name == value.name);
            wants.extend(here.map(|here| ValueColumn { column: here.column, ..value.clone() }.want()));
        }
        table.read(&wants, &self.progress, &mut |mut chunks, share| {
            let len = chunks[0].len();
            *rows += len;
            // Only the first file tells how long the lists will be.
            let share = if number == 0 { share } else { 0.0 };
            (0..2).try_for_each(|end| spaces[types[end]].push(end, &chunks[end], share))?;
            let collectors = extras.relations.iter_mut().chain(extras.values.iter_mut().map(|(_, values)| values));
            let mut rest = chunks.drain(2..).chain(std::iter::once_with(|| Chunk::Ints(vec![number as i64; len])));
            collectors.zip(&mut rest).try_for_each(|(collector, chunk)| collector.push(&chunk, share))
        })
    }
}

/// The IDs of a node type, which begin as those of the `earlier` import.
fn namespace(earlier: Option<&Dataset>, node_type: &str, types: usize) -> Result<Namespace> {
    let space = Namespace::new(TABLE_LIST + 1);
    let Some(earlier) = earlier else { return Ok(space) };
    let schema = earlier.graph().schema();
    let old = match schema.node_types() {
        [only] if types == 1 => only,
        _ => schema
            .node_type(node_type)
            .map_err(|error| Error::bad_argument(format!("in the dataset of --ids-from, {error}")))?,
    };
    match earlier.original_ids(&*old.name)? {
        None => space.continuing_plain(old.count),
        names => space.continuing(names),
    }
}

/// Refuses a first row that is the number of nodes and the number of the edges below it.
fn refuse_counts(file: &EdgeFile, spaces: &[Namespace], types: [usize; 2], header: Option<bool>) -> Result<()> {
    let [sources, destinations] = [0, 1].map(|end| spaces[types[end]].list(end));
    let is_plain = file.table.columns.iter().all(|column| column.title.is_none() && column.numeric_ids);
    if header.is_none() && is_plain && file.rows > 8 && !spaces[types[0]].has_text() {
        let [nodes, edges] = [sources, destinations].map(|list| list.ids().get(0) as i64);
        if edges == file.rows as i64 - 1
            && sources.greatest == nodes
            && destinations.iter().skip(1).all(|id| id <= nodes)
        {
            let reason = format!(
                "this may be an edge, or say that there are {nodes} nodes and {edges} edges; pass --header no or --skip-lines"
            );
            return Err(file.table.fault(0, 0, reason));
        }
    }
    Ok(())
}

/// How a type's nodes were numbered, in words.
fn account(numbering: &Numbering, parts: &Parts, node_type: usize) -> Option<String> {
    let Numbering { names, earlier, kept, .. } = numbering;
    let (count, name) = (names.len(), &parts.node_types[node_type].name);
    let ids = if parts.node_types.len() == 1 { "IDs".into() } else { format!("IDs of {name:?}") };
    Some(match *kept {
        _ if count == 0 => return None,
        _ if *earlier > 0 => {
            format!("{earlier} {ids} keep their earlier numbers, and {} new ones follow", count - earlier)
        }
        Some(used) if used == count => format!("the {count} {ids} are kept as they are"),
        Some(used) => format!(
            "the {used} {ids} are kept as they are, which makes {count} nodes with those between them; --ids renumber makes {used}"
        ),
        None => {
            let kind = if matches!(names, NameList::Texts(_)) { "text" } else { "integer" };
            format!("the {count} {kind} {ids} are numbered from 0 in their order, and the originals are kept")
        }
    })
}

impl Extras {
    fn new(files: &[EdgeFile], earlier: Option<&Dataset>) -> Result<Self> {
        let columns = &files[0].columns;
        let mut values = columns.values.clone();
        if files.len() > 1 && values.iter().all(|value| value.name != FILE) {
            values.push(ValueColumn { column: usize::MAX, name: FILE.into(), kind: Kind::Number });
        }
        let values = values.into_iter().map(|value| {
            let names = earlier.map(|data| data.class_names(Key::from(&value.name))).transpose()?.flatten();
            Ok((value.clone(), Collector::new(value.kind, names)?))
        });
        let relations = columns.relation.map(|_| Collector::new(Kind::Text, None)).transpose()?;
        Ok(Self { relations, values: values.collect::<Result<_>>()? })
    }

    /// Adds the edge types with their tensors, and the account of the files.
    fn finish(self, files: &mut [EdgeFile], types: [usize; 2], ends: [IdList; 2], parts: &mut Parts) -> Result<()> {
        let relations = self.relations.map(Collector::finish).transpose()?;
        // For each edge type, the rows that it has, unless it has all.
        let rows = match relations {
            Some((Values::Classes(relations), Some(names))) if names.len() > 0 => {
                if names.len() > MOST_RELATIONS {
                    let reason = format!(
                        "it has {} relations, and the limit is {MOST_RELATIONS}; --classes makes a tensor of the column instead",
                        names.len()
                    );
                    return Err(Error::bad_file(&files[0].table.path, reason));
                }
                let (order, starts) = group(&relations, names.len())?;
                let mut rows = Vec::new();
                for (relation, range) in starts.windows(2).enumerate() {
                    let own = &order[range[0]..range[1]];
                    let list =
                        |end: &IdList| IdList::collect(own.len(), own.iter().map(|&row| end.ids().get(row) as i64));
                    parts.add_edges(types, Some(&names.get(relation).to_string()), [list(&ends[0])?, list(&ends[1])?]);
                    rows.push(Some((order.clone(), range[0])));
                }
                rows
            }
            _ => {
                parts.add_edges(types, (types[0] != types[1]).then_some("to"), ends);
                vec![None]
            }
        };

        let mut accounts = Vec::new();
        for (column, collector) in self.values {
            let (values, names) = collector.finish()?;
            for (set, rows) in rows.iter().cloned().enumerate() {
                let source = move |edge| Some(rows.as_ref().map_or(edge, |(order, start)| order[start + edge]));
                parts.tensors.push(values.tensor(&column.name, Owner::Edges(set), parts.edge_sets[set].len(), source));
            }
            accounts.push((column.name.clone(), values.account(&column, names.as_ref())));
            names.map(|names| parts.add_names(&column.name, Owner::Nothing, names)).transpose()?;
        }
        if accounts.len() > files[0].columns.values.len() {
            parts.notes.push(format!("edge tensor {FILE:?} has the number of each edge's file, from 0"));
        }
        for EdgeFile { table, columns, rows: count } in files {
            let mut taken = vec![(columns.ends[0], "source".into()), (columns.ends[1], "destination".into())];
            taken.extend(columns.relation.map(|column| (column, format!("relation: {} edge types", rows.len()))));
            taken.extend(columns.ignored.iter().map(|&(column, why)| (column, why.into())));
            for value in &columns.values {
                let account = accounts.iter().find(|(name, _)| *name == value.name);
                taken.extend(account.map(|(_, text)| (value.column, format!("edge {text}"))));
            }
            table.account(*count, taken, parts);
        }
        Ok(())
    }
}

/// The rows in the order of their relations, and where those of each relation start.
fn group(relations: &IdList, count: usize) -> Result<(Rc<Buffer<usize>>, Vec<usize>)> {
    let mut starts = vec![0; count + 1];
    relations.iter().for_each(|relation| starts[relation as usize + 1] += 1);
    (0..count).for_each(|relation| starts[relation + 1] += starts[relation]);
    let (mut order, mut next) = (Buffer::zeroed(relations.len(), "sorting the edges by relation")?, starts.clone());
    for (row, relation) in relations.iter().enumerate() {
        order[next[relation as usize]] = row;
        next[relation as usize] += 1;
    }
    Ok((Rc::new(order), starts))
}
