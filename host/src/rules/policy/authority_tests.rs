//! No chain of hops widens an authority.

use std::path::{Path, PathBuf};

use proptest::prelude::*;

use super::*;
use crate::base::names::FamilyName;
use crate::rules::settings::Project;

const PROJECTS: [&str; 3] = ["/a", "/b", "/c"];
const PATTERNS: [&str; 4] = ["session.*", "session.list", "schedule.*", "schedule.run"];
const ACTIONS: [&str; 5] = [
    "session.list",
    "session.send",
    "schedule.run",
    "schedule.list",
    "other.any",
];

fn place(directory: &str, project: Option<&str>, worktree_of: Option<&str>) -> Place {
    Place {
        directory: directory.into(),
        root: directory.into(),
        project: project.map(|path| Project::at(Path::new(path), None)),
        worktree_of: worktree_of.map(Into::into),
        user: None,
    }
}

fn token(name: &str) -> TokenRef {
    TokenRef {
        id: name.to_owned(),
        name: name.to_owned(),
    }
}

fn family() -> FamilyName {
    "family".to_owned().try_into().unwrap()
}

fn any_projects() -> impl Strategy<Value = ProjectLimit> {
    prop::sample::subsequence(PROJECTS.map(PathBuf::from).to_vec(), 0..=3)
        .prop_map(ProjectLimit::to)
}

fn any_reach() -> impl Strategy<Value = Reach> {
    let grants = PATTERNS.map(|pattern| Grant::Actions(pattern.to_owned()));
    let actions = prop::sample::subsequence(grants.to_vec(), 0..=3).prop_map(ActionLimit::to);
    (any_projects(), actions).prop_map(|(projects, actions)| Reach::of(projects, actions))
}

/// The operator's, or another bound token's.
fn any_mandate() -> impl Strategy<Value = Mandate> {
    let bound = any_reach().prop_map(|reach| {
        Authority::of_token(token("other"), reach, true)
            .mandate()
            .clone()
    });
    prop_oneof![Just(Mandate::OPERATOR), bound]
}

#[derive(Clone, Debug)]
enum Hop {
    Mcp,
    ReadOnly,
    Nested(ProjectLimit),
    Wakeup(ProjectLimit),
    /// Its handle is narrowed by a caller with that mandate, and then used.
    Narrowed(Mandate),
    /// Prompts a session of that owner, whose agent then calls.
    Prompt(Mandate),
    /// The same, while a turn with that mandate runs.
    Steer(Mandate),
    /// Another caller prompts while our turn runs.
    Steered(Mandate),
}

fn any_hop() -> impl Strategy<Value = Hop> {
    prop_oneof![
        Just(Hop::Mcp),
        Just(Hop::ReadOnly),
        any_projects().prop_map(Hop::Nested),
        any_projects().prop_map(Hop::Wakeup),
        any_mandate().prop_map(Hop::Narrowed),
        any_mandate().prop_map(Hop::Prompt),
        any_mandate().prop_map(Hop::Steer),
        any_mandate().prop_map(Hop::Steered),
    ]
}

