//! A team's server with something on every page of the console. It is for `make demo-console`, for
//! `make screenshots`, and for the test that visits them all.

use serde_json::{Value, json};

use crate::{
    Line, Reply, Server, Site, calling, component, merged, reference_server, until, write,
};

pub const USERS: [&str; 2] = ["developer", "analyst"];

const RETRY: &str = "export function delay(attempt) {\n  return 1000;\n}\n";
const BACKOFF: &str = "const MAX_DELAY_MS = 30_000;\n\nexport function delay(attempt) {\n  \
                       return Math.min(250 * 2 ** attempt, MAX_DELAY_MS);\n}\n";
const BACKOFF_REPORT: &str = "`delay` waited one second whatever the attempt, so clients that \
    failed together also retried together. It now **doubles**, up to 30 seconds:\n\n\
    ```js\nreturn Math.min(250 * 2 ** attempt, MAX_DELAY_MS);\n```\n\n\
    | Attempt | Before | Now |\n|---|---|---|\n| 1 | 1 s | 0.5 s |\n| 4 | 1 s | 4 s |\n| 8 | 1 s | 30 s |";

pub struct Showcase {
    pub server: Server,
    /// The ids of sessions that have the most to show: the operator's, and the first user's.
    pub sessions: Value,
    _receiver: Site,
}

impl Showcase {
    pub fn start() -> Self {
        let mut server = Server::with_model_file(Line::Two);
        let on = json!({"enabled": true});
        server.settings(
            json!({"agentMemoryToolEnabled": true, "skills": on, "jobs": on, "learning": on}),
        );
        server.opencode["permission"] = json!({"bash": {"git push*": "ask"}});
        write(server.project.join("src/retry.js"), RETRY);
        server.git(&server.project, &["add", "."]);
        server.git(&server.project, &["commit", "-qm", "Retry failed requests"]);
        for name in USERS {
            server.add_user(name);
        }
        server.cli("project member add app developer").ok();
        let server = server.started();

        let receiver = Site::start(|_| Reply::new(200, "text/plain", ""));
        set_up(&server, &receiver);
        schedule(&server);
        share_knowledge(&server);
        let sessions = json!({"user": users_work(&server), "operator": operators_work(&server)});
        Self {
            server,
            sessions,
            _receiver: receiver,
        }
    }
}

fn saying(answer: &str) -> String {
    format!("SAY {}", json!(answer))
}

fn using(tool: &str, input: Value) -> String {
    format!("CALL {tool} {input}")
}

/// Teaches the model the prompt, and returns the input that sends it.
fn taught(server: &Server, prompt: &str, steps: &[String]) -> Value {
    server.model.teach(prompt, steps);
    json!({"prompt": prompt})
}

fn set_up(server: &Server, receiver: &Site) {
    for words in [
        format!(
            "component add {} --yes",
            component("example_digest").display()
        ),
        format!(
            "connector add tools --read-only echo -- {}",
            reference_server()
        ),
        format!("component grant notify http={}", receiver.host),
        format!(
            "notify add --name ops --url {} --format slack --on run.failed",
            receiver.url("/ops")
        ),
        "token create ci --project app --action session.* --bind --expires 30d".to_owned(),
    ] {
        server.cli(&words).ok();
    }
    let words = "pull-requests --action session.create --project app --when body.action=opened";
    let hook = server.add_hook(words, &json!({"title": "Review: {{body.title}}"}));
    for (id, action) in [("1", "labeled"), ("2", "opened")] {
        hook.deliver(
            server,
            id,
            json!({"action": action, "title": "Cache the price list"}),
        );
    }
    hook.newest_when(server, "succeeded");
}

fn schedule(server: &Server) {
    let fine = [saying("Nothing has changed since the last run.")];
    let failing = ["FAIL 400".to_owned()];
    let tasks: [(&str, &str, Value, &[&[String]]); 2] = [
        (
            "Check the dependencies",
            "List the dependencies that have a new release.",
            json!({"daily": "6:00"}),
            &[&fine, &fine, &failing, &fine],
        ),
        (
            "Draft the release notes",
            "Draft release notes from this week's commits.",
            json!({"weekly": "fri", "time": "16:00"}),
            &[&fine],
        ),
    ];
    for (name, prompt, timing, outcomes) in tasks {
        server.ok(
            "schedule.create",
            merged(&timing, json!({"name": name, "prompt": prompt})),
        );
        let task = json!({"taskId": name});
        for steps in outcomes {
            server.model.teach(prompt, steps);
            server.ok("schedule.run", task.clone());
            until(|| server.ok("schedule.runs", task.clone())["runs"][0]["status"] != "running");
        }
    }
}

