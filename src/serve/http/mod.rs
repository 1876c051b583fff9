//! The Open Inference Protocol, and metrics, over HTTP/1.1.

mod body;
mod config;
mod infer;
mod json;
mod memory;
mod refusal;
mod routes;

use std::convert::Infallible;
use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;
use tokio::{runtime, time};
use tokio_io_timeout::TimeoutStream;

#[cfg(fuzzing)]
pub use self::infer::echo_body;
use super::state::ServerState;
use crate::error::{Context, Result};
use crate::os::process::no_fork::NoFork;
use crate::os::process::signals;
use crate::os::socket::background::Background;

/// Further ones wait in the listener's backlog.
const MOST_CONNECTIONS: usize = 1024;
/// It bounds a request's headers, and each read of its body.
const BUFFER: usize = 512 << 10;
/// How long the answers that are on their way get, once the server has stopped.
const STOP_GRACE: Duration = Duration::from_secs(5);

/// Dropping it closes the port.
pub(super) struct Http {
    pub address: SocketAddr,
    // Dropped first, which tells the thread to end.
    _stop: oneshot::Sender<()>,
    _thread: Background,
}

impl Http {
    pub fn start(state: Arc<ServerState>, port: u16) -> Result<Self> {
        // One thread does all but the work on large bodies, which keeps the other cores for the ranks.
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let runtime = runtime::Builder::new_current_thread().max_blocking_threads(threads).enable_all().build();
        let (runtime, wanted) = (runtime.cannot("start serving HTTP")?, SocketAddr::new(state.servable.http.ip, port));
        let listener = runtime.block_on(async { listen(wanted) }).cannot(format_args!("listen at {wanted}"))?;
        let address = listener.local_addr()?;
        let (stop, stopped) = oneshot::channel();
        let thread = Background::start("hivemem-http", move |_| {
            signals::block_sigpipe();
            runtime.block_on(accept(state, listener, stopped))
        })?;
        Ok(Self { address, _stop: stop, _thread: thread })
    }
}

fn listen(address: SocketAddr) -> std::io::Result<NoFork<TcpListener>> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    socket.listen(4096).map(NoFork::new)
}

async fn accept(state: Arc<ServerState>, listener: NoFork<TcpListener>, mut stopped: oneshot::Receiver<()>) {
    let patience = state.servable.http.timeout;
    let (routes, connections) = (Arc::new(routes::Routes::new(state)), GracefulShutdown::new());
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(patience).max_buf_size(BUFFER).half_close(true);
    // Otherwise an answer may be copied to a buffer that is not counted.
    builder.writev(true);
    while let Some(accepted) = poll_fn(|context| match Pin::new(&mut stopped).poll(context) {
        Poll::Ready(_) => Poll::Ready(None),
        Poll::Pending if connections.count() >= MOST_CONNECTIONS => Poll::Ready(Some(None)),
        Poll::Pending => listener.poll_accept(context).map(|accepted| Some(accepted.ok())),
    })
    .await
    {
        let Some((stream, _)) = accepted else {
            // Connections that end will free descriptors.
            time::sleep(Duration::from_millis(5)).await;
            continue;
        };
        let (mut stream, routes) = (TimeoutStream::new(stream), routes.clone());
        stream.set_write_timeout(Some(patience));
        let connection = memory::Connection::default();
        let for_service = connection.clone();
        let service = service_fn(move |request| {
            let (routes, connection) = (routes.clone(), for_service.clone());
            async move { Ok::<_, Infallible>(routes.answer(request, &connection).await) }
        });
        let task = tokio::spawn(connections.watch(builder.serve_connection(TokioIo::new(Box::pin(stream)), service)));
        connection.get_or_init(|| task.abort_handle());
    }
    drop(listener);
    let _ = time::timeout(STOP_GRACE, connections.shutdown()).await;
}
