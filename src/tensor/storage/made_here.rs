//! The mutable tensors that a thread has made, by which a test and its ranks find those that they have in common.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use super::mutable::MutableRows;
use crate::tensor::layout::Layout;

thread_local! {
    static MADE: RefCell<Vec<(Layout, Weak<MutableRows>)>> = const { RefCell::new(Vec::new()) };
}

pub(in crate::tensor) fn note(layout: &Layout, rows: &Arc<MutableRows>) {
    // C may still call while its thread is ending.
    let _ = MADE.try_with(|made| {
        let mut made = made.borrow_mut();
        if made.len() == made.capacity() {
            made.retain(|(_, rows)| rows.strong_count() > 0);
        }
        made.push((layout.clone(), Arc::downgrade(rows)));
    });
}

/// Those that still have a handle, in the order in which they were made.
pub(in crate::tensor) fn all() -> Vec<(Layout, Arc<MutableRows>)> {
    MADE.with_borrow(|made| made.iter().filter_map(|(layout, rows)| Some((layout.clone(), rows.upgrade()?))).collect())
}
