//! What every store must do. Each test has two connections to one store, as two processes would.

/// Makes each named function of [`Stores`] a test on both.
macro_rules! on_both_stores {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use crate::services::store::suite::Stores;

            #[tokio::test]
            async fn sqlite() {
                super::$name(Stores::sqlite().await).await;
            }

            #[tokio::test]
            async fn postgres() {
                super::$name(Stores::postgres().await).await;
            }
        }
    )*};
}

mod deliveries;
mod hosts;
#[expect(unreachable_pub, reason = "it is the end-to-end tests' too")]
#[path = "../../../../../tests/harness/postgres.rs"]
mod server;

use super::*;
use crate::base::failure::Code;
use crate::base::secret::Secret;
use crate::rules::policy::{Authority, Reach, TokenRef, UserRef};

on_both_stores!(
    a_failed_check_or_a_full_quota_writes_nothing,
    a_family_over_its_quota_can_shrink,
    a_scan_pages_within_its_prefix_space_and_family,
    nothing_commits_once_a_call_or_one_around_it_has_ended,
    a_claim_keeps_others_from_the_wakeup_and_from_its_successor,
    a_holder_that_lost_its_lease_can_neither_write_nor_settle,
    a_renewed_lease_holds_and_a_restarted_holder_takes_its_own_over,
    only_a_tokens_own_wakeups_are_advanced,
    a_change_that_rests_on_a_stale_read_is_not_applied,
    a_step_is_counted_once_and_outlasts_its_session,
    each_user_has_their_own_quota_sessions_and_usage_and_a_purge_takes_only_theirs,
    a_ticket_is_removed_once_and_goes_when_it_expires_or_its_owner_has_too_many,
    keys_and_names_may_be_long_and_may_hold_any_character,
    of_writers_that_race_for_a_key_one_wins_each_round,
);

const LONG: Duration = Duration::from_secs(60);

struct Stores {
    ours: Arc<dyn Store>,
    theirs: Arc<dyn Store>,
    _folder: tempfile::TempDir,
}

/// An empty database, and its key.
pub(crate) struct SharedDatabase {
    url: Secret,
    folder: tempfile::TempDir,
}

impl SharedDatabase {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("key"), "a".repeat(64)).unwrap();
        let url = Secret::new(server::Postgres::shared().new_database());
        Self { url, folder }
    }

    pub(crate) async fn open(&self) -> Postgres {
        Postgres::open(&self.url, Some(&self.folder.path().join("key")))
            .await
            .unwrap()
    }
}

impl Stores {
    async fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        Self {
            ours: open_sqlite(&path).await.unwrap(),
            theirs: open_sqlite(&path).await.unwrap(),
            _folder: folder,
        }
    }

    async fn postgres() -> Self {
        let database = SharedDatabase::new();
        let (ours, theirs) = tokio::join!(database.open(), database.open());
        Self {
            ours: Arc::new(ours),
            theirs: Arc::new(theirs),
            _folder: database.folder,
        }
    }
}

fn key_in(space: Space, name: &str) -> Key {
    let name = name.to_owned();
    Key { space, name }
}

fn key(name: &str) -> Key {
    key_in(Space::Operator, name)
}

fn put(name: &str, bytes: usize) -> Change {
    Change::Put(key(name), vec![0; bytes])
}

fn wake(name: &str, at: u64, authority: &Authority) -> Change {
    let wakeup = Wakeup {
        at,
        host: None,
        session: None,
        on_block: false,
        action: "f.a".to_owned(),
        input: serde_json::Value::Null,
        context: WakeupContext {
            directory: None,
            project: None,
            own_directories: Vec::new(),
            authority: authority.delegation(),
        },
    };
    Change::Wake(name.to_owned(), Box::new(wakeup))
}

impl Stores {
    async fn commit_under(
        &self,
        permit: &Arc<WritePermit>,
        changes: Vec<Change>,
    ) -> Result<Committed, Code> {
        let commit = Commit {
            changes,
            user_id: None,
            quota_bytes: 2000,
            permit: permit.clone(),
        };
        let committed = self.ours.commit("f", commit).await;
        committed.map_err(|failure| failure.code)
    }

