//! Edge lists in text or Parquet.

use std::collections::HashMap;
use std::rc::Rc;

use crate::dataset::Dataset;
use crate::error::TableKind;
use crate::error::option_names::{CLASSES, DIRECTED, HEADER_NO, SKIP_LINES, UNDIRECTED};
use crate::error::{Error, Result};
use crate::graph::BitSet;
use crate::import::cells::chunk::Chunk;
use crate::import::cells::reading::{ColumnRequest, ReadAs};
use crate::import::imported::graph::{ImportedGraph, Reverses};
use crate::import::imported::id_list::IdList;
use crate::import::imported::lazy_tensor::{LazyTensor, Owner};
use crate::import::imported::numbering::{IdNamespace, NameList};
use crate::import::imported::values::{CollectedColumn, ColumnCollector, Values, look_alikes};
use crate::import::options::ColumnRole;
use crate::import::spec::import_spec::ImportSpec;
use crate::import::spec::table_spec::{ColumnSpec, EdgeDirection, TableSpec, goes_both_ways};
use crate::os::memory::buffer::Buffer;
use crate::progress::Progress;
use crate::schema::Key;

/// Each has arrays of its own, in memory and on disk.
const MOST_RELATIONS: usize = 10_000;
/// The edge tensor that tells several edge lists apart.
const FILE: &str = "file";

/// The edge lists between one pair of node types, whose rows follow each other. They have the same columns.
pub(super) struct EdgeLists<'a> {
    tables: Vec<&'a TableSpec>,
    /// Whether the import has no other edge lists.
    are_all: bool,
    /// How many rows each table has had.
    rows: Vec<usize>,
    ends: [End; 2],
    relations: Option<ColumnCollector>,
    /// The columns that become tensors, as the first table has them.
    tensors: Vec<(&'a ColumnSpec, ColumnCollector)>,
    /// The number of each row's table, where there are several.
    files: Option<ColumnCollector>,
}

/// The sources or the destinations.
struct End {
    role: ColumnRole,
    node_type: usize,
    /// Which list of that type's namespace has them.
    list: usize,
    /// The fewest nodes that they need.
    least_nodes: usize,
}

/// The rows that one edge type has.
#[derive(Clone)]
enum Rows {
    All,
    /// Those from `start` on in `order`, which has all the rows in the order of their relations.
    OfRelation {
        order: Rc<Buffer<usize>>,
        start: usize,
    },
}

impl Rows {
    fn of_edge(&self, edge: usize) -> usize {
        match self {
            Self::All => edge,
            Self::OfRelation { order, start } => order[start + edge],
        }
    }
}

