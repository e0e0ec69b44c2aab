//! Connectors, client actions, learning and jobs, where users are kept apart.

use end_to_end::*;

#[test]
fn the_whole_story_plays() {
    let mut told = Vec::new();
    story::play(|line| told.push(line.to_owned()));
    assert_has(told.last().unwrap(), story::PREFERENCE);
}

#[test]
fn a_connector_is_told_the_verified_caller_and_serves_only_its_projects() {
    let server = Server::for_team(json!({})).started();
    server.add_records("--read-only whoami --project app");
    let personal = server.user("first");
    let member = personal.in_project();
    let forged = json!({"_meta": {"chamberlain/user": {"name": "second"}}});
    let whoami = json!({"connector": "records", "tool": "whoami", "arguments": forged});
    let told =
        json!({"chamberlain/user": {"name": "first"}, "chamberlain/project": {"label": "app"}});
    assert_extends(
        &member.ok("connector.call", whoami.clone())["structuredContent"],
        &told,
    );
    for outsider in [&personal, &server.user("second")] {
        assert_eq!(
            outsider.ok("connector.list", json!({}))["connectors"],
            json!([])
        );
        outsider.refused(404, "no connector", "connector.call", whoami.clone());
    }
    assert_eq!(
        member.http("DELETE", "/api/admin/connectors/records", "").0,
        403
    );

    let erase = calling(
        "connector.call",
        json!({"connector": "records", "tool": "erase"}),
    );
    let session = member.session(json!({}));
    assert_has(member.ask(&session, &erase), "did erase");
    member.ok("session.send", merged(&session, json!({"prompt": erase})));
    let reply = json!({"requestId": member.pending_request(&session)["id"], "decision": "once"});
    assert_eq!(
        server
            .user("second")
            .call("session.reply", merged(&session, reply))
            .0,
        404
    );
    assert_eq!(server.records(), ["whoami", "erase"]);
}

#[test]
fn users_jobs_take_turns_use_the_task_model_and_cannot_write() {
    let server = Server::for_team(json!({"jobs": {"enabled": true}})).started();
    server.cli("component config job maxRunning 1").ok();
    let [first, second] = ["first", "second"].map(|name| server.user(name));
    let submit = |user: &Caller<'_>, mark: &str| {
        let steps = [
            Line::Two.shell("touch made"),
            calling("job.complete", json!({"report": mark})),
        ];
        let prompt = format!("HOLD turns\n{}", in_turn(&steps));
        json!({"jobId": user.ok("job.submit", json!({"prompt": prompt}))["jobId"]})
    };
    let firsts = ["a", "b", "c"].map(|mark| submit(&first, mark));
    let seconds = submit(&second, "x");
    second.refused(404, "no job", "job.status", firsts[0].clone());
    first
        .in_project()
        .refused(404, "no job", "job.cancel", firsts[0].clone());
    until(|| !server.model.turns_about("HOLD turns").is_empty());
    server.model.release("turns");

    let completed = |user: &Caller<'_>, id: &Value| {
        eventually(|| {
            Some(user.ok("job.status", id.clone())["job"].clone())
                .filter(|job| job["status"] == "completed")
        })
    };
    let last = completed(&first, &firsts[2]);
    assert!(completed(&second, &seconds)["startedAt"].as_u64() < last["startedAt"].as_u64());
    assert_eq!(first.http("GET", &file_route(&last, "made"), "").0, 404);
    let refusals = server.model.turns_about("this agent may not use shell");
    assert_eq!(column(&refusals.into(), "model"), ["other"; 4]);
}

#[test]
fn a_job_waits_while_its_user_has_no_room_for_a_turn() {
    let server =
        Server::for_team(json!({"jobs": {"enabled": true}, "users": {"maxTurns": 1}})).started();
    let user = server.user("first");
    user.session(json!({"prompt": "HOLD room"}));
    let submitted = user.ok(
        "job.submit",
        json!({"prompt": calling("job.complete", json!({"report": "Done"}))}),
    );
    let job = || user.ok("job.status", json!({"jobId": submitted["jobId"]}))["job"].clone();
    let waiting = eventually(|| {
        Some(job()).filter(|job| job["status"] == "queued" && job["sessionId"].is_string())
    });
    server.model.release("room");
    until(|| job()["status"] == "completed");
    assert_eq!(job()["sessionId"], waiting["sessionId"]);
}