    async fn commit(&self, changes: Vec<Change>) -> Result<Committed, Code> {
        self.commit_under(&WritePermit::new(None), changes).await
    }

    async fn set_due_wakeup(&self) -> WakeupId {
        let change = wake("w", 0, &Authority::of_home());
        assert_eq!(self.commit(vec![change]).await, Ok(Committed::Yes));
        self.due_for("us").await[0]
    }

    async fn due_for(&self, holder: &str) -> Vec<WakeupId> {
        let due = self.theirs.due_wakeups("f", holder, 9).await.unwrap();
        due.pending.iter().map(|pending| pending.id).collect()
    }
}

async fn a_failed_check_or_a_full_quota_writes_nothing(stores: Stores) {
    let checked = vec![put("a", 1), Change::Check(key("b"), Some(Vec::new()))];
    assert_eq!(stores.commit(checked).await, Err(Code::Conflict));
    let large = vec![put("a", 1), put("b", 2000)];
    assert_eq!(stores.commit(large).await, Ok(Committed::OverQuota));
    assert_eq!(stores.theirs.get("f", key("a")).await, Ok(None));
    assert_eq!(stores.theirs.stored_bytes("f", None).await, Ok(0));
}

async fn a_family_over_its_quota_can_shrink(stores: Stores) {
    assert_eq!(stores.commit(vec![put("a", 500)]).await, Ok(Committed::Yes));
    let smaller = Commit {
        changes: vec![put("a", 400)],
        user_id: None,
        quota_bytes: 100,
        permit: WritePermit::new(None),
    };
    assert_eq!(stores.ours.commit("f", smaller).await, Ok(Committed::Yes));
    assert_eq!(stores.theirs.stored_bytes("f", None).await, Ok(433));
}

async fn a_scan_pages_within_its_prefix_space_and_family(stores: Stores) {
    let mut changes = Vec::from(["a", "b/1", "b/2", "b/3", "c"].map(|name| put(name, 10)));
    changes.push(Change::Put(key_in(Space::Deployment, "b/4"), Vec::new()));
    assert_eq!(stores.commit(changes).await, Ok(Committed::Yes));
    let names = async |family, space, after: Option<&str>, max_bytes| {
        let scan = Scan {
            prefix: key_in(space, "b/"),
            after: after.map(str::to_owned),
            max_items: 9,
            max_bytes,
        };
        let items = stores.theirs.scan(family, scan).await.unwrap();
        Vec::from_iter(items.into_iter().map(|item| item.name))
    };
    assert_eq!(
        names("f", Space::Operator, Some("b/1"), 999).await,
        ["b/2", "b/3"]
    );
    assert_eq!(names("f", Space::Operator, None, 1).await, ["b/1"]);
    assert_eq!(names("f", Space::Deployment, None, 999).await, ["b/4"]);
    assert!(
        names("f", Space::Project("p".to_owned()), None, 999)
            .await
            .is_empty()
    );
    assert!(names("other", Space::Operator, None, 999).await.is_empty());
    assert_eq!(stores.theirs.measure("f", key("b/")).await, Ok(3 * 45));
}

async fn nothing_commits_once_a_call_or_one_around_it_has_ended(stores: Stores) {
    let outer = WritePermit::new(None);
    let timed_out = outer.nested();
    timed_out.withdraw().await;
    let refused = Err(Code::Unavailable);
    assert_eq!(
        stores.commit_under(&timed_out, vec![put("a", 1)]).await,
        refused
    );
    let sibling = outer.nested();
    assert_eq!(
        stores.commit_under(&sibling, vec![put("b", 1)]).await,
        Ok(Committed::Yes)
    );
    outer.withdraw().await;
    assert_eq!(
        stores.commit_under(&sibling, vec![put("a", 1)]).await,
        refused
    );
    assert_eq!(stores.theirs.get("f", key("a")).await, Ok(None));
}

async fn a_claim_keeps_others_from_the_wakeup_and_from_its_successor(stores: Stores) {
    let first = stores.set_due_wakeup().await;
    let claimed = stores.ours.claim_wakeup(first, "us", LONG).await;
    let lease = claimed.unwrap().unwrap();
    assert_eq!(
        stores.theirs.claim_wakeup(first, "them", LONG).await,
        Ok(None)
    );

    let second = stores.set_due_wakeup().await;
    assert!(stores.due_for("them").await.is_empty());
    assert_eq!(
        stores.theirs.claim_wakeup(second, "them", LONG).await,
        Ok(None)
    );
    assert_eq!(
        stores
            .ours
            .settle_wakeup(first, lease, Settlement::Done)
            .await,
        Ok(true)
    );
    assert_eq!(stores.due_for("them").await, [second]);
}