impl<'a> EdgeLists<'a> {
    pub fn by_node_types(
        spec: &'a ImportSpec,
        spaces: &mut [IdNamespace],
        earlier: Option<&Dataset>,
        imported: &mut ImportedGraph,
    ) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        for table in &spec.edge_lists {
            match all.iter_mut().find(|lists| lists.tables[0].node_types == table.node_types) {
                Some(lists) => lists.tables.push(table),
                None => all.push(Self::new(table, spaces, earlier, imported)?),
            }
        }
        if let [only] = &mut all[..] {
            only.are_all = true;
        }
        Ok(all)
    }

    fn new(
        first: &'a TableSpec,
        spaces: &mut [IdNamespace],
        earlier: Option<&Dataset>,
        imported: &mut ImportedGraph,
    ) -> Result<Self> {
        let ends = [(0, ColumnRole::Source), (1, ColumnRole::Destination)].map(|(end, role)| {
            let node_type = imported.node_type(Some(&first.node_types[end]));
            End { role, node_type, list: spaces[node_type].add_list(), least_nodes: 0 }
        });
        let mut tensors = Vec::new();
        for (position, name) in first.tensors() {
            let names = earlier.map(|data| data.class_names(Key::from(name))).transpose()?.flatten();
            let column = &first.columns[position];
            tensors.push((column, ColumnCollector::new(&column.read, names, first.file.ordered_classes(position))?));
        }
        let relations =
            first.position(ColumnRole::Relation).map(|_| ColumnCollector::new(&ReadAs::Relation, None, &[]));
        Ok(Self {
            tables: vec![first],
            are_all: false,
            rows: Vec::new(),
            ends,
            relations: relations.transpose()?,
            tensors,
            files: None,
        })
    }

    pub fn read(&mut self, spaces: &mut [IdNamespace], progress: &Progress) -> Result<()> {
        if self.tables.len() > 1 && self.tables[0].tensors().all(|(_, name)| name != FILE) {
            self.files = Some(ColumnCollector::new(&ReadAs::Number, None, &[])?);
        }
        let Self { tables, rows, ends, relations, tensors, files, .. } = self;
        for (number, table) in tables.iter().enumerate() {
            let roles = [ColumnRole::Source, ColumnRole::Destination, ColumnRole::Relation];
            let by_name: HashMap<_, _> = table.tensors().map(|(position, name)| (Some(name), position)).collect();
            let of_tensors = tensors.iter().map(|(column, _)| by_name[&column.tensor.as_deref()]);
            let positions = roles.into_iter().filter_map(|role| table.position(role)).chain(of_tensors);
            let (requests, mut count) = (Vec::from_iter(positions.map(|position| table.request(position))), 0);
            table.file.read(&requests, progress, &mut |chunks, share| {
                let len = chunks[0].len();
                count += len;
                // Only the first file tells how long the lists will be.
                let share = if number == 0 { share } else { 0.0 };
                for (end, chunk) in ends.iter().zip(&chunks) {
                    spaces[end.node_type].push(end.list, chunk, share)?;
                }
                let collectors = relations.iter_mut().chain(tensors.iter_mut().map(|(_, collector)| collector));
                collectors.zip(&chunks[2..]).try_for_each(|(collector, chunk)| collector.push(chunk, share))?;
                if let Some(files) = files {
                    files.push(&Chunk::Ints(vec![number as i64; len]), share)?;
                }
                Ok(())
            })?;
            rows.push(count);
            if number == 0 && table.may_begin_with_counts && !spaces[ends[0].node_type].has_text() {
                refuse_counts(table, ends.each_ref().map(|end| spaces[end.node_type].list(end.list)))?;
            }
        }
        Ok(())
    }

    /// Adds the edge types with their tensors, and the reports on the files. `numbered` has each node type's lists.
    pub fn add_edges(
        &mut self,
        numbered: &mut [Vec<IdList>],
        direction: EdgeDirection,
        imported: &mut ImportedGraph,
    ) -> Result<()> {
        let ends = self.ends.each_mut().map(|end| {
            let list = std::mem::take(&mut numbered[end.node_type][end.list]);
            end.least_nodes = list.least_nodes();
            list
        });
        let mut findings = HashMap::new();
        let sets = self.add_edge_sets(ends, &mut findings, imported)?;
        let mut row_directions = None;
        for (column, collector) in std::mem::take(&mut self.tensors) {
            let CollectedColumn { values, names } = collector.finish()?;
            let name = column.tensor.as_deref().unwrap_or_default();
            add_tensor(name, &column.read, &values, &sets, imported);
            if column.is_time && direction != EdgeDirection::AsListed {
                for (set, rows) in &sets {
                    let set = &mut imported.edge_sets[*set];
                    set.times.push(IdList::collect(set.len(), (0..set.len()).map(|e| values.bits(rows.of_edge(e))))?);
                }
            }
            findings.insert(Some(name), values.findings(names.as_ref()));
            let Some(names) = names else { continue };
            if column.role == ColumnRole::Direction {
                let of_class = (0..names.len()).map(|class| goes_both_ways(&names.get(class).to_string()));
                row_directions = Some((values, Vec::from_iter(of_class)));
            }
            let first = imported.tensors.len();
            imported.add_names(name, Owner::Nothing, names)?;
            // Edge lists between other node types may have other classes under the same name.
            if !self.are_all {
                let lists = imported.tensors.split_off(first);
                for &(set, _) in &sets {
                    imported
                        .tensors
                        .extend(lists.iter().map(|list| LazyTensor { owner: Owner::AboutEdges(set), ..list.clone() }));
                }
            }
        }
        if let Some(files) = self.files.take() {
            add_tensor(FILE, &ReadAs::Number, &files.finish()?.values, &sets, imported);
            imported.notes.push(format!("edge tensor {FILE:?} has the number of each edge's file, from 0"));
        }
        if direction == EdgeDirection::AsMarked {
            let marked = self.undirected_rows(row_directions)?;
            for (set, rows) in &sets {
                let set = &mut imported.edge_sets[*set];
                let own = BitSet::new(set.len())?;
                (0..set.len()).filter(|&edge| marked.contains(rows.of_edge(edge))).for_each(|edge| own.insert(edge));
                set.reverses = if own.count() > 0 { Reverses::MissingAmong(own) } else { Reverses::None };
            }
        }
        for (table, &rows) in self.tables.iter().zip(&self.rows) {
            let of_tensors = table.tensors().map(|(position, name)| (position, Some(name)));
            let columns = of_tensors.chain(table.position(ColumnRole::Relation).map(|position| (position, None)));
            let found = columns.filter_map(|(position, name)| Some((position, findings.get(&name)?.clone())));
            imported.files.push(table.report(Some(rows), &found.collect()));
        }
        Ok(())
    }

    /// Adds an edge set for each relation, and gives its position and its rows. What is found about the relations
    /// goes into `findings` under no name.
    fn add_edge_sets(
        &mut self,
        ends: [IdList; 2],
        findings: &mut HashMap<Option<&'a str>, Vec<String>>,
        imported: &mut ImportedGraph,
    ) -> Result<Vec<(usize, Rows)>> {
        let types = self.ends.each_ref().map(|end| end.node_type);
        let (relations, names): (Rc<IdList>, NameList) =
            match self.relations.take().map(ColumnCollector::finish).transpose()? {
                Some(CollectedColumn { values: Values::Classes(relations), names: Some(names) }) if names.len() > 0 => {
                    (relations, names)
                }
                _ => {
                    return Ok(vec![(
                        imported.add_edges(types, (types[0] != types[1]).then_some("to"), ends),
                        Rows::All,
                    )]);
                }
            };
        if names.len() > MOST_RELATIONS {
            let reason = format!(
                "it has {} relations, and the limit is {MOST_RELATIONS}; {} makes a tensor of the column instead",
                names.len(),
                CLASSES.of(TableKind::EdgeList)
            );
            return Err(Error::bad_file(&self.tables[0].path, reason));
        }
        findings.insert(None, [format!("{} edge types", names.len())].into_iter().chain(look_alikes(&names)).collect());
        let (order, starts) = group(&relations, names.len())?;
        let mut sets = Vec::new();
        for (relation, range) in starts.windows(2).enumerate() {
            let own = &order[range[0]..range[1]];
            let list = |end: &IdList| IdList::collect(own.len(), own.iter().map(|&row| end.ids().get(row) as i64));
            let set =
                imported.add_edges(types, Some(&names.get(relation).to_string()), [list(&ends[0])?, list(&ends[1])?]);
            sets.push((set, Rows::OfRelation { order: order.clone(), start: range[0] }));
        }
        Ok(sets)
    }

    /// The rows whose edges go both ways, by what their file says or by their class in the column of directions.
    fn undirected_rows(&self, row_directions: Option<(Values, Vec<Option<bool>>)>) -> Result<BitSet> {
        let (marked, mut first) = (BitSet::new(self.rows.iter().sum())?, 0);
        for (table, &count) in self.tables.iter().zip(&self.rows) {
            for row in 0..count {
                let both_ways = match (table.direction, table.position(ColumnRole::Direction), &row_directions) {
                    (EdgeDirection::AsMarked, Some(column), Some((classes, of_class))) => {
                        let class = usize::try_from(classes.bits(first + row)).ok();
                        let reason = || {
                            format!(
                                "it is neither Directed nor Undirected, as the rows above are; mend it, or pass \
                                 {DIRECTED} or {UNDIRECTED} for all the edges"
                            )
                        };
                        class
                            .and_then(|class| of_class[class])
                            .ok_or_else(|| table.file.fault(row, column, reason()))?
                    }
                    (direction, ..) => direction == EdgeDirection::BothWays,
                };
                if both_ways {
                    marked.insert(first + row);
                }
            }
            first += count;
        }
        Ok(marked)
    }

    /// Refuses an ID beyond the nodes that arrays have rows for. Reading again with their number finds its line.
    pub fn check_range(&self, imported: &ImportedGraph, progress: &Progress) -> Result<()> {
        let count = |end: &End| imported.node_types[end.node_type].count;
        if self.ends.iter().all(|end| end.least_nodes <= count(end)) {
            return Ok(());
        }
        for table in &self.tables {
            let request = |end: &End| {
                Some(ColumnRequest::one(table.position(end.role)?, ReadAs::Index { first: 0, count: count(end) }))
            };
            table.file.read(&Vec::from_iter(self.ends.iter().filter_map(request)), progress, &mut |_, _| Ok(()))?;
        }
        Ok(())
    }
}

/// Gives each edge set its rows of a column.
fn add_tensor(name: &str, read: &ReadAs, values: &Values, sets: &[(usize, Rows)], imported: &mut ImportedGraph) {
    for (set, rows) in sets.iter().cloned() {
        let len = imported.edge_sets[set].len();
        imported
            .tensors
            .push(values.tensor_of(read, name, Owner::Edges(set), len, move |edge| Some(rows.of_edge(edge))));
    }
}

/// Refuses a first row that is the number of nodes and the number of the edges below it.
fn refuse_counts(table: &TableSpec, [sources, destinations]: [&IdList; 2]) -> Result<()> {
    if sources.len() <= 8 {
        return Ok(());
    }
    let [nodes, edges] = [sources, destinations].map(|list| list.ids().get(0) as i64);
    if edges == sources.len() as i64 - 1
        && sources.greatest == nodes
        && destinations.iter().skip(1).all(|id| id <= nodes)
    {
        let reason = format!(
            "this may be an edge, or say that there are {nodes} nodes and {edges} edges; pass {} or {}",
            HEADER_NO.of(TableKind::EdgeList),
            SKIP_LINES.of(TableKind::EdgeList)
        );
        return Err(table.file.fault(0, 0, reason));
    }
    Ok(())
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
