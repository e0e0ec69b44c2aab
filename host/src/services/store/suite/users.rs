//! What every store must do with users' data.

use super::*;
use crate::rules::policy::UserRef;

on_both_stores!(each_user_has_their_own_quota_sessions_and_usage_and_a_purge_takes_only_theirs,);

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
