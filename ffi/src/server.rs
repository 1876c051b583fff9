//! Starting a servable, and the handle of one that runs.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::path::PathBuf;
use std::process::Command;

use hivemem::Result;
use hivemem::binding::{self, invalid};
use hivemem::serve::Server;

use crate::arguments::{Output, handle};
use crate::caller::hivemem_caller;
use crate::guarded::{Guarded, free_unused};
use crate::servable::{declared, hivemem_servable};
use crate::stage::{hivemem_stage, hivemem_stage_function};
use crate::status::{guard, hivemem_status};

/// A servable that runs, on threads of this process. It batches requests, and restarts the ranks if one dies.
pub struct hivemem_server(Guarded<Option<Server>>);

impl hivemem_server {
    fn new(server: Server) -> *mut Self {
        handle(Self(Guarded::new("the server", Some(server))))
    }

    /// The handle is not held while the server stops.
    fn take(&self) -> Result<Server> {
        running(self.0.write()?.take())
    }
}

fn running<T>(server: Option<T>) -> Result<T> {
    server.ok_or_else(|| invalid("this server has stopped"))
}

/// Starts a server with forked ranks that each run `body`, and waits until it is ready. Ranks inherit the handles and
/// the memory that exist now, after a restart too.
///
/// Ownership: the caller frees `*out`. Threads: the process must have only one, and has more from then on.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_server_fork(
    servable: *const hivemem_servable,
    body: hivemem_stage_function,
    user: *mut c_void,
    out: Option<&mut MaybeUninit<*mut hivemem_server>>,
) -> hivemem_status {
    guard(|| {
        let (body, out) = (need!(body)?, need!(out)?);
        // SAFETY: the declaration is the caller's, and the function gets what its type promises.
        let server = unsafe { declared(servable)?.fork(|stage| hivemem_stage::run(stage, |stage| body(stage, user))) };
        out.set(hivemem_server::new(server?))
    })
}

/// Like hivemem_server_fork, for a program that has threads. Each rank runs `command`, which is a program and its
/// arguments, and that calls hivemem_servable_join.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_server_launch(
    servable: *const hivemem_servable,
    command: *const *const c_char,
    words: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_server>>,
) -> hivemem_status {
    guard(|| {
        let words = list!(command, words)?.iter().map(|&word| path!(word).map(PathBuf::from));
        let (words, out) = (words.collect::<Result<Vec<_>>>()?, need!(out)?);
        if words.is_empty() {
            return Err(invalid("a command needs a program"));
        }
        // SAFETY: the declaration is the caller's.
        let server = unsafe { declared(servable) }?.launch(move |_| {
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]);
            Ok(command)
        });
        out.set(hivemem_server::new(server?))
    })
}

/// The way to call a server from its own process.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_server_caller(
    server: Option<&hivemem_server>,
    out: Option<&mut MaybeUninit<*mut hivemem_caller>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(handle(hivemem_caller(running(need!(server)?.0.read()?.as_ref())?.caller()))))
}

/// The port on which a server serves HTTP, or 0 if it does not.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_server_http_port(
    server: Option<&hivemem_server>,
    out: Option<&mut MaybeUninit<u16>>,
) -> hivemem_status {
    guard(|| {
        need!(out)?.set(running(need!(server)?.0.read()?.as_ref())?.http_address().map_or(0, |address| address.port()))
    })
}

/// Waits for so many seconds, unless the server gives up restarting its ranks, and then fails with why.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_server_wait(server: Option<&hivemem_server>, seconds: f64) -> hivemem_status {
    guard(|| running(need!(server)?.0.read()?.as_ref())?.wait_for(binding::seconds(seconds, "the timeout")?))
}

/// Serves until SIGTERM or SIGINT, which it handles meanwhile, and then stops.
///
/// Ownership: the caller still frees `server`. Threads: exclusive `server`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_server_run(server: *mut hivemem_server) -> hivemem_status {
    guard(|| need_changing!(server)?.take()?.run())
}

/// Refuses new requests, answers those that it has, and ends the ranks. It fails if the server had given up.
///
/// Ownership: the caller still frees `server`. Threads: exclusive `server`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_server_stop(server: *mut hivemem_server) -> hivemem_status {
    guard(|| need_changing!(server)?.take()?.stop())
}

/// Ownership: frees `server`, and first stops it if it runs. Threads: exclusive `server`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_server_free(server: *mut hivemem_server) {
    // SAFETY: the handle is the caller's.
    unsafe { free_unused(server, |server| &server.0) }
}
