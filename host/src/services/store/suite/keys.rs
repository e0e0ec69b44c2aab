//! What every store must do with families' keys.

use super::*;

on_both_stores!(
    a_failed_check_or_a_full_quota_writes_nothing,
    a_family_over_its_quota_can_shrink,
    a_scan_pages_within_its_prefix_space_and_family,
    a_prefix_measures_its_keys_whatever_follows_it,
    nothing_commits_once_a_call_or_one_around_it_has_ended,
    keys_and_names_may_be_long_and_may_hold_any_character,
    of_writers_that_race_for_a_key_one_wins_each_round,
);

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

async fn a_prefix_measures_its_keys_whatever_follows_it(stores: Stores) {
    let within = ["b\0", "b\0\0", "b\0z", "b\0\u{10ffff}z"];
    let names = within.iter().chain(&["b", "b\u{1}", "c"]);
    let changes = names.map(|name| put(name, 0)).collect();
    assert_eq!(stores.commit(changes).await, Ok(Committed::Yes));
    let bytes = within.iter().map(|name| 32 + name.len() as u64).sum();
    assert_eq!(stores.theirs.measure("f", key("b\0")).await, Ok(bytes));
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