fn share_knowledge(server: &Server) {
    let memory = json!({"title": "Releases leave on Fridays", "body": "Tag main after the review.", "scope": "project"});
    server.ok("memory.save", memory);
    let skill = json!({"name": "release-notes", "description": "When release notes are asked for"});
    let steps = "1. Read the commits since the last tag.\n2. Group them by what users notice.\n";
    server.ok("skill.save", merged(&skill, json!({"body": steps})));
    let proposed = format!("{steps}3. Put breaking changes first.\n");
    let user = server.user(USERS[0]);
    user.ok("skill.save", merged(&skill, json!({"body": proposed})));

    let prompt = "Where are failed requests retried?";
    let report = json!({"report": "In one place: `delay`, in **src/retry.js**."});
    let steps = [
        calling("job.complete", report),
        saying("I have reported it."),
    ];
    server.model.teach(prompt, &steps);
    let job = json!({"jobId": server.ok("job.submit", json!({"prompt": prompt}))["jobId"]});
    until(|| server.ok("job.status", job.clone())["job"]["status"] == "completed");
}

fn users_work(server: &Server) -> Value {
    let steps = [
        using(
            "write",
            json!({"path": "totals.csv", "content": "month,orders\nMay,412\nJune,468\n"}),
        ),
        saying("Orders rose by **14%** from May to June. The figures are in `totals.csv`."),
    ];
    let first = taught(server, "Sum up the orders by month.", &steps);
    let first = merged(
        &first,
        json!({"title": "Orders by month", "approval": "always", "wait": true}),
    );
    server.user(USERS[1]).session(first.clone());
    let user = server.user(USERS[0]).in_project();
    let session = user.session(first);

    let steps = [
        Line::Two.shell("wc -l totals.csv"),
        saying("It has a heading and two rows."),
    ];
    user.ok(
        "session.send",
        merged(&session, taught(server, "How long is that file?", &steps)),
    );
    user.pending_request(&session);

    // The relay has counted only today, and a chart needs more days.
    let earlier_days = "WITH RECURSIVE days (n) AS (SELECT 1 UNION SELECT n + 1 FROM days WHERE n < 13)
         INSERT INTO relayed
         SELECT user, date(day, -n || ' days'), model, requests, input, output, cost * (2 + n * 5 % 7)
         FROM days, relayed";
    server.sql(&server.home.join("chamberlain.db"), earlier_days);
    session["sessionId"].clone()
}

fn operators_work(server: &Server) -> Value {
    let endless = taught(
        server,
        "Move the tests to the new runner.",
        &["HOLD forever".to_owned()],
    );
    server.ok(
        "session.create",
        merged(
            &endless,
            json!({"title": "Move the tests to the new runner"}),
        ),
    );

    let steps = [
        using("read", json!({"path": "src/retry.js"})),
        using("write", json!({"path": "src/retry.js", "content": BACKOFF})),
        saying(BACKOFF_REPORT),
    ];
    let first = taught(
        server,
        "Retries flood the API after an outage. Find out why, and fix it.",
        &steps,
    );
    let first = merged(
        &first,
        json!({"title": "Back off between retries", "wait": true}),
    );
    let session = json!({"sessionId": server.ok("session.create", first)["sessionId"]});

    let steps = [
        Line::Two.shell("git push origin HEAD:backoff"),
        saying("This sample project has no remote, so nothing was pushed."),
    ];
    server.ok(
        "session.send",
        merged(
            &session,
            taught(server, "Good. Push it to a branch.", &steps),
        ),
    );
    until(|| server.ok("session.status", session.clone())["sessionStatus"]["type"] == "waiting");
    session["sessionId"].clone()
}