async fn a_holder_that_lost_its_lease_can_neither_write_nor_settle(stores: Stores) {
    let id = stores.set_due_wakeup().await;
    let claimed = stores.ours.claim_wakeup(id, "us", Duration::ZERO).await;
    let lost = claimed.unwrap().unwrap();
    let claimed = stores.theirs.claim_wakeup(id, "them", LONG).await;
    let taken = claimed.unwrap().unwrap();

    let permit = WritePermit::new(Some(lost)).nested();
    let written = stores.commit_under(&permit, vec![put("a", 1)]).await;
    assert_eq!(written, Err(Code::Unavailable));
    assert_eq!(stores.ours.renew(lost, LONG).await, Ok(false));
    assert_eq!(
        stores.ours.settle_wakeup(id, lost, Settlement::Done).await,
        Ok(false)
    );

    let retry = Settlement::RetryAfter(LONG);
    assert_eq!(
        stores.theirs.settle_wakeup(id, taken, retry).await,
        Ok(true)
    );
    assert_eq!(stores.ours.claim_wakeup(id, "us", LONG).await, Ok(None));
}

async fn a_renewed_lease_holds_and_a_restarted_holder_takes_its_own_over(stores: Stores) {
    let id = stores.set_due_wakeup().await;
    let claimed = stores.ours.claim_wakeup(id, "us", Duration::ZERO).await;
    let before = claimed.unwrap().unwrap();
    assert_eq!(stores.ours.renew(before, LONG).await, Ok(true));
    assert_eq!(stores.theirs.claim_wakeup(id, "them", LONG).await, Ok(None));
    assert!(
        stores
            .theirs
            .claim_wakeup(id, "us", LONG)
            .await
            .unwrap()
            .is_some()
    );
    assert_eq!(stores.ours.renew(before, LONG).await, Ok(false));
}

async fn only_a_tokens_own_wakeups_are_advanced(stores: Stores) {
    let token = TokenRef {
        id: "1".to_owned(),
        name: "ci".to_owned(),
    };
    let bound = Authority::of_token(token.clone(), Reach::EVERYTHING, true);
    let unbound = Authority::of_token(token.clone(), Reach::EVERYTHING, false);
    let changes = vec![wake("a", u64::MAX, &bound), wake("b", u64::MAX, &unbound)];
    assert_eq!(stores.commit(changes).await, Ok(Committed::Yes));
    assert_eq!(
        stores.theirs.bases_of_wakeups().await,
        Ok(vec![token.basis()])
    );
    stores
        .theirs
        .advance_wakeups_of(&token.basis())
        .await
        .unwrap();
    let due = stores.ours.due_wakeups("f", "us", 9).await.unwrap();
    assert_eq!(
        Vec::from_iter(due.pending.iter().map(|pending| &pending.name)),
        ["a"]
    );
}

async fn a_change_that_rests_on_a_stale_read_is_not_applied(stores: Stores) {
    let install = |family: &str| vec![Edit::PutInstallation(family.to_owned(), Box::default())];
    let read_at = stores.ours.generation().await.unwrap();
    assert_eq!(
        stores.theirs.reconfigure(read_at, install("a")).await,
        Ok(true)
    );
    assert_eq!(
        stores.ours.reconfigure(read_at, install("b")).await,
        Ok(false)
    );
    let configuration = stores.ours.configuration().await.unwrap();
    assert_eq!(Vec::from_iter(configuration.installations.keys()), ["a"]);

    let record = SessionRecord::OPERATORS;
    assert_eq!(
        stores
            .theirs
            .replace_session("s", None, record.clone())
            .await,
        Ok(true)
    );
    assert_eq!(
        stores.ours.replace_session("s", None, record).await,
        Ok(false)
    );
    assert_eq!(
        stores.ours.sealing_key().await,
        stores.theirs.sealing_key().await
    );
}

