//! Serving a model from ranks that are arranged in pipeline stages.
//!
//! Declare a [`Servable`], and give it what each rank does: load its part of the model, and then
//! [serve](Stage::serve) batches. The [`Server`] batches requests, restarts the ranks if one dies, and
//! answers [callers](Caller) on this machine and clients of the Open Inference Protocol.
//!
//! ```standalone_crate
//! use hivemem::DType;
//! use hivemem::serve::{Arrays, Servable};
//!
//! let name = format!("double-{}", std::process::id());
//! let servable = Servable::new(&name).input("x", DType::F32, [2]).output("x", DType::F32, [2]);
//! let server = servable.rank_size(3).stage_size(3).fork(|stage| {
//!     stage.serve(|inputs, outputs| {
//!         let x = inputs.get("x")?;
//!         outputs.put("x", x.shape(), &Vec::from_iter(x.as_slice::<f32>()?.iter().map(|x| 2.0 * x)))
//!     })
//! })?;
//! let answer = server.caller().call(&Arrays::new().with("x", &[1, 2], &[1f32, 2.0])?)?;
//! assert_eq!(answer.get("x")?.as_slice::<f32>()?, [8.0, 16.0]);
//! server.stop()?; // or server.run(), which serves until SIGTERM
//! # Ok::<(), hivemem::Error>(())
//! ```

// What all processes share.
mod arrays;
mod blocks;
mod protocol;
mod servable;
mod signature;

// A rank's side, and a caller's.
mod caller;
mod stage;

// The server's side.
mod blame;
mod engine;
#[cfg(feature = "http")]
mod http;
mod listener;
mod metrics;
mod pipeline;
mod queue;
mod server;
mod state;
mod supervisor;
mod text;

pub use arrays::Arrays;
pub use caller::Caller;
#[cfg(all(fuzzing, feature = "http"))]
#[doc(hidden)]
pub use http::echo_body;
pub use servable::Servable;
pub use server::Server;
pub use stage::{Outputs, Stage};
