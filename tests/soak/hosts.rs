//! Three hosts on PostgreSQL, with a user. Each call goes to any host, as behind a load balancer,
//! while hosts are killed and paused and the database is restarted.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{RwLock, RwLockReadGuard};
use std::time::Duration;

use end_to_end::postgres::Postgres;
use end_to_end::process::{self, Signal};
use end_to_end::*;

use crate::work::{Work, begin_dripping};
use crate::{in_rounds, kill_and_start};

/// Longer than a lease.
const PAUSE_MS: u64 = 17_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    KillHost,
    PauseHost,
    RestartDatabase,
    CrashDatabase,
}

const ROUND: [Fault; 6] = [
    Fault::KillHost,
    Fault::KillHost,
    Fault::KillHost,
    Fault::PauseHost,
    Fault::RestartDatabase,
    Fault::CrashDatabase,
];

struct Hosts([RwLock<Server>; 3]);

pub(crate) fn run(seconds: u64, seed: u64) {
    let mut postgres = Postgres::running();
    let servers = Server::hosts_on(
        &postgres.new_database(),
        || Server::with_model_file(Line::Two),
        json!({}),
    );
    let first = &servers[0];
    first.install_rogue("v1");
    let user = first.add_user("first");
    let users_session = user.session(json!({}));
    let token = user.token;
    let work = Work::begin(first);
    let hosts = Hosts(servers.map(RwLock::new));

    let follow_elsewhere = || {
        let session = begin_dripping(&hosts.any());
        if let Some(session) = session {
            work.follow_and_delete_session(&hosts.any(), session);
        }
    };
    let was_user_answered = AtomicBool::new(false);
    let converse_as_user = || {
        if work.converse_as(&hosts.any(), &token, "session.send", users_session.clone()) {
            was_user_answered.store(true, Ordering::Relaxed);
        }
    };
    let workers: [(&(dyn Fn() + Sync), u64); 6] = [
        (&|| work.write(&hosts.any()), 20),
        (&|| work.converse(&hosts.any()), 1500),
        (&converse_as_user, 1500),
        (&follow_elsewhere, 1500),
        (&|| work.deliver(&hosts.any()), 300),
        (&|| work.note_runs(&hosts.any()), 500),
    ];
    let mut random = fastrand::Rng::with_seed(seed);
    let mut victims = random.fork();
    let inject = |fault| hosts.inject(fault, victims.usize(..3), &mut postgres);
    let faults = under_load(&workers, || {
        in_rounds(&ROUND, &mut random, Duration::from_secs(seconds), inject)
    });
    println!("Three hosts on PostgreSQL: {faults:?}");

    let servers = hosts.0.map(|host| host.into_inner().unwrap());
    work.check(&servers.each_ref());
    assert!(
        was_user_answered.into_inner(),
        "no turn of the user was answered"
    );
    let missed = work.missed.lock().unwrap();
    assert!(
        missed.is_empty(),
        "slots were missed while a host was up: {missed:?}"
    );
    assert_lacks(postgres.log(), "deadlock");
}

impl Hosts {
    fn any(&self) -> RwLockReadGuard<'_, Server> {
        self.0[fastrand::usize(..3)].read().unwrap()
    }

    fn inject(&self, fault: Fault, victim: usize, postgres: &mut Postgres) {
        let pid = self.0[victim].read().unwrap().pid();
        match fault {
            Fault::KillHost => kill_and_start(&self.0[victim]),
            Fault::PauseHost => {
                process::signal(pid, Signal::STOP);
                pause(PAUSE_MS);
                process::signal(pid, Signal::CONT);
            }
            Fault::RestartDatabase | Fault::CrashDatabase => {
                postgres.stop(if fault == Fault::CrashDatabase {
                    "QUIT"
                } else {
                    "INT"
                });
                pause(2000);
                postgres.start(&[]);
            }
        }
        for host in &self.0 {
            let host = host.read().unwrap();
            until(|| host.get("/health").0 == 200);
            host.until_host_is("up");
        }
    }
}
