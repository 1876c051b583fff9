//! What a server counts, for Prometheus. Only the HTTP front shows the counts, so none are kept without it.

#[cfg(feature = "http")]
use std::collections::HashMap;
use std::time::Instant;

#[cfg(feature = "http")]
use prometheus::core::Collector;
#[cfg(feature = "http")]
use prometheus::{Histogram, HistogramOpts, IntCounter, IntCounterVec, IntGauge, Opts, Registry, exponential_buckets};

use super::signature::Signature;
use crate::error::{Error, Result};

/// How a request ended.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    #[cfg(feature = "http")]
    Ok,
    /// The request itself is at fault.
    Invalid,
    /// It may do better later.
    Unavailable,
    Timeout,
    Failed,
}

#[cfg(feature = "http")]
const OUTCOMES: [&str; 5] = ["ok", "invalid", "unavailable", "timeout", "failed"];

impl Outcome {
    pub fn of(error: &Error) -> Self {
        match error {
            Error::Invalid { .. }
            | Error::NotFound { .. }
            | Error::WrongDType { .. }
            | Error::WrongShape { .. }
            | Error::OutOfRange { .. } => Self::Invalid,
            Error::Unavailable { .. } | Error::RankFailed { .. } | Error::OutOfMemory { .. } => Self::Unavailable,
            Error::Timeout { .. } => Self::Timeout,
            _ => Self::Failed,
        }
    }
}

#[cfg(feature = "http")]
pub(super) struct Metrics {
    registry: Registry,
    requests: [IntCounter; OUTCOMES.len()],
    durations: Histogram,
    pub batch_rows: Histogram,
    pub restarts: IntCounter,
    ready: IntGauge,
    queued: IntGauge,
}

#[cfg(feature = "http")]
impl Metrics {
    pub fn new(signature: &Signature) -> Result<Self> {
        Self::register(signature).map_err(Error::internal)
    }

    fn register(signature: &Signature) -> prometheus::Result<Self> {
        fn add<C: Collector + Clone + 'static>(registry: &Registry, metric: C) -> prometheus::Result<C> {
            registry.register(Box::new(metric.clone())).map(|()| metric)
        }
        let labels = [("model", signature.name.clone()), ("version", signature.version.to_string())];
        let labels = HashMap::from(labels.map(|(label, value)| (label.to_owned(), value)));
        let registry = Registry::new();
        let opts = |name: &str, help: &str| Opts::new(name, help).namespace("hivemem").const_labels(labels.clone());
        let gauge = |name, help| add(&registry, IntGauge::with_opts(opts(name, help))?);
        let histogram = |name, help, first, count| {
            let buckets = exponential_buckets(first, 2.0, count)?;
            add(&registry, Histogram::with_opts(HistogramOpts::from(opts(name, help)).buckets(buckets))?)
        };
        let requests = IntCounterVec::new(opts("requests_total", "Requests that have ended."), &["outcome"])?;
        let requests = add(&registry, requests)?;
        Ok(Self {
            requests: OUTCOMES.map(|outcome| requests.with_label_values(&[outcome])),
            durations: histogram(
                "request_duration_seconds",
                "The time from a request to its answer.",
                1.0 / 8192.0,
                20,
            )?,
            batch_rows: histogram("batch_rows", "The rows of each batch.", 1.0, 14)?,
            restarts: add(&registry, IntCounter::with_opts(opts("restarts_total", "Restarts of the ranks."))?)?,
            ready: gauge("ready", "Whether the servable is ready.")?,
            queued: gauge("queued_requests", "Requests that wait for a batch.")?,
            registry,
        })
    }

    /// Counts a request that has ended, well or with this error.
    pub fn count(&self, error: Option<&Error>, start: Instant) {
        self.requests[error.map_or(Outcome::Ok, Outcome::of) as usize].inc();
        if error.is_none() {
            self.durations.observe(start.elapsed().as_secs_f64());
        }
    }

    pub fn text(&self, is_ready: bool, queued: usize) -> Result<String> {
        self.ready.set(is_ready.into());
        self.queued.set(queued as i64);
        prometheus::TextEncoder::new().encode_to_string(&self.registry.gather()).map_err(Error::internal)
    }
}

#[cfg(not(feature = "http"))]
pub(super) use uncounted::Metrics;

#[cfg(not(feature = "http"))]
mod uncounted {
    use super::{Error, Instant, Result, Signature};

    pub struct Metrics {
        pub batch_rows: Uncounted,
        pub restarts: Uncounted,
    }

    pub struct Uncounted;

    impl Metrics {
        pub fn new(_: &Signature) -> Result<Self> {
            Ok(Self { batch_rows: Uncounted, restarts: Uncounted })
        }

        pub fn count(&self, _: Option<&Error>, _: Instant) {}
    }

    impl Uncounted {
        pub fn observe(&self, _: f64) {}

        pub fn inc(&self) {}
    }
}
