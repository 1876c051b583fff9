//! Tensors whose rows are spread over machines.
//!
//! Each rank has an [`Exchange`], which makes requests for other machines' rows and answers theirs. It opens no
//! connection: a carrier, such as `torch.distributed`, takes each message from one rank's exchange to another's.

mod exchange;
mod message;
mod remote_rows;
mod shards;

pub use exchange::Exchange;
pub use shards::Shards;
