//! Ten times the projects, tasks, sessions, messages and components.

use end_to_end::process::{self, Signal};
use end_to_end::*;

use crate::{Connection, median, report};

/// Linear is 10, and timing on a shared machine is not exact.
const LINEAR: f64 = 12.0;
/// A smaller growth cannot be told from none.
const NOISE: Sample = Sample {
    milliseconds: 0.2,
    megabytes: 2.0,
};

pub(crate) fn measure() {
    compare(
        "`projects.list`, projects",
        &[100, 1000],
        ("projects.list", json!({})),
        add_projects,
    );
    let tasks = compare(
        "`schedule.list`, tasks",
        &[100, 1000, 10_000],
        ("schedule.list", json!({})),
        add_tasks,
    );
    report(
        "`schedule.list` of 100 tasks",
        format!("{:.1} ms", tasks[1]),
        format!("{:.2} ms for none", tasks[0]),
        "under 5 ms",
        tasks[1] < 5.0,
    );
    page_of_tasks();
    compare(
        "`session.list`, sessions",
        &[100, 1000],
        ("session.list", json!({"limit": 10_000, "withStatus": true})),
        add_sessions,
    );
    messages();
    components();
}

fn page_of_tasks() {
    let server = Server::running(Line::Two);
    let [few, many] = [(0, 100), (100, 10_000)].map(|(from, to)| {
        add_tasks(&server, from, to);
        let mut connection = Connection::to_action(&server, "schedule.list", json!({"limit": 100}));
        median(200, || connection.time())
    });
    report(
        "A page of 100 from `schedule.list`, among 10,000 tasks",
        format!("{many:.1} ms"),
        format!("{few:.1} ms among 100"),
        "under 5 ms",
        many < 5.0,
    );
}

fn add_projects(server: &Server, _from: usize, to: usize) {
    let projects: Value = (0..to)
        .map(|number| json!({"path": server.root.join(number.to_string())}))
        .collect();
    server.settings(json!({"projects": projects}));
}

fn add_tasks(server: &Server, from: usize, to: usize) {
    for batch in Vec::from_iter(from..to).chunks(500) {
        let records: Value = batch.iter().copied().map(task_record).collect();
        server.ok(
            "schedule.import",
            json!({"enable": true, "records": records.to_string()}),
        );
    }
}

fn task_record(id: usize) -> Value {
    json!({
        "id": id.to_string(),
        "name": "Digest",
        "schedule": {"kind": "once", "date": "2099-01-01", "time": "9:00"},
        "execution": {
            "prompt": "Summarise the commits of the last day.",
            "providerID": "scripted",
            "modelID": "echo",
        },
    })
}

fn add_sessions(server: &Server, from: usize, to: usize) {
    for _ in from..to {
        server.ok("session.create", json!({"title": "Session"}));
    }
}

#[derive(Clone, Copy)]
struct Sample {
    milliseconds: f64,
    megabytes: f64,
}

/// `grow` takes the server from one size to the next. Returns the time at size 0 and at each size.
fn compare(
    work: &str,
    sizes: &[usize],
    (action, input): (&str, Value),
    grow: impl Fn(&Server, usize, usize),
) -> Vec<f64> {
    let server = Server::running(Line::Two);
    let mut from = 0;
    let mut samples = vec![sample(&server, action, &input)];
    for &size in sizes {
        grow(&server, from, size);
        from = size;
        samples.push(sample(&server, action, &input));
    }
    for (sizes, pair) in sizes.windows(2).zip(samples[1..].windows(2)) {
        row(work, [sizes[0], sizes[1]], [samples[0], pair[0], pair[1]]);
    }
    samples.iter().map(|sample| sample.milliseconds).collect()
}

/// On a new connection, since the server closes one that was idle while it grew.
fn sample(server: &Server, action: &str, input: &Value) -> Sample {
    pause(500);
    let mut connection = Connection::to_action(server, action, input.clone());
    Sample {
        milliseconds: median(31, || connection.time()),
        megabytes: process::memory(server.pid()),
    }
}

fn cell(size: usize, sample: Sample) -> String {
    format!(
        "{size}: {:.1} ms, {:.0} MB",
        sample.milliseconds, sample.megabytes
    )
}

/// What it takes at size 0 does not count, or it would hide the growth.
fn row(work: &str, sizes: [usize; 2], [empty, small, large]: [Sample; 3]) {
    let grows_linearly = |figure: fn(Sample) -> f64| {
        let first_growth = (figure(small) - figure(empty)).max(figure(NOISE));
        figure(large) - figure(empty) <= LINEAR * first_growth
    };
    let is_linear =
        grows_linearly(|sample| sample.milliseconds) && grows_linearly(|sample| sample.megabytes);
    report(
        work,
        cell(sizes[1], large),
        cell(sizes[0], small),
        "linear",
        is_linear,
    );
}

fn messages() {
    let server = Server::running(Line::Two);
    let session =
        json!({"sessionId": server.ok("session.create", json!({"title": "Long"}))["sessionId"]});
    let all = merged(&session, json!({"all": true}));
    let samples = [0, 20, 180].map(|turns| {
        for _ in 0..turns {
            server.ok(
                "session.send",
                merged(&session, json!({"prompt": "Go on.", "wait": true})),
            );
        }
        sample(&server, "session.messages", &all)
    });
    row("`session.messages`, messages", [40, 400], samples);
}

fn components() {
    let mut server = Server::new(Line::Two);
    let samples = [0..0, 0..5, 5..50].map(|numbers| {
        for number in numbers {
            server.install_rogue(&format!("{number:02}"));
        }
        server.start();
        let megabytes = process::memory(server.pid());
        server.stop(Signal::TERM);
        let milliseconds = median(5, || crate::calls::first_action(&mut server));
        Sample {
            milliseconds,
            megabytes,
        }
    });
    row("Start to first action, added components", [5, 50], samples);
}
