//! Sends spans to the collector that the standard `OTEL_*` variables name. No fault of those or of
//! the collector stops the server or delays a call.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use opentelemetry::trace::TracerProvider;
use opentelemetry::{Key, KeyValue};
use opentelemetry_otlp::WithHttpConfig;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::trace::{SdkTracerProvider, SpanData, SpanExporter};
use url::Url;

use super::env_var;
use crate::base::failure::{Doing, Failure, Result, blocking};
use crate::base::spans;
use crate::base::text::shorten;
use crate::services::http;

const NAME: &str = "chamberlain";
const PROTOCOL: &str = "http/protobuf";
/// The standard's default.
const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
/// With the time that calls have to drain, it stays below the unit's `TimeoutStopSec`.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Traces(SdkTracerProvider);

impl Traces {
    /// None if no collector is named, or if the log has said why it cannot be used.
    pub(super) async fn start() -> Option<Self> {
        let endpoint = exporter_variable("ENDPOINT")?;
        if has_value("OTEL_SDK_DISABLED", "true") || has_value("OTEL_TRACES_EXPORTER", "none") {
            return None;
        }
        match blocking(move || provider(&endpoint)).await {
            Ok(provider) => {
                spans::start(provider.tracer(NAME));
                Some(Self(provider))
            }
            Err(failure) => {
                tracing::warn!("traces are off: {failure}");
                None
            }
        }
    }

    /// Sends the spans that still wait.
    pub(super) async fn stop(self) {
        let flush = move || {
            self.0
                .shutdown_with_timeout(FLUSH_TIMEOUT)
                .doing("send the last spans")
        };
        if let Err(failure) = blocking(flush).await {
            tracing::warn!("{failure}");
        }
    }
}

fn has_value(name: &str, wanted: &str) -> bool {
    env_var(name).is_some_and(|value| value.eq_ignore_ascii_case(wanted))
}

/// The one for traces, else the one for all signals.
fn exporter_variable(suffix: &str) -> Option<String> {
    env_var(&format!("OTEL_EXPORTER_OTLP_TRACES_{suffix}"))
        .or_else(|| env_var(&format!("OTEL_EXPORTER_OTLP_{suffix}")))
}

/// The libraries read the endpoint's path, the headers, the sampler and the batch sizes themselves.
fn provider(endpoint: &str) -> Result<SdkTracerProvider> {
    if let Some(protocol) = exporter_variable("PROTOCOL").filter(|protocol| protocol != PROTOCOL) {
        let cause = format!("the protocol {} is not supported", shorten(&protocol, 40));
        return Err(Failure::invalid(cause).with_fix(format!(
            "set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL to {PROTOCOL}, \
             and name the collector's HTTP port, usually 4318"
        )));
    }
    let exporter = opentelemetry_otlp::SpanExporter::builder()
        .with_http()
        .with_http_client(client(endpoint)?)
        .build()
        .doing("set up the exporter")?;
    let exporter = LoggingExporter {
        exporter,
        is_failing: AtomicBool::new(false),
    };
    Ok(SdkTracerProvider::builder()
        .with_resource(resource())
        .with_batch_exporter(exporter)
        .build())
}

/// It blocks, since the exporter has a thread of its own and no async runtime.
fn client(endpoint: &str) -> Result<reqwest::blocking::Client> {
    let url = Url::parse(endpoint).ok();
    let Some(url) = url.filter(|url| matches!(url.scheme(), "http" | "https")) else {
        return Err(Failure::invalid("the OTLP endpoint is no HTTP URL")
            .with_fix("give one such as http://localhost:4318"));
    };
    let timeout = exporter_variable("TIMEOUT")
        .and_then(|milliseconds| milliseconds.parse().ok())
        .map_or(EXPORT_TIMEOUT, Duration::from_millis);
    reqwest::blocking::ClientBuilder::from(http::client_for(&url))
        .timeout(timeout)
        .build()
        .doing("set up TLS")
}

fn resource() -> Resource {
    let builder = || {
        let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
        Resource::builder().with_attribute(version)
    };
    let detected = builder().build();
    let name = detected.get(&Key::from_static_str("service.name"));
    // That is the standard's name for a service that no variable names.
    if name.is_some_and(|name| !name.as_str().starts_with("unknown_service")) {
        return detected;
    }
    builder().with_service_name(NAME).build()
}

/// Logs when the collector stops taking spans, and when it takes them again.
#[derive(Debug)]
struct LoggingExporter {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for LoggingExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.exporter.export(batch).await;
        let was_failing = self.is_failing.swap(result.is_err(), Ordering::Relaxed);
        match &result {
            Err(error) if !was_failing => tracing::warn!(
                "spans are dropped: {error}; check the collector, and the OTLP endpoint and headers"
            ),
            Ok(()) if was_failing => tracing::info!("the collector takes spans again"),
            _ => {}
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
