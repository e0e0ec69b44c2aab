//! An idle server gives its instance pool back, and goes on as before.

use end_to_end::*;

#[test]
fn calls_and_limits_work_on_after_a_crowd_has_left() {
    let server = Server::new(Line::Two);
    server.install_rogue("v1");
    server.cli("component limit rogue cpu-seconds 1").ok();
    let server = server.started();
    let crowd_memory = std::thread::scope(|scope| {
        for _ in 0..200 {
            scope.spawn(|| server.ok("rogue.do", json!({"what": "sleep", "with": "2000"})));
        }
        pause(1500);
        process::anonymous_memory(server.pid())
    });
    until(|| process::anonymous_memory(server.pid()) < 0.75 * crowd_memory);

    assert_eq!(
        server.ok("rogue.do", json!({"what": "version"}))["result"],
        "v1"
    );
    assert_has(server.ok("projects.list", json!({})), "app");
    let (_, stopped) = server.call("rogue.do", json!({"what": "spin"}));
    assert_has(stopped, "cpu-seconds");
}
