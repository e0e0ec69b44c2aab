//! `make soak`: mixed calls, upgrades and due tasks while things are killed, cut and filled.
//!
//! The seed picks the faults and their order. The first half runs a managed OpenCode, and the
//! second attaches to the other line. A full disk is played by a file size limit, which fails every
//! write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, RwLock};
use std::time::{Duration, Instant};

use end_to_end::process::{self, Signal};
use end_to_end::*;

const TASK_PROMPT: &str = "SLEEP 700\nscheduled work";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillServer,
    KillOpenCode,
    KillChromium,
    CutEvents,
    FillDisk,
}

struct Soak {
    server: RwLock<Server>,
    attached: Option<Standalone>,
    site: Site,
    task: Value,
    versions: [String; 2],
    next_key: AtomicUsize,
    answered: AtomicUsize,
    acknowledged: Mutex<BTreeSet<String>>,
    /// When each slot's run began.
    slots: Mutex<BTreeMap<u64, u64>>,
}

fn number_argument(index: usize) -> u64 {
    std::env::args()
        .nth(index)
        .and_then(|number| number.parse().ok())
        .expect("usage: soak SECONDS SEED")
}

fn kill_descendants(pid: u32, name: &str) {
    for child in process::named(pid, name) {
        process::signal(child, Signal::KILL);
    }
}

fn main() {
    let seconds = number_argument(1);
    let seed = number_argument(2);
    let lines = if seed % 2 == 1 {
        [Line::One, Line::Two]
    } else {
        [Line::Two, Line::One]
    };
    let mut random = fastrand::Rng::with_seed(seed);
    for (line, is_attached) in lines.into_iter().zip([false, true]) {
        let soak = Soak::start(line, is_attached);
        let faults =
            soak.under_load(|| soak.inject_faults(&mut random, Duration::from_secs(seconds) / 2));
        println!(
            "OpenCode {line:?}, {}: {faults:?}",
            if is_attached { "attached" } else { "managed" }
        );
        soak.check_flatness(seconds / 20 + 5);
        soak.check_and_stop();
    }
}

impl Soak {
    fn start(line: Line, is_attached: bool) -> Self {
        let mut server = Server::new(line);
        let attached = is_attached.then(|| Standalone::start(&mut server));
        server.prelude = "trap '' XFSZ";
        let versions =
            ["v1", "v2"].map(|variant| format!("component add {} --yes", server.rogue(variant)));
        for add in &versions {
            server.cli(add).ok();
        }
        server.start();
        let task = server.ok(
            "schedule.create",
            json!({
                "name": "soak",
                "prompt": TASK_PROMPT,
                "model": "scripted/echo",
                "cron": "*/2 * * * * *",
            }),
        );
        let site = Site::start(|_| Reply::page("<h1>Soak</h1>"));
        let task = json!({"taskId": task["task"]["id"]});
        Self {
            server: RwLock::new(server),
            attached,
            site,
            task,
            versions,
            next_key: AtomicUsize::default(),
            answered: AtomicUsize::default(),
            acknowledged: Mutex::default(),
            slots: Mutex::default(),
        }
    }

