//! OpenTelemetry spans, one for each call. They are apart from the log, so a span holds only what
//! this file puts into it: never an input, a result or a message. Until [`start`], none is made.

use std::collections::HashMap;
use std::sync::OnceLock;

use futures::future::Either;
use opentelemetry::context::{FutureExt, WithContext};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanKind, Status, TraceContextExt, Tracer};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracer;

use crate::base::failure::Code;

static TRACER: OnceLock<SdkTracer> = OnceLock::new();

pub(crate) fn start(tracer: SdkTracer) {
    _ = TRACER.set(tracer);
}

pub(crate) fn are_on() -> bool {
    TRACER.get().is_some()
}

/// The place in a trace under which new spans go. A spawned task does not inherit it.
#[derive(Clone)]
pub(crate) struct Parent(Option<Context>);

impl Parent {
    pub(crate) fn current() -> Self {
        Self(are_on().then(Context::current))
    }

    /// The caller's span, by W3C Trace Context. Without a valid one, a new trace begins.
    pub(crate) fn of_caller<'a>(header: impl Fn(&str) -> Option<&'a str>) -> Self {
        let propagator = TraceContextPropagator::new();
        let headers: HashMap<String, String> = propagator
            .fields()
            .filter_map(|name| Some((name.to_owned(), header(name)?.to_owned())))
            .collect();
        Self(Some(
            propagator.extract_with_context(&Context::new(), &headers),
        ))
    }

    /// Makes it the current one while `work` runs.
    pub(crate) fn around<F: Future>(self, work: F) -> Either<WithContext<F>, F> {
        match self.0 {
            Some(context) => Either::Left(work.with_context(context)),
            None => Either::Right(work),
        }
    }
}

pub(crate) struct CallSpan(Option<Context>);

impl CallSpan {
    /// `is_direct` says that the call comes from outside the server.
    pub(crate) fn begin(is_direct: bool) -> Self {
        let Some(tracer) = TRACER.get() else {
            return Self(None);
        };
        let kind = if is_direct {
            SpanKind::Server
        } else {
            SpanKind::Internal
        };
        let parent = Context::current();
        let builder = tracer.span_builder("call").with_kind(kind);
        let span = builder.start_with_context(tracer, &parent);
        Self(Some(parent.with_span(span)))
    }

    pub(crate) fn as_parent(&self) -> Parent {
        Parent(self.0.clone())
    }

    pub(crate) fn end(&self, action: &str, call_id: &str, failure: Option<Code>) {
        let Some(context) = &self.0 else {
            return;
        };
        let span = context.span();
        span.update_name(action.to_owned());
        span.set_attribute(KeyValue::new("chamberlain.call.id", call_id.to_owned()));
        if let Some(code) = failure {
            span.set_attribute(KeyValue::new("error.type", code.as_str()));
            span.set_status(Status::error(code.as_str()));
        }
        span.end();
    }
}
