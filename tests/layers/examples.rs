//! Small crates that show what the checks catch, and what they let pass.

use crate::checks::{self, Rules};
use crate::modules::Sources;

const RULES: Rules = Rules {
    folders: &[("error", &[]), ("low", &[]), ("middle", &["low"]), ("high", &["middle"]), ("binding", &["high"])],
    common: &["error"],
    unsafe_folders: &["src/low", "ffi"],
};

const LIBRARY: &str = "mod error; mod low; mod middle; mod high; #[doc(hidden)] pub mod binding;
    pub use high::{Top, Top as Renamed}; #[doc(hidden)] pub use high::make;";

const TOP: &str = "pub struct Top; pub trait Trait {} pub fn make() {} #[macro_export] macro_rules! top { () => {} }";

/// The violations of a crate that has none, after `changes` replace or add to its files.
fn violations(changes: &[(&str, &str)]) -> Vec<String> {
    let files = [
        ("src/lib.rs", LIBRARY),
        ("src/error.rs", "pub struct Error;"),
        ("src/low/mod.rs", "pub struct Low;"),
        ("src/middle/mod.rs", ""),
        ("src/high/mod.rs", "mod top; pub use top::*;"),
        ("src/high/top.rs", TOP),
        ("src/binding.rs", ""),
    ];
    let sources = Sources::from_iter(files.iter().chain(changes).map(|&(path, text)| (path.into(), text.into())));
    checks::violations(&sources, &RULES)
}

const NONE: [&str; 0] = [];

#[test]
fn a_folder_may_import_what_its_imports_may_and_what_is_common() {
    assert_eq!(violations(&[("src/binding.rs", "use crate::{Top, error::Error, low::Low};")]), NONE);
}

#[test]
fn a_forbidden_import_is_named_with_its_line_and_the_file_that_defines_it() {
    assert_eq!(
        violations(&[("src/middle/mod.rs", "use crate::{\nlow::Low,\nRenamed,\n};")]),
        ["src/middle/mod.rs:3 uses crate::Renamed, of src/high/top.rs, but middle may not import high"]
    );
}

#[test]
fn a_forbidden_import_is_seen_however_it_is_written() {
    for code in [
        "use crate::high;",
        "use crate::high::{self as other};",
        "use super::high::*;",
        "pub use crate::high::Top;",
        "use crate::*; fn f(_: Top) {}",
        "use crate::*; fn f(make: u8) {} fn g() { let make = make(); }",
        "use crate as root; fn f(_: root::Top) {}",
        "fn f() { use crate::Top; }",
        "fn f() { crate::high::make() }",
        "fn f() { crate::Top::new() }",
        "fn f() { let crate::Top { .. } = g(); }",
        "fn f() { g::<Vec<crate::Top>>() }",
        "fn f() { <u8 as crate::high::Trait>::g() }",
        "impl crate::high::Trait for u8 {}",
        "mod inner { type T = super::super::Top; }",
        "fn f() { crate::top!() }",
        "fn f() { assert!(g(0..crate::high::make())) }",
        "macro_rules! m { () => { $crate::Top } }",
        "macro_rules! m { () => { use $crate::{error::Error, high::{Top}}; } }",
        "#[command(default = crate::high::make())] struct S;",
        "struct S(#[serde(default = \"crate::high::make\")] u8);",
        "#[cfg(not(test))] use crate::Top;",
        "use crate::high::MadeByAMacro;",
    ] {
        let found = violations(&[("src/middle/mod.rs", code)]);
        assert!(matches!(&found[..], [one] if one.ends_with("middle may not import high")), "{code}: {found:?}");
    }
}

#[test]
fn tests_docs_and_names_that_only_look_alike_are_no_imports() {
    for code in [
        "#[cfg(test)] mod tests { use crate::Top; }",
        "#[cfg(all(test, unix))] mod tests;",
        "use crate::*; fn f(make: u8) { g(make); m!(make) }",
        "/// See [`crate::Top`].\nfn f() { g(\"crate::Top\") }",
        "use crate::*; struct Top; fn f(_: Top) {}",
        "use crate::*; use std::Top; fn f(_: Top) {}",
        "use crate::*; fn f(high: u8) { g(high); m!(high, a.make(), S { make: 1 }) }",
        "use ::high::Top;",
    ] {
        assert_eq!(violations(&[("src/middle/mod.rs", code)]), NONE, "{code}");
    }
}

