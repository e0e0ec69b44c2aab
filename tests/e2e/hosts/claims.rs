//! Work in the background runs once, whichever host dies or is paused.

use end_to_end::process::{self, Signal};

use super::*;

/// Has `holder` claim what `begin` sets going.
fn claimed_by(holder: &Server, other: &Server, begin: impl FnOnce()) {
    other.host_command("drain").ok();
    let keys = rogues_keys(holder);
    begin();
    until(|| rogues_keys(holder) > keys);
}

#[test]
fn a_holder_that_is_paused_past_its_lease_writes_nothing_more() {
    let [holder, other] = &Server::hosts(Line::Two, json!({}));
    holder.install_rogue("v1");
    // Each run of it writes a key at its start, and one at its end.
    claimed_by(holder, other, || {
        drop(rogue(holder, "wake-to-dawdle", "4000"))
    });
    process::signal(holder.pid(), Signal::STOP);
    other.host_command("resume").ok();
    until(|| other.as_host()["state"] == "up" && holder.as_host()["state"] == "down");
    until(|| rogues_keys(other) == 3);

    process::signal(holder.pid(), Signal::CONT);
    holder.until_host_is("up");
    pause(2000);
    assert_eq!(rogues_keys(holder), 3);
    assert_eq!(
        holder.shared_sql("SELECT count(*) FROM wakeups WHERE family = 'rogue'"),
        "0"
    );
}

#[test]
fn the_database_refuses_the_write_of_a_holder_that_does_not_know_of_its_loss() {
    let [holder] = &Server::hosts(Line::Two, json!({}));
    holder.install_rogue("v1");
    rogue(holder, "wake-to-dawdle", "3000");
    until(|| rogues_keys(holder) == 1);
    holder.shared_sql(
        "UPDATE leases SET fence = nextval('fences'), holder = 'other', expires_at = expires_at + 600000 \
         WHERE family = 'rogue'",
    );
    until(|| {
        holder
            .log()
            .contains("another host has taken this work over")
    });
    assert_eq!(rogues_keys(holder), 1);
}

#[test]
fn a_killed_holders_wakeup_runs_elsewhere_and_its_delivery_is_not_begun_again() {
    let [mut holder, other] = Server::hosts(Line::Two, json!({"jobs": {"enabled": true}}));
    holder.install_rogue("v1");
    let hook = holder.add_hook(
        "in --action rogue.do --project app",
        &json!({"what": "dawdle", "with": "20000"}),
    );
    claimed_by(&holder, &other, || {
        until(|| hook.deliver(&other, "1", "{}").0 == 202)
    });
    claimed_by(&holder, &other, || {
        drop(rogue(&holder, "wake-to-dawdle", "3000"))
    });
    holder.stop(Signal::KILL);
    other.host_command("resume").ok();

    assert_eq!(hook.deliver(&other, "1", "{}").1["status"], "repeat");
    assert_eq!(hook.newest_when(&other, "interrupted")["attempts"], 1);
    until(|| rogues_keys(&other) == 4);

    holder.start();
    let prompt = calling("job.complete", json!({"report": "once"}));
    let job = json!({"jobId": holder.ok("job.submit", json!({"prompt": prompt}))["jobId"]});
    until(|| other.ok("job.status", job.clone())["job"]["status"] == "completed");
    assert_eq!(
        column(&other.ok("session.list", json!({}))["sessions"], "id").len(),
        1
    );
    assert_eq!(rogues_keys(&holder), 4);
}

#[test]
fn a_rolling_restart_misses_no_slot_and_fails_no_call_to_the_other_host() {
    let [mut first, mut second] = Server::hosts(Line::Two, json!({}));
    let every_second = task(&first, json!({"cron": "* * * * * *", "prompt": "tick"}));
    let restart = |restarted: &mut Server, other: &Server| {
        let session = other.prompt("stays");
        let call_other = || {
            other.ok("session.list", json!({}));
            other.ok("session.status", session.clone());
            other.ok("schedule.list", json!({}));
        };
        under_load(&[(&call_other, 50)], || {
            assert!(restarted.stop(Signal::TERM));
            restarted.start();
            pause(2000);
        });
    };
    restart(&mut first, &second);
    restart(&mut second, &first);

    first.ok(
        "schedule.toggle",
        merged(&every_second, json!({"disabled": true})),
    );
    let runs = eventually(|| {
        Some(runs(&first, &every_second))
            .filter(|runs| !column(runs, "status").contains(&json!("running")))
    });
    assert!(
        !column(&runs, "status").contains(&json!("missed")),
        "{runs}"
    );
    let slots = column(&runs, "scheduledFor");
    assert!(
        slots
            .windows(2)
            .all(|pair| pair[0] == pair[1].as_u64().unwrap() + 1000),
        "{runs}"
    );
    let prompted = first.model.turns_about("tick").len() + second.model.turns_about("tick").len();
    let dispatched = column(&runs, "sessionId")
        .into_iter()
        .filter(Value::is_string)
        .count();
    assert!(
        (1..=dispatched).contains(&prompted),
        "{prompted} prompts for {runs}"
    );
}

#[test]
fn a_slot_runs_only_where_its_project_is() {
    let [with, without] = &Server::hosts(Line::Two, json!({}));
    without.settings(json!({"projects": []}));
    until(|| without.as_host()["differs"] != json!([]) || with.as_host()["differs"] != json!([]));
    let every_second = task(with, json!({"cron": "* * * * * *"}));
    until(|| with.model.turns_about("work").len() >= 3);
    assert!(without.model.turns_about("work").is_empty());
    assert_lacks(without.log(), "tried again");
    assert_lacks(runs(with, &every_second), "missed");
}
