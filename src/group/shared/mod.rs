//! What all of a group's processes have in common: the layout of their memory, their messages, and how they wait.

pub(super) mod barrier;
pub(super) mod call;
pub(super) mod channels;
pub(super) mod control;
pub(super) mod global_place;
pub(super) mod message;
pub(super) mod protocol;
pub(super) mod reduce;
pub(super) mod wait;