async fn a_step_is_counted_once_and_outlasts_its_session(stores: Stores) {
    let step = |id: &str, session: &str, label: &str, input| StepRecord {
        id: id.to_owned(),
        session: session.to_owned(),
        top: "top".to_owned(),
        place: "/app".into(),
        spent: Spent {
            at: 1000,
            model: "a/b".to_owned(),
            label: Some(label.to_owned()),
            tokens: crate::base::contract::review::Tokens {
                input,
                output: 0,
                reasoning: 0,
                cache_read: 0,
                cache_write: 0,
            },
            cost: 1.0,
        },
    };
    let first = vec![step("1", "top", "task", 5), step("2", "child", "task", 7)];
    stores.ours.record_steps(first).await.unwrap();
    let added = stores
        .theirs
        .record_steps(vec![step("1", "top", "later", 6)])
        .await
        .unwrap();
    assert_eq!((added[0].tokens.input, added[0].cost), (1, 0.0));
    let sessions = ["top", "child", "none"].map(String::from).into();
    assert_eq!(
        stores.ours.recorded_tokens(sessions).await,
        Ok(vec![6, 7, 0])
    );

    stores.ours.mark_deleted("top").await.unwrap();
    assert_eq!(stores.theirs.marked_deleted().await.unwrap(), ["top"]);
    stores.theirs.forget_session("top").await.unwrap();
    assert_eq!(stores.ours.marked_deleted().await, Ok(Vec::new()));

    for spender in [
        Spender::Session("top".to_owned()),
        Spender::Place("/app".into()),
    ] {
        let spent = stores.ours.spending(spender, 1000).await.unwrap();
        let sums = spent
            .iter()
            .map(|sum| (sum.label.as_deref(), sum.tokens.input, sum.cost));
        assert_eq!(Vec::from_iter(sums), [(Some("task"), 13, 2.0)]);
    }
    let later = stores.ours.spending(Spender::Place("/app".into()), 1001);
    assert!(later.await.unwrap().is_empty());
}

fn user_session(id: &str, user: &UserRef, updated_at: u64) -> UserSession {
    UserSession {
        id: id.to_owned(),
        user: user.clone(),
        project: None,
        workspace: id.to_owned(),
        base_commit: None,
        started_by: None,
        summary: Summary {
            updated_at,
            ..Summary::default()
        },
    }
}

async fn each_user_has_their_own_quota_sessions_and_usage_and_a_purge_takes_only_theirs(
    stores: Stores,
) {
    let users = ["a", "b"].map(|name| UserRef {
        id: name.repeat(16),
        name: name.to_owned(),
    });
    for user in &users {
        let commit = Commit {
            changes: vec![Change::Put(
                key_in(Space::User(user.id.clone()), "k"),
                vec![0; 1500],
            )],
            user_id: Some(user.id.clone()),
            quota_bytes: 2000,
            permit: WritePermit::new(None),
        };
        assert_eq!(stores.ours.commit("f", commit).await, Ok(Committed::Yes));
        for time in [1, 3, 2] {
            let session = user_session(&format!("{}{time}", user.name), user, time);
            stores.ours.add_user_session(session).await.unwrap();
            let used = Relayed {
                user_id: user.id.clone(),
                day: "2026-01-01".to_owned(),
                model: "m".to_owned(),
                requests: 1,
                input: time,
                output: 0,
                cost: 0.0,
            };
            stores.ours.add_relayed(used).await.unwrap();
        }
    }
    let taken = user_session("a1", &users[1], 1);
    assert!(stores.theirs.add_user_session(taken).await.is_err());

    let generation = stores.ours.generation().await.unwrap();
    let purge = vec![Edit::PurgeUser(users[0].id.clone())];
    assert_eq!(stores.ours.reconfigure(generation, purge).await, Ok(true));
    for (user, ids, bytes, inputs) in [
        (&users[0], vec![], 0, vec![]),
        (&users[1], vec!["b3", "b2"], 1533, vec![6]),
    ] {
        let query = UserSessionQuery {
            user_id: user.id.clone(),
            project: None,
            include_archived: false,
            limit: 2,
        };
        let sessions = stores.theirs.user_sessions(query).await.unwrap();
        assert_eq!(Vec::from_iter(sessions.iter().map(|kept| &kept.id)), ids);
        assert_eq!(
            stores.theirs.stored_bytes("f", Some(&user.id)).await,
            Ok(bytes)
        );
        let usage = stores.theirs.relayed(&user.id, "2026").await.unwrap();
        assert_eq!(Vec::from_iter(usage.iter().map(|used| used.input)), inputs);
    }
}

