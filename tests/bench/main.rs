//! `make bench`: measures a release build with its default limits, grants and audit.
//! It prints a Markdown table, with each figure beside a baseline from the same run.

mod calls;
mod components;
mod console;
mod growth;
mod hooks;
mod hosts;
mod idle;
mod knowledge;
mod languages;
mod mcp;
mod metrics;
mod released;
mod streams;
mod team;
mod timed;
mod waits;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Instant;

use end_to_end::{Server, Value, chosen_parts};

const PARTS: [(&str, fn()); 19] = [
    ("calls", calls::measure),
    ("released", released::measure),
    ("idle", idle::measure),
    ("metrics", metrics::measure),
    ("hooks", hooks::measure),
    ("turns", waits::turn_ends),
    ("waits", waits::crowds),
    ("streams", streams::measure),
    ("growth", growth::measure),
    ("components", components::measure),
    ("languages", languages::measure),
    ("tasks", timed::tasks),
    ("crowd", timed::crowd),
    ("mcp", mcp::measure),
    ("team", team::measure),
    ("hosts", hosts::measure),
    ("knowledge", knowledge::measure),
    ("console", console::measure),
    ("capture", timed::capture),
];

fn main() {
    let filter = std::env::args().nth(1).unwrap_or_default();
    let parts = chosen_parts(&PARTS, &filter);
    println!("| Work | Measured | Baseline | Target | Met |\n|---|---|---|---|---|");
    for measure in parts {
        measure();
    }
}

fn report(work: &str, measured: String, baseline: String, target: &str, is_met: bool) {
    println!(
        "| {work} | {measured} | {baseline} | {target} | {} |",
        if is_met { "yes" } else { "**no**" }
    );
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let began = Instant::now();
    work();
    began.elapsed().as_secs_f64() * 1000.0
}

fn percentile(mut samples: Vec<f64>, share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * share).round() as usize]
}

fn median(rounds: usize, sample: impl FnMut() -> f64) -> f64 {
    percentile(std::iter::repeat_with(sample).take(rounds).collect(), 0.5)
}

/// The median of each of two figures that were sampled together.
fn medians(samples: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|index| percentile(samples.iter().map(|sample| sample[index]).collect(), 0.5))
}

/// A kept-alive connection. It does as little as it can, since it shares the cores with the server.
struct Connection {
    stream: BufReader<TcpStream>,
    request: String,
    body: Vec<u8>,
}

impl Connection {
    fn new(server: &Server, request: String) -> Self {
        Self {
            stream: BufReader::new(server.connect()),
            request,
            body: Vec::new(),
        }
    }

    fn to_action(server: &Server, action: &str, input: Value) -> Self {
        Self::new(server, server.raw_call(action, input))
    }

    fn send(&mut self) {
        self.stream
            .get_mut()
            .write_all(self.request.as_bytes())
            .unwrap();
    }

    /// Anything but a 200 ends the benchmark.
    fn receive(&mut self) {
        let mut head = String::with_capacity(256);
        while self.stream.read_line(&mut head).unwrap() > 2 {}
        assert!(!head.is_empty(), "the server has closed the connection");
        self.body.clear();
        match head.split_once("content-length: ") {
            Some((_, rest)) => self.read_body(rest.split_once('\r').unwrap().0.parse().unwrap()),
            None => self.read_chunks(),
        }
        assert!(
            head.starts_with("HTTP/1.1 200"),
            "{}",
            String::from_utf8_lossy(&self.body)
        );
    }

    fn read_body(&mut self, length: u64) {
        let mut part = self.stream.by_ref().take(length);
        part.read_to_end(&mut self.body).unwrap();
    }

    fn read_chunks(&mut self) {
        loop {
            let mut line = String::new();
            self.stream.read_line(&mut line).unwrap();
            let length = u64::from_str_radix(line.trim(), 16).unwrap();
            self.read_body(length);
            self.stream.read_line(&mut line).unwrap();
            if length == 0 {
                return;
            }
        }
    }

    fn time(&mut self) -> f64 {
        milliseconds(|| {
            self.send();
            self.receive();
        })
    }
}
