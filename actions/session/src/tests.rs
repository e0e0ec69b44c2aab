//! The family against the fake host: selection, dispatch and Goal Mode.

use chamberlain_sdk::catalog::{Agent, Model};
use chamberlain_sdk::sessions::Turn;
use chamberlain_sdk::{Code, Reason, Result, fake};
use serde_json::{Value, json};

use crate::family;

fn call(action: &str, input: Value) -> Result<Value> {
    fake::call(family, &format!("session.{action}"), input)
}

fn model(id: &str, variants: &[&str]) -> Model {
    Model {
        id: id.parse().unwrap(),
        name: id.into(),
        variants: variants.iter().map(|variant| variant.to_string()).collect(),
    }
}

fn agent(name: &str, primary: bool) -> Agent {
    Agent {
        name: name.into(),
        primary,
        hidden: false,
        model: None,
        variant: None,
    }
}

fn fill_catalog() {
    fake::with(|host| {
        host.models = vec![model("p/first", &[]), model("p/second", &["high"])];
        host.agents = vec![
            agent("plan", true),
            agent("build", true),
            agent("helper", false),
        ];
    });
}

fn chosen(result: &Value) -> Value {
    json!([
        result["model"]["modelID"],
        result["variant"],
        result["agent"]
    ])
}

#[test]
fn defaults_skip_what_opencode_does_not_offer() {
    fill_catalog();
    fake::with(|host| {
        host.preferences.default_model = Some("p/gone".into());
        host.preferences.default_agent = Some("gone".into());
        host.defaults.model = Some("p/second".parse().unwrap());
    });
    assert_eq!(
        chosen(&call("create", json!({"prompt": "x"})).unwrap()),
        json!(["second", null, "build"])
    );
}

#[test]
fn send_reuses_the_last_selection_before_any_default() {
    fill_catalog();
    fake::with(|host| host.preferences.default_model = Some("p/first".into()));
    call(
        "create",
        json!({"prompt": "x", "model": "p/second", "variant": "high", "agent": "plan"}),
    )
    .unwrap();
    assert_eq!(
        chosen(&call("send", json!({"sessionId": "ses_1", "prompt": "y"})).unwrap()),
        json!(["second", "high", "plan"])
    );
    let switched = call(
        "send",
        json!({"sessionId": "ses_1", "prompt": "y", "model": "p/first"}),
    )
    .unwrap();
    assert_eq!(chosen(&switched), json!(["first", null, "plan"]));
}

#[test]
fn an_empty_catalog_rejects_nothing() {
    let created = call(
        "create",
        json!({"prompt": "x", "model": "a/b/c", "variant": "v", "agent": "any"}),
    )
    .unwrap();
    assert_eq!(chosen(&created), json!(["b/c", "v", "any"]));
}

#[test]
fn bad_input_has_no_side_effect() {
    fill_catalog();
    for bad in [
        json!({"agent": "helper"}),
        json!({"variant": "high"}),
        json!({"timeout": 5}),
        json!({"goalTokenBudget": 5000}),
    ] {
        let mut input = json!({"prompt": "x", "worktree": "w", "idempotencyKey": "k"});
        input
            .as_object_mut()
            .unwrap()
            .extend(bad.as_object().unwrap().clone());
        assert_eq!(
            call("create", input).unwrap_err().code,
            Code::InvalidInput,
            "{bad}"
        );
    }
    fake::with(|host| {
        assert!(host.sessions.is_empty());
        assert!(host.worktrees.is_empty());
        assert!(host.storage.is_empty());
    });
}

#[test]
fn a_wait_of_an_hour_times_out_on_time_and_names_the_session() {
    let start = fake::with(|host| host.now);
    let input = json!({"prompt": "x", "wait": true, "timeout": 3600});
    assert_eq!(call("create", input).unwrap_err().code, Code::Timeout);
    fake::with(|host| {
        assert_eq!(host.now - start, 3_600_000);
        assert_eq!(
            host.failure_details,
            json!({"sessionId": "ses_1", "directory": "/project"})
        );
    });
}

