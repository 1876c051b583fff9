//! The roles that a table's columns have so far: those that the user chose, then those that the file states, and then
//! those that are told from it.

use super::column_types::{self, ExpectedCells};
use super::names::{TIMES, bare, is_of_row_numbers, normalised};
use super::survey::Survey;
use crate::error::option_names::IGNORE;
use crate::error::{Advice, Error, List, Result};
use crate::import::cells::date::DateForm;
use crate::import::cells::reading::ReadAs;
use crate::import::options::{ColumnRole, TableOptions};
use crate::import::spec::table_spec::ColumnSpec;

pub(super) struct Roles<'a> {
    pub survey: &'a Survey,
    pub options: &'a TableOptions,
    roles: Vec<Option<ColumnRole>>,
    reasons: Vec<Option<&'static str>>,
    /// Which the user says hold classes.
    are_classes: Vec<bool>,
}

impl<'a> Roles<'a> {
    /// Gives the columns the roles that the user chose, each of which must be one of `allowed`, and then the stated
    /// ones.
    pub fn new(survey: &'a Survey, options: &'a TableOptions, allowed: &[ColumnRole], what: &str) -> Result<Self> {
        let count = survey.columns.len();
        let mut roles = Self {
            survey,
            options,
            roles: vec![None; count],
            reasons: vec![None; count],
            are_classes: vec![false; count],
        };
        for (role, name) in &options.columns {
            let found = roles.chosen(name)?;
            match role {
                ColumnRole::Classes => found.into_iter().for_each(|column| roles.are_classes[column] = true),
                ColumnRole::Ignore => found.into_iter().for_each(|column| roles.assign(column, *role)),
                _ if !allowed.contains(role) => {
                    return Err(Error::bad_argument(format!("{what} has no {role} column")));
                }
                _ => roles.choose(&found, *role)?,
            }
        }
        for (at, column) in survey.columns.iter().enumerate() {
            let is_open = |role: &ColumnRole| {
                *role == ColumnRole::Ignore || allowed.contains(role) && roles.with(*role).is_none()
            };
            if roles.roles[at].is_some() || roles.are_classes[at] {
                continue;
            } else if column.is_unused() {
                roles.assign_because(at, ColumnRole::Ignore, "it is empty");
            } else if let Some(role) = column.stated.role.filter(is_open) {
                roles.assign(at, role);
            }
        }
        roles.refuse_unreadable()?;
        Ok(roles)
    }

    fn refuse_unreadable(&self) -> Result<()> {
        let survey = self.survey;
        let (mut reasons, mut cures) = (Vec::new(), Vec::new());
        for at in (0..self.roles.len()).filter(|&at| self.roles[at] != Some(ColumnRole::Ignore)) {
            let Some(reason) = &survey.columns[at].stated.unreadable else { continue };
            reasons.push(format!("its {} {reason}", survey.label(at)));
            if !survey.columns[at].stated.is_needed && self.roles[at].is_none() {
                cures.push(IGNORE.of(survey.table_kind()).to(survey.selector(at)));
            }
        }
        if reasons.is_empty() {
            return Ok(());
        }
        if !cures.is_empty() {
            reasons.push(format!("to go without, pass {}", Advice::from_iter(cures)));
        }
        Err(survey.error(reasons.join("; ")))
    }

    fn choose(&mut self, columns: &[usize], role: ColumnRole) -> Result<()> {
        let takes_several = matches!(role, ColumnRole::Feature | ColumnRole::Tensor | ColumnRole::Reference);
        if !takes_several && (columns.len() > 1 || self.with(role).is_some()) {
            return Err(self.survey.error(format!("it has only one {role} column, and several were chosen")));
        }
        for &column in columns {
            if let Some(other) = self.roles[column].replace(role).filter(|&other| other != role) {
                return Err(self
                    .survey
                    .error(format!("{} cannot have the roles {other} and {role}", self.survey.label(column))));
            }
        }
        Ok(())
    }

    /// The columns of this name, or the one at this position, or those in this range of positions.
    pub fn chosen(&self, name: &str) -> Result<Vec<usize>> {
        let (columns, wanted) = (&self.survey.columns, normalised(name));
        let is_named = |&at: &usize| {
            columns[at].title.is_some()
                && (self.survey.name(at) == wanted || normalised(self.survey.title(at)) == wanted)
                || columns[at].stated.number.as_deref() == Some(name)
        };
        let named = Vec::from_iter((0..columns.len()).filter(is_named));
        if !named.is_empty() {
            return Ok(named);
        }
        let count = columns.iter().filter(|column| !column.stated.is_implied).count();
        let position = |text: &str| {
            let at = text.parse::<isize>().ok()?;
            usize::try_from(if at < 0 { at + count as isize } else { at - 1 }).ok().filter(|&at| at < count)
        };
        let range = || name.split_once('-').and_then(|(first, last)| Some(position(first)?..=position(last)?));
        if let Some(range) = position(name).map(|at| at..=at).or_else(range).filter(|range| !range.is_empty()) {
            return Ok(range.collect());
        }
        let titles = Vec::from_iter(columns.iter().flat_map(|column| &column.title).map(|title| format!("{title:?}")));
        let names = if titles.is_empty() { "and have no names".into() } else { format!("and named {}", List(&titles)) };
        Err(self.survey.error(format!("it has no column {name:?}; its columns are numbered 1 to {count} {names}")))
    }

