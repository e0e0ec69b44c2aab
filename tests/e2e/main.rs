//! End-to-end tests: the real binary, real components, both real OpenCode lines, and real Chromium.

/// Makes each named function of an OpenCode line a test on both.
macro_rules! on_both_lines {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            #[test]
            fn opencode_1() {
                super::$name(end_to_end::Line::One);
            }

            #[test]
            fn opencode_2() {
                super::$name(end_to_end::Line::Two);
            }
        }
    )*};
}

mod administration;
mod agent_tool;
mod authoring;
mod authority;
mod backup;
mod browser;
mod browser_apps;
mod browser_pages;
mod cli;
mod client_actions;
mod compatibility;
mod compatibility_in_use;
mod compatibility_team;
mod confined_shell;
mod connector_auth;
mod connectors;
mod console;
mod containment;
mod contract;
mod delegation;
mod distribution;
mod doctor;
mod files;
mod goals;
mod hooks;
mod hosts;
mod idling;
mod import;
mod installing;
mod jobs;
mod learning;
mod manual;
mod many_families;
mod mcp;
mod mcp_direct;
mod memory;
mod model_checks;
mod monitoring;
mod notices;
mod opencode_quirks;
mod outbound_http;
mod reporting;
mod resilience;
mod reviewing;
mod rich_actions;
mod schedule_faults;
mod schedule_options;
mod schedules;
mod serving;
mod sessions;
mod skills;
mod stock;
mod strangers;
mod streams;
mod team;
mod tidying;
mod tokens;
mod ways;
mod worktrees;

use std::sync::OnceLock;

use end_to_end::{Line, Server, json};

/// One server for each line, for tests that change nothing that another would notice.
fn shared(line: Line) -> &'static Server {
    static SERVERS: [OnceLock<Server>; 2] = [OnceLock::new(), OnceLock::new()];
    SERVERS[line as usize].get_or_init(|| {
        let mut server = Server::new(line);
        server.opencode["command"] = json!({
            "greet": {"template": "Greet $ARGUMENTS"},
            "log": {"template": "Log: !`echo $ARGUMENTS`"},
        });
        server.opencode["permission"] = json!({"bash": {"*": "allow", "echo asked*": "ask"}});
        server.settings(json!({
            "defaultModel": "scripted/echo",
            "defaultVariant": "high",
            "agentMemoryToolEnabled": true,
        }));
        server.start();
        server.tie_to_this_process();
        server
    })
}
