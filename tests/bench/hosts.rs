//! Three hosts on one PostgreSQL: wake-ups, forwarding, commits, and what reaches the database.

use std::time::{Duration, Instant};

use end_to_end::postgres::{self, Postgres};
use end_to_end::*;

use crate::{Connection, median, medians, milliseconds, report};

const WAKEUPS: usize = 10_000;
const USERS: usize = 10_000;

pub(crate) fn measure() {
    let postgres = Postgres::running();
    let hosts: [Server; 3] = Server::hosts_on(
        &postgres.new_database(),
        || Server::with_model_file(Line::Two),
        json!({}),
    );
    let [first, second, _] = &hosts;
    first.install_rogue("v1");
    for host in &hosts {
        until(|| host.call("rogue.do", json!({"what": "version"})).0 == 200);
    }
    pause(3000);

    forwarding(first, second);
    commit(first, &postgres);
    statements(first, second, &postgres);
    wakeups(first);
    changes(first, second);
}

fn forwarding(own: &Server, other: &Server) {
    let session = json!({"sessionId": own.ok("session.create", json!({}))["sessionId"]});
    let mut connections =
        [own, other].map(|host| Connection::to_action(host, "session.status", session.clone()));
    let samples = [(); 1000].map(|()| connections.each_mut().map(Connection::time));
    let [direct, forwarded] = medians(&samples);
    report(
        "`session.status` through another host",
        format!("{forwarded:.2} ms, {:.2} ms more", forwarded - direct),
        format!("{direct:.2} ms on its own host"),
        "under 2 ms more",
        forwarded - direct < 2.0,
    );
}

fn commit(server: &Server, postgres: &Postgres) {
    let inputs = [
        json!({"what": "put", "with": "key"}),
        json!({"what": "version"}),
    ];
    let mut connections = inputs.map(|input| Connection::to_action(server, "rogue.do", input));
    server.shared_sql("CREATE TABLE bare (key int PRIMARY KEY, value bytea)");
    let rounds = [(); 5].map(|()| {
        let [with, without] =
            medians(&[(); 500].map(|()| connections.each_mut().map(Connection::time)));
        [with - without, bare_transaction(server, postgres)]
    });
    let [commit, bare] = medians(&rounds);
    report(
        "A storage commit on PostgreSQL",
        format!("{commit:.2} ms, {:.1} times", commit / bare),
        format!("{bare:.2} ms for a bare transaction"),
        "at most 2 times",
        commit <= 2.0 * bare,
    );
}

/// In milliseconds, by pgbench.
fn bare_transaction(server: &Server, postgres: &Postgres) -> f64 {
    let script = postgres.folder.join("bare.sql");
    let put = "INSERT INTO chamberlain.bare VALUES (1, 'kept') ON CONFLICT (key) DO UPDATE SET value = 'kept'";
    write(&script, format!("BEGIN;\n{put};\nCOMMIT;\n"));
    let mut pgbench = postgres.command(postgres::program("pgbench"));
    pgbench.args([
        "--no-vacuum",
        "--protocol=prepared",
        "--transactions=500",
        "--file",
    ]);
    let printed = Printed::from(
        pgbench
            .arg(script)
            .arg(&server.env[DATABASE_VARIABLE])
            .output()
            .unwrap(),
    )
    .ok();
    let (_, rest) = printed.split_once("latency average = ").unwrap();
    rest.split(' ').next().unwrap().parse().unwrap()
}