    pub fn with(&self, role: ColumnRole) -> Option<usize> {
        self.roles.iter().position(|&found| found == Some(role))
    }

    pub fn role(&self, column: usize) -> Option<ColumnRole> {
        self.roles[column]
    }

    pub fn holds_classes(&self, column: usize) -> bool {
        self.are_classes[column]
    }

    pub fn assign(&mut self, column: usize, role: ColumnRole) {
        self.roles[column] = Some(role);
    }

    pub fn assign_because(&mut self, column: usize, role: ColumnRole, reason: &'static str) {
        (self.roles[column], self.reasons[column]) = (Some(role), Some(reason));
    }

    /// The columns that have no role.
    pub fn free(&self) -> Vec<usize> {
        (0..self.roles.len()).filter(|&column| self.roles[column].is_none()).collect()
    }

    /// The free columns that have one of these [`bare`] names, in the order of the names.
    pub fn named(&self, names: &[&str]) -> Vec<usize> {
        let place = |column: usize| {
            let name = bare(self.survey.name(column));
            Some((names.iter().position(|&known| known == name)?, column))
        };
        let mut places = Vec::from_iter(self.free().into_iter().filter_map(place));
        places.sort_unstable();
        places.into_iter().map(|(_, column)| column).collect()
    }

    /// Whether the column is an index that pandas or R wrote with the table.
    pub fn is_index(&self, column: usize) -> bool {
        let (survey, name) = (self.survey, self.survey.name(column));
        let was_reset = matches!(name, "index" | "level_0") && survey.integers(column).is_some();
        survey.columns[column].stated.is_unnamed_index || is_of_row_numbers(name) || was_reset
    }

    /// The name of the tensor that a column would become.
    pub fn tensor_name(&self, column: usize) -> String {
        match self.roles[column] {
            Some(ColumnRole::Label) => "y".into(),
            Some(ColumnRole::Feature) => "x".into(),
            Some(role @ (ColumnRole::Weight | ColumnRole::Time)) => role.to_string(),
            _ => self.survey.columns[column].name.clone().unwrap_or_else(|| format!("column_{}", column + 1)),
        }
    }

    pub fn is_time(&self, column: usize) -> bool {
        TIMES.contains(&self.tensor_name(column).as_str())
    }

    /// What a column of values is read as, by the user's word, its role, its name and its cells.
    pub fn read(&self, column: usize) -> Result<ReadAs> {
        let expected = match self.roles[column] {
            Some(ColumnRole::Feature) => ExpectedCells::Numbers,
            _ if self.are_classes[column] => ExpectedCells::Classes,
            Some(ColumnRole::Direction) => ExpectedCells::Classes,
            Some(ColumnRole::Label) => ExpectedCells::Labels,
            _ if self.tensor_name(column) == "weight" => ExpectedCells::Numbers,
            _ if self.is_time(column) => ExpectedCells::Times,
            _ if self.survey.columns[column].stated.is_categorical => ExpectedCells::Classes,
            _ => ExpectedCells::Anything,
        };
        column_types::read(self.survey, column, expected, self.options)
    }

    /// The spec of a column that is read as `read`. One that has no role becomes a tensor.
    pub fn spec(&self, column: usize, read: ReadAs) -> ColumnSpec {
        use ColumnRole::{Destination, Id, Ignore, Reference, Relation, Source};
        let role = self.roles[column].unwrap_or(ColumnRole::Tensor);
        let is_tensor = !matches!(role, Source | Destination | Relation | Id | Reference | Ignore);
        // Without its day it must not pass for the time of an event.
        let is_clock = role == ColumnRole::Tensor && self.is_time(column) && read == ReadAs::Date(DateForm::TimeOfDay);
        let name = self.tensor_name(column) + if is_clock { "_of_day" } else { "" };
        ColumnSpec {
            title: self.survey.columns[column].title.clone(),
            role,
            tensor: is_tensor.then_some(name),
            is_time: is_tensor && (self.is_time(column) || matches!(read, ReadAs::Date(_))),
            read,
            reason: self.reasons[column],
        }
    }
}
