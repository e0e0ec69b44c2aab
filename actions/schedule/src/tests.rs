//! The family against the fake host, whose clock the tests move.

use chamberlain_sdk::call::Caller;
use chamberlain_sdk::sessions::{Decision, Request, RequestKind, Turn};
use chamberlain_sdk::{Code, Failure, Result, fake};
use serde_json::{Value, json};

use crate::family;

const MINUTE: u64 = 60_000;

fn call(action: &str, input: Value) -> Result<Value> {
    fake::call(family, &format!("schedule.{action}"), input)
}

/// The clock starts at midnight UTC.
fn create(mut input: Value) -> Value {
    for (name, value) in [
        ("name", "task"),
        ("prompt", "work"),
        ("model", "p/m"),
        ("timezone", "UTC"),
    ] {
        if input[name].is_null() {
            input[name] = value.into();
        }
    }
    json!({"taskId": call("create", input).unwrap()["task"]["id"]})
}

fn with(task: &Value, more: Value) -> Value {
    task.as_object()
        .unwrap()
        .clone()
        .into_iter()
        .chain(more.as_object().unwrap().clone())
        .collect()
}

/// Has the next `session.create` succeed, with a turn that runs.
fn expect_dispatch() {
    fake::with(|host| {
        let session = host.add_session("run");
        session.turn = Turn::Running;
        let created = json!({"sessionId": session.info.id});
        host.action_results.push_back(Ok(created));
    });
}

fn set_turn(session: &str, turn: Turn) {
    fake::with(|host| host.sessions.get_mut(session).unwrap().turn = turn);
}

fn pass(milliseconds: u64) {
    fake::with(|host| host.now += milliseconds);
    fake::fire_wakeups(family).unwrap();
}

fn come_back_after(milliseconds: u64) {
    fake::with(|host| host.awake_since = host.now + milliseconds);
    pass(milliseconds);
}

