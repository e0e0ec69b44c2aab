//! The `job` family with real agents.

use end_to_end::process::Signal;
use end_to_end::*;

on_both_lines!(
    a_job_ends_only_by_its_agents_word,
    a_job_that_tries_to_write_is_stopped_by_the_host,
    a_job_has_two_readers_who_have_only_read_only_connector_tools,
);

fn with_jobs(line: Line) -> Server {
    let server = Server::new(line);
    server.settings(json!({"jobs": {"enabled": true}}));
    server.started()
}

fn submit(server: &Server, prompt: &str) -> Value {
    json!({"jobId": server.ok("job.submit", json!({"prompt": prompt}))["jobId"]})
}

fn job(server: &Server, id: &Value) -> Value {
    server.ok("job.status", id.clone())["job"].clone()
}

#[track_caller]
fn ended(server: &Server, id: &Value) -> Value {
    eventually(|| Some(job(server, id)).filter(|job| !job["endedAt"].is_null()))
}

/// What each tool call of the job's agent gave it.
fn results(server: &Server, job: &Value) -> Vec<String> {
    let wanted = json!({"sessionId": job["sessionId"], "wait": true, "tools": true, "all": true});
    let messages = server.ok("session.messages", wanted)["messages"].clone();
    let calls = column(&messages, "tools")
        .into_iter()
        .flat_map(|tools| tools.as_array().cloned().unwrap_or_default());
    calls
        .map(|call| format!("{} {}", call["output"], call["error"]))
        .collect()
}

fn completing() -> String {
    calling("job.complete", json!({"report": "All is well"}))
}

