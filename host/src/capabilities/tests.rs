//! Host calls, made as a guest would make them, with no guest.

use proptest::prelude::*;
use serde_json::json;

use super::Call;
use crate::base::contract::actions::Host as _;
use crate::base::contract::authority::Host as _;
use crate::base::contract::sessions::{self, Content, Prompt, SessionQuery};
use crate::base::contract::spaces::{self, Change, Key, Space};
use crate::base::contract::types::Selection;
use crate::base::failure::Code;
use crate::base::names::random_id;
use crate::rules::policy::Authority;
use crate::testbed::{Testbed, code};

const DENIED: Option<Code> = Some(Code::Denied);

async fn with_sessions(testbed: &Testbed, authority: &Authority, project: &str) -> Call {
    let needs = json!({"needs": ["opencode.read", "opencode.write"]});
    testbed.call(authority, project, needs).await
}

async fn create(testbed: &Testbed, authority: &Authority, project: &str) -> Option<String> {
    let mut call = with_sessions(testbed, authority, project).await;
    Some(sessions::Host::create(&mut call, None, None).await.ok()?.id)
}

/// False if it is refused.
async fn prompt(testbed: &Testbed, authority: &Authority, session: &str) -> bool {
    let prompt = Prompt {
        id: format!("msg_{}", random_id()),
        content: Content::Text("work".to_owned()),
        note: None,
        selection: Selection {
            model: None,
            variant: None,
            agent: None,
        },
    };
    let mut call = with_sessions(testbed, authority, "a").await;
    sessions::Host::send(&mut call, session.to_owned(), prompt)
        .await
        .is_ok()
}

async fn agent_of(testbed: &Testbed, session: &str) -> Authority {
    testbed
        .services
        .gate
        .authority_of_agent(&session.parse().unwrap())
        .await
        .unwrap()
}

fn put(space: Space) -> Vec<Change> {
    vec![Change::Put((key(space), vec![1]))]
}

fn key(space: Space) -> Key {
    let name = "key".to_owned();
    Key { space, name }
}

#[tokio::test]
async fn a_session_beyond_the_callers_reach_is_neither_opened_nor_listed() {
    let testbed = Testbed::new().await;
    let token = testbed.bound_token("ci", &["a"], &[]).await;
    let ours = testbed.opencode.add_session(&testbed.project("a"), None);
    let theirs = testbed.opencode.add_session(&testbed.project("b"), None);
    let mut call = with_sessions(&testbed, &token, "a").await;

    assert_eq!(
        code(sessions::Host::get(&mut call, theirs.id.clone()).await),
        DENIED
    );
    assert_eq!(
        code(sessions::Host::fork(&mut call, theirs.id, None).await),
        DENIED
    );
    assert_eq!(
        code(sessions::Host::create(&mut call, Some(theirs.directory), None).await),
        DENIED
    );
    let query = SessionQuery {
        all_directories: true,
        include_archived: true,
        limit: 9,
    };
    assert_eq!(
        sessions::Host::list_sessions(&mut call, query).await,
        Ok(vec![ours])
    );
}

#[tokio::test]
async fn a_turn_stays_narrow_until_all_of_it_has_ended() {
    let testbed = Testbed::new().await;
    let operator = Authority::of_operator();
    let token = testbed.bound_token("ci", &[], &["session.*"]).await;
    let session = create(&testbed, &operator, "a").await.unwrap();
    let subagent = testbed
        .opencode
        .add_session(&testbed.project("a"), Some(&session))
        .id;
    let is_narrow = async |session| !agent_of(&testbed, session).await.may_call("schedule.list");

    assert!(prompt(&testbed, &token, &session).await);
    assert!(is_narrow(&session).await && is_narrow(&subagent).await);
    assert!(prompt(&testbed, &operator, &session).await);
    assert!(is_narrow(&session).await, "the token's turn still runs");

    testbed.opencode.set_busy(&session, false);
    testbed.opencode.set_busy(&subagent, true);
    assert!(prompt(&testbed, &operator, &session).await);
    assert!(is_narrow(&subagent).await, "its subagent still runs");

    testbed.opencode.set_busy(&session, false);
    testbed.opencode.set_busy(&subagent, false);
    let goal = Authority::of_wakeup(
        &"session".to_owned().try_into().unwrap(),
        operator.delegation(),
    );
    assert!(prompt(&testbed, &goal, &session).await);
    assert!(
        is_narrow(&session).await,
        "a wake-up carries the token's work on"
    );

    testbed.opencode.set_busy(&session, false);
    assert!(prompt(&testbed, &operator, &session).await);
    assert!(!is_narrow(&session).await);
}

#[tokio::test]
async fn a_shared_space_needs_its_own_grant_and_each_project_has_its_own() {
    let testbed = Testbed::new().await;
    let operator = Authority::of_operator();
    let needs = json!({"needs": ["storage.project"]});
    let mut in_a = testbed.call(&operator, "a", needs.clone()).await;
    let mut in_b = testbed.call(&operator, "b", needs.clone()).await;
    let mut reader = testbed.call(&operator.read_only(), "a", needs).await;

    assert_eq!(
        spaces::Host::commit(&mut in_a, put(Space::Project)).await,
        Ok(())
    );
    assert_eq!(
        spaces::Host::get(&mut reader, key(Space::Project)).await,
        Ok(Some(vec![1]))
    );
    assert_eq!(
        spaces::Host::get(&mut in_b, key(Space::Project)).await,
        Ok(None)
    );
    assert_eq!(
        code(spaces::Host::commit(&mut reader, put(Space::Project)).await),
        DENIED
    );
    for space in [Space::User, Space::Deployment] {
        assert_eq!(
            code(spaces::Host::commit(&mut in_a, put(space)).await),
            DENIED
        );
        assert_eq!(code(spaces::Host::get(&mut in_a, key(space)).await), DENIED);
    }
}

