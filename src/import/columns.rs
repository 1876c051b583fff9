//! Finding a table's columns by what the user or the header calls them.

use super::options::{ColumnRole, TableOptions};
use super::table::{Kind, Table, normalised};
use crate::error::{Error, List, Result};

/// What columns of times are usually called.
pub(super) const TIMES: [&str; 5] = ["time", "timestamp", "ts", "date", "datetime"];

/// A table's columns, and the roles that they have so far.
pub(super) struct Columns<'a> {
    pub table: &'a Table,
    roles: Vec<Option<ColumnRole>>,
    /// Those that the user says hold classes.
    classes: Vec<usize>,
}

/// A name without its punctuation, and without a last word such as `id` or `node`.
pub(super) fn bare(name: &str) -> String {
    let mut name: String = name.chars().filter(|c| c.is_alphanumeric()).collect();
    for ending in ["id", "name", "node"] {
        name.truncate(name.strip_suffix(ending).filter(|rest| !rest.is_empty()).map_or(name.len(), str::len));
    }
    name
}

/// Whether a header has all the names that the user chose columns by, and there are some.
pub(super) fn has_chosen_names(options: &TableOptions, names: &[String]) -> bool {
    let mut chosen = options.columns.iter().filter(|(_, column)| column.parse::<i64>().is_err()).peekable();
    chosen.peek().is_some() && chosen.all(|(_, column)| names.contains(&normalised(column)))
}

impl<'a> Columns<'a> {
    /// Gives the columns the roles that the user chose, each of which must be one of `allowed`.
    pub fn new(table: &'a Table, options: &TableOptions, allowed: &[ColumnRole], what: &str) -> Result<Self> {
        let roles = table.columns.iter().map(|column| column.is_unused().then_some(ColumnRole::Ignore)).collect();
        let mut columns = Self { table, roles, classes: Vec::new() };
        for (role, name) in &options.columns {
            let found = columns.chosen(name)?;
            match role {
                ColumnRole::Classes => columns.classes.extend(found),
                ColumnRole::Ignore => found.into_iter().for_each(|column| columns.roles[column] = Some(*role)),
                _ if !allowed.contains(role) => {
                    return Err(Error::bad_argument(format!("{what} has no {role} column")));
                }
                _ if found.len() > 1 || columns.with(*role).is_some() => {
                    return Err(Error::bad_file(
                        &table.path,
                        format!("it has only one {role} column, and several were chosen"),
                    ));
                }
                _ => {
                    if let Some(other) = columns.roles[found[0]].replace(*role) {
                        let label = table.label(found[0]);
                        return Err(Error::bad_file(
                            &table.path,
                            format!("{label} cannot have the roles {other} and {role}"),
                        ));
                    }
                }
            }
        }
        Ok(columns)
    }

    /// The columns of this name, or the one at this position.
    fn chosen(&self, name: &str) -> Result<Vec<usize>> {
        let (columns, wanted) = (&self.table.columns, Some(normalised(name)));
        let named = Vec::from_iter((0..columns.len()).filter(|&at| columns[at].name() == wanted));
        let position =
            name.parse::<isize>().ok().map(|at| if at < 0 { at + columns.len() as isize } else { at - 1 } as usize);
        match position.filter(|&at| at < columns.len()) {
            _ if !named.is_empty() => Ok(named),
            Some(at) => Ok(vec![at]),
            None => {
                let titles =
                    Vec::from_iter(columns.iter().flat_map(|column| &column.title).map(|title| format!("{title:?}")));
                let names =
                    if titles.is_empty() { "and have no names".into() } else { format!("and named {}", List(&titles)) };
                let reason =
                    format!("it has no column {name:?}; its columns are numbered 1 to {} {names}", columns.len());
                Err(Error::bad_file(&self.table.path, reason))
            }
        }
    }

    pub fn with(&self, role: ColumnRole) -> Option<usize> {
        self.roles.iter().position(|&found| found == Some(role))
    }

    pub fn role(&self, column: usize) -> Option<ColumnRole> {
        self.roles[column]
    }

    pub fn assign(&mut self, column: usize, role: ColumnRole) {
        self.roles[column] = Some(role);
    }

    /// The columns that have no role.
    pub fn free(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.roles.len()).filter(|&column| self.roles[column].is_none())
    }

    /// The free column that has the earliest of these [`bare`] names.
    pub fn named(&self, names: &[&str]) -> Option<usize> {
        let place = |column: usize| {
            let name = bare(&self.table.columns[column].name()?);
            Some((names.iter().position(|&known| known == name)?, column))
        };
        self.free().filter_map(place).min().map(|(_, column)| column)
    }

    /// Whether the column is the index that pandas writes with a table.
    pub fn is_index(&self, column: usize) -> bool {
        let (columns, this) = (&self.table.columns, &self.table.columns[column]);
        let unnamed = match this.name() {
            None => column == 0 && columns.iter().any(|other| other.title.is_some()),
            Some(name) => name == "unnamed:_0" || name == "__index_level_0__",
        };
        unnamed && self.roles[column].is_none()
    }

    /// The name of the tensor that a column becomes.
    pub fn tensor_name(&self, column: usize) -> String {
        match self.roles[column] {
            Some(ColumnRole::Label) => "y".into(),
            Some(role) => role.to_string(),
            None => self.table.columns[column].name().unwrap_or_else(|| format!("column_{}", column + 1)),
        }
    }

    pub fn is_time(&self, column: usize) -> bool {
        TIMES.contains(&self.tensor_name(column).as_str())
    }

    /// What a column holds, by the user's word, its name and its cells.
    pub fn kind(&self, column: usize) -> Kind {
        match self.table.columns[column].kind {
            _ if self.classes.contains(&column) => Kind::Text,
            _ if self.tensor_name(column) == "weight" => Kind::Number,
            Kind::Text if self.is_time(column) => Kind::Date,
            Kind::Number | Kind::Empty if self.is_time(column) && self.table.has_time_format() => Kind::Date,
            kind => kind,
        }
    }
}
