//! How soon Chromium shows the console's first page, a long session and long lists.

use end_to_end::*;

use crate::report;
use crate::team::copy_session;

const TURNS: usize = 1000;
const SESSIONS: usize = 10_000;

pub(crate) fn measure() {
    let server = Server::for_team(json!({})).started();
    let operator = server.caller(&server.token());
    let session =
        json!({"sessionId": server.ok("session.create", json!({"title": "Long"}))["sessionId"]});
    let say = |prompt: &str| {
        server.ok(
            "session.send",
            merged(&session, json!({"prompt": prompt, "wait": true})),
        )
    };
    let address = format!("/sessions/{}", text(&session["sessionId"]));

    say("The end");
    first_page(&operator);
    let short = open(&operator, &address, "ECHO The end").0;
    for _ in 2..TURNS {
        say("Go on.");
    }
    say("The real end");
    let long = open(&operator, &address, "ECHO The real end").0;
    within_a_second(
        "a session of 2,000 messages",
        long,
        format!("{short:.0} ms for one of 2"),
    );

    list(&operator, "the operator's", || {
        for _ in 1..SESSIONS {
            server.ok("session.create", json!({"title": "Long"}));
        }
    });
    let user = server.user("second");
    user.session(json!({"title": "Long"}));
    list(&user, "a user's", || copy_session(&server, 1..SESSIONS));
}

/// The milliseconds until the page shows that text, and the bytes that were sent for it.
fn open(caller: &Caller<'_>, address: &str, shows: &str) -> (f64, f64) {
    let given = json!({"token": caller.token, "address": address, "shows": shows});
    let figures: Value = caller.server.in_browser("speed", given).parse().unwrap();
    (
        figures["milliseconds"].as_f64().unwrap(),
        figures["bytes"].as_f64().unwrap(),
    )
}

fn first_page(operator: &Caller<'_>) {
    let (time, bytes) = open(operator, "/", "Long");
    let (frame, _) = open(operator, "/no-such-page", "No such page");
    report(
        "The console's first page, with its data",
        format!("{time:.0} ms, {:.0} KB", bytes / 1000.0),
        format!("{frame:.0} ms for the frame alone"),
        "under 300 ms and 150 KB",
        time < 300.0 && bytes < 150_000.0,
    );
}

fn list(caller: &Caller<'_>, whose: &str, grow: impl FnOnce()) {
    let short = open(caller, "/sessions", "Long").0;
    grow();
    let long = open(caller, "/sessions", "Next page").0;
    within_a_second(
        &format!("{whose} 10,000 sessions"),
        long,
        format!("{short:.0} ms for 1"),
    );
}

fn within_a_second(what: &str, time: f64, baseline: String) {
    report(
        &format!("The console opens {what}"),
        format!("{time:.0} ms"),
        baseline,
        "under 1 s",
        time < 1000.0,
    );
}
