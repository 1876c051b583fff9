//! Naming options in a message, with or without values, as the caller's language spells them.
//!
//! An [`OptionName`] prints as `--node-id`, as `node_options.id` or as `node_options.column(ColumnRole::Id, ..)`.
//! [`Advice`] has values too, and prints as what the caller can paste: `--node-id name` in the command, and
//! `node_options=TableOptions(id="name")` in Python.

use std::fmt::{self, Display};

use super::language::Language;

/// Where a value goes in a spelling.
const SLOT: &str = "{}";

/// How each language writes something, with a [`SLOT`] for each value that it takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Spellings {
    pub command: &'static str,
    pub python: &'static str,
    pub rust: &'static str,
    pub c: &'static str,
}

/// An import has one `TableOptions` for each kind of table.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TableKind {
    EdgeList,
    NodeTable,
    /// One of several related tables, whose options are in the schema's file in every language.
    InSchema,
}

/// An option, which prints as its name. One that takes no value, such as `--ids text`, prints in full.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct OptionName {
    /// The table whose `TableOptions` have it, unless it is an option of the call itself.
    pub table: Option<TableKind>,
    pub spellings: Spellings,
}

/// Options with their values, which print as the caller would write them side by side.
#[derive(Clone, Debug, Default)]
pub(crate) struct Advice(Vec<OptionWithValues>);

#[derive(Clone, Debug)]
struct OptionWithValues {
    option: OptionName,
    values: Vec<Value>,
}

#[derive(Clone, Debug)]
enum Value {
    Text(String),
    Number(u64),
}

impl Spellings {
    fn of(&self, language: Language) -> &'static str {
        match language {
            Language::Command => self.command,
            Language::Python => self.python,
            Language::Rust => self.rust,
            Language::C => self.c,
        }
    }
}

impl Display for Spellings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.of(Language::current()))
    }
}

impl TableKind {
    /// The keyword in Python, the method in Rust and the field in C that takes this table's options.
    fn options_name(self) -> &'static str {
        match self {
            Self::EdgeList => "edge_options",
            Self::NodeTable | Self::InSchema => "node_options",
        }
    }
}

impl OptionName {
    /// An option that only node tables have, as a table of this kind has it.
    pub fn of(self, table: TableKind) -> Self {
        Self { table: Some(table), ..self }
    }

    /// The advice to set the option to this text, which may be the user's own.
    pub fn to(self, text: impl Into<String>) -> Advice {
        self.with(vec![Value::Text(text.into())])
    }

    pub fn to_pair(self, first: &str, second: &str) -> Advice {
        self.with(vec![Value::Text(first.into()), Value::Text(second.into())])
    }

    pub fn to_number(self, number: u64) -> Advice {
        self.with(vec![Value::Number(number)])
    }

    fn with(self, values: Vec<Value>) -> Advice {
        Advice(vec![OptionWithValues { option: self, values }])
    }

    fn spelled_in(self, language: Language) -> String {
        let spelling = self.spellings.of(language);
        if !spelling.contains(SLOT) {
            return Advice::from(self).spelled_in(language);
        }
        if self.table == Some(TableKind::InSchema) {
            return format!("the schema's {}", self.spellings.python.split('=').next().unwrap_or_default());
        }
        let table = self.table.map(|table| format!("{}.", table.options_name())).unwrap_or_default();
        match language {
            Language::Command => spelling.split(' ').next().unwrap_or_default().into(),
            Language::C => table + spelling.split(' ').next().unwrap_or_default(),
            Language::Python => table + spelling.split('=').next().unwrap_or_default(),
            Language::Rust => table + &spelling.replace(SLOT, ".."),
        }
    }
}

impl Display for OptionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled_in(Language::current()))
    }
}

impl From<OptionName> for Advice {
    /// For an option that takes no value.
    fn from(option: OptionName) -> Self {
        option.with(Vec::new())
    }
}

impl FromIterator<Advice> for Advice {
    fn from_iter<I: IntoIterator<Item = Advice>>(all: I) -> Self {
        Self(all.into_iter().flat_map(|advice| advice.0).collect())
    }
}

impl Advice {
    /// The advice to do both.
    pub fn and(mut self, more: impl Into<Advice>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    fn spelled_in(&self, language: Language) -> String {
        if self.0.iter().any(|advice| advice.option.table == Some(TableKind::InSchema)) {
            let entries = Vec::from_iter(self.0.chunk_by(|a, b| a.option == b.option).map(schema_entry));
            return format!("{{{}}} in the schema", entries.join(", "));
        }
        let by_table = self.0.chunk_by(|a, b| a.option.table == b.option.table);
        match language {
            Language::Command => Vec::from_iter(self.0.iter().map(flag)).join(" "),
            Language::C => Vec::from_iter(self.0.chunk_by(|a, b| a.option == b.option).map(c_field)).join(", "),
            Language::Python => Vec::from_iter(by_table.map(python_keywords)).join(", "),
            Language::Rust => Vec::from_iter(by_table.map(rust_methods)).join("."),
        }
    }
}

impl Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.spelled_in(Language::current()))
    }
}

/// A flag and its value. Two values make one word, as in `--nodes 'user=users.csv'`.
fn flag(OptionWithValues { option, values }: &OptionWithValues) -> String {
    let spelling = option.spellings.command;
    let Some((before, rest)) = spelling.split_once(SLOT) else { return spelling.into() };
    let (between, after) = rest.split_once(SLOT).unwrap_or(("", rest));
    let word = Vec::from_iter(values.iter().map(|value| value.written(str::to_owned))).join(between);
    format!("{before}{}{after}", shell_word(&word))
}

