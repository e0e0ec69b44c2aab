//! One server on SQLite: mixed calls, upgrades and due tasks while things are killed, cut and filled.
//!
//! The first half runs a managed OpenCode, and the second attaches to the other line.

use std::sync::RwLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use end_to_end::process::{self, Signal};
use end_to_end::*;

use crate::disk::{self, Disk};
use crate::work::Work;
use crate::{in_rounds, kill_and_start};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillServer,
    KillOpenCode,
    KillChromium,
    CutEvents,
    FillDisk,
    /// By a file size limit. A full disk still takes writes to the blocks that a file has.
    FailWrites,
}

struct Soak {
    server: RwLock<Server>,
    attached: Option<Standalone>,
    /// It holds the server's home.
    disk: Disk,
    site: Site,
    versions: [String; 2],
    work: Work,
    captures: AtomicUsize,
}

fn kill_descendants(pid: u32, name: &str) {
    let children = eventually(|| Some(process::named(pid, name)).filter(|found| !found.is_empty()));
    for child in children {
        process::signal(child, Signal::KILL);
    }
}

pub(crate) fn run(seconds: u64, seed: u64) {
    if !disk::has_own_mounts() {
        return disk::run_with_own_mounts(seconds, seed, "alone");
    }
    let lines = if seed % 2 == 1 {
        [Line::One, Line::Two]
    } else {
        [Line::Two, Line::One]
    };
    let mut random = fastrand::Rng::with_seed(seed);
    for (line, is_attached) in lines.into_iter().zip([false, true]) {
        let soak = Soak::start(line, is_attached);
        let of_opencode = if is_attached {
            Fault::CutEvents
        } else {
            Fault::KillOpenCode
        };
        let round = [
            Fault::KillServer,
            Fault::KillChromium,
            Fault::FillDisk,
            Fault::FailWrites,
            of_opencode,
        ];
        let inject = |fault| {
            soak.inject(fault);
            until(|| soak.server.read().unwrap().get("/health").0 == 200);
        };
        let length = Duration::from_secs(seconds) / 2;
        let faults = soak.under_load(|| in_rounds(&round, &mut random, length, inject));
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
        let disk = Disk::mount();
        server.home = disk.take_in(&server.home);
        let attached = is_attached.then(|| Standalone::start(&mut server));
        server.prelude = "trap '' XFSZ";
        let versions =
            ["v1", "v2"].map(|variant| format!("component add {} --yes", server.rogue(variant)));
        for add in &versions {
            server.cli(add).ok();
        }
        server.start();
        Self {
            work: Work::begin(&server),
            server: RwLock::new(server),
            attached,
            disk,
            site: Site::start(|_| Reply::page("<h1>Soak</h1>")),
            versions,
            captures: AtomicUsize::default(),
        }
    }

    fn under_load<T>(&self, during: impl FnOnce() -> T) -> T {
        let server = || self.server.read().unwrap();
        let workers: [(&(dyn Fn() + Sync), u64); 7] = [
            (&|| self.work.write(&server()), 20),
            (&|| self.work.converse(&server()), 500),
            (&|| self.work.follow_and_delete(&server()), 1000),
            (&|| self.work.deliver(&server()), 300),
            (&|| self.work.note_runs(&server()), 500),
            (&|| self.browse(&server()), 1000),
            (&|| self.upgrade(&server()), 2000),
        ];
        under_load(&workers, during)
    }

    fn browse(&self, server: &Server) {
        if let (200, saved) = server.call("browser.capture", json!({"url": self.site.url("/")})) {
            let path = server.project.join(text(&saved["path"]));
            assert!(
                std::fs::read(&path).unwrap().ends_with(b"IEND\xaeB`\x82"),
                "an acknowledged capture is not whole"
            );
            std::fs::remove_file(path).unwrap();
            self.captures.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn upgrade(&self, server: &Server) {
        let printed = server.cli(&self.versions[fastrand::usize(..2)]);
        let names_full_disk = ["No space left", "disk is full"]
            .iter()
            .any(|cause| printed.err.contains(cause));
        if !names_full_disk {
            printed.ok();
        }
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
            Fault::FillDisk => self.disk.while_full(|| pause(2500)),
            Fault::FailWrites => {
                process::limit_file_size(pid, Some(0));
                pause(2500);
                process::limit_file_size(pid, None);
            }
            Fault::KillServer => kill_and_start(&self.server),
        }
    }

    /// The same load three times, in one life of the server. The first only warms it up.
    fn check_flatness(&self, seconds: u64) {
        let [_, before, after] = [(); 3].map(|()| {
            self.under_load(|| pause(seconds * 1000));
            self.read_at_rest()
        });
        println!(
            "  anonymous memory {:.0} MB, then {:.0} MB; descriptors {}, then {}",
            before.0, after.0, before.1, after.1
        );
        assert!(
            after.0 < before.0 + 6.0 && after.1 <= before.1 + 8,
            "memory or descriptors grow"
        );
    }

    /// Its anonymous memory and its descriptors, once it has given back what it can.
    fn read_at_rest(&self) -> (f64, usize) {
        let server = self.server.read().unwrap();
        self.work.stop_task(&server);
        // When it gives them back is up to the server, so the lowest of several readings counts.
        let readings = [(); 10].map(|()| {
            pause(500);
            let pid = server.pid();
            (process::anonymous_memory(pid), process::descriptors(pid))
        });
        self.work.resume_task(&server);
        readings
            .into_iter()
            .reduce(|low, next| (low.0.min(next.0), low.1.min(next.1)))
            .unwrap()
    }

    fn check_and_stop(&self) {
        let mut server = self.server.write().unwrap();
        self.work.check(&[&server]);
        assert_ne!(
            self.captures.load(Ordering::Relaxed),
            0,
            "no capture was made"
        );
        assert_ne!(
            self.work.heard.load(Ordering::Relaxed),
            0,
            "no stream had text"
        );
        let children = process::descendants(server.pid());
        assert!(
            server.stop(Signal::TERM) && !children.into_iter().any(process::is_alive),
            "a child is left"
        );
    }
}