    fn under_load<T>(&self, during: impl FnOnce() -> T) -> T {
        type Work = fn(&Soak, &Server);
        let workers: [(Work, u64); 5] = [
            (Self::write, 20),
            (Self::converse, 500),
            (Self::browse, 1000),
            (Self::upgrade, 2000),
            (Self::note_runs, 500),
        ];
        let is_over = &AtomicBool::new(false);
        std::thread::scope(|scope| {
            for (work, rest) in workers {
                scope.spawn(move || {
                    while !is_over.load(Ordering::Relaxed) {
                        work(self, &self.server.read().unwrap());
                        pause(rest);
                    }
                });
            }
            let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(during));
            is_over.store(true, Ordering::Relaxed);
            outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn write(&self, server: &Server) {
        let key = format!("key-{}", self.next_key.fetch_add(1, Ordering::Relaxed));
        let (status, _) = server.call("rogue.do", json!({"what": "put", "with": key}));
        if status == 200 {
            self.acknowledged.lock().unwrap().insert(key);
        }
    }

    /// A wait may fail, and must never give another turn's answer.
    fn converse(&self, server: &Server) {
        let prompt = format!("turn {}", fastrand::u64(..));
        let input = json!({
            "title": "turn",
            "prompt": prompt,
            "wait": true,
            "timeout": 30,
            "lastAssistant": true,
        });
        if let (200, result) = server.call("session.create", input) {
            assert_eq!(
                result["lastAssistantMessage"]["text"],
                format!("ECHO {prompt}")
            );
            self.answered.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn browse(&self, server: &Server) {
        if let (200, saved) = server.call("browser.capture", json!({"url": self.site.url("/")})) {
            let path = server.project.join(text(&saved["path"]));
            assert!(
                std::fs::read(&path).unwrap().ends_with(b"IEND\xaeB`\x82"),
                "an acknowledged capture is not whole"
            );
            std::fs::remove_file(path).unwrap();
        }
    }

    fn upgrade(&self, server: &Server) {
        server.cli(&self.versions[fastrand::usize(..2)]).ok();
    }

    fn note_runs(&self, server: &Server) {
        let (_, listed) = server.call("schedule.runs", merged(&self.task, json!({"limit": 100})));
        for run in listed["runs"].as_array().into_iter().flatten() {
            let Some(slot) = run["scheduledFor"].as_u64() else {
                continue;
            };
            let Some(began) = run["startedAt"].as_u64() else {
                continue;
            };
            assert_eq!(
                *self.slots.lock().unwrap().entry(slot).or_insert(began),
                began,
                "a slot was claimed twice"
            );
        }
    }

    /// In shuffled rounds, so that even a short run has each fault.
    fn inject_faults(
        &self,
        random: &mut fastrand::Rng,
        length: Duration,
    ) -> BTreeMap<Fault, usize> {
        let began = Instant::now();
        let mut counts = BTreeMap::new();
        let mut round = [
            Fault::KillServer,
            Fault::KillChromium,
            Fault::FillDisk,
            if self.attached.is_some() {
                Fault::CutEvents
            } else {
                Fault::KillOpenCode
            },
        ];
        while began.elapsed() < length {
            random.shuffle(&mut round);
            for fault in round {
                pause(random.u64(1000..6000));
                self.inject(fault);
                *counts.entry(fault).or_default() += 1;
                until(|| self.server.read().unwrap().get("/health").0 == 200);
            }
        }
        counts
    }

    fn inject(&self, fault: Fault) {
        let pid = self.server.read().unwrap().pid();
        match fault {
            Fault::KillOpenCode => kill_descendants(pid, "opencode"),
            Fault::KillChromium => kill_descendants(pid, "chrom"),
            Fault::CutEvents => {
                if let Some(opencode) = &self.attached {
                    opencode.cut_events(false);
                }
            }
            Fault::FillDisk => {
                process::limit_file_size(pid, Some(0));
                pause(2500);
                process::limit_file_size(pid, None);
            }
            Fault::KillServer => {
                let children = process::descendants(pid);
                process::signal(pid, Signal::KILL);
                let mut server = self.server.write().unwrap();
                server.stop(Signal::KILL);
                until(|| !children.iter().copied().any(process::is_alive));
                server.start();
            }
        }
    }

    /// The same load three times, in one life of the server. The first only warms it up.
    fn check_flatness(&self, seconds: u64) {
        let [_, before, after] = [(); 3].map(|()| {
            self.under_load(|| pause(seconds * 1000));
            let pid = self.server.read().unwrap().pid();
            // The task goes on, so the lowest of several readings counts.
            let readings = [(); 10].map(|()| {
                pause(500);
                (process::memory(pid), process::descriptors(pid))
            });
            readings
                .into_iter()
                .reduce(|low, next| (low.0.min(next.0), low.1.min(next.1)))
                .unwrap()
        });
        println!(
            "  memory {:.0} MB, then {:.0} MB; descriptors {}, then {}",
            before.0, after.0, before.1, after.1
        );
        assert!(
            after.0 < before.0 * 1.15 && after.1 <= before.1 + 8,
            "memory or descriptors grow"
        );
    }

    fn check_and_stop(&self) {
        let mut server = self.server.write().unwrap();
        server.ok(
            "schedule.toggle",
            merged(&self.task, json!({"disabled": true})),
        );
        until(|| server.ok("schedule.status", json!({}))["runningScheduledTasksCount"] == 0);
        assert_lacks(
            server.ok("schedule.runs", merged(&self.task, json!({"limit": 1000}))),
            "\"running\"",
        );
        self.note_runs(&server);

        let stored = server.ok("rogue.do", json!({"what": "keys"}));
        let stored: BTreeSet<String> = stored["result"]
            .as_array()
            .unwrap()
            .iter()
            .map(|key| text(key).to_owned())
            .collect();
        let acknowledged = self.acknowledged.lock().unwrap();
        let slots = self.slots.lock().unwrap().len();
        assert!(
            acknowledged.is_subset(&stored),
            "an acknowledged write is lost"
        );
        let prompted = server.model.turns_about(TASK_PROMPT).len();
        let answered = self.answered.load(Ordering::Relaxed);
        assert!(prompted <= slots, "{prompted} prompts for {slots} slots");
        assert!(
            prompted > 0 && answered > 0 && !acknowledged.is_empty(),
            "nothing got done"
        );

        let children = process::descendants(server.pid());
        assert!(
            server.stop(Signal::TERM) && !children.into_iter().any(process::is_alive),
            "a child is left"
        );
        println!(
            "  {} acknowledged writes kept, {answered} turns answered, \
             {slots} slots claimed, {prompted} prompted",
            acknowledged.len()
        );
    }
}
