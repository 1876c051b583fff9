//! Follows each path through imports, re-exports and globs to the file that defines what it names.

use crate::modules::{Crate, Module, ModulePath};
use crate::paths::{NamedPath, Role};

/// A place where one file names something that another defines.
pub struct Use<'a> {
    pub user: &'a Module,
    pub path: &'a NamedPath,
    pub definer: &'a Module,
}

impl Use<'_> {
    /// Such as "src/a.rs:3 uses crate::B, of src/b.rs".
    pub fn describe(&self) -> String {
        let (user, definer) = (self.user.file.display(), self.definer.file.display());
        format!("{user}:{} uses {}, of {definer}", self.path.line, self.path.segments.join("::"))
    }
}

pub fn uses(tree: &Crate) -> Vec<Use<'_>> {
    let mut uses = Vec::new();
    for (at, user) in &tree.modules {
        for path in &user.paths {
            for module in definers(tree, at, path) {
                let definer = &tree.modules[&module];
                let is_re_export = matches!(path.role, Role::Import { public: true, .. } | Role::Glob { public: true })
                    && definer.file_module.starts_with(&user.file_module);
                if definer.file != user.file && !is_re_export {
                    uses.push(Use { user, path, definer });
                }
            }
        }
    }
    uses
}

/// The modules that define what `path` means in the module `at`. A function and a module may share a name.
fn definers(tree: &Crate, at: &[String], path: &NamedPath) -> Vec<ModulePath> {
    let is_import = matches!(path.role, Role::Import { .. } | Role::Glob { .. });
    let mut found = Vec::new();
    for meaning in (Resolver { tree, open: Vec::new() }).resolve(at, &path.segments) {
        match meaning {
            Meaning::ItemOf(module) => found.push(module),
            // To name a folder that one is in uses none of its files.
            Meaning::Module(module) if is_import && !at.starts_with(&module) => found.push(module),
            Meaning::Module(_) | Meaning::External => {}
        }
    }
    // A macro is also in scope below its module, and everywhere after `#[macro_use]`.
    if let (Role::Macro, [name], []) = (&path.role, &path.segments[..], &found[..]) {
        for rules in &tree.macros {
            if rules.name == *name && (at.starts_with(&rules.module) || tree.modules[&rules.module].macro_use) {
                found.push(rules.module.clone());
            }
        }
    }
    found
}

enum Meaning {
    Module(ModulePath),
    ItemOf(ModulePath),
    /// Something of another crate, or a local variable.
    External,
}

struct Resolver<'a> {
    tree: &'a Crate,
    /// The names that are being looked up, each after its module's path, since imports can lead back to them.
    open: Vec<Vec<String>>,
}

impl Resolver<'_> {
    fn resolve(&mut self, at: &[String], segments: &[String]) -> Vec<Meaning> {
        let mut meanings = self.look_up(at, &segments[0], true);
        if meanings.is_empty() {
            return vec![Meaning::External];
        }
        for segment in &segments[1..] {
            let module = meanings.iter().find_map(|meaning| match meaning {
                Meaning::Module(module) => Some(module.clone()),
                _ => None,
            });
            // What follows a type is one of its variants or methods.
            let Some(module) = module else { break };
            meanings = self.look_up(&module, segment, true);
            if meanings.is_empty() {
                // A macro defined it.
                meanings.push(Meaning::ItemOf(module));
            }
        }
        meanings
    }

    /// What `name` means in the module `at`.
    fn look_up(&mut self, at: &[String], name: &str, sees_private: bool) -> Vec<Meaning> {
        match name {
            "crate" => return vec![Meaning::Module(Vec::new())],
            "self" => return vec![Meaning::Module(at.to_vec())],
            "super" => return vec![Meaning::Module(at[..at.len().saturating_sub(1)].to_vec())],
            _ => {}
        }
        let whole = [at, &[name.to_string()]].concat();
        let mut meanings = self.defined(at, &whole, sees_private);
        if self.open.contains(&whole) {
            return meanings;
        }
        self.open.push(whole);
        let paths = &self.tree.modules[at].paths;
        for path in paths {
            if matches!(&path.role, Role::Import { name: own, public } if own == name && (*public || sees_private)) {
                meanings.extend(self.resolve(at, &path.segments));
            }
        }
        if meanings.is_empty() {
            for path in paths {
                if matches!(path.role, Role::Glob { public } if public || sees_private) {
                    for source in self.resolve(at, &path.segments) {
                        if let Meaning::Module(source) = source {
                            meanings.extend(self.look_up(&source, name, at.starts_with(&source)));
                        }
                    }
                }
            }
        }
        self.open.pop();
        meanings
    }

    /// What the module `at` itself defines under the last name of `whole`.
    fn defined(&self, at: &[String], whole: &[String], sees_private: bool) -> Vec<Meaning> {
        let name = &whole[at.len()];
        let mut meanings = Vec::new();
        if self.tree.modules.contains_key(whole) {
            meanings.push(Meaning::Module(whole.to_vec()));
        }
        if self.tree.modules[at].items.iter().any(|item| item.name == *name && (item.public || sees_private)) {
            meanings.push(Meaning::ItemOf(at.to_vec()));
        }
        if at.is_empty() {
            let exported = self.tree.macros.iter().filter(|rules| rules.exported && rules.name == *name);
            meanings.extend(exported.map(|rules| Meaning::ItemOf(rules.module.clone())));
        }
        meanings
    }
}
