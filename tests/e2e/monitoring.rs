//! Metrics and alerts under the real `promtool`, traces as a collector gets them, and what systemd
//! is told.

use std::os::unix::net::UnixDatagram;
use std::process::Command;
use std::time::Duration;

use end_to_end::process::Signal;
use end_to_end::*;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;

const ALERTS: &str = "docs/alerts.yml";
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT";
/// Each byte of the id of the caller's span.
const CALLERS_SPAN: u8 = 0xcc;

fn promtool(words: &str) -> Command {
    let mut command = Command::new("promtool");
    command.args(words.split(' '));
    command.current_dir(repository_file(""));
    command
}

#[track_caller]
fn scrape(server: &Server) -> String {
    let (status, text) = server.caller(&server.token()).http("GET", "/metrics", "");
    assert_eq!(status, 200, "{text}");
    text
}

/// `series` is what follows `chamberlain_`, with its labels in alphabetical order.
fn sample(server: &Server, series: &str) -> Option<f64> {
    let prefix = format!("chamberlain_{series} ");
    let text = scrape(server);
    let value = text.lines().find_map(|line| line.strip_prefix(&prefix))?;
    value.parse().ok()
}

#[track_caller]
fn assert_sample(server: &Server, series: &str, expected: f64) {
    let found = sample(server, series);
    assert_eq!(found, Some(expected), "{series} in:\n{}", scrape(server));
}

fn set_variables(server: &mut Server, variables: &[(&str, &str)]) {
    for (name, value) in variables {
        server.env.insert(name.to_string(), value.to_string());
    }
}

#[test]
fn each_alert_fires_on_its_fault_alone() {
    for words in [
        format!("check rules {ALERTS}").as_str(),
        "test rules tests/e2e/alerts.test.yml",
    ] {
        Printed::from(promtool(words).output().unwrap()).ok();
    }
}

#[test]
fn metrics_count_what_happens_and_are_clean_under_promtool() {
    let server = Server::for_team(json!({}));
    server.install_rogue("v1");
    let server = server.started();

    calls_are_counted_under_bounded_labels(&server);
    only_two_tokens_read_metrics(&server);
    model_use_is_counted_once(&server);
    wakeups_and_runs_are_counted(&server);

    let text = scrape(&server);
    let file = server.root.join("metrics.txt");
    write(&file, &text);
    let stdin = std::fs::File::open(file).unwrap();
    Printed::from(promtool("check metrics").stdin(stdin).output().unwrap()).ok();
    for line in text.lines().filter(|line| !line.starts_with('#')) {
        assert!(line.starts_with("chamberlain_"), "{line}");
        for name in ["first", "scraper", "ses_"] {
            assert_lacks(line, name);
        }
    }

    let rules = std::fs::read_to_string(repository_file(ALERTS)).unwrap();
    let words = rules.split(|letter: char| !letter.is_ascii_lowercase() && letter != '_');
    for name in words.filter(|word| word.starts_with("chamberlain_")) {
        assert_has(&text, &format!("\n{name}"));
    }
}

