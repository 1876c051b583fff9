//! Declaring a servable.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use hivemem::Result;
use hivemem::binding::invalid;
use hivemem::serve::Servable;

use crate::arguments::{Builder, given, given_time};
use crate::array::hivemem_dtype;
use crate::group::hivemem_transport;

/// As a servable's `max_restarts`: the server gives up when a rank first dies.
pub const HIVEMEM_NO_RESTARTS: i32 = -1;

/// In the place of a declared array's dtype, it says that the array holds text.
pub const HIVEMEM_TEXT: i32 = 64;

/// An input or an output of a servable.
#[repr(C)]
pub struct hivemem_declared_array {
    name: *const c_char,
    /// It leaves out the batch dimension, and has -1 for an axis of any length.
    shape: *const i64,
    ndim: usize,
    /// It may also be HIVEMEM_TEXT.
    dtype: MaybeUninit<hivemem_dtype>,
    /// For an input: it has no batch dimension, and requests share a batch only if it is the same in them.
    no_batch_dim: bool,
}

/// A model's declaration, and the options of its server. Times are in seconds.
#[repr(C)]
pub struct hivemem_servable {
    size: usize,
    /// Up to 80 ASCII letters, digits, and any of `_-.`.
    name: *const c_char,
    /// The default is 1.
    version: u64,
    inputs: *const hivemem_declared_array,
    input_count: usize,
    outputs: *const hivemem_declared_array,
    output_count: usize,
    /// The number of ranks in all, which is a multiple of the number of stages. Both are 1 by default.
    rank_size: usize,
    stage_size: usize,
    /// Requests have no first axis to be joined along, so each is a batch.
    no_batch_dim: bool,
    /// Also serves the Open Inference Protocol and metrics over HTTP, as any `http_port` but 0 does.
    http: bool,
    /// With 0, the system picks one.
    http_port: u16,
    transport: MaybeUninit<hivemem_transport>,
    /// How often in a row the ranks are restarted, or HIVEMEM_NO_RESTARTS. The default is 10. The count starts again
    /// once they have got a batch, or have been ready for a minute.
    max_restarts: i32,
    /// What callers connect to, or with a slash, a socket's path. The default is the name.
    address: *const c_char,
    /// A host whose dataset the stages read, and whose reloads they follow between batches.
    follow: *const c_char,
    /// The most rows in a batch. The default is 256.
    max_batch_size: usize,
    /// How long a request waits for others to fill its batch.
    max_wait: f64,
    /// What may wait. The defaults are 1,024 requests and 1 GiB. HTTP's bodies and unread answers may have as many
    /// bytes again.
    max_queue: usize,
    max_queue_bytes: usize,
    /// How long a request may take. The default is a minute.
    timeout: f64,
    /// How long a stage may take over a batch, and the ranks to load. The defaults are 5 and 30 minutes.
    batch_timeout: f64,
    start_timeout: f64,
    /// The longest pause before a restart. The default is 5.
    max_backoff: f64,
    /// The address to listen at. The default is "127.0.0.1". There is no TLS and no authentication.
    http_ip: *const c_char,
    /// The default is 64 MiB.
    http_max_body: usize,
    /// How long a client may be slow or idle. The default is 30.
    http_timeout: f64,
}

fn dtype_unless_text(raw: MaybeUninit<hivemem_dtype>) -> Result<Option<hivemem::DType>> {
    // SAFETY: C has passed an `int32_t`.
    let is_text = unsafe { raw.as_ptr().cast::<i32>().read() } == HIVEMEM_TEXT;
    if is_text { Ok(None) } else { hivemem_dtype::read(raw).map(Some) }
}

pub unsafe fn declared(servable: *const hivemem_servable) -> Result<Servable> {
    let options = required_options!(servable)?;
    let (inputs, mut servable) = (list!(options.inputs, options.input_count)?, Servable::new(text!(options.name)?));
    for input in inputs {
        let shape = list!(input.shape, input.ndim)?.iter().copied();
        servable = match dtype_unless_text(input.dtype)? {
            Some(dtype) => servable.input(text!(input.name)?, dtype, shape),
            None => servable.text_input(text!(input.name)?, shape),
        };
    }
    for output in list!(options.outputs, options.output_count)? {
        if output.no_batch_dim {
            return Err(invalid("only an input can be without the batch dimension"));
        }
        let shape = list!(output.shape, output.ndim)?.iter().copied();
        servable = match dtype_unless_text(output.dtype)? {
            Some(dtype) => servable.output(text!(output.name)?, dtype, shape),
            None => servable.text_output(text!(output.name)?, shape),
        };
    }
    let restarts = match options.max_restarts {
        0 => None,
        HIVEMEM_NO_RESTARTS => Some(0),
        restarts @ 1.. => Some(restarts as usize),
        restarts => return Err(invalid(format!("a servable cannot have {restarts} restarts"))),
    };
    let ip = optional_text!(options.http_ip)?;
    let ip = ip.map(|ip| ip.parse().map_err(|_| invalid(format!("{ip:?} is no IP address")))).transpose()?;
    Ok(servable
        .with(given(options.version), Servable::version)
        .with(given(options.rank_size), Servable::rank_size)
        .with(given(options.stage_size), Servable::stage_size)
        .with_batch_dim(!options.no_batch_dim)
        .without_batch_dim_inputs((0..inputs.len()).filter(|&at| inputs[at].no_batch_dim))
        .with(hivemem_transport::read(options.transport)?, Servable::transport)
        .with(restarts, Servable::max_restarts)
        .with(optional_text!(options.address)?, Servable::address)
        .with(optional_text!(options.follow)?, Servable::follow)
        .with(given(options.max_batch_size), Servable::max_batch_size)
        .with(given_time(options.max_wait, "max_wait")?, Servable::max_wait)
        .with(given(options.max_queue), Servable::max_queue)
        .with(given(options.max_queue_bytes), Servable::max_queue_bytes)
        .with(given_time(options.timeout, "the timeout")?, Servable::timeout)
        .with(given_time(options.batch_timeout, "batch_timeout")?, Servable::batch_timeout)
        .with(given_time(options.start_timeout, "start_timeout")?, Servable::start_timeout)
        .with(given_time(options.max_backoff, "max_backoff")?, Servable::max_backoff)
        .with(given(options.http_port).or(options.http.then_some(0)), Servable::http_port)
        .with(ip, Servable::http_ip)
        .with(given(options.http_max_body), Servable::http_max_body)
        .with(given_time(options.http_timeout, "http_timeout")?, Servable::http_timeout))
}