#[test]
fn an_idempotency_key_prompts_once_and_expires() {
    let input = json!({"prompt": "x", "idempotencyKey": "k"});
    assert_eq!(
        call("create", input.clone()).unwrap(),
        call("create", input.clone()).unwrap()
    );
    fake::with(|host| {
        assert_eq!(host.sessions.len(), 1);
        assert_eq!(host.sessions["ses_1"].prompts.len(), 1);
        host.now += 25 * 3_600_000;
    });
    fake::fire_wakeups(family).unwrap();
    assert_eq!(call("create", input).unwrap()["sessionId"], "ses_2");
}

#[test]
fn a_claim_on_a_key_holds_just_as_long_as_its_call_runs() {
    let input = json!({"prompt": "x", "idempotencyKey": "k"});
    fake::with(|host| {
        let claim = json!({"updatedAt": host.now, "finished": false, "holder": "first"});
        let key = "idempotency/8:/project/k".to_owned();
        host.storage.insert(key, claim.to_string().into());
        host.other_calls.push("first".into());
    });
    let refusal = call("create", input.clone()).unwrap_err();
    assert_eq!(refusal.reason(), Some(Reason::InProgress));

    fake::with(|host| host.other_calls.clear());
    assert_eq!(call("create", input).unwrap()["promptDispatched"], true);
}

#[test]
fn a_prompt_that_never_shows_is_not_reported_as_dispatched() {
    fake::with(|host| host.add_session("").is_broken = true);
    let sent = call("send", json!({"sessionId": "ses_1", "prompt": "x"})).unwrap();
    assert_eq!(sent["promptDispatched"], json!(false));
    assert!(sent["promptError"].is_string());
    let waited = call(
        "send",
        json!({"sessionId": "ses_1", "prompt": "x", "wait": true}),
    )
    .unwrap_err();
    assert_eq!(waited.detail("promptDispatched"), Some(json!(false)));
}

#[test]
fn a_failed_status_lookup_costs_only_its_directory() {
    fake::with(|host| {
        let broken = host.add_session("");
        broken.is_broken = true;
        broken.info.directory = "/broken".into();
        host.add_session("");
    });
    let listed = call("list", json!({"withStatus": true, "allDirectories": true})).unwrap();
    assert_eq!(listed["sessions"][1]["status"]["type"], "unknown");
    assert_eq!(listed["sessions"][0]["status"]["type"], "idle");
}

fn start_goal(budget: Option<u64>) {
    call(
        "create",
        json!({"prompt": "objective", "goal": true, "goalTokenBudget": budget}),
    )
    .unwrap();
}

fn end_turn(turn: Turn, tokens: u64, verdict: &str) -> Value {
    fake::with(|host| {
        let session = host.sessions.get_mut("ses_1").unwrap();
        session.turn = turn;
        session.tokens = tokens;
        host.generations = [Ok(json!({"verdict": verdict, "note": "n"}).to_string())].into();
    });
    fake::fire_wakeups(family).unwrap();
    call("status", json!({"sessionId": "ses_1"})).unwrap()["goal"].clone()
}

fn prompts() -> usize {
    fake::with(|host| host.sessions["ses_1"].prompts.len())
}

#[test]
fn a_goal_ends_by_the_judges_verdicts() {
    start_goal(None);
    for verdict in [
        "blocked", "blocked", "continue", "blocked", "garbage", "blocked",
    ] {
        assert_eq!(
            end_turn(Turn::Succeeded, 10, verdict)["status"],
            "active",
            "{verdict}"
        );
    }
    assert_eq!(
        end_turn(Turn::Succeeded, 10, "blocked")["status"],
        "blocked"
    );
    call("goal", json!({"sessionId": "ses_1", "paused": false})).unwrap();
    assert_eq!(
        end_turn(Turn::Succeeded, 10, "complete")["status"],
        "complete"
    );
    assert_eq!(prompts(), 7);
    fake::with(|host| host.now += 7 * 24 * 3_600_000);
    fake::fire_wakeups(family).unwrap();
    fake::with(|host| {
        assert!(host.wakeups.is_empty());
        assert!(host.storage.is_empty());
    });
}

