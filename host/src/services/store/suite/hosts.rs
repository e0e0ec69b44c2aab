//! What the shared store must do for several hosts.

use super::*;

async fn join(store: &Postgres, id: &str, projects: &[&str], runtimes: u32, term: Duration) {
    let report = Report {
        phase: Phase::Serving,
        runtimes,
        awake_since: projects
            .iter()
            .map(|path| ((*path).to_owned(), 0))
            .collect(),
        ..Report::default()
    };
    store.join(id, "process", &report).await.unwrap();
    assert_eq!(store.report(id, "process", &report, term).await, Ok(true));
}

fn wake_with(name: &str, adjust: impl FnOnce(&mut Wakeup)) -> Change {
    let mut change = wake(name, 0, &Authority::of_home());
    if let Change::Wake(_, wakeup) = &mut change {
        adjust(wakeup);
    }
    change
}

#[tokio::test]
async fn a_wakeup_goes_to_its_own_host_or_to_one_that_takes_work_and_has_its_project() {
    let stores = Stores::postgres().await;
    let store = stores.ours.shared().unwrap();
    join(store, "a", &["/app"], 0, LONG).await;
    join(store, "b", &[], 0, LONG).await;
    let changes = vec![
        wake_with("free", |_| {}),
        wake_with("project", |wakeup| {
            wakeup.context.project = Some("/app".into())
        }),
        wake_with("timed", |wakeup| wakeup.host = Some("a".to_owned())),
        wake_with("waiting", |wakeup| {
            wakeup.host = Some("a".to_owned());
            wakeup.session = Some("ses_1".to_owned());
        }),
    ];
    assert_eq!(stores.commit(changes).await, Ok(Committed::Yes));
    let due_for = async |host| {
        let due = store.due_wakeups("f", host, 9).await.unwrap();
        let mut names = Vec::from_iter(due.pending.into_iter().map(|pending| pending.name));
        names.sort();
        names
    };
    assert_eq!(due_for("a").await, ["free", "project", "timed", "waiting"]);
    assert_eq!(due_for("b").await, ["free"]);

    store.set_draining("a", true).await.unwrap();
    assert_eq!(due_for("a").await, ["timed", "waiting"]);
    assert_eq!(store.remove_host("a").await, Ok(None));

    join(store, "a", &["/app"], 0, Duration::ZERO).await;
    assert_eq!(due_for("b").await, ["free", "timed"]);
    assert_eq!(store.remove_host("a").await, Ok(Some(0)));
    assert_eq!(due_for("b").await, ["free", "timed", "waiting"]);
    assert_eq!(
        store.report("a", "process", &Report::default(), LONG).await,
        Ok(false)
    );
}

#[tokio::test]
async fn a_new_user_goes_to_the_fewest_runtimes_and_stays_there() {
    let store = SharedDatabase::new().open().await;
    join(&store, "busy", &[], 5, LONG).await;
    join(&store, "calm", &[], 2, LONG).await;
    join(&store, "down", &[], 0, Duration::ZERO).await;
    join(&store, "drained", &[], 0, LONG).await;
    store.set_draining("drained", true).await.unwrap();
    store
        .execute("INSERT INTO users VALUES ('1', 'first', '{}')", &[])
        .await
        .unwrap();

    let calm = store.hosts().await.unwrap()[1].number;
    for preferred in [None, Some("busy")] {
        store.place_user("1", preferred).await.unwrap();
        assert_eq!(store.host_of_user("1").await, Ok(Some(calm)));
    }
}

#[tokio::test]
async fn a_turn_lasts_as_long_as_its_work() {
    let store = SharedDatabase::new().open().await;
    let term = Duration::from_secs(2);
    let is_free = async || store.claim("work", "other", term).await.unwrap().is_some();
    let slow_work = async {
        tokio::time::sleep(term * 3 / 2).await;
        is_free().await
    };
    assert_eq!(store.in_turn("work", term, slow_work).await, Ok(false));
    assert!(is_free().await);
}

#[tokio::test]
async fn another_key_and_a_newer_schema_are_refused() {
    let database = SharedDatabase::new();
    let store = database.open().await;
    let other_key = database.folder.path().join("other");
    std::fs::write(&other_key, "b".repeat(64)).unwrap();
    let refusal = async |key_file| {
        Postgres::open(&database.url, key_file)
            .await
            .err()
            .unwrap()
            .to_string()
    };
    assert!(
        refusal(Some(&other_key))
            .await
            .contains("is not that of the database")
    );
    assert!(refusal(None).await.contains("needs CHAMBERLAIN_KEY_FILE"));

    store
        .execute("UPDATE schema_version SET value = 99", &[])
        .await
        .unwrap();
    assert!(
        refusal(Some(&other_key))
            .await
            .contains("schema version 99")
    );
}