#[tokio::test]
async fn a_handle_has_its_callers_reach_and_ends_with_its_token() {
    let testbed = Testbed::new().await;
    let needs = json!({"needs": ["wakeups", "actions=projects.list"]});
    let token = testbed.bound_token("ci", &["b"], &["session.list"]).await;
    let handle = testbed
        .call(&token, "b", needs.clone())
        .await
        .get_handle()
        .await
        .unwrap();
    let mut later = testbed.call(&Authority::of_operator(), "a", needs).await;

    // A limit on actions does not bind the family that serves the token.
    let listed = later
        .invoke_as(handle.clone(), "projects.list".into(), "{}".into())
        .await
        .unwrap();
    assert!(listed.contains(&testbed.project("b")) && !listed.contains(&testbed.project("a")));
    assert_eq!(
        code(later.invoke("session.list".into(), "{}".into()).await),
        DENIED
    );

    testbed.revoke("ci").await;
    testbed.bound_token("ci", &[], &[]).await;
    assert_eq!(code(later.check(handle.clone()).await), DENIED);
    assert_eq!(
        code(
            later
                .invoke_as(handle, "projects.list".into(), "{}".into())
                .await
        ),
        DENIED
    );
}

/// What one of the callers so far does next. Each number picks one of those that there are.
#[derive(Clone, Debug)]
enum Step {
    Create { by: usize, project: &'static str },
    Prompt { by: usize, session: usize },
    StartSubagent { session: usize },
    EndTurn { session: usize },
}

fn any_step() -> impl Strategy<Value = Step> {
    let pick = || 0..60usize;
    let project = prop::sample::select(vec!["a", "b"]);
    prop_oneof![
        1 => (pick(), project).prop_map(|(by, project)| Step::Create { by, project }),
        4 => (pick(), pick()).prop_map(|(by, session)| Step::Prompt { by, session }),
        1 => pick().prop_map(|session| Step::StartSubagent { session }),
        2 => pick().prop_map(|session| Step::EndTurn { session }),
    ]
}

/// A session, as the test keeps track of it.
struct Tracked {
    id: String,
    directory: String,

    /// It is at work on what the token, or an agent of the token's, has asked for.
    is_tokens: bool,
}

/// Takes the steps, with the operator, a bound token and every agent as callers. After each, all
/// that the token has set going must be within its limits.
async fn check_steps(steps: Vec<Step>) {
    let testbed = Testbed::new().await;
    let token = testbed.bound_token("ci", &["a"], &["session.*"]).await;
    let first = testbed.opencode.add_session(&testbed.project("a"), None);
    let mut sessions = vec![Tracked {
        id: first.id,
        directory: first.directory,
        is_tokens: false,
    }];

    for step in steps {
        let count = sessions.len();
        let caller = async |by: usize| match by % 3 {
            0 => (Authority::of_operator(), false),
            1 => (token.clone(), true),
            _ => {
                let agent = &sessions[by / 3 % count];
                (agent_of(&testbed, &agent.id).await, agent.is_tokens)
            }
        };
        match step {
            Step::Create { by, project } => {
                let (caller, is_tokens) = caller(by).await;
                let Some(id) = create(&testbed, &caller, project).await else {
                    continue;
                };
                let directory = testbed.project(project);
                sessions.push(Tracked {
                    id,
                    directory,
                    is_tokens,
                });
            }
            Step::Prompt { by, session } => {
                let (caller, is_tokens) = caller(by).await;
                let session = &mut sessions[session % count];
                session.is_tokens |= prompt(&testbed, &caller, &session.id).await && is_tokens;
            }
            Step::StartSubagent { session } => {
                let parent = &sessions[session % count];
                let made = testbed
                    .opencode
                    .add_session(&parent.directory, Some(&parent.id));
                testbed.opencode.set_busy(&made.id, true);
                let is_tokens = parent.is_tokens;
                sessions.push(Tracked {
                    id: made.id,
                    directory: made.directory,
                    is_tokens,
                });
            }
            Step::EndTurn { session } => {
                testbed
                    .opencode
                    .set_busy(&sessions[session % count].id, false);
                sessions[session % count].is_tokens = false;
            }
        }

        for session in sessions.iter().filter(|session| session.is_tokens) {
            let agent = agent_of(&testbed, &session.id).await;
            let other = testbed.project("b");
            assert!(!agent.may_call("schedule.list"), "{}", session.id);
            assert!(
                !agent.projects().admits(Some(other.as_ref())),
                "{}",
                session.id
            );
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..crate::seeded() })]

    #[test]
    fn nothing_that_a_bound_token_sets_going_reaches_further_than_it(
        steps in prop::collection::vec(any_step(), 10..40),
    ) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.unwrap().block_on(check_steps(steps));
    }
}
