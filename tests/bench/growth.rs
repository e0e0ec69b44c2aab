//! Ten times the projects, tasks, sessions, messages and components.

use end_to_end::process::{self, Signal};
use end_to_end::*;

use crate::{Connection, median, report};

/// Linear is 10, and timing on a shared machine is not exact.
const LINEAR: f64 = 12.0;

pub(crate) fn measure() {
    compare(
        "`projects.list`, projects",
        &[100, 1000],
        ("projects.list", json!({})),
        |server, _, count| {
            server.settings(json!({"projects": (0..count).map(|number| json!({"path": server.root.join(number.to_string())})).collect::<Value>()}));
        },
    );
    let tasks = compare(
        "`schedule.list`, tasks",
        &[100, 1000, 10_000],
        ("schedule.list", json!({})),
        |server, from, to| {
            let execution = json!({"prompt": "Summarise the commits of the last day.", "providerID": "scripted", "modelID": "echo"});
            let task = |id: &usize| json!({"id": id.to_string(), "name": "Digest", "schedule": {"kind": "once", "date": "2099-01-01", "time": "9:00"}, "execution": execution});
            for batch in Vec::from_iter(from..to).chunks(500) {
                server.ok(
                    "schedule.import",
                    json!({"enable": true, "records": batch.iter().map(task).collect::<Value>().to_string()}),
                );
            }
        },
    );
    report(
        "`schedule.list` of 100 tasks",
        format!("{:.1} ms", tasks[1]),
        format!("{:.2} ms for none", tasks[0]),
        "under 5 ms",
        tasks[1] < 5.0,
    );
    compare(
        "`session.list`, sessions",
        &[100, 1000],
        ("session.list", json!({"limit": 10_000, "withStatus": true})),
        |server, from, to| {
            (from..to).for_each(|_| drop(server.ok("session.create", json!({"title": "Session"}))));
        },
    );
    messages();
    components();
}

/// `grow` takes the server from one size to the next. Returns the time at size 0 and at each size.
fn compare(
    work: &str,
    sizes: &[usize],
    (action, input): (&str, Value),
    grow: impl Fn(&Server, usize, usize),
) -> Vec<f64> {
    let server = Server::running(Line::Two);
    let mut connection = Connection::to_action(&server, action, input);
    let (mut from, mut samples) = (0, vec![sample(&server, &mut connection)]);
    for size in sizes {
        grow(&server, std::mem::replace(&mut from, *size), *size);
        samples.push(sample(&server, &mut connection));
    }
    sizes
        .windows(2)
        .zip(samples[1..].windows(2))
        .for_each(|(sizes, samples)| row(work, [sizes[0], sizes[1]], [samples[0], samples[1]]));
    samples.into_iter().map(|(time, _)| time).collect()
}

fn sample(server: &Server, connection: &mut Connection) -> (f64, f64) {
    pause(500);
    (
        median(31, || connection.time()),
        process::memory(server.pid()),
    )
}

fn row(work: &str, sizes: [usize; 2], [small, large]: [(f64, f64); 2]) {
    let shown =
        |size: usize, (time, memory): (f64, f64)| format!("{size}: {time:.1} ms, {memory:.0} MB");
    report(
        work,
        shown(sizes[1], large),
        shown(sizes[0], small),
        "linear",
        large.0 <= LINEAR * small.0 && large.1 <= LINEAR * small.1,
    );
}

fn messages() {
    let server = Server::running(Line::Two);
    let session =
        json!({"sessionId": server.ok("session.create", json!({"title": "Long"}))["sessionId"]});
    let mut connection = Connection::to_action(
        &server,
        "session.messages",
        merged(&session, json!({"all": true})),
    );
    let samples = [20, 180].map(|turns| {
        (0..turns).for_each(|_| {
            drop(server.ok(
                "session.send",
                merged(&session, json!({"prompt": "Go on.", "wait": true})),
            ))
        });
        sample(&server, &mut connection)
    });
    row("`session.messages`, messages", [40, 400], samples);
}

fn components() {
    let mut server = Server::new(Line::Two);
    let samples = [0..5, 5..50].map(|numbers| {
        numbers.for_each(|number| {
            drop(
                server
                    .cli(&format!(
                        "component add {} --yes",
                        server.rogue(&format!("{number:02}"))
                    ))
                    .ok(),
            )
        });
        server.start();
        let memory = process::memory(server.pid());
        server.stop(Signal::TERM);
        (
            median(5, || crate::calls::first_action(&mut server)),
            memory,
        )
    });
    row("Start to first action, added components", [5, 50], samples);
}
