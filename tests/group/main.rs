//! Groups, from the ordinary test harness. The tests of `hivemem::testing` share this binary.

#[path = "../common/mod.rs"]
mod common;
#[path = "../testing/mod.rs"]
mod testing;

mod collectives;
mod join;
mod launch;
mod messages;
