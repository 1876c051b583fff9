//! Reads a crate's tree of modules, with the names that each defines and the paths that it uses.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proc_macro2::Ident;
use syn::visit::Visit;
use syn::{Attribute, Item, ItemMod, Meta, Visibility};

use crate::paths::{NamedPath, Paths, Role, is_public};

/// The text of each file, by its path from the repository's root.
pub type Sources = BTreeMap<PathBuf, String>;

/// A module's names from the crate's root, which itself has none.
pub type ModulePath = Vec<String>;

#[derive(Default)]
pub struct Module {
    pub file: PathBuf,
    /// The module that the whole file is. It differs from this one for a `mod name { .. }`.
    pub file_module: ModulePath,
    pub items: Vec<Definition>,
    pub paths: Vec<NamedPath>,
    /// The names that are `pub` and not `#[doc(hidden)]`.
    pub documented: Vec<String>,
    /// Whether it is declared with `#[macro_use]`.
    pub macro_use: bool,
}

pub struct Definition {
    pub name: String,
    pub public: bool,
}

pub struct MacroRules {
    pub name: String,
    pub module: ModulePath,
    /// Whether `#[macro_export]` names it at the crate's root.
    pub exported: bool,
}

/// A crate without its test modules.
#[derive(Default)]
pub struct Crate {
    pub modules: BTreeMap<ModulePath, Module>,
    pub macros: Vec<MacroRules>,
}

impl Crate {
    pub fn read(sources: &Sources, root: &Path) -> Crate {
        let mut tree = Crate::default();
        let module = Module { file: root.into(), ..Module::default() };
        tree.add(sources, root.parent().unwrap(), Vec::new(), module, &parse(sources, root));
        tree
    }

    fn add(&mut self, sources: &Sources, root: &Path, path: ModulePath, mut module: Module, items: &[Item]) {
        for item in items {
            let head = Head::of(item);
            if head.attributes.iter().any(is_for_tests) {
                continue;
            }
            let mut paths = Paths::default();
            let mut names = Vec::from_iter(head.name.map(Ident::to_string));
            if let Item::Mod(child) = item {
                self.add_child(sources, root, &path, &module, child);
            } else {
                paths.visit_item(item);
                let public = head.visibility.is_some_and(is_public);
                module.items.extend(names.iter().map(|name| Definition { name: name.clone(), public }));
            }
            if let (Item::Macro(_), Some(name)) = (item, head.name) {
                let exported = has(head.attributes, "macro_export", "");
                self.macros.push(MacroRules { name: name.to_string(), module: path.clone(), exported });
            }
            if let Item::Use(_) = item {
                for named in &paths.found {
                    if let Role::Import { name, .. } = &named.role {
                        names.push(name.clone());
                    }
                }
            }
            if matches!(head.visibility, Some(Visibility::Public(_))) && !has(head.attributes, "doc", "hidden") {
                module.documented.extend(names);
            }
            module.paths.extend(paths.found);
        }
        self.modules.insert(path, module);
    }

    fn add_child(&mut self, sources: &Sources, root: &Path, parent_path: &[String], parent: &Module, child: &ItemMod) {
        let path = [parent_path, &[child.ident.to_string()]].concat();
        let macro_use = has(&child.attrs, "macro_use", "");
        if let Some((_, items)) = &child.content {
            let file_module = parent.file_module.clone();
            let module = Module { file: parent.file.clone(), file_module, macro_use, ..Module::default() };
            return self.add(sources, root, path, module, items);
        }
        let folder = root.join(path.join("/"));
        let file = [folder.with_extension("rs"), folder.join("mod.rs")]
            .into_iter()
            .find(|file| sources.contains_key(file))
            .unwrap_or_else(|| panic!("{} declares `mod {}`, which has no file", parent.file.display(), child.ident));
        let items = parse(sources, &file);
        self.add(
            sources,
            root,
            path.clone(),
            Module { file, file_module: path, macro_use, ..Module::default() },
            &items,
        );
    }
}

fn parse(sources: &Sources, file: &Path) -> Vec<Item> {
    match syn::parse_file(&sources[file]) {
        Ok(parsed) => parsed.items,
        Err(error) => panic!("{}:{}: {error}", file.display(), error.span().start().line),
    }
}

/// Whether it is `#[cfg(test)]` or `#[cfg(all(test, ..))]`.
fn is_for_tests(attribute: &Attribute) -> bool {
    let Meta::List(list) = &attribute.meta else { return false };
    let condition = list.tokens.to_string().replace(' ', "");
    list.path.is_ident("cfg") && (condition == "test" || condition.starts_with("all(test,"))
}

/// Whether one of `attributes` is `#[name(arguments)]`, or `#[name]` if `arguments` is empty.
fn has(attributes: &[Attribute], name: &str, arguments: &str) -> bool {
    attributes.iter().any(|attribute| match &attribute.meta {
        Meta::Path(path) => path.is_ident(name) && arguments.is_empty(),
        Meta::List(list) => list.path.is_ident(name) && list.tokens.to_string() == arguments,
        Meta::NameValue(_) => false,
    })
}

/// What items of all kinds start with.
#[derive(Default)]
struct Head<'a> {
    attributes: &'a [Attribute],
    visibility: Option<&'a Visibility>,
    name: Option<&'a Ident>,
}

impl<'a> Head<'a> {
    fn of(item: &'a Item) -> Self {
        let named = |attributes, visibility, name| Head { attributes, visibility: Some(visibility), name: Some(name) };
        match item {
            Item::Const(item) => named(&item.attrs, &item.vis, &item.ident),
            Item::Enum(item) => named(&item.attrs, &item.vis, &item.ident),
            Item::Fn(item) => named(&item.attrs, &item.vis, &item.sig.ident),
            Item::Mod(item) => named(&item.attrs, &item.vis, &item.ident),
            Item::Static(item) => named(&item.attrs, &item.vis, &item.ident),
            Item::Struct(item) => named(&item.attrs, &item.vis, &item.ident),
            Item::Trait(item) => named(&item.attrs, &item.vis, &item.ident),
            Item::Type(item) => named(&item.attrs, &item.vis, &item.ident),
            Item::Union(item) => named(&item.attrs, &item.vis, &item.ident),
            Item::Impl(item) => Head { attributes: &item.attrs, visibility: None, name: None },
            Item::Macro(item) => Head { attributes: &item.attrs, visibility: None, name: item.ident.as_ref() },
            Item::Use(item) => Head { attributes: &item.attrs, visibility: Some(&item.vis), name: None },
            _ => Head::default(),
        }
    }
}