fn calls_are_counted_under_bounded_labels(server: &Server) {
    for _ in 0..3 {
        server.ok("rogue.look", json!({"what": "version"}));
    }
    server.refused(403, "settings", "rogue.do", json!({"what": "projects"}));
    server.refused(413, "data-mib", "rogue.do", json!({"what": "huge"}));
    for action in ["made.up", "rogue.made-up"] {
        assert_eq!(server.call(action, json!({})).0, 400);
    }

    for (series, expected) in [
        (r#"calls_total{action="rogue.look",outcome="ok"}"#, 3.0),
        (r#"call_duration_seconds_count{action="rogue.look"}"#, 3.0),
        (r#"calls_total{action="rogue.do",outcome="denied"}"#, 1.0),
        (
            r#"calls_total{action="unknown",outcome="invalid-input"}"#,
            2.0,
        ),
        (r#"denials_total{action="rogue.do"}"#, 1.0),
        (
            r#"limits_hit_total{component="rogue",limit="data-mib"}"#,
            1.0,
        ),
        ("ready", 1.0),
    ] {
        assert_sample(server, series, expected);
    }
    assert_lacks(scrape(server), "made-up");
}

fn only_two_tokens_read_metrics(server: &Server) {
    let status = |caller: &Caller| caller.http("GET", "/metrics", "").0;
    let scraper = server.caller(&server.new_token("scraper --metrics"));
    let script = server.caller(&server.new_token("script --bind"));
    assert_eq!(status(&scraper), 200);
    assert_eq!(status(&script), 403);
    assert_eq!(status(&server.user("first")), 403);
    assert_eq!(server.http("GET", "/metrics", &[], b"").0, 401);

    for action in ["projects.list", "help"] {
        scraper.refused(403, "only read /metrics", action, json!({}));
    }
    assert_eq!(scraper.http("GET", "/api/commands", "").0, 403);
    assert_has(server.cli("token list").ok(), "reads /metrics");
    server
        .cli("token create both --metrics --action session.list")
        .fails(2, "--metrics");

    server.cli("token revoke scraper").ok();
    assert_eq!(status(&scraper), 401);
    assert_sample(server, "authentication_failures_total", 2.0);
}

fn model_use_is_counted_once(server: &Server) {
    let output = |runtime: &str| {
        format!(r#"model_tokens_total{{kind="output",model="team/chat",runtime="{runtime}"}}"#)
    };
    let cost =
        |runtime: &str| format!(r#"model_cost_total{{model="team/chat",runtime="{runtime}"}}"#);
    assert_sample(server, r#"runtimes{runtime="operator"}"#, 1.0);
    assert_sample(server, r#"runtimes{runtime="user"}"#, 0.0);

    let input = json!({"title": "test", "prompt": "hello", "wait": true});
    let session = json!({"sessionId": server.ok("session.create", input)["sessionId"]});
    let usage = server.ok("session.usage", session);
    let user = server.user("first");
    let session = user.session(json!({}));
    user.ask(&session, "hello");
    user.ok("session.usage", session);

    until(|| sample(server, &cost("user")).is_some_and(|cost| cost > 0.0));
    assert_sample(server, &output("user"), 10.0);
    assert_sample(server, &output("operator"), 10.0);
    assert_sample(server, &cost("operator"), usage["cost"].as_f64().unwrap());
    assert_sample(server, r#"runtimes{runtime="user"}"#, 1.0);
}

fn wakeups_and_runs_are_counted(server: &Server) {
    let wakeups = || sample(server, "wakeup_lag_seconds_count").unwrap();
    let before = wakeups();
    server.ok("rogue.do", json!({"what": "wake", "with": "key"}));
    until(|| wakeups() > before);

    let task = json!({"name": "t", "prompt": "x", "model": "team/chat", "once": "2099-01-01", "time": "9:00"});
    let task = server.ok("schedule.create", task);
    server.ok("schedule.run", json!({"taskId": task["task"]["id"]}));
    until(|| sample(server, r#"events_total{topic="run.succeeded"}"#) == Some(1.0));
    assert_sample(server, r#"events_total{topic="run.failed"}"#, 0.0);
}

/// A caller in the trace whose id is that byte, repeated.
fn in_trace(server: &Server, trace: u8, is_sampled: bool) -> Caller<'_> {
    let header = format!(
        "00-{}-{}-0{}",
        format!("{trace:02x}").repeat(16),
        format!("{CALLERS_SPAN:02x}").repeat(8),
        u8::from(is_sampled)
    );
    server.caller(&server.token()).with("traceparent", &header)
}

fn spans_of(exports: &[Seen], trace: u8) -> Vec<Span> {
    exports
        .iter()
        .map(|seen| ExportTraceServiceRequest::decode(&seen.bytes[..]).unwrap())
        .flat_map(|request| request.resource_spans)
        .flat_map(|resource| resource.scope_spans)
        .flat_map(|scope| scope.spans)
        .filter(|span| span.trace_id == [trace; 16])
        .collect()
}

#[test]
fn one_trace_leads_from_the_caller_through_nested_calls() {
    let collector = Site::start(|_| Reply::new(200, "application/x-protobuf", ""));
    let mut server = Server::new(Line::Two);
    server.install_rogue("v1");
    set_variables(
        &mut server,
        &[
            (ENDPOINT, collector.url("/v1/traces").as_str()),
            (
                "OTEL_EXPORTER_OTLP_TRACES_HEADERS",
                "x-key=of-the-collector",
            ),
            ("OTEL_SERVICE_NAME", "under-test"),
            // So that only the flush at shutdown sends anything.
            ("OTEL_BSP_SCHEDULE_DELAY", "600000"),
        ],
    );
    server.start();

    let nested = r#"rogue.look {"what": "version", "with": "private words"}"#;
    let input = json!({"what": "call", "with": nested});
    in_trace(&server, 1, true).ok("rogue.do", input.clone());
    let stream = in_trace(&server, 2, true).events("rogue.do", input.clone());
    assert_eq!(stream.count(), 1);
    in_trace(&server, 3, true).mcp_call("projects_list", json!({}));
    in_trace(&server, 4, true).call("private words", json!({}));
    in_trace(&server, 5, false).ok("rogue.do", input.clone());
    let operator = server.caller(&server.token());
    operator
        .with("traceparent", "nonsense")
        .ok("rogue.do", input);
    assert!(server.stop(Signal::TERM));

    let mut exports = collector.seen();
    // OpenCode inherits the variables, and may send spans of its own.
    exports.retain(|seen| seen.body.contains("chamberlain.call.id"));
    assert!(!exports.is_empty(), "{}", server.log());
    for seen in &exports {
        assert_eq!(seen.header("x-key"), "of-the-collector");
        assert_has(&seen.body, "under-test");
        assert_lacks(&seen.body, "private words");
    }
    for trace in [1, 2] {
        let [inner, outer]: [Span; 2] = spans_of(&exports, trace).try_into().unwrap();
        assert_eq!([&outer.name, &inner.name], ["rogue.do", "rogue.look"]);
        assert_eq!(outer.parent_span_id, [CALLERS_SPAN; 8]);
        assert_eq!(inner.parent_span_id, outer.span_id);
    }
    assert_eq!(spans_of(&exports, 3)[0].name, "projects.list");
    let failed = spans_of(&exports, 4).remove(0);
    assert_eq!(failed.name, "unknown");
    assert_eq!(failed.status.unwrap().message, "invalid-input");
    assert!(spans_of(&exports, 5).is_empty());
}

#[test]
fn the_server_goes_on_without_metrics_and_without_a_collector() {
    let collector = Site::start(|_| Reply::new(401, "text/plain", "no"));
    let mut server = Server::new(Line::Two);
    let serve_a_call = |server: &mut Server, variables: &[(&str, &str)]| {
        set_variables(server, variables);
        server.launch();
        server.ok("projects.list", json!({}));
        assert_eq!(server.get("/metrics").0, 404);
        assert!(server.stop(Signal::TERM));
    };
    let has_spans = |seen: &Seen| seen.body.contains("chamberlain.call.id");
    server
        .env
        .insert("CHAMBERLAIN_METRICS".into(), "off".into());
    server.env.insert(ENDPOINT.into(), collector.url("/"));

    serve_a_call(&mut server, &[("OTEL_SDK_DISABLED", "true")]);
    let grpc = ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc");
    serve_a_call(&mut server, &[("OTEL_SDK_DISABLED", "false"), grpc]);
    assert_has(server.log(), "traces are off: the protocol grpc");
    assert!(!collector.seen().iter().any(has_spans));

    let http = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf");
    serve_a_call(&mut server, &[http]);
    assert_has(server.log(), "spans are dropped");
}

#[test]
fn systemd_hears_of_readiness_after_the_start_up_checks_and_of_the_stop() {
    let unit = std::fs::read_to_string(repository_file("docs/chamberlain.service")).unwrap();
    assert_has(unit, "\nType=notify\n");

    let mut server = Server::new(Line::Two);
    server.settings(json!({"startupChecks": ["projects.list"]}));
    let path = server.root.join("notify");
    let socket = UnixDatagram::bind(&path).unwrap();
    let timeout = Duration::from_secs(180);
    socket.set_read_timeout(Some(timeout)).unwrap();
    let next_message = || {
        let mut buffer = [0; 64];
        let length = socket.recv(&mut buffer).unwrap();
        String::from_utf8_lossy(&buffer[..length]).into_owned()
    };
    set_variables(&mut server, &[("NOTIFY_SOCKET", path.to_str().unwrap())]);

    server.launch();
    assert_eq!(next_message(), "READY=1\n");
    assert_eq!(server.get("/health").0, 200);
    let check = r#"calls_total{action="projects.list",outcome="ok"}"#;
    assert_sample(&server, check, 1.0);
    assert!(server.stop(Signal::TERM));
    assert_eq!(next_message(), "STOPPING=1\n");
}
