//! The routes, and the answer at each.

use std::sync::Arc;
use std::time::Instant;

use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::header::{ALLOW, CONNECTION, CONTENT_TYPE, HeaderValue};
use hyper::{Method, Request, StatusCode};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::{task, time};

use super::body::Bodies;
use super::config;
use super::infer::{self, HEADER_LENGTH};
use super::json::datatype;
use super::memory::{Connection, Memory};
use super::refusal::Refusal;
use crate::error::{Error, Result};
use crate::os::sync::parallel::lock;
use crate::serve::arrays::Arrays;
use crate::serve::signature::Field;
use crate::serve::state::ServerState;

type Response = hyper::Response<Full<Bytes>>;

/// Work on more bytes than this leaves the thread that serves all connections.
const LARGE: usize = 128 << 10;
/// A message may quote a request, which can be long.
const LONGEST_MESSAGE: usize = 4000;

pub(super) struct Routes {
    state: Arc<ServerState>,
    bodies: Bodies,
    memory: Arc<Memory>,
}

enum Route {
    Server,
    Live,
    Ready,
    Model,
    Config,
    Infer,
    Metrics,
}

impl Routes {
    pub fn new(state: Arc<ServerState>) -> Self {
        Self { bodies: Bodies::new(&state.servable), memory: Memory::new(&state.servable), state }
    }

