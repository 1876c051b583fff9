//! Graphs, as a program uses them.

mod aggregate;
