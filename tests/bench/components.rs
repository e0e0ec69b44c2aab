//! What a stock component's call costs, and what many installed components do.

use end_to_end::process::Signal;
use end_to_end::*;

use crate::calls::first_action;
use crate::idle::idle_memory;
use crate::{Connection, median, medians, report};

const INSTALLED: usize = 200;

pub(crate) fn measure() {
    stock_call();
    many_installed();
}

fn stock_call() {
    let server = Server::new(Line::Two);
    let file = component("stock");
    server
        .cli(&format!(
            "component add {} --name tools --yes",
            file.display()
        ))
        .ok();
    server.install_rogue("v1");
    let server = server.started();
    // Both may work in a directory, so the host resolves one for each.
    let mut stock = Connection::to_action(&server, "tools.area", json!({"sides": [1, 2]}));
    let mut native = Connection::to_action(&server, "rogue.do", json!({"what": "version"}));
    let rounds: Vec<_> = (0..5000).map(|_| [stock.time(), native.time()]).collect();
    let [stock, native] = medians(&rounds).map(|milliseconds| milliseconds * 1000.0);
    report(
        "A stock component's call over HTTP",
        format!("{stock:.0} µs, {:.2} times", stock / native),
        format!("{native:.0} µs for a native one's"),
        "at most 1.5 times",
        stock <= 1.5 * native,
    );
}

/// The milliseconds to its first answer, and its megabytes when idle.
fn start_and_idle(server: &mut Server) -> (f64, f64) {
    server.start();
    let megabytes = idle_memory(server);
    server.stop(Signal::TERM);
    (median(9, || first_action(server)), megabytes)
}

fn many_installed() {
    let mut server = Server::new(Line::Two);
    first_action(&mut server);
    let (bare_start, bare_memory) = start_and_idle(&mut server);
    let wasm = std::fs::read(component("stock")).unwrap();
    let file = server.root.join("numbered.wasm");
    for number in 0..INSTALLED {
        // An empty custom section with a name of its own makes it another file.
        let section = [&[0, 4, 3], format!("{number:03}").as_bytes()].concat();
        write(&file, [&wasm[..], &section].concat());
        server
            .cli(&format!(
                "component add {} --name tools-{number} --yes",
                file.display()
            ))
            .ok();
    }
    let (start, memory) = start_and_idle(&mut server);
    report(
        &format!("Idle memory with {INSTALLED} components installed"),
        format!("{:.0} MB more", memory - bare_memory),
        format!("{bare_memory:.0} MB with none"),
        "under 40 MB more",
        memory - bare_memory < 40.0,
    );
    report(
        &format!("Start to first action with {INSTALLED} components installed"),
        format!("{:.0} ms more", start - bare_start),
        format!("{bare_start:.0} ms with none"),
        "under 50 ms more",
        start - bare_start < 50.0,
    );
}