    pub async fn answer(&self, request: Request<Incoming>, connection: &Connection) -> Response {
        let (head, mut body) = request.into_parts();
        let route = self.route(head.uri.path());
        let allowed = if matches!(route, Ok(Route::Infer)) { "POST" } else { "GET, HEAD" };
        let answer = match (route, &head.method) {
            (Err(error), _) => Err(Refusal(StatusCode::NOT_FOUND, error)),
            (Ok(Route::Infer), &Method::POST) => {
                let start = Instant::now();
                let answer = self.infer(&head.headers, &mut body, connection).await;
                self.state.metrics.count(answer.as_ref().err().map(|refusal| &refusal.1), start);
                answer
            }
            (Ok(route), &Method::GET | &Method::HEAD) if allowed != "POST" => self.describe(route).map_err(Into::into),
            (Ok(_), method) => Err(Refusal(
                StatusCode::METHOD_NOT_ALLOWED,
                Error::bad_argument(format!("use {allowed}, not {method}")),
            )),
        };
        let Refusal(status, error) = match answer {
            Ok(response) => return response,
            Err(refusal) => refusal,
        };
        let mut response = json(json!({"error": String::from_iter(error.to_string().chars().take(LONGEST_MESSAGE))}));
        *response.status_mut() = status;
        if status == StatusCode::METHOD_NOT_ALLOWED {
            response.headers_mut().insert(ALLOW, HeaderValue::from_static(allowed));
        }
        if status == StatusCode::REQUEST_TIMEOUT || !self.bodies.discard(&head.headers, &mut body).await {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    fn route(&self, path: &str) -> Result<Route> {
        let signature = &self.state.servable.signature;
        let unknown = || Error::not_found(format!("route {path:?}"), [""; 0]);
        let steps = Vec::from_iter(path.trim_matches('/').split('/'));
        let rest = match steps[..] {
            ["v2"] => return Ok(Route::Server),
            ["v2", "health", "live"] => return Ok(Route::Live),
            ["v2", "health", "ready"] => return Ok(Route::Ready),
            ["metrics"] => return Ok(Route::Metrics),
            ["v2", "models", name, ..] if name != signature.name => {
                return Err(Error::not_found(format!("model {name:?}"), [&signature.name]));
            }
            ["v2", "models", name, "versions", version, ..] if version.parse() != Ok(signature.version) => {
                return Err(Error::not_found(format!("version {version:?} of model {name:?}"), [signature.version]));
            }
            ["v2", "models", _, "versions", _, ref rest @ ..] | ["v2", "models", _, ref rest @ ..] => rest,
            _ => return Err(unknown()),
        };
        match rest {
            [] => Ok(Route::Model),
            ["config"] => Ok(Route::Config),
            ["ready"] => Ok(Route::Ready),
            ["infer"] => Ok(Route::Infer),
            _ => Err(unknown()),
        }
    }

    fn describe(&self, route: Route) -> Result<Response> {
        let ServerState { servable, interface, metrics, queue, .. } = &*self.state;
        let describe =
            |field: &Field| json!({"name": field.name, "datatype": datatype(field.kind), "shape": field.shape});
        Ok(match route {
            Route::Server => json(json!({
                "name": "hivemem",
                "version": env!("CARGO_PKG_VERSION"),
                "extensions": ["binary_tensor_data", "model_configuration"],
            })),
            Route::Live => json(json!({"live": true})),
            Route::Ready => {
                self.state.readiness()?;
                json(json!({"name": servable.signature.name, "ready": true}))
            }
            Route::Model | Route::Infer => json(json!({
                "name": servable.signature.name,
                "versions": [servable.signature.version.to_string()],
                "platform": "hivemem",
                "inputs": Vec::from_iter(interface.inputs.iter().map(describe)),
                "outputs": Vec::from_iter(interface.outputs.iter().map(describe)),
            })),
            Route::Config => json(config::of(servable, interface)),
            Route::Metrics => {
                let (is_ready, queued) = (self.state.readiness().is_ok(), lock(queue).len());
                respond("text/plain; version=0.0.4", metrics.text(is_ready, queued)?.into())
            }
        })
    }

    async fn infer(
        &self,
        headers: &hyper::HeaderMap,
        body: &mut Incoming,
        connection: &Connection,
    ) -> Result<Response, Refusal> {
        let mut reservation = self.memory.reservation();
        let (body, json_len) = (self.bodies.read(headers, body, &mut reservation).await?, infer::json_len(headers)?);
        let state = self.state.clone();
        let read = aside(body.is_larger_than(LARGE), move || -> Result<_, Refusal> {
            Ok((infer::read(&state.interface, &body.decoded(&mut reservation)?, json_len)?, reservation))
        });
        let ((inputs, options), mut reservation) = read.await??;

        // The queue has its own limit for the inputs. Outputs count from the moment that they exist.
        let ((reply, answer), id_len) = (oneshot::channel(), options.id_len());
        reservation.resize(id_len)?;
        let reserve =
            move |outputs: Arrays| reservation.resize(id_len + outputs.bytes()).map(|()| (outputs, reservation));
        let _ticket =
            self.state.submit(&inputs, Box::new(move |outputs| drop(reply.send(outputs.and_then(reserve)))))?;
        drop(inputs);
        let timeout = options.timeout.unwrap_or(self.state.servable.timeout);
        let outputs = time::timeout(timeout, answer).await.map_err(|_| self.state.late(timeout))?;
        let (outputs, mut reservation) = outputs.map_err(|_| self.state.closing())??;

        let (state, held) = (self.state.clone(), id_len + outputs.bytes());
        let write = aside(held > LARGE, move || -> Result<_> {
            Ok((options.write(&state.servable.signature, &outputs, |len| reservation.resize(held + len))?, reservation))
        });
        let ((bytes, json_len), mut reservation) = write.await??;
        reservation.resize(bytes.len())?;
        let bytes = reservation.into_answer(bytes, connection);
        let Some(json_len) = json_len else { return Ok(respond("application/json", bytes)) };
        let mut response = respond("application/octet-stream", bytes);
        response.headers_mut().insert(HEADER_LENGTH, json_len.into());
        Ok(response)
    }
}

async fn aside<T: Send + 'static>(is_large: bool, work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    if is_large { task::spawn_blocking(work).await.map_err(Error::internal) } else { Ok(work()) }
}

fn json(value: Value) -> Response {
    respond("application/json", value.to_string().into())
}

fn respond(content_type: &'static str, body: Bytes) -> Response {
    let mut response = Response::new(body.into());
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
