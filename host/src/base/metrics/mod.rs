//! What the server counts for Prometheus, with a function for each thing measured. Until [`start`],
//! each does nothing.
//!
//! No caller can add a label value: each comes from this program, from an installed manifest, or
//! from a capped set.

mod series;

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use prometheus::TextEncoder;

use self::series::Series;
use crate::base::contract::review::Tokens;
use crate::base::failure::{Doing, Failure, Result};

/// The variable that turns metrics off, with the value `off`.
const SWITCH: &str = "CHAMBERLAIN_METRICS";
/// More than one deployment uses. A project's own configuration can declare any number.
const MAX_MODELS: usize = 100;
const OTHER_MODEL: &str = "other";

static SERIES: OnceLock<Series> = OnceLock::new();
static MODELS: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Whose OpenCode it is.
#[derive(Clone, Copy)]
pub(crate) enum RuntimeKind {
    Operator,
    User,
}

impl RuntimeKind {
    fn label(self) -> &'static str {
        match self {
            Self::Operator => "operator",
            Self::User => "user",
        }
    }
}

/// What is read at each scrape, and not counted.
pub(crate) struct Readings {
    pub(crate) is_ready: bool,
    pub(crate) is_opencode_ready: bool,
    pub(crate) users_runtimes: usize,
}

/// Begins to record, unless the operator has turned metrics off.
pub(crate) fn start() -> Result<()> {
    if std::env::var(SWITCH).is_ok_and(|value| value == "off") {
        return Ok(());
    }
    let series = Series::new().doing("set up metrics")?;
    // An alert's `increase()` misses a counter that begins at 1.
    for outcome in ["failed", "interrupted"] {
        let deliveries = series.hook_deliveries.with_label_values(&[outcome]);
        deliveries.inc_by(0);
    }
    _ = SERIES.set(series);
    Ok(())
}

/// In Prometheus's text format.
pub(crate) fn render(readings: &Readings) -> Result<String> {
    let Some(series) = SERIES.get() else {
        return Err(Failure::not_found("metrics are off")
            .with_fix(format!("unset {SWITCH}, and restart the server")));
    };
    let runtimes = |kind: RuntimeKind| series.runtimes.with_label_values(&[kind.label()]);
    runtimes(RuntimeKind::Operator).set(readings.is_opencode_ready.into());
    runtimes(RuntimeKind::User).set(readings.users_runtimes as i64);
    series.ready.set(readings.is_ready.into());
    TextEncoder::new()
        .encode_to_string(&series.registry.gather())
        .doing("write the metrics")
}

fn record(change: impl FnOnce(&Series)) {
    if let Some(series) = SERIES.get() {
        change(series);
    }
}

/// `action` must be an installed one, or a fixed name for all others.
pub(crate) fn call_ended(action: &str, outcome: &'static str, duration: Duration) {
    record(|series| {
        series.calls.with_label_values(&[action, outcome]).inc();
        let durations = series.call_duration.with_label_values(&[action]);
        durations.observe(duration.as_secs_f64());
    });
}

pub(crate) fn denial(action: &str) {
    record(|series| series.denials.with_label_values(&[action]).inc());
}

pub(crate) fn authentication_failure() {
    record(|series| series.authentication_failures.inc());
}

pub(crate) fn component_limit_hit(family: &str, limit: impl Display) {
    record(|series| {
        let limit = limit.to_string();
        let labels = [limit.as_str(), family];
        series.limits_hit.with_label_values(&labels).inc();
    });
}

/// One that belongs to no component. If a setting raises it, it has that setting's name.
pub(crate) fn server_limit_hit(limit: &'static str) {
    record(|series| series.limits_hit.with_label_values(&[limit, ""]).inc());
}

pub(crate) fn wakeup_began(lag: Duration) {
    record(|series| series.wakeup_lag.observe(lag.as_secs_f64()));
}

/// Shows the topic at 0, because `increase()` misses a counter that begins at 1.
pub(crate) fn expect_topic(topic: &str) {
    record(|series| series.events.with_label_values(&[topic]).inc_by(0));
}

/// `topic` must be one that a manifest declares.
pub(crate) fn event_published(topic: &str) {
    record(|series| series.events.with_label_values(&[topic]).inc());
}

pub(crate) fn hook_delivery(outcome: &'static str) {
    record(|series| series.hook_deliveries.with_label_values(&[outcome]).inc());
}

/// It adds to the totals, so each use must be told once.
pub(crate) fn model_used(runtime: RuntimeKind, model: &str, tokens: &Tokens, cost: f64) {
    let counts = [
        ("input", tokens.input),
        ("output", tokens.output),
        ("reasoning", tokens.reasoning),
        ("cache_read", tokens.cache_read),
        ("cache_write", tokens.cache_write),
    ];
    // A counter must not fall, and `max` also replaces NaN.
    let cost = cost.max(0.0);
    if cost == 0.0 && counts.iter().all(|(_, count)| *count == 0) {
        return;
    }
    record(|series| {
        let model = model_label(&mut MODELS.lock(), model);
        for (kind, count) in counts {
            let labels = [runtime.label(), model, kind];
            series.model_tokens.with_label_values(&labels).inc_by(count);
        }
        let labels = [runtime.label(), model];
        series.model_cost.with_label_values(&labels).inc_by(cost);
    });
}

/// The first models to be used keep their names.
fn model_label<'a>(named: &mut BTreeSet<String>, model: &'a str) -> &'a str {
    if named.len() < MAX_MODELS {
        named.insert(model.to_owned());
    }
    if named.contains(model) {
        model
    } else {
        OTHER_MODEL
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn models_past_the_cap_share_one_label() {
        let mut named = BTreeSet::new();
        for number in 0..MAX_MODELS {
            let model = number.to_string();
            assert_eq!(model_label(&mut named, &model), model);
        }
        assert_eq!(model_label(&mut named, "late"), OTHER_MODEL);
        assert_eq!(model_label(&mut named, "0"), "0");
    }
}
