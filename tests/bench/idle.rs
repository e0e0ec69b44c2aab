//! What an idle server holds: after a first start, after a later one, and after load.

use end_to_end::process::{self, Signal};
use end_to_end::*;

use crate::calls::requests_per_second;
use crate::{Connection, median, report};

/// Longer than a server waits before it gives memory back.
const REST_MS: u64 = 4000;

/// The built-ins' timers fire this often, and each maps some of the program's pages for a moment.
const TIMER_SECONDS: usize = 15;

/// Its usual resident megabytes, once it has rested.
pub(crate) fn idle_memory(server: &Server) -> f64 {
    pause(REST_MS);
    median(TIMER_SECONDS, || {
        pause(1000);
        process::memory(server.pid())
    })
}

pub(crate) fn measure() {
    let mut server = Server::new(Line::Two);
    std::fs::remove_dir_all(server.home.join("cache")).unwrap();
    server.start();
    report_idle(&server, "after a first start, which compiles", "");
    server.stop(Signal::TERM);

    server.start();
    let guardian = process::memory(process::descendants(server.pid())[0]);
    let beside = format!("; {guardian:.0} MB for OpenCode's guardian process");
    report_idle(&server, "after a later start", &beside);

    let loaded = load(&server);
    let during = format!("; {loaded:.0} MB during the load");
    report_idle(&server, "after load", &during);
    first_call_after_rest(&server);
}

fn report_idle(server: &Server, when: &str, more: &str) {
    let resident = idle_memory(server);
    let anonymous = process::anonymous_memory(server.pid());
    report(
        &format!("Idle memory {when}"),
        format!("{resident:.0} MB"),
        format!("{anonymous:.0} MB of it anonymous{more}"),
        "under 25 MB",
        resident < 25.0,
    );
}

/// Quick calls of three families, then 200 waits at once. Returns the memory at their height.
fn load(server: &Server) -> f64 {
    for action in ["projects.list", "schedule.list", "session.list"] {
        requests_per_second(server, &server.raw_call(action, json!({})));
    }
    let wait = merged(&server.prompt("HOLD load\n"), json!({"wait": true}));
    let mut waits =
        [(); 200].map(|()| Connection::to_action(server, "session.messages", wait.clone()));
    waits.iter_mut().for_each(Connection::send);
    pause(3000);
    let loaded = process::memory(server.pid());
    server.model.release("load");
    waits.iter_mut().for_each(Connection::receive);
    loaded
}

fn first_call_after_rest(server: &Server) {
    let mut connection = Connection::to_action(server, "projects.list", json!({}));
    let first = median(5, || {
        pause(REST_MS);
        connection.time()
    });
    let later = median(1001, || connection.time());
    report(
        "The first `projects.list` after idling",
        format!("{first:.1} ms"),
        format!("{later:.2} ms for the next ones"),
        "under 10 ms",
        first < 10.0,
    );
}
