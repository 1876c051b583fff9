//! The checks: of imports between folders, of the command's imports, of circles, and of `unsafe`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};

use crate::modules::{Crate, ModulePath, Sources};
use crate::resolve::{Use, uses};

const LIBRARY: &str = "src/lib.rs";
const COMMAND: &str = "src/bin/hivemem/main.rs";
const BINDINGS: [&str; 2] = ["ffi/src/lib.rs", "python/src/lib.rs"];

pub struct Rules {
    pub folders: &'static [(&'static str, &'static [&'static str])],
    pub common: &'static [&'static str],
    pub unsafe_folders: &'static [&'static str],
}

/// A message for each way in which `sources` break the rules.
pub fn violations(sources: &Sources, rules: &Rules) -> Vec<String> {
    let library = Crate::read(sources, Path::new(LIBRARY));
    let library_uses = uses(&library);
    let mut found = forbidden_imports(&library, &library_uses, rules);
    found.extend(circles(&library_uses));
    for root in [COMMAND].into_iter().chain(BINDINGS) {
        if sources.contains_key(Path::new(root)) {
            let tree = Crate::read(sources, Path::new(root));
            found.extend(circles(&uses(&tree)));
            if root == COMMAND {
                found.extend(hidden_imports(&tree, &library));
            }
        }
    }
    for (file, text) in sources {
        if !rules.unsafe_folders.iter().any(|folder| file.starts_with(folder)) {
            for line in unsafe_lines(text.parse().unwrap()) {
                let folders = rules.unsafe_folders.join(", ");
                found.push(format!("{}:{line} has or allows unsafe code, which belongs in {folders}", file.display()));
            }
        }
    }
    found
}

/// `start`, and all that steps of `next` lead to from it.
fn reachable<'a, I: IntoIterator<Item = &'a str>>(start: &'a str, next: impl Fn(&'a str) -> I) -> BTreeSet<&'a str> {
    let mut reached = BTreeSet::new();
    let mut waiting = vec![start];
    while let Some(name) = waiting.pop() {
        if reached.insert(name) {
            waiting.extend(next(name));
        }
    }
    reached
}

fn forbidden_imports(library: &Crate, uses: &[Use], rules: &Rules) -> Vec<String> {
    let table = BTreeMap::from_iter(rules.folders.iter().copied());
    let mut found = Vec::new();
    for (path, module) in &library.modules {
        if matches!(&path[..], [folder] if !table.contains_key(folder.as_str())) {
            found.push(format!("{} is not in the table of folders", module.file.display()));
        }
    }
    for used in uses {
        // The crate's root may import anything, and nothing may import what it defines.
        let Some(user) = used.user.file_module.first() else { continue };
        let definer = used.definer.file_module.first().map_or(LIBRARY, String::as_str);
        let allowed = reachable(user, |folder| table.get(folder).copied().unwrap_or_default().iter().copied());
        if !allowed.contains(definer) && !rules.common.contains(&definer) {
            found.push(format!("{}, but {user} may not import {definer}", used.describe()));
        }
    }
    found.dedup();
    found
}

/// The command's uses of the library that go through neither its public API nor `binding`.
fn hidden_imports(command: &Crate, library: &Crate) -> Vec<String> {
    let public = &library.modules[&ModulePath::new()].documented;
    let mut found = Vec::new();
    for module in command.modules.values() {
        for path in &module.paths {
            let segments = path.segments.strip_prefix(&[String::new()]).unwrap_or(&path.segments);
            let [first, name, ..] = segments else { continue };
            if first == "hivemem" && name != "binding" && !public.contains(name) {
                let (file, line, name) = (module.file.display(), path.line, segments.join("::"));
                found.push(format!("{file}:{line} uses {name}, which is neither in the public API nor in binding"));
            }
        }
    }
    found
}

/// The first use of one sibling by another, by the names of the user and the definer.
type SiblingUses<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a Use<'a>>>;

fn circles(uses: &[Use]) -> Vec<String> {
    let mut folders = BTreeMap::<&[String], SiblingUses>::new();
    for used in uses {
        let (user, definer) = (&used.user.file_module, &used.definer.file_module);
        let depth = user.iter().zip(definer).take_while(|(a, b)| a == b).count();
        let [from, to] = [user, definer].map(|module| module.get(depth).map_or("mod", String::as_str));
        folders.entry(&user[..depth]).or_default().entry(from).or_default().entry(to).or_insert(used);
    }
    folders.values().flat_map(circles_among).collect()
}

/// A message for each largest set of siblings that all lead to each other, with the uses between them.
fn circles_among(siblings: &SiblingUses) -> Vec<String> {
    let reach = |start| reachable(start, |name| siblings.get(name).into_iter().flat_map(|used| used.keys().copied()));
    let mut circles = BTreeSet::new();
    for &name in siblings.keys() {
        let circle = Vec::from_iter(reach(name).into_iter().filter(|&other| reach(other).contains(name)));
        if circle.len() > 1 {
            circles.insert(circle);
        }
    }
    let describe = |circle: Vec<&str>| {
        let mut message = format!("{} form a circle:", circle.join(", "));
        for (definer, used) in circle.iter().flat_map(|user| &siblings[user]) {
            if circle.contains(definer) {
                message += &format!("\n    {}", used.describe());
            }
        }
        message
    };
    circles.into_iter().map(describe).collect()
}

/// The lines that say `unsafe`, or name the lint `unsafe_code` other than to deny it.
fn unsafe_lines(tokens: TokenStream) -> Vec<usize> {
    let mut lines = Vec::new();
    let mut denies = false;
    for token in tokens {
        match &token {
            TokenTree::Ident(word) if word == "unsafe" || word == "unsafe_code" => lines.push(word.span().start().line),
            TokenTree::Group(group) if !denies => lines.extend(unsafe_lines(group.stream())),
            _ => {}
        }
        denies = matches!(&token, TokenTree::Ident(word) if word == "deny" || word == "forbid");
    }
    lines
}
