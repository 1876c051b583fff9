//! A graph's types of nodes and edges.

use std::ffi::c_char;

/// A kind of node, whose IDs are from 0 to its count.
#[repr(C)]
pub struct hivemem_node_type {
    pub name: *const c_char,
    pub count: usize,
}

/// A kind of edge.
#[repr(C)]
pub struct hivemem_edge_type {
    /// "SOURCE:RELATION:DESTINATION", by which calls know it.
    pub name: *const c_char,
    pub source: *const c_char,
    pub relation: *const c_char,
    pub destination: *const c_char,
    pub count: usize,
}
