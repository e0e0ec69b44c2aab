//! The console in a real Chromium. The steps are in `tests/console`.

use end_to_end::showcase::{Showcase, USERS};
use end_to_end::*;

on_both_lines!(a_session_is_started_followed_and_tidied);

fn a_session_is_started_followed_and_tidied(line: Line) {
    let mut server = Server::new(line);
    server.settings(json!({"projects": []}));
    server.opencode["permission"] = json!({"bash": {"*": "allow", "echo asked*": "ask"}});
    let site = Site::start(|_| Reply::page("<h1>A page</h1>"));
    let shell_tool = if line == Line::One { "bash" } else { "shell" };
    server.started().in_browser(
        "sessions",
        json!({"shellTool": shell_tool, "site": site.url("/")}),
    );
}

#[test]
fn every_page_is_usable_at_both_widths() {
    let Showcase {
        server, sessions, ..
    } = &Showcase::start();
    let token = server.user(USERS[0]).token;
    let pictures = std::env::var("CONSOLE_PICTURES").ok();
    server.in_browser(
        "every-page",
        json!({"sessions": sessions, "token": token, "pictures": pictures}),
    );
}

#[test]
fn people_sign_in_and_out() {
    let issuer = Issuer::start();
    let server = issuer.server(json!({})).started();
    server.in_browser("signing-in", json!({"issuer": issuer.url}));
    assert_has(server.log(), &format!("the console is at {}", server.url));
}

#[test]
fn a_user_works_apart_from_others() {
    let on = json!({"enabled": true});
    let server =
        Server::for_team(json!({"agentMemoryToolEnabled": true, "skills": on, "jobs": on}))
            .started();
    let [first, second] = ["first", "second"].map(|name| server.user(name).token);
    server.in_browser("user", json!({"first": first, "second": second}));
}

#[test]
fn a_strangers_component_is_installed_tried_and_set_up() {
    let server = Server::running(Line::Two);
    let files = json!({"rogue": server.rogue("v1"), "upgrade": server.rogue("v2"), "rich": component("rich")});
    server.in_browser("components", files);
}

#[test]
fn the_operator_runs_the_server() {
    let server = Server::with_model_file(Line::Two).started();
    let receiver = Site::start(|_| Reply::new(200, "text/plain", ""));
    let given =
        json!({"receiver": receiver.url("/secret-path"), "connector": records_server(&server)});
    server.in_browser("operating", given);
    until(|| receiver.seen().len() == 1);
}