async fn a_ticket_is_removed_once_and_goes_when_it_expires_or_its_owner_has_too_many(
    stores: Stores,
) {
    let Stores { ours, theirs, .. } = &stores;
    let ticket = |digest: &str, owner: &str, expires_at| Ticket {
        digest: digest.to_owned(),
        owner: owner.to_owned(),
        expires_at,
        sealed: "sealed".to_owned(),
    };
    let later = crate::base::clock::now() + 60_000;
    ours.add_ticket(ticket("old", "other", 1)).await.unwrap();
    assert_eq!(theirs.ticket("old").await.unwrap(), None);

    ours.add_ticket(ticket("kept", "other", later))
        .await
        .unwrap();
    for number in 0..=MAX_TICKETS_PER_OWNER {
        ours.add_ticket(ticket(&number.to_string(), "busy", later))
            .await
            .unwrap();
    }
    assert_eq!(theirs.ticket("0").await.unwrap(), None);
    assert!(theirs.ticket("1").await.unwrap().is_some());
    assert!(ours.remove_ticket("kept").await.unwrap());
    assert!(!theirs.remove_ticket("kept").await.unwrap());
    theirs
        .reseal_ticket("kept", "again".to_owned())
        .await
        .unwrap();
    assert_eq!(ours.ticket("kept").await.unwrap(), None);
}

async fn keys_and_names_may_be_long_and_may_hold_any_character(stores: Stores) {
    // Random, so that it cannot be compressed.
    let start: String = (0..4000)
        .map(|_| format!("{:02x}", rand::random::<u8>()))
        .collect();
    let names = ["", "\0", "\0a", "Z", "a", "é", "\u{10ffff}"].map(|end| format!("{start}{end}"));
    let mut changes = Vec::from_iter(names.iter().rev().map(|name| put(name, 1)));
    changes.push(wake(&names[2], 0, &Authority::of_home()));
    let commit = Commit {
        changes,
        user_id: None,
        quota_bytes: 1 << 20,
        permit: WritePermit::new(None),
    };
    assert_eq!(stores.ours.commit("f", commit).await, Ok(Committed::Yes));

    let scan = Scan {
        prefix: key(&start),
        after: Some(start.clone()),
        max_items: 9,
        max_bytes: 1 << 20,
    };
    let items = stores.theirs.scan("f", scan).await.unwrap();
    assert!(items.iter().map(|item| &item.name).eq(&names[1..]));
    assert_eq!(
        stores.theirs.get("f", key(&names[1])).await,
        Ok(Some(vec![0]))
    );
    let due = stores.theirs.due_wakeups("f", "them", 9).await.unwrap();
    assert_eq!(due.pending[0].name, names[2]);

    let mut changes = Vec::from(names.clone().map(|name| Change::Delete(key(&name))));
    changes.push(Change::CancelWakeup(names[2].clone()));
    assert_eq!(stores.commit(changes).await, Ok(Committed::Yes));
    assert_eq!(stores.theirs.stored_bytes("f", None).await, Ok(0));
}

async fn of_writers_that_race_for_a_key_one_wins_each_round(stores: Stores) {
    let mut before = None;
    for round in 0..10 {
        let writers = [&stores.ours, &stores.theirs]
            .repeat(3)
            .into_iter()
            .map(|store| {
                let commit = Commit {
                    changes: vec![
                        Change::Check(key("a"), before.clone()),
                        Change::Put(key("a"), vec![round]),
                    ],
                    user_id: None,
                    quota_bytes: 2000,
                    permit: WritePermit::new(None),
                };
                store.commit("f", commit)
            });
        let outcomes = futures::future::join_all(writers).await;
        let conflicts = outcomes
            .iter()
            .filter(|outcome| **outcome == Err(key("a").changed()));
        assert_eq!(conflicts.count(), 5);
        before = Some(vec![round]);
    }
}