#[test]
fn two_judge_failures_block_a_goal() {
    start_goal(None);
    end_turn(Turn::Succeeded, 10, "garbage");
    assert_eq!(
        end_turn(Turn::Succeeded, 10, "garbage")["status"],
        "blocked"
    );
}

#[test]
fn a_goal_runs_out_of_turns() {
    start_goal(None);
    for _ in 0..20 {
        end_turn(Turn::Succeeded, 10, "continue");
    }
    let last = end_turn(Turn::Succeeded, 10, "continue");
    assert_eq!(last["status"], "blocked");
    assert_eq!(prompts(), 21);
}

#[test]
fn tokens_are_carried_across_a_compaction() {
    start_goal(Some(1000));
    assert_eq!(
        end_turn(Turn::Succeeded, 700, "continue")["tokensUsed"],
        700
    );
    assert_eq!(
        end_turn(Turn::Succeeded, 200, "continue")["tokensUsed"],
        900
    );
    assert_eq!(
        end_turn(Turn::Succeeded, 300, "continue")["status"],
        "budgetLimited"
    );
    let failure = call("goal", json!({"sessionId": "ses_1", "paused": false})).unwrap_err();
    assert!(failure.message.contains("goalTokenBudget"));
}

#[test]
fn how_a_turn_ends_decides_before_the_judge() {
    start_goal(None);
    assert_eq!(
        end_turn(Turn::Interrupted, 0, "complete")["status"],
        "active"
    );
    assert_eq!(end_turn(Turn::Aborted, 0, "complete")["status"], "paused");
    call("goal", json!({"sessionId": "ses_1", "paused": false})).unwrap();
    fake::fire_wakeups(family).unwrap();
    assert_eq!(
        end_turn(Turn::Failed("boom".into()), 0, "complete")["status"],
        "blocked"
    );
}

#[test]
fn a_continuation_is_not_sent_again_after_a_crash() {
    start_goal(None);
    fake::with(|host| host.sessions.get_mut("ses_1").unwrap().turn = Turn::Interrupted);
    call("pursue", json!({"sessionId": "ses_1"})).unwrap();
    let storage = fake::with(|host| host.storage.clone());
    let wakeups = fake::with(|host| host.wakeups.clone());
    fake::fire_wakeups(family).unwrap();
    // The prompt went out, and the commit that says so is lost.
    fake::with(|host| {
        host.storage = storage;
        host.wakeups = wakeups;
    });
    fake::fire_wakeups(family).unwrap();
    assert_eq!(prompts(), 2);
}

#[test]
fn a_goal_keeps_its_author_and_pauses_when_that_ends() {
    let author = || fake::with(|host| host.wakeup_authorities["goal/ses_1"].clone());
    let set_paused =
        |paused| call("goal", json!({"sessionId": "ses_1", "paused": paused})).unwrap();
    fake::acting_as("ci", || start_goal(None));
    set_paused(true);
    set_paused(false);
    assert_eq!(author(), "ci");

    fake::with(|host| host.ended_authorities.insert("ci".into(), "revoked".into()));
    let goal = end_turn(Turn::Running, 0, "continue");
    assert_eq!(
        [&goal["status"], &goal["statusReason"]],
        ["paused", "revoked"]
    );
    assert!(fake::with(
        |host| host.sessions["ses_1"].turn == Turn::Aborted
    ));

    set_paused(false);
    assert_eq!(author(), fake::OPERATOR);
}