fn take(hop: &Hop, from: &Authority) -> Authority {
    let agent = |turn| Authority::of_agent(turn, "ses_1").working_in(["/own".into()]);
    match hop {
        Hop::Mcp => from.clone().over_mcp(),
        Hop::ReadOnly => from.clone().read_only(),
        Hop::Nested(limit) => from.nested(&family(), from.delegation().within(limit)),
        Hop::Wakeup(limit) => {
            let stored = serde_json::to_string(&from.delegation().within(limit)).unwrap();
            Authority::of_wakeup(&family(), serde_json::from_str(&stored).unwrap())
        }
        Hop::Narrowed(other) => from.nested(
            &family(),
            from.delegation()
                .joined_with(&agent(other.clone()).delegation()),
        ),
        Hop::Prompt(owner) => agent(from.mandate().within(owner)),
        Hop::Steer(running) => agent(from.mandate().joined_with(running)),
        Hop::Steered(other) => agent(other.joined_with(from.mandate())),
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_chain_of_hops_widens_a_bound_token(
        reach in any_reach(),
        hops in prop::collection::vec(any_hop(), 1..12),
    ) {
        let mut authority = Authority::of_token(token("ci"), reach.clone(), true);
        for hop in &hops {
            let next = take(hop, &authority);
            prop_assert!(!next.is_operator());
            prop_assert!(next.bases().any(|basis| *basis == token("ci").basis()));
            for project in PROJECTS {
                let project = place(project, Some(project), None);
                prop_assert!(!next.reaches(&project) || authority.reaches(&project));
            }
            let own = place("/own", None, None);
            prop_assert!(!next.reaches(&own) || reach.projects == ProjectLimit::All);
            if matches!(next.route(), Route::Agent(_)) {
                for action in ACTIONS {
                    prop_assert!(!next.may_call(action) || reach.actions.admits(action));
                }
            }
            authority = next;
        }
    }

        #[test]
    fn no_chain_of_hops_leads_a_user_out_of_their_scope(
        hops in prop::collection::vec(any_hop(), 1..12),
    ) {
        let user = |name: &str| UserRef { id: name.to_owned(), name: name.to_owned() };
        let scope = |name, project: Option<&str>| {
            Place::of_user(user(name), project.map(|path| Project::at(Path::new(path), None)))
        };
        let first = Authority::of_user(user("first"), Reach::EVERYTHING, None);
        let mut authority = first.in_scope(Some(("/a".into(), None)));
        prop_assert!(authority.reaches(&scope("first", Some("/a"))));
        // Only a user's own work, or the operator's visit as that user, gets into their sessions.
        for hop in hops.iter().filter(|hop| !matches!(hop, Hop::Steered(_))) {
            authority = take(hop, &authority);
            prop_assert!(authority.bases().any(|basis| *basis == user("first").basis()));
            prop_assert!(!authority.reaches(&scope("first", None)));
            prop_assert!(!authority.reaches(&scope("first", Some("/b"))));
            prop_assert!(!authority.reaches(&scope("second", Some("/a"))));
            prop_assert!(!authority.reaches(&place("/a", Some("/a"), None)));
            prop_assert!(!authority.reaches(&place("/own", None, None)));
        }
    }

    #[test]
    fn nothing_that_acts_for_the_operator_is_the_operator(
        hops in prop::collection::vec(any_hop(), 1..6),
    ) {
        let last = hops.iter().fold(Authority::of_operator(), |from, hop| take(hop, &from));
        let is_in_person = hops.iter().all(|hop| matches!(hop, Hop::ReadOnly));
        prop_assert_eq!(last.is_operator(), is_in_person);
    }

    #[test]
    fn an_intersection_admits_exactly_what_both_do(first in any_reach(), second in any_reach()) {
        let both = first.intersect(&second);
        for action in ACTIONS {
            let expected = first.actions.admits(action) && second.actions.admits(action);
            prop_assert_eq!(both.actions.admits(action), expected);
        }
    }
}

#[test]
fn an_unbound_tokens_limits_hold_for_its_calls_and_not_for_its_agents() {
    let reach = Reach::of(
        ProjectLimit::to(vec!["/a".into()]),
        ActionLimit::to(vec![Grant::Actions("session.*".to_owned())]),
    );
    let caller = Authority::of_token(token("ci"), reach, false);
    let other = place("/b", Some("/b"), None);
    assert!(!take(&Hop::Nested(ProjectLimit::All), &caller).reaches(&other));
    let agent = take(&Hop::Prompt(Mandate::OPERATOR), &caller);
    assert!(agent.reaches(&other) && agent.may_call("schedule.list"));
    assert_eq!(agent.bases().count(), 0);
}

#[test]
fn a_nested_call_stays_read_only() {
    let caller = Authority::of_operator().read_only();
    assert!(take(&Hop::Nested(ProjectLimit::All), &caller).is_read_only());
}

#[test]
fn an_agent_reaches_projects_and_its_own_directory() {
    let agent = take(&Hop::Prompt(Mandate::OPERATOR), &Authority::of_operator());
    assert!(agent.reaches(&place("/own", None, None)));
    assert!(agent.reaches(&place("/trees/x", None, Some("/own"))));
    assert!(agent.reaches(&place("/app/src", Some("/app"), None)));
    assert!(!agent.reaches(&place("/own/below", None, None)));
    assert!(!agent.reaches(&place("/", None, None)));
}
