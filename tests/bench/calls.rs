//! What one call and one start cost.

use std::time::{Duration, Instant};

use end_to_end::process::Signal;
use end_to_end::*;

use crate::{Connection, median, medians, milliseconds, percentile, report};

pub(crate) fn measure() {
    let mut server = Server::new(Line::Two);
    start(&mut server);
    server.start();
    pause(3000);
    throughput(&server);
    let cli = time_cli(&server, "projects --json");
    let version = time_cli(&server, "--version");
    report(
        "`chamberlain projects --json`, whole process",
        format!("{cli:.1} ms"),
        format!("{version:.1} ms for `--version`"),
        "under 15 ms",
        cli < 15.0,
    );
    beside_spinners(&server);
}

fn time_cli(server: &Server, words: &str) -> f64 {
    median(200, || milliseconds(|| drop(server.cli(words).ok())))
}

/// From the launch to the answer, while OpenCode starts beside it.
pub(crate) fn first_action(server: &mut Server) -> f64 {
    let time = milliseconds(|| {
        server.launch();
        server.ok("projects.list", json!({}));
    });
    server.stop(Signal::TERM);
    time
}

fn start(server: &mut Server) {
    std::fs::remove_dir_all(server.home.join("cache")).unwrap();
    let cold = first_action(server);
    server.start();
    server.stop(Signal::TERM);
    let warm = median(9, || first_action(server));
    report(
        "Start to first action served, warm cache",
        format!("{warm:.0} ms"),
        format!("{cold:.0} ms with no cache"),
        "under 100 ms",
        warm < 100.0,
    );
}

pub(crate) fn requests_per_second(server: &Server, request: &str) -> f64 {
    rate_of(|| Connection::new(server, request.to_owned()))
}

/// Over 16 of those connections, for two seconds.
pub(crate) fn rate_of(connect: impl Fn() -> Connection) -> f64 {
    let connections = [(); 16].map(|()| connect());
    let end = Instant::now() + Duration::from_secs(2);
    let load = |mut connection: Connection| {
        std::iter::repeat_with(|| connection.time())
            .take_while(|_| Instant::now() < end)
            .count()
    };
    let answered: usize = std::thread::scope(|scope| {
        let threads = connections.map(|connection| scope.spawn(move || load(connection)));
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .sum()
    });
    answered as f64 / 2.0
}

fn throughput(server: &Server) {
    let health_request = "GET /health HTTP/1.1\r\nhost: test\r\n\r\n";
    let list_request = server.raw_call("projects.list", json!({}));
    let rounds = [(); 3].map(|()| {
        [
            requests_per_second(server, health_request),
            requests_per_second(server, &list_request),
        ]
    });
    let [health, list] = medians(&rounds);
    let share = 100.0 * list / health;
    report(
        "`projects.list` over HTTP, 16 connections",
        format!("{list:.0}/s, {share:.0}%"),
        format!("{health:.0}/s for `/health`"),
        "at least 25%",
        share >= 25.0,
    );
}

fn beside_spinners(server: &Server) {
    server.install_rogue("v1");
    let mut connection = Connection::to_action(server, "projects.list", json!({}));
    let mut p99 = || percentile((0..500).map(|_| connection.time()).collect(), 0.99);
    let alone = p99();
    let mut spinners = [(); 8].map(|()| server.begin("rogue.do", json!({"what": "spin"})));
    pause(300);
    let crowded = p99();
    let still_spins = |spinner: &mut std::net::TcpStream| {
        spinner.set_nonblocking(true).is_ok() && spinner.peek(&mut [0]).is_err()
    };
    assert!(
        spinners.iter_mut().all(still_spins),
        "a spinner ended before the measurement did"
    );
    report(
        "`projects.list` while 8 calls spin",
        format!("p99 {crowded:.1} ms"),
        format!("p99 {alone:.2} ms alone"),
        "under 50 ms",
        crowded < 50.0,
    );
}
