//! Many kills in quick succession, on each store. OpenCode runs by itself, so that a server is back
//! at once and is often killed while it still recovers from the kill before.

use std::sync::RwLock;

use end_to_end::postgres::Postgres;
use end_to_end::*;

use crate::kill_and_start;
use crate::work::Work;

/// The longest that a server usually lives.
const SHORT_LIFE_MS: u64 = 400;
/// One life in this many is long enough for a whole turn.
const LONG_LIFE_EVERY: u64 = 20;
const LONG_LIFE_MS: u64 = 4000;

/// There are as many kills on each store as the other parts run seconds.
pub(crate) fn run(kills: u64, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    println!("{kills} kills on SQLite");
    kill_often(Server::new(Line::Two), kills, &mut random);

    println!("{kills} kills on PostgreSQL");
    let postgres = Postgres::running();
    let mut server = Server::new(Line::Two);
    server.use_database(&postgres.new_database());
    kill_often(server, kills, &mut random);
    assert_lacks(postgres.log(), "deadlock");
}

fn kill_often(mut server: Server, kills: u64, random: &mut fastrand::Rng) {
    let _opencode = Standalone::start(&mut server);
    server.install_rogue("v1");
    server.start();
    server.ask("warm up");
    let work = Work::begin(&server);
    let lock = RwLock::new(server);
    let server = || lock.read().unwrap();

    let workers: [(&(dyn Fn() + Sync), u64); 5] = [
        (&|| work.write(&server()), 5),
        (&|| work.converse(&server()), 500),
        (&|| work.follow_and_delete(&server()), 1000),
        (&|| work.deliver(&server()), 100),
        (&|| work.note_runs(&server()), 500),
    ];
    under_load(&workers, || {
        for kill in 0..kills {
            if kill.is_multiple_of(LONG_LIFE_EVERY) {
                pause(LONG_LIFE_MS);
            }
            pause(random.u64(..SHORT_LIFE_MS));
            kill_and_start(&lock);
        }
    });
    work.check(&[&server()]);
}
