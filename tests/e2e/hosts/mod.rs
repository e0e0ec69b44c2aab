//! Several hosts on one real PostgreSQL.

mod claims;
mod database;
mod operating;
mod sessions;
mod users;

use end_to_end::*;

/// As soon as that host has loaded it.
fn rogue(server: &Server, what: &str, with: &str) -> Value {
    until(|| server.call("rogue.do", json!({"what": "version"})).0 == 200);
    server.ok("rogue.do", json!({"what": what, "with": with}))["result"].clone()
}

fn rogues_keys(server: &Server) -> usize {
    rogue(server, "keys", "").as_array().unwrap().len()
}

fn task(server: &Server, input: Value) -> Value {
    let task = json!({"name": "task", "prompt": "work", "model": "scripted/echo"});
    json!({"taskId": server.ok("schedule.create", merged(&task, input))["task"]["id"]})
}

fn runs(server: &Server, task: &Value) -> Value {
    server.ok("schedule.runs", merged(task, json!({"limit": 100})))["runs"].clone()
}

fn turn(session: &Value, prompt: &str) -> Value {
    merged(
        session,
        json!({"prompt": prompt, "wait": true, "lastAssistant": true}),
    )
}
