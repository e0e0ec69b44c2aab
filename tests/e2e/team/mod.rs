//! A server with users: real runtimes under bubblewrap, a real issuer and real nginx.

mod accounts;
mod approvals;
mod confinement;
mod issuer;
mod knowledge;
mod limits;
mod models;
mod network;
mod ownership;
mod start_up;
mod workspaces;

use std::sync::OnceLock;

use end_to_end::{Server, Value, json};

/// For tests that change nothing that another would notice.
fn shared() -> &'static Server {
    static SERVER: OnceLock<Server> = OnceLock::new();
    SERVER.get_or_init(|| {
        let settings = json!({"agentMemoryToolEnabled": true, "users": {"maxTurns": 50}});
        let server = Server::for_team(settings).started();
        server.tie_to_this_process();
        server
    })
}

/// The input of `schedule.create` for a task that is never due.
fn task(name: &str, prompt: &str) -> Value {
    json!({"name": name, "prompt": prompt, "model": "team/chat", "once": "2099-01-01", "time": "9:00"})
}
