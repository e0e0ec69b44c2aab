//! How long a sender waits for a hook's answer, which comes once the delivery is on the disk.

use std::io::Write;

use end_to_end::*;

use crate::{milliseconds, percentile, report};

const DELIVERIES: usize = 500;
/// GitHub's `pull_request` event is about this large.
const BODY_BYTES: usize = 25_000;

pub(crate) fn measure() {
    let server = Server::running(Line::Two);
    let words = "in --action projects.list --project app --per-minute 100000";
    let hook = server.add_hook(words, &json!({}));
    let mut file = std::fs::File::create(server.root.join("baseline")).unwrap();
    let padding = "x".repeat(BODY_BYTES);
    let mut answers = Vec::new();
    let mut writes = Vec::new();
    for number in 0..DELIVERIES {
        let body = json!({"number": number, "padding": padding}).to_string();
        answers.push(milliseconds(|| {
            let (_, answer) = hook.deliver(&server, &number.to_string(), &body);
            assert_eq!(answer["status"], "queued");
        }));
        writes.push(milliseconds(|| {
            file.write_all(body.as_bytes()).unwrap();
            file.sync_all().unwrap();
        }));
    }
    let [median, slowest] = [0.5, 0.99].map(|share| percentile(answers.clone(), share));
    report(
        "A hook's answer to a signed request of 25 KB, on a new connection",
        format!("{median:.1} ms, p99 {slowest:.1} ms"),
        format!("{:.1} ms to write and sync it", percentile(writes, 0.5)),
        "under 20 ms",
        slowest < 20.0,
    );
}