fn statuses(task: &Value) -> Vec<String> {
    let runs = call("runs", with(task, json!({"limit": 1000}))).unwrap();
    runs["runs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run["status"].as_str().unwrap().to_owned())
        .collect()
}

fn listed() -> Value {
    call("list", json!({})).unwrap()
}

/// Has the run's session wait on one request.
fn ask(id: &str, kind: RequestKind) {
    let request = Request {
        id: id.into(),
        session_id: "ses_child".into(),
        kind,
        summary: "bash".into(),
        options: vec![],
    };
    set_turn("ses_1", Turn::Waiting(vec![request]));
    pass(1);
}

fn loop_text(prompt: &str) -> String {
    format!("---\nname: task\nschedule: @daily\nmodel: p/m\nenabled: true\n---\n{prompt}")
}

/// Writes the loop file and returns its task, which is the second in the list.
fn save_loop(text: &str) -> Value {
    fake::with(|host| host.files.insert(".agents/loops/a.md".into(), text.into()));
    call("sync-loops", json!({})).unwrap();
    listed()["tasks"][1].clone()
}

#[test]
fn a_run_follows_its_turn_and_never_overlaps_itself() {
    let task = create(json!({"cron": "* * * * *"}));
    expect_dispatch();
    pass(MINUTE);
    pass(MINUTE);
    assert_eq!(statuses(&task), ["skipped", "running"]);
    assert_eq!(listed()["tasks"][0]["state"]["lastStatus"], "running");
    assert_eq!(call("run", task.clone()).unwrap_err().code, Code::Conflict);

    set_turn("ses_1", Turn::Failed("no credit".into()));
    pass(1);
    assert_eq!(statuses(&task), ["skipped", "error"]);
    assert_eq!(
        listed()["tasks"][0]["state"]["lastError"],
        "the turn failed: no credit"
    );
}

#[test]
fn missed_slots_are_recorded_and_the_policy_says_what_follows() {
    let skipping = create(json!({"cron": "0 * * * *"}));
    let catching_up = create(json!({"cron": "0 * * * *", "missed": "run-once"}));
    let once = create(json!({"once": "2030-01-01", "time": "0:30"}));
    expect_dispatch();
    expect_dispatch();
    come_back_after(180 * MINUTE + 1);
    assert_eq!(statuses(&skipping), ["missed"; 3]);
    assert_eq!(statuses(&catching_up), ["running", "missed", "missed"]);
    assert_eq!(statuses(&once), ["running"]);
    assert_eq!(listed()["scheduler"]["enabledScheduledTasksCount"], 2);
}

#[test]
fn a_long_outage_leaves_a_bounded_record_that_says_so() {
    let task = create(json!({"cron": "* * * * * *"}));
    come_back_after(30 * 24 * 60 * MINUTE + 1);
    assert_eq!(statuses(&task), ["missed"; 51]);
    assert!(
        call("runs", task)
            .unwrap()
            .to_string()
            .contains("further missed slots")
    );
}

#[test]
fn an_edit_keeps_a_due_slot_and_a_toggle_records_it() {
    let edited = create(json!({"daily": "0:01"}));
    let toggled = create(json!({"daily": "0:01"}));
    fake::with(|host| host.now += MINUTE);
    call("update", with(&edited, json!({"prompt": "other"}))).unwrap();
    call("toggle", with(&toggled, json!({"disabled": true}))).unwrap();
    expect_dispatch();
    pass(0);
    assert_eq!(statuses(&edited), ["running"]);
    assert_eq!(statuses(&toggled), ["skipped"]);
}

#[test]
fn beyond_the_cap_a_slot_waits_for_room() {
    fake::with(|host| host.config.insert("maxRuns".into(), "1".into()));
    let first = create(json!({"daily": "0:01"}));
    let second = create(json!({"daily": "0:02"}));
    expect_dispatch();
    for _ in 0..20 {
        pass(MINUTE);
    }
    assert_eq!(statuses(&first).len(), 1);
    assert_eq!(statuses(&second).len(), 0);
    assert_eq!(call("run", second.clone()).unwrap_err().code, Code::Busy);

    set_turn("ses_1", Turn::Succeeded);
    expect_dispatch();
    pass(1000);
    pass(30_000);
    assert_eq!(statuses(&first), ["success"]);
    assert_eq!(statuses(&second), ["running"]);
}

#[test]
fn after_a_crash_a_claim_finds_its_session_and_starts_one_only_if_late_runs_are_wanted() {
    for (missed, action) in [("skip", "session.recall"), ("run-once", "session.create")] {
        let task = create(json!({"cron": "* * * * *", "missed": missed}));
        fake::with(|host| host.now += MINUTE);
        call("due", task.clone()).unwrap();
        call("toggle", with(&task, json!({"disabled": true}))).unwrap();
        let claim = fake::with(|host| String::from_utf8(host.storage["active"].clone()).unwrap());

        fake::with(|host| {
            host.action_results
                .push_back(Err(Failure::not_found("no session")))
        });
        come_back_after(1000);
        let (called, input) = fake::with(|host| host.invoked.pop().unwrap());
        assert_eq!(called, action);
        assert!(claim.contains(input["idempotencyKey"].as_str().unwrap()));
        assert_eq!(statuses(&task), ["interrupted"]);
    }
}

#[test]
fn a_run_is_aborted_at_its_limit() {
    let task = create(json!({"daily": "9:00", "runTimeout": 60}));
    expect_dispatch();
    call("run", task.clone()).unwrap();
    fake::with(|host| host.action_results.push_back(Ok(json!({}))));
    pass(MINUTE);
    assert_eq!(statuses(&task), ["timeout"]);
    let called = fake::with(|host| host.invoked[1].0.clone());
    assert_eq!(called, "session.abort");
}

#[test]
fn a_run_that_its_provider_held_up_says_so() {
    let task = create(json!({"daily": "9:00", "runTimeout": 60}));
    expect_dispatch();
    call("run", task.clone()).unwrap();
    fake::with(|host| {
        host.action_results.push_back(Ok(json!({})));
        for session in host.sessions.values_mut() {
            session.retry = Some(chamberlain_sdk::sessions::Retry {
                attempt: 3,
                message: "overloaded".to_owned(),
                next_at: 0,
            });
        }
    });
    pass(MINUTE);
    let runs = call("runs", task).unwrap().to_string();
    assert!(
        runs.contains("the provider kept failing: overloaded"),
        "{runs}"
    );
}

#[test]
fn only_a_task_that_no_agent_has_edited_approves() {
    let task = create(json!({"daily": "9:00", "approvePermissions": true}));
    expect_dispatch();
    call("run", task.clone()).unwrap();
    ask("first", RequestKind::Permission);
    ask("question", RequestKind::Question);
    fake::with(|host| host.caller = Caller::Agent("ses_9".into()));
    assert!(
        call("update", with(&task, json!({"prompt": "other"}))).unwrap()["warning"].is_string()
    );
    ask("second", RequestKind::Permission);
    let allowed = fake::with(|host| {
        Vec::from_iter(
            host.sessions["ses_1"]
                .replies
                .iter()
                .map(|(_, decision)| *decision == Decision::AllowOnce),
        )
    });
    assert_eq!(allowed, [true, false, false]);
}

#[test]
fn a_damaged_task_is_reported_and_harms_no_other() {
    create(json!({"daily": "9:00"}));
    fake::with(|host| {
        host.storage
            .insert("task/project/broken".into(), b"{".to_vec())
    });
    assert_eq!(listed()["tasks"].as_array().unwrap().len(), 1);
    assert_eq!(listed()["problems"][0]["taskId"], "broken");
    call("delete", json!({"taskId": "broken"})).unwrap();
    assert!(listed().get("problems").is_none());
}

#[test]
fn a_loop_file_keeps_its_last_good_version_and_its_toggle() {
    create(json!({"daily": "9:00"}));
    pass(1);
    let task = json!({"taskId": save_loop(&loop_text("one"))["id"]});
    call("toggle", with(&task, json!({"disabled": true}))).unwrap();

    let broken = save_loop("---\nname: task");
    assert_eq!(broken["execution"]["prompt"], "one");
    assert!(broken["loopError"].is_string());
    let mended = save_loop(&loop_text("three"));
    assert_eq!(mended["execution"]["prompt"], "three");
    assert_eq!(mended["enabled"], false);
    assert!(mended.get("loopError").is_none());
    assert_eq!(call("delete", task).unwrap_err().code, Code::InvalidInput);

    fake::with(|host| host.files.clear());
    call("sync-loops", json!({})).unwrap();
    assert_eq!(listed()["tasks"].as_array().unwrap().len(), 1);
    assert_eq!(save_loop(&loop_text("back"))["enabled"], false);
}

fn end_authority(name: &str) {
    let reason = format!("the token {name} was revoked");
    fake::with(|host| host.ended_authorities.insert(name.into(), reason));
    pass(0);
}

/// The authority with which the next daily slot starts its session.
fn next_runs_authority() -> String {
    expect_dispatch();
    pass(24 * 60 * MINUTE);
    let (session, authority) =
        fake::with(|host| (host.sessions.keys().last().cloned(), host.invoked_by.pop()));
    set_turn(&session.unwrap(), Turn::Succeeded);
    pass(0);
    authority.unwrap()
}

#[test]
fn a_task_runs_as_whoever_wrote_its_prompt() {
    let task = fake::acting_as("writer", || create(json!({"daily": "0:00"})));
    let update = |name, change| fake::acting_as(name, || call("update", with(&task, change)));

    update("retimer", json!({"cron": "0 0 * * *", "prompt": "work"})).unwrap();
    end_authority("retimer");
    assert_eq!(next_runs_authority(), "writer");

    update("rewriter", json!({"prompt": "other"})).unwrap();
    end_authority("writer");
    assert_eq!(next_runs_authority(), "rewriter");

    fake::with(|host| host.caller = Caller::Client("other".into()));
    update("other", json!({"agent": "build"})).unwrap();
    assert_eq!(next_runs_authority(), "rewriter and other");
}

#[test]
fn a_task_without_an_author_stays_the_operators_when_a_token_retimes_it() {
    call("sync-loops", json!({})).unwrap();
    let task = create(json!({"daily": "9:00"}));
    fake::with(|host| host.storage.retain(|key, _| !key.starts_with("author/")));
    fake::acting_as("ci", || {
        call("update", with(&task, json!({"daily": "0:00"})))
    })
    .unwrap();
    end_authority("ci");
    assert_eq!(next_runs_authority(), fake::OPERATOR);
}

#[test]
fn an_ended_authority_stops_its_task_and_run_until_the_operator_adopts_it() {
    let task = fake::acting_as("ci", || create(json!({"daily": "0:00"})));
    expect_dispatch();
    call("run", task.clone()).unwrap();
    fake::with(|host| host.action_results.push_back(Ok(json!({}))));
    end_authority("ci");

    assert_eq!(statuses(&task), ["interrupted"]);
    assert_eq!(
        fake::with(|host| host.invoked.pop().unwrap().0),
        "session.abort"
    );
    assert_eq!(
        listed()["tasks"][0]["state"]["disabledReason"],
        "the token ci was revoked"
    );
    for (action, input) in [("run", json!({})), ("toggle", json!({"disabled": false}))] {
        let refusal = call(action, with(&task, input)).unwrap_err();
        assert!(refusal.message.contains("schedule.adopt"), "{action}");
    }

    assert_eq!(call("adopt", task).unwrap()["enabled"], true);
    assert_eq!(next_runs_authority(), fake::OPERATOR);
}

#[test]
fn a_name_stands_for_an_id_while_it_is_the_only_one() {
    let task = create(json!({"daily": "9:00"}));
    let by_name = json!({"taskId": "task", "disabled": true});
    assert_eq!(
        call("toggle", by_name.clone()).unwrap()["task"]["id"],
        task["taskId"]
    );
    create(json!({"daily": "9:00"}));
    assert_eq!(call("toggle", by_name).unwrap_err().code, Code::Conflict);
}

#[test]
fn the_mornings_view_has_failures_first_and_nothing_older() {
    for (session, turn) in [
        ("ses_1", Turn::Failed("old".into())),
        ("ses_2", Turn::Failed("new".into())),
        ("ses_3", Turn::Succeeded),
    ] {
        let task = create(json!({"name": session, "daily": "9:00", "disabled": true}));
        expect_dispatch();
        call("run", task).unwrap();
        set_turn(session, turn);
        pass(0);
        pass(10 * 60 * MINUTE);
    }
    let runs = call("runs", json!({})).unwrap();
    assert_eq!(runs["total"], 2);
    assert_eq!(runs["runs"][0]["reason"], "the turn failed: new");
    assert_eq!(runs["runs"][1]["taskName"], "ses_3");
}

#[test]
fn with_confirm_only_the_text_that_was_approved_runs() {
    create(json!({"daily": "9:00"}));
    pass(1);
    fake::with(|host| host.confirms_loop_files = true);
    let waiting_digest = || {
        let problem = listed()["problems"][0]["error"]
            .as_str()
            .unwrap()
            .to_owned();
        json!({"digest": problem.rsplit(' ').next().unwrap().trim_end_matches('`')})
    };

    assert!(save_loop(&loop_text("one")).is_null());
    call("approve", waiting_digest()).unwrap();
    assert_eq!(save_loop(&loop_text("other"))["execution"]["prompt"], "one");

    let read = waiting_digest();
    save_loop(&loop_text("swapped since"));
    assert_eq!(call("approve", read).unwrap_err().code, Code::NotFound);
    assert_eq!(
        call("approve", waiting_digest()).unwrap()["task"]["execution"]["prompt"],
        "swapped since"
    );
}

#[test]
fn pages_hold_each_task_once() {
    for number in 0..4 {
        create(json!({"name": format!("task {number}"), "daily": "3:00"}));
    }
    let ids = |listing: &Value| {
        Vec::from_iter(
            listing["tasks"]
                .as_array()
                .unwrap()
                .iter()
                .map(|task| task["id"].to_string()),
        )
    };
    let first = call("list", json!({"limit": 2})).unwrap();
    let second = call("list", json!({"limit": 2, "cursor": first["nextCursor"]})).unwrap();
    assert_eq!(second.get("nextCursor"), None);
    let mut all = ids(&listed());
    all.sort();
    assert_eq!([ids(&first), ids(&second)].concat(), all);
}
