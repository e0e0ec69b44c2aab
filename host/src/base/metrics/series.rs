//! Every metric's name, help and labels. A histogram counts into fixed buckets, so its memory does
//! not depend on how often it is read.

use prometheus::core::Collector;
use prometheus::{
    CounterVec, Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGauge,
    IntGaugeVec, Opts, Registry, Result,
};

/// From a call that only reads settings to one that waits for a turn.
const CALL_BUCKETS: [f64; 14] = [
    0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0,
];
/// From on time to missed while the server was down.
const LAG_BUCKETS: [f64; 9] = [0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0, 3600.0];

pub(super) struct Series {
    pub(super) registry: Registry,
    pub(super) calls: IntCounterVec,
    pub(super) call_duration: HistogramVec,
    pub(super) denials: IntCounterVec,
    pub(super) authentication_failures: IntCounter,
    pub(super) limits_hit: IntCounterVec,
    pub(super) wakeup_lag: Histogram,
    pub(super) events: IntCounterVec,
    pub(super) hook_deliveries: IntCounterVec,
    pub(super) model_tokens: IntCounterVec,
    pub(super) model_cost: CounterVec,
    pub(super) runtimes: IntGaugeVec,
    pub(super) ready: IntGauge,
}

impl Series {
    pub(super) fn new() -> Result<Self> {
        let registry = Registry::new();
        let counter = |name: &str, help: &str, labels: &[&str]| {
            add(&registry, IntCounterVec::new(Opts::new(name, help), labels))
        };
        let gauge = |name: &str, help: &str, labels: &[&str]| {
            add(&registry, IntGaugeVec::new(Opts::new(name, help), labels))
        };

        let build = gauge(
            "chamberlain_build_info",
            "Always 1, with the server's version.",
            &["version"],
        )?;
        build.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);

        let call_duration = HistogramOpts::new(
            "chamberlain_call_duration_seconds",
            "How long calls took, waiting included.",
        );
        let wakeup_lag = HistogramOpts::new(
            "chamberlain_wakeup_lag_seconds",
            "How long after their time wake-ups began.",
        );
        let model_cost = Opts::new(
            "chamberlain_model_cost_total",
            "What model calls cost, in the currency of the models' prices.",
        );
        let authentication_failures = IntCounter::new(
            "chamberlain_authentication_failures_total",
            "Requests that were refused for a missing, unknown or ended token.",
        );
        let ready = IntGauge::new("chamberlain_ready", "1 while /health answers 200, else 0.");
        Ok(Self {
            calls: counter(
                "chamberlain_calls_total",
                "Calls that have ended, nested ones included.",
                &["action", "outcome"],
            )?,
            call_duration: add(
                &registry,
                HistogramVec::new(call_duration.buckets(CALL_BUCKETS.to_vec()), &["action"]),
            )?,
            denials: counter(
                "chamberlain_denials_total",
                "Refusals of a caller, or of something that a component asked for.",
                &["action"],
            )?,
            authentication_failures: add(&registry, authentication_failures)?,
            limits_hit: counter(
                "chamberlain_limits_hit_total",
                "Times that a limit stopped work.",
                &["limit", "component"],
            )?,
            wakeup_lag: add(
                &registry,
                Histogram::with_opts(wakeup_lag.buckets(LAG_BUCKETS.to_vec())),
            )?,
            events: counter(
                "chamberlain_events_total",
                "Events that components have published, such as the ends of runs.",
                &["topic"],
            )?,
            hook_deliveries: counter(
                "chamberlain_hook_deliveries_total",
                "Requests to inbound hooks.",
                &["outcome"],
            )?,
            model_tokens: counter(
                "chamberlain_model_tokens_total",
                "Tokens that model calls have used.",
                &["runtime", "model", "kind"],
            )?,
            model_cost: add(
                &registry,
                CounterVec::new(model_cost, &["runtime", "model"]),
            )?,
            runtimes: gauge(
                "chamberlain_runtimes",
                "OpenCode processes that serve the operator and users now.",
                &["runtime"],
            )?,
            ready: add(&registry, ready)?,
            registry,
        })
    }
}

fn add<T: Collector + Clone + 'static>(registry: &Registry, metric: Result<T>) -> Result<T> {
    let metric = metric?;
    registry.register(Box::new(metric.clone()))?;
    Ok(metric)
}
