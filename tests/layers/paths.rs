//! Finds the paths that a piece of code names: in `use` trees, expressions, types, attributes and macros.

use proc_macro2::{Delimiter, Ident, Spacing, TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, ItemUse, Local, Macro, Meta, PatIdent, Signature, UseTree, Visibility};

/// Where a path stands, which decides what it can mean.
#[derive(Clone, PartialEq)]
pub enum Role {
    /// In `use path as name`.
    Import { name: String, public: bool },
    /// In `use path::*`.
    Glob { public: bool },
    /// Before the `!` of a macro call.
    Macro,
    /// Anywhere else.
    Code,
}

pub struct NamedPath {
    /// The first is empty if the path starts with `::`.
    pub segments: Vec<String>,
    pub line: usize,
    pub role: Role,
}

/// A visitor that collects paths.
#[derive(Default)]
pub struct Paths {
    pub found: Vec<NamedPath>,
    /// The variables of the current function so far, which hide items of their names.
    variables: Vec<String>,
}

impl Paths {
    fn add(&mut self, segments: Vec<String>, at: &Ident, role: Role) {
        if role == Role::Code && matches!(&segments[..], [name] if self.variables.contains(name)) {
            return;
        }
        self.found.push(NamedPath { segments, line: at.span().start().line, role });
    }

    fn add_path(&mut self, path: &syn::Path, role: Role) {
        let mut segments = start(path.leading_colon.is_some());
        segments.extend(path.segments.iter().map(|segment| segment.ident.to_string()));
        self.add(segments, &path.segments[0].ident, role);
    }

    fn add_tree(&mut self, prefix: &[String], tree: &UseTree, public: bool) {
        let joined = |last: &Ident| {
            let mut segments = prefix.to_vec();
            if last != "self" || prefix.is_empty() {
                segments.push(last.to_string());
            }
            segments
        };
        match tree {
            UseTree::Path(path) => self.add_tree(&joined(&path.ident), &path.tree, public),
            UseTree::Group(group) => group.items.iter().for_each(|tree| self.add_tree(prefix, tree, public)),
            UseTree::Name(leaf) => {
                let segments = joined(&leaf.ident);
                let name = segments[segments.len() - 1].clone();
                self.add(segments, &leaf.ident, Role::Import { name, public });
            }
            UseTree::Rename(leaf) => {
                self.add(joined(&leaf.ident), &leaf.ident, Role::Import { name: leaf.rename.to_string(), public });
            }
            UseTree::Glob(glob) => {
                let line = glob.star_token.spans[0].start().line;
                self.found.push(NamedPath { segments: prefix.to_vec(), line, role: Role::Glob { public } });
            }
        }
    }

    /// Finds the paths in tokens that need not be Rust, such as a macro's. Each path continues `prefix`.
    fn add_tokens(&mut self, prefix: &[String], tokens: TokenStream) {
        let tokens = Vec::from_iter(tokens);
        let mut rest = &tokens[..];
        while let [first, after @ ..] = rest {
            let before = &tokens[..tokens.len() - rest.len()];
            rest = after;
            match first {
                TokenTree::Group(group) => self.add_tokens(&[], group.stream()),
                TokenTree::Ident(name) if starts_path(before, name, after) => {
                    let mut segments = [prefix, &[name.to_string()]].concat();
                    while let Some([TokenTree::Ident(name), after @ ..]) = after_colons(rest) {
                        segments.push(name.to_string());
                        rest = after;
                    }
                    if let Some([TokenTree::Group(group), after @ ..]) = after_colons(rest)
                        && group.delimiter() == Delimiter::Brace
                    {
                        self.add_tokens(&segments, group.stream());
                        rest = after;
                    } else if matches!(rest, [bang, TokenTree::Group(_), ..] if is(bang, '!')) {
                        self.add(segments, name, Role::Macro);
                    } else {
                        self.add(segments, name, Role::Code);
                    }
                }
                _ => {}
            }
        }
    }

    /// Finds the paths that serde takes as strings, as in `with = "crate::path"`.
    fn add_quoted(&mut self, tokens: TokenStream) {
        for token in tokens {
            let text = token.to_string();
            if matches!(token, TokenTree::Literal(_)) && text.contains("::") {
                let segments = text.trim_matches('"').split("::").map(String::from).collect();
                self.found.push(NamedPath { segments, line: token.span().start().line, role: Role::Code });
            }
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_tree(&start(item.leading_colon.is_some()), &item.tree, is_public(&item.vis));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add_path(path, Role::Code);
        visit::visit_path(self, path);
    }

    fn visit_signature(&mut self, signature: &Signature) {
        self.variables.clear();
        visit::visit_signature(self, signature);
    }

    /// In `let name = name()`, the second is not yet the variable.
    fn visit_local(&mut self, local: &Local) {
        if let Some(init) = &local.init {
            self.visit_local_init(init);
        }
        self.visit_pat(&local.pat);
    }

    fn visit_pat_ident(&mut self, pattern: &PatIdent) {
        let name = pattern.ident.to_string();
        if name.starts_with(char::is_uppercase) {
            self.add(vec![name], &pattern.ident, Role::Code);
        } else {
            self.variables.push(name);
        }
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_macro(&mut self, call: &Macro) {
        self.add_path(&call.path, Role::Macro);
        self.add_tokens(&[], call.tokens.clone());
    }

    fn visit_attribute(&mut self, attribute: &Attribute) {
        if let Meta::List(list) = &attribute.meta {
            self.add_tokens(&[], list.tokens.clone());
            if list.path.is_ident("serde") {
                self.add_quoted(list.tokens.clone());
            }
        }
    }

    /// The path in `pub(in path)` is no use.
    fn visit_visibility(&mut self, _: &Visibility) {}
}

/// Whether an item can be seen from outside its module.
pub fn is_public(visibility: &Visibility) -> bool {
    !matches!(visibility, Visibility::Inherited)
}

fn start(leading_colons: bool) -> Vec<String> {
    if leading_colons { vec![String::new()] } else { Vec::new() }
}

fn is(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == mark)
}

/// What follows the `::` that `tokens` start with.
fn after_colons(tokens: &[TokenTree]) -> Option<&[TokenTree]> {
    match tokens {
        [TokenTree::Punct(first), second, rest @ ..]
            if first.as_char() == ':' && first.spacing() == Spacing::Joint && is(second, ':') =>
        {
            Some(rest)
        }
        _ => None,
    }
}

/// Whether `name` starts a path, and is not a field, a method, a lifetime or a macro's variable.
fn starts_path(before: &[TokenTree], name: &Ident, after: &[TokenTree]) -> bool {
    let is_label = after.first().is_some_and(|next| is(next, ':')) && after_colons(after).is_none();
    match before {
        _ if is_label => false,
        [.., first, second] if is(first, '.') && is(second, '.') => true,
        [.., last] if is(last, '$') => name == "crate",
        [.., last] => !is(last, '.') && !is(last, '\''),
        [] => true,
    }
}