fn statements(server: &Server, other: &Server, postgres: &Postgres) {
    let token = server.add_user("first").token;
    let user = other.caller(&token);
    until(|| user.me().0 == 200);
    let session = user.session(json!({}));
    user.ask(&session, "Warm up");
    let log_statements = |which| {
        server.shared_sql(&format!("ALTER SYSTEM SET log_statement = '{which}'"));
        server.shared_sql("SELECT pg_reload_conf()");
        pause(1000);
    };
    // How many times the work ran in five seconds, and how many statements that took.
    let count_during = |work: &mut dyn FnMut()| {
        let logged = || postgres.log().matches("LOG:  execute").count();
        let before = logged();
        let end = Instant::now() + Duration::from_secs(5);
        let times = std::iter::repeat_with(work)
            .take_while(|()| Instant::now() < end)
            .count();
        (times as f64 + 1.0, (logged() - before) as f64)
    };

    log_statements("all");
    let (_, idle) = count_during(&mut || pause(100));
    let mut connection = Connection::to_action(server, "projects.list", json!({}));
    let (calls, with_calls) = count_during(&mut || _ = connection.time());
    let (turns, with_turns) = count_during(&mut || _ = user.ask(&session, "Go on."));
    log_statements("none");

    report(
        "Statements of three hosts during `projects.list`",
        format!("{:.0}/s at {:.0} calls/s", with_calls / 5.0, calls / 5.0),
        format!("{:.0}/s when idle", idle / 5.0),
        "only the audit's batches more",
        (with_calls - idle) / 5.0 < 15.0,
    );
    let per_turn = (with_turns - idle) / turns;
    report(
        "Statements for a user's turn of one model call",
        format!("{per_turn:.0}"),
        format!("{:.1} turns/s, one after another", turns / 5.0),
        "under 50",
        per_turn < 50.0,
    );
}

/// Seconds from the commit that sets them until the last has run.
fn run_wakeups(server: &Server) -> f64 {
    let keys = || {
        server.ok("rogue.do", json!({"what": "keys"}))["result"]
            .as_array()
            .unwrap()
            .len()
    };
    let before = keys();
    let time = milliseconds(|| {
        server.ok(
            "rogue.do",
            json!({"what": "wake-many", "with": WAKEUPS.to_string()}),
        );
        until(|| {
            pause(450);
            keys() >= before + WAKEUPS
        });
    });
    pause(2000);
    assert_eq!(keys(), before + WAKEUPS, "a wake-up ran twice");
    time / 1000.0
}

fn wakeups(server: &Server) {
    let shared = run_wakeups(server);
    assert_eq!(
        server.shared_sql("SELECT count(*) FROM wakeups WHERE family = 'rogue'"),
        "0"
    );
    let alone = Server::running(Line::Two);
    alone.install_rogue("v1");
    report(
        "10,000 wake-ups due at once on three hosts, each run once",
        format!("{shared:.1} s"),
        format!("{:.1} s for one server on SQLite", run_wakeups(&alone)),
        "within 30 s",
        shared < 30.0,
    );
}

fn changes(server: &Server, other: &Server) {
    /// With no pause between them, since the time is measured.
    const MAX_POLLS: usize = 20_000;
    let revocation = || {
        let caller = other.caller(&server.new_token("brief"));
        until(|| caller.me().0 == 200);
        milliseconds(|| {
            let operator = server.caller(&server.token());
            let (status, body) = operator.http("DELETE", "/api/admin/tokens/brief", "");
            assert_eq!(status, 200, "{body}");
            let has_arrived = (0..MAX_POLLS).any(|_| caller.me().0 != 200);
            assert!(has_arrived, "the token still works");
        })
    };
    let few = median(9, revocation);
    let memory = process::memory(other.pid());
    let copies = format!("generate_series(1, {USERS}) AS number");
    server.shared_sql(&format!(
        "INSERT INTO users SELECT number, number,
            record::jsonb || jsonb_build_object('id', number::text, 'name', 'user' || number) FROM users, {copies};
        INSERT INTO tokens SELECT number,
            token::jsonb || jsonb_build_object('id', number::text, 'sha256', md5(number::text)) FROM tokens, {copies}"
    ));
    let many = median(9, revocation);
    report(
        "A revocation reaches another host, with 10,000 users",
        format!("{many:.0} ms, {:.0} MB", process::memory(other.pid())),
        format!("{few:.0} ms and {memory:.0} MB with one"),
        "within 1 s",
        many < 1000.0,
    );
}