#[test]
fn a_folder_must_be_in_the_table() {
    assert_eq!(
        violations(&[("src/lib.rs", "mod extra;"), ("src/extra.rs", "")]),
        ["src/extra.rs is not in the table of folders"]
    );
}

#[test]
fn a_circle_is_named_with_each_of_its_uses() {
    let found = violations(&[
        ("src/low/mod.rs", "mod a; mod b; mod c; mod outside; pub use c::C;"),
        ("src/low/a.rs", "pub struct A(super::b::B);"),
        ("src/low/b.rs", "\nuse super::C; pub struct B(C);"),
        ("src/low/c.rs", "\n\npub struct C(crate::low::a::A);"),
        ("src/low/outside.rs", "use super::C;"),
    ]);
    let expected = "a, b, c form a circle:
    src/low/a.rs:1 uses super::b::B, of src/low/b.rs
    src/low/b.rs:2 uses super::C, of src/low/c.rs
    src/low/c.rs:3 uses crate::low::a::A, of src/low/a.rs";
    assert_eq!(found, [expected]);
}

/// The first line of each violation.
fn headlines(changes: &[(&str, &str)]) -> Vec<String> {
    violations(changes).iter().map(|message| message.lines().next().unwrap().into()).collect()
}

#[test]
fn mod_rs_is_in_a_circle_only_if_its_own_code_uses_the_child() {
    let child = ("src/low/child.rs", "use super::*; pub struct Child(Low);");
    assert_eq!(headlines(&[child, ("src/low/mod.rs", "mod child; pub use child::Child; pub struct Low;")]), NONE);
    assert_eq!(
        headlines(&[child, ("src/low/mod.rs", "mod child; pub use child::Child; pub struct Low(Child);")]),
        ["child, mod form a circle:"]
    );
}

#[test]
fn a_subfolder_is_one_sibling_and_has_siblings_of_its_own() {
    let with = |first, second| {
        headlines(&[
            ("src/low/mod.rs", "mod file; mod folder;"),
            ("src/low/file.rs", "pub struct File(super::folder::first::First);"),
            ("src/low/folder/mod.rs", "pub mod first; mod second;"),
            ("src/low/folder/first.rs", first),
            ("src/low/folder/second.rs", second),
        ])
    };
    assert_eq!(with("pub struct First;", "use super::first::First;"), NONE);
    assert_eq!(with("pub struct First;", "use crate::low::file::File;"), ["file, folder form a circle:"]);
    assert_eq!(with("pub struct First(super::second::S);", "use super::first;"), ["first, second form a circle:"]);
}

#[test]
fn the_bindings_have_no_circle_even_through_a_macro() {
    let found = headlines(&[
        ("ffi/src/lib.rs", "#[macro_use] mod a; mod b;"),
        ("ffi/src/a.rs", "macro_rules! need { () => { $crate::b::check() } }"),
        ("ffi/src/b.rs", "pub fn check() { need!() }"),
    ]);
    assert_eq!(found, ["a, b form a circle:"]);
}

#[test]
fn the_command_uses_only_the_public_api_and_binding() {
    let main = "src/bin/hivemem/main.rs";
    assert_eq!(violations(&[(main, "use hivemem::{Renamed, Top, binding::Anything};")]), NONE);
    assert_eq!(
        violations(&[(main, "fn main() { hivemem::make() }")]),
        [format!("{main}:1 uses hivemem::make, which is neither in the public API nor in binding")]
    );
}

#[test]
fn unsafe_code_is_caught_outside_its_folders() {
    for code in [
        "fn f() { unsafe { g() } }",
        "unsafe impl Send for S {}",
        "#![allow(missing_docs, unsafe_code)]",
        "#[cfg_attr(unix, expect(unsafe_code))] fn f() {}",
        "macro_rules! m { () => { unsafe { g() } } }",
        "#[cfg(test)] mod tests { unsafe fn f() {} }",
    ] {
        assert_eq!(violations(&[("src/low/mod.rs", code), ("ffi/src/lib.rs", code)]), NONE, "{code}");
        assert_eq!(
            violations(&[("src/middle/mod.rs", code)]),
            ["src/middle/mod.rs:1 has or allows unsafe code, which belongs in src/low, ffi"],
            "{code}"
        );
    }
    assert_eq!(violations(&[("src/middle/mod.rs", "#![forbid(unsafe_code)]\n/// Not unsafe.\nfn f() {}")]), NONE);
}