/// The keyword arguments for options of one table, or of none.
fn python_keywords(options: &[OptionWithValues]) -> String {
    let keyword =
        |repeats: &[OptionWithValues]| fill_with_all(repeats[0].option.spellings.python, repeats, python_string);
    let keywords = Vec::from_iter(options.chunk_by(|a, b| a.option == b.option).map(keyword)).join(", ");
    match options[0].option.table {
        Some(table) => format!("{}=TableOptions({keywords})", table.options_name()),
        None => keywords,
    }
}

/// A schema has Python's names, and YAML reads Python's values.
fn schema_entry(repeats: &[OptionWithValues]) -> String {
    fill_with_all(&repeats[0].option.spellings.python.replacen('=', ": ", 1), repeats, python_string)
}

/// The assignment to the field of one option.
fn c_field(repeats: &[OptionWithValues]) -> String {
    let OptionName { table, spellings } = repeats[0].option;
    let table = table.map(|table| format!("{}.", table.options_name())).unwrap_or_default();
    table + &fill_with_all(spellings.c, repeats, c_string)
}

/// A keyword or a field comes only once, so the values of an option that is repeated share its list.
fn fill_with_all(spelling: &str, repeats: &[OptionWithValues], quote: fn(&str) -> String) -> String {
    let values = |at: usize| Vec::from_iter(repeats.iter().map(|one| one.values[at].written(quote))).join(", ");
    fill(spelling, (0..repeats[0].values.len()).map(values))
}

/// The chain of calls for options of one table, or of none.
fn rust_methods(options: &[OptionWithValues]) -> String {
    let method = |OptionWithValues { option, values }: &OptionWithValues| {
        fill(option.spellings.rust, values.iter().map(|value| value.written(|text| format!("{text:?}"))))
    };
    let methods = Vec::from_iter(options.iter().map(method)).join(".");
    match options[0].option.table {
        Some(table) => format!("{}(TableOptions::new().{methods})", table.options_name()),
        None => methods,
    }
}

/// The spelling with a value in each slot. Only the spelling is searched for slots, and never a value.
fn fill(spelling: &str, mut values: impl Iterator<Item = String>) -> String {
    spelling.split(SLOT).map(|piece| format!("{piece}{}", values.next().unwrap_or_default())).collect()
}

impl Value {
    fn written(&self, quote: impl Fn(&str) -> String) -> String {
        match self {
            Self::Text(text) => quote(text),
            Self::Number(number) => number.to_string(),
        }
    }
}

/// A user's text as one word for a shell, which runs none of it.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-.,/%".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        return text.into();
    }
    format!("'{}'", text.replace(char::is_control, " ").replace('\'', "'\\''"))
}

fn python_string(text: &str) -> String {
    quoted(text, |control| format!("\\x{:02x}", u32::from(control)))
}

fn c_string(text: &str) -> String {
    quoted(text, |control| control.to_string().bytes().map(|byte| format!("\\{byte:03o}")).collect())
}

fn quoted(text: &str, escape_control: fn(char) -> String) -> String {
    let escaped = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => escape_control(c),
        _ => c.to_string(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escaped)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::option_names::*;

    const LANGUAGES: [Language; 3] = [Language::Command, Language::Python, Language::Rust];

    fn spellings(advice: Advice) -> [String; 3] {
        LANGUAGES.map(|language| advice.spelled_in(language))
    }

    #[test]
    fn an_option_without_its_value_is_only_named() {
        let names = |option: OptionName| LANGUAGES.map(|language| option.spelled_in(language));
        assert_eq!(names(NODE_ID), ["--node-id", "node_options.id", "node_options.column(ColumnRole::Id, ..)"]);
        assert_eq!(names(IDS_TEXT), ["--ids text", r#"ids="text""#, "ids(IdRule::Text)"]);
        assert_eq!(names(ALLOW_USER), ["--allow-user", "allow_users", "allow_user(..)"]);
        assert_eq!(ALLOW_USER.spelled_in(Language::C), "hivemem_host_options.allow_users");
    }

    #[test]
    fn the_options_of_one_table_share_its_table_options() {
        let table = TableKind::NodeTable;
        let advice = IGNORE.of(table).to("a").and(IGNORE.of(table).to("b c")).and(SKIP_LINES.of(table).to_number(2));
        assert_eq!(
            advice.spelled_in(Language::C),
            r#"node_options.ignore = {"a", "b c"}, node_options.skip_lines = 2"#
        );
        assert_eq!(
            spellings(advice.and(IDS_TEXT)),
            [
                "--node-ignore a --node-ignore 'b c' --node-skip-lines 2 --ids text",
                r#"node_options=TableOptions(ignore=["a", "b c"], skip_lines=2), ids="text""#,
                concat!(
                    r#"node_options(TableOptions::new().column(ColumnRole::Ignore, "a")"#,
                    r#".column(ColumnRole::Ignore, "b c").skip_lines(2)).ids(IdRule::Text)"#
                )
            ]
        );
    }

    #[test]
    fn a_users_text_is_quoted_and_never_taken_for_a_slot_or_a_flag() {
        assert_eq!(
            spellings(NODES_OF_TYPE.to_pair("{}", "--src \"it's\"\\\x1b")),
            [
                r#"--nodes '{}=--src "it'\''s"\ '"#,
                r#"nodes={"{}": "--src \"it's\"\\\x1b"}"#,
                r#"nodes("{}", "--src \"it's\"\\\u{1b}")"#
            ]
        );
    }
}
