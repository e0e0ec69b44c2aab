//! Calls through the registry to the real built-ins, with no OpenCode.

use std::time::Duration;

use futures::future::join_all;
use serde_json::{Value, json};

use super::Record;
use crate::admin::audit::ReadAudit;
use crate::admin::grants::SetHidden;
use crate::admin::settings::SetLimit;
use crate::base::failure::{Code, Reason};
use crate::rules::manifest::Manifest;
use crate::rules::policy::{Authority, Limit};
use crate::testbed::{Testbed, code};

fn task() -> Value {
    json!({"name": "t", "prompt": "work", "model": "p/m", "daily": "9:00"})
}

/// The input of a wait that never ends.
fn endless_wait(testbed: &Testbed) -> Value {
    let session = testbed.opencode.add_session(&testbed.project("a"), None);
    testbed.opencode.set_busy(&session.id, true);
    json!({"sessionId": session.id, "wait": true})
}

async fn audited(testbed: &Testbed, action: &str) -> Vec<Value> {
    let read: ReadAudit = serde_json::from_value(json!({"action": action})).unwrap();
    let entries = testbed.administer(read).await.entries.into_iter();
    entries
        .map(|entry| json!([entry.by.actor, entry.by.route, entry.outcome]))
        .collect()
}

#[test]
fn the_built_ins_pass_the_rules_for_a_new_manifest() {
    for (built_in, _) in super::built_in::ALL.iter() {
        assert_eq!(
            Manifest::admit(built_in.manifest).map(|(_, warnings)| warnings),
            Ok(Vec::new())
        );
    }
    assert_eq!(
        Record::sound(&Default::default()).len(),
        super::built_in::ALL.len()
    );
}

#[tokio::test]
async fn each_caller_is_refused_what_is_not_theirs() {
    let testbed = Testbed::new().await;
    let operator = Authority::of_operator();
    let token = testbed.bound_token("ci", &["a"], &["schedule.*"]).await;
    let hide = SetHidden {
        name: "schedule".to_owned(),
        actions: vec!["delete".to_owned()],
        hidden: true,
    };
    testbed.administer(hide).await;

    let elsewhere = json!({"directory": testbed.project("b")});
    let refusals = [
        (
            &operator,
            "schedule.due",
            json!({}),
            "only the component schedule",
        ),
        (
            &operator.clone().over_mcp(),
            "schedule.status",
            json!({}),
            "only the operator",
        ),
        (&token, "schedule.adopt", json!({}), "only the operator"),
        (&token, "schedule.delete", json!({}), "hidden"),
        (&token, "projects.list", json!({}), "may not call"),
        (&token, "schedule.list", elsewhere, "outside this caller's"),
    ];
    for (caller, action, input, naming) in refusals {
        let refusal = testbed.invoke(caller, action, input).await.unwrap_err();
        assert_eq!(refusal.code, Code::Denied, "{action}");
        assert!(refusal.cause.contains(naming), "{action}: {refusal}");
    }
    assert_eq!(
        code(testbed.invoke(&token, "schedule.list", json!({})).await),
        None
    );
}

#[tokio::test]
async fn help_describes_only_what_the_caller_may_call() {
    let testbed = Testbed::new().await;
    let token = testbed.bound_token("ci", &[], &["schedule.*"]).await;
    let help = async |topic| testbed.invoke(&token, "help", topic).await;

    let families = help(json!({})).await.unwrap();
    assert_eq!(families["families"].as_array().unwrap().len(), 1);
    let create = help(json!({"action": "schedule.create", "query": ""}))
        .await
        .unwrap();
    let parameters = &create["actions"][0]["parameters"];
    assert_eq!(parameters["required"], json!(["name", "prompt"]));
    assert!(parameters["properties"].get("approvePermissions").is_none());
    let found = help(json!({"query": "Delete something"})).await.unwrap();
    assert_eq!(found["actions"][0]["action"], "schedule.delete");

    assert_eq!(
        code(help(json!({"family": "session"})).await),
        Some(Code::NotFound)
    );
    assert_eq!(
        code(help(json!({"action": "schedule.adopt"})).await),
        Some(Code::NotFound)
    );
    assert_eq!(
        code(help(json!({"famliy": "schedule"})).await),
        Some(Code::InvalidInput)
    );
}

#[tokio::test]
async fn a_tokens_waits_leave_the_operator_room_and_end_with_the_token() {
    let testbed = Testbed::new().await;
    let limit = SetLimit {
        name: "session".to_owned(),
        limit: Limit::Calls,
        value: Some(8),
    };
    testbed.administer(limit).await;
    let token = testbed.bound_token("greedy", &[], &[]).await;
    let wait = endless_wait(&testbed);

    let waits = join_all((0..20).map(|_| testbed.invoke(&token, "session.messages", wait.clone())));
    let (ends, listed) = tokio::join!(biased; waits, async {
        let operator = Authority::of_operator();
        let listed = testbed.invoke(&operator, "session.list", json!({})).await;
        testbed.revoke("greedy").await;
        listed
    });

    assert_eq!(code(listed), None);
    let (ended, busy): (Vec<_>, Vec<_>) = ends
        .into_iter()
        .map(Result::unwrap_err)
        .partition(|failure| failure.reason() == Some(Reason::AuthorityEnded));
    assert_eq!(ended.len(), 7);
    assert!(busy.iter().all(|failure| failure.code == Code::Busy));
}

#[tokio::test]
async fn a_revoked_tokens_task_is_disabled_and_the_audit_says_who_did_what() {
    let testbed = Testbed::new().await;
    let operator = Authority::of_operator();
    let token = testbed.bound_token("ci", &["a"], &[]).await;
    testbed
        .invoke(&token.over_mcp(), "schedule.create", task())
        .await
        .unwrap();
    let background = tokio::spawn(testbed.registry.clone().run_background("host".to_owned()));

    testbed.revoke("ci").await;
    let disabled = async {
        loop {
            let listed = testbed
                .invoke(&operator, "schedule.list", json!({}))
                .await
                .unwrap();
            if listed["tasks"][0]["enabled"] == false {
                break listed["tasks"][0].clone();
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    let task = tokio::time::timeout(Duration::from_secs(60), disabled)
        .await
        .unwrap();
    testbed.registry.drain(Duration::from_secs(60)).await;
    background.await.unwrap();

    assert_eq!(task["state"]["disabledReason"], "the token ci was revoked");
    assert_eq!(
        audited(&testbed, "schedule.create").await,
        [json!(["token:ci", "mcp", "ok"])]
    );
    assert_eq!(
        audited(&testbed, "schedule.stop-work").await,
        [json!(["operator", "trigger:schedule", "ok"])]
    );
}
