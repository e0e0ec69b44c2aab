use chamberlain_sdk::http::Response;
use chamberlain_sdk::{Code, Result, fake};
use serde_json::{Value, json};

use crate::format::Message;
use crate::outbox::MAX_ATTEMPTS;
use crate::send::SENDS_PER_MINUTE;

const HOUR_MS: u64 = 3_600_000;

fn call(action: &str, input: Value) -> Result<Value> {
    fake::call(crate::family, &format!("notify.{action}"), input)
}

fn add(format: &str) {
    let url = "https://example.com/secret-path";
    call("add", json!({"name": "ops", "url": url, "format": format})).expect("it is added");
}

fn publish(topic: &str, text: &str) {
    let data = json!({"text": text}).to_string();
    let at = fake::with(|host| host.now);
    let event = json!({"eventId": text, "topic": topic, "source": "a", "at": at, "data": data});
    call("receive", event).expect("it is received");
}

fn answer_with(status: u16, headers: &[(&str, &str)]) {
    let response = Response {
        status,
        headers: headers
            .iter()
            .map(|&(name, value)| (name.into(), value.into()))
            .collect(),
        body: b"Cannot POST /secret-path".to_vec(),
    };
    fake::with(|host| host.responses = [Ok(response)].into());
}

/// Lets the time pass, and has the receiver answer so if it is asked. True if it was.
fn attempt_after(milliseconds: u64, status: u16, headers: &[(&str, &str)]) -> bool {
    answer_with(status, headers);
    fake::with(|host| host.now += milliseconds);
    fake::fire_wakeups(crate::family).expect("no wake-up fails");
    fake::with(|host| host.responses.is_empty())
}

fn undelivered() -> Value {
    let list = call("list", json!({})).expect("it lists");
    assert!(!list.to_string().contains("secret-path"), "{list}");
    list["undelivered"].clone()
}

fn last_body() -> String {
    let request = fake::with(|host| host.requests.pop()).expect("one was sent");
    String::from_utf8_lossy(&request.body).into_owned()
}

#[test]
fn a_refused_test_names_the_fix() {
    add("slack");
    answer_with(404, &[]);
    let failure = call("test", json!({"name": "ops"})).expect_err("it is refused");
    assert!(failure.message.contains("status 404; check the URL"));
}

#[test]
fn a_notice_is_tried_again_after_growing_pauses_until_it_arrives() {
    add("json");
    publish("run.failed", "news");
    assert!(attempt_after(0, 500, &[]));
    assert!(!attempt_after(1999, 500, &[]));
    assert!(attempt_after(1, 500, &[]));
    assert!(!attempt_after(3999, 500, &[]));
    assert!(attempt_after(1, 429, &[("retry-after", "60")]));
    assert_eq!(undelivered()[0]["attempts"], 3);
    assert!(!attempt_after(59_999, 200, &[]));
    assert!(attempt_after(1, 200, &[]));
    assert_eq!(undelivered(), json!([]));
    assert!(fake::with(|host| host.wakeups.is_empty()));
}

#[test]
fn a_notice_is_given_up_when_it_is_refused_or_after_its_last_attempt() {
    add("json");
    publish("run.failed", "refused");
    assert!(attempt_after(0, 404, &[]));
    publish("run.failed", "never taken");
    while attempt_after(HOUR_MS, 503, &[]) {}

    let failed = undelivered();
    assert_eq!(failed[0]["state"], "failed");
    assert_eq!(failed[0]["attempts"], MAX_ATTEMPTS);
    assert_eq!(
        failed[1]["error"],
        "https://example.com answered with the status 404"
    );
    assert!(fake::with(|host| host.wakeups.is_empty()));
}

#[test]
fn a_channel_has_one_wake_up_and_a_notice_that_fails_holds_up_no_other() {
    add("ntfy");
    publish("run.failed", "first");
    assert!(attempt_after(0, 500, &[("retry-after", "600")]));
    publish("run.failed", "second");
    assert_eq!(fake::with(|host| host.wakeups.len()), 1);
    assert!(attempt_after(0, 200, &[]));
    assert_eq!(last_body(), "[project] second");
    assert!(attempt_after(600_000, 200, &[]));
    assert_eq!(last_body(), "[project] first");
}

#[test]
fn a_channel_hears_only_its_topics_and_leaves_nothing_when_removed() {
    add("ntfy");
    publish("run.succeeded", "other");
    assert_eq!(undelivered(), json!([]));
    publish("run.failed", "news");
    assert!(attempt_after(0, 500, &[]));
    assert_eq!(last_body(), "[project] news");
    call("remove", json!({"name": "ops"})).unwrap();
    assert!(fake::with(
        |host| host.storage.is_empty() && host.wakeups.is_empty()
    ));
}

#[test]
fn text_holds_no_markup_for_slack_and_fits_its_block() {
    add("slack");
    publish(
        "run.failed",
        &format!("<!channel> <https://a|b> &{}", "<".repeat(2000)),
    );
    assert!(attempt_after(0, 200, &[]));
    let body: Value = serde_json::from_str(&last_body()).unwrap();
    let text = body["text"].as_str().unwrap();
    assert!(text.starts_with("[project] &lt;!channel&gt; &lt;https://a|b&gt; &amp;&lt;"));
    assert!(text.len() <= 3000);
    assert_eq!(
        body["blocks"][0]["text"],
        json!({"type": "plain_text", "text": text, "emoji": false})
    );
}

/// The example is that of the Standard Webhooks libraries' own tests.
#[test]
fn the_signature_is_that_of_standard_webhooks() {
    let mut message = Message {
        headers: Vec::new(),
        body: r#"{"test": 2432232314}"#.to_owned(),
    };
    let secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
    message
        .sign("msg_p5jXN8AQM9LWM0D4loKWxJek", 1_614_265_330, secret)
        .unwrap();
    assert_eq!(
        message.headers[2].1,
        "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
    );
}

#[test]
fn sending_needs_a_channel_and_is_limited_in_rate() {
    let send = || call("send", json!({"name": "ops", "text": "hello"}));
    assert_eq!(send().unwrap_err().code, Code::NotFound);
    add("json");
    for _ in 0..SENDS_PER_MINUTE {
        send().unwrap();
    }
    assert_eq!(send().unwrap_err().code, Code::Busy);
    fake::with(|host| host.now += 60_000);
    send().unwrap();
}

#[test]
fn a_misspelt_topic_is_refused_and_a_components_own_is_not() {
    let add = |on: &str| {
        call(
            "add",
            json!({"name": "a", "url": "https://example.com", "on": [on]}),
        )
    };
    for wrong in ["run.fail", "failed", "run*", "Run.failed", "*.failed"] {
        assert_eq!(add(wrong).unwrap_err().code, Code::InvalidInput, "{wrong}");
    }
    let added = add("run.*, digest.ready").unwrap();
    assert_eq!(added["channel"]["on"], json!(["run.*", "digest.ready"]));
}
