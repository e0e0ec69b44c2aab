//! What every store must do with the records of model calls.

use super::*;

on_both_stores!(a_step_is_counted_once_and_outlasts_its_session,);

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