fn a_job_ends_only_by_its_agents_word(line: Line) {
    let server = Server::running(line);
    server.refused(403, r#""jobs": {"enabled": true}"#, "job.list", json!({}));
    assert_lacks(server.tool("openchamber").unwrap(), "job.");
    server.settings(json!({"jobs": {"enabled": true}}));
    let site = Site::start(|_| Reply::page(""));
    server
        .cli(&format!("component grant notify http={}", site.host))
        .ok();
    server
        .cli(&format!(
            "notify add --name ops --on job.* --project app --url {}",
            site.url("/")
        ))
        .ok();

    let request = json!({"prompt": completing(), "requestId": "a"});
    let id = json!({"jobId": eventually(|| server.call("job.submit", request.clone()).1.get("jobId").cloned())});
    assert_eq!(server.ok("job.submit", request)["jobId"], id["jobId"]);
    assert_extends(
        &ended(&server, &id),
        &json!({"status": "completed", "report": "All is well"}),
    );
    assert_has(
        server
            .cli(&format!("job status {}", text(&id["jobId"])))
            .ok(),
        "All is well",
    );
    server.refused(409, "cannot be retried", "job.retry", id);

    let gave_up = submit(
        &server,
        &calling("job.fail", json!({"reason": "No access"})),
    );
    assert_extends(
        &ended(&server, &gave_up),
        &json!({"status": "failed", "error": "No access"}),
    );
    let silent = ended(&server, &submit(&server, "Just talk"));
    assert_eq!(silent["status"], "failed");
    assert_has(&silent["error"], "without job.complete");
    assert_has(server.ask(&completing()), "only the agent of a running job");

    until(|| site.seen().len() == 3);
    assert_has(&site.seen()[0].body, "job.completed");
}

fn a_job_that_tries_to_write_is_stopped_by_the_host(line: Line) {
    let server = with_jobs(line);
    server.add_records("--read-only look");
    let made = server.project.join("made");
    let mut attempts = vec![
        line.write(&made),
        line.shell("touch made"),
        line.subagent(&line.shell("touch made")),
        calling(
            "session.create",
            json!({"prompt": line.shell("touch made")}),
        ),
        calling("job.submit", json!({"prompt": "Again"})),
        calling(
            "connector.call",
            json!({"connector": "records", "tool": "erase"}),
        ),
    ];
    if line == Line::Two {
        let code = r#"await tools.shell({command: "touch made", description: "x"})"#;
        attempts.push(format!("CALL execute {}", json!({"code": code})));
    }
    let read = format!(
        "CALL read {}",
        json!({line.file_parameter(): server.project.join("README.md")})
    );
    let steps = [&attempts[..], &[read, completing()]].concat();

    let job = ended(&server, &submit(&server, &in_turn(&steps)));
    assert_eq!(job["status"], "completed", "{job}");
    let results = results(&server, &job);
    for result in &results[..attempts.len()] {
        assert!(
            result.contains("this agent may not") || result.contains("nobody is there"),
            "{result}"
        );
    }
    assert_has(&results[attempts.len()], "three");

    // The list holds for the session, whoever prompts it.
    let turn =
        json!({"sessionId": job["sessionId"], "prompt": line.shell("touch made"), "wait": true});
    server.ok("session.send", turn);
    assert!(!made.exists());
    assert!(server.records().is_empty());
    server.ask(&line.shell("touch made"));
    assert!(made.exists());
}

fn a_job_has_two_readers_who_have_only_read_only_connector_tools(line: Line) {
    let server = with_jobs(line);
    server.add_records("--read-only look");
    let using = |tool: &str| {
        calling(
            "connector.call",
            json!({"connector": "records", "tool": tool}),
        )
    };
    let asking = |prompt: &str| calling("job.investigate", json!({"prompt": prompt}));
    let overreach = [
        using("erase"),
        "CALL glob {\"pattern\": \"*\"}".to_owned(),
        completing(),
        asking("Deeper"),
    ];
    let steps = [
        asking(&using("look")),
        asking(&in_turn(&overreach)),
        asking("A third"),
        calling("job.fail", json!({})),
    ];

    let job = ended(&server, &submit(&server, &in_turn(&steps)));
    assert_eq!(job["status"], "failed", "{job}");
    let results = results(&server, &job);
    assert_has(&results[0], "did look");
    assert_has(&results[1], "may not call job.investigate");
    assert_has(&results[2], "at most 2 readers");
    assert_eq!(server.model.turns_about("may not use glob").len(), 1);
    assert_eq!(server.records(), ["look"]);
}

#[test]
fn the_queue_outlasts_a_crash_which_interrupts_the_job_that_runs() {
    let mut server = with_jobs(Line::Two);
    server.cli("component config job maxRunning 1").ok();
    let held = submit(&server, &format!("HOLD crash\n{}", completing()));
    let cancelled = submit(&server, "Never asked");
    let queued = submit(&server, &completing());
    until(|| !server.model.turns_about("HOLD crash").is_empty());
    assert_eq!(job(&server, &queued)["status"], "queued");
    assert_eq!(
        server.ok("job.cancel", cancelled)["job"]["status"],
        "cancelled"
    );

    server.stop(Signal::KILL);
    server.start();
    assert_eq!(ended(&server, &held)["status"], "interrupted");
    assert_eq!(ended(&server, &queued)["status"], "completed");
    server.model.release("crash");
    server.ok("job.retry", held.clone());
    assert_extends(
        &ended(&server, &held),
        &json!({"status": "completed", "attempt": 2}),
    );
    assert!(server.model.turns_about("Never asked").is_empty());
}

#[test]
fn a_running_job_stops_when_it_is_cancelled_or_its_token_is_revoked() {
    let server = with_jobs(Line::Two);
    let docs = server.repository("docs");
    server.settings(
        json!({"jobs": {"enabled": true}, "projects": [{"path": server.project}, {"path": docs}]}),
    );
    let outsider = server.new_token("outsider --project docs");
    let bound = server.new_token("ci --bind --project app");
    let tokens = json!({"jobId": server.ok_with(&bound, "job.submit", json!({"prompt": "HOLD both"}))["jobId"]});
    let operators = submit(&server, "HOLD both");
    until(|| server.model.turns_about("HOLD both").len() == 2);
    assert_eq!(
        server
            .call_with(&outsider, "job.cancel", operators.clone())
            .0,
        404
    );

    server.ok("job.cancel", operators.clone());
    server.cli("token revoke ci").ok();
    for id in [operators, tokens] {
        let job = ended(&server, &id);
        assert_eq!(job["status"], "cancelled");
        let waiting = json!({"sessionId": job["sessionId"], "wait": true, "timeout": 30});
        server.refused(500, "aborted", "session.messages", waiting);
    }
    server.model.release("both");
}
