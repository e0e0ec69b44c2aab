//! The tokens, hooks, users and memberships that are good now. It is the one place that turns one
//! into an authority, and that says when an authority has ended.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use crate::base::clock;
use crate::base::failure::{Failure, Reason, Result};
use crate::base::secret;
use crate::base::text::{listed, shorten};
use crate::rules::hook::Hook;
use crate::rules::policy::{Authority, Basis, BasisKind, Mandate, PERSONAL, Reach, UserRef};
use crate::rules::settings::{Project, Settings};
use crate::services::store::{Membership, Subject, Token, User};

/// Timers stand still while the machine sleeps, so the time is read again this often.
const MAX_SLEEP_MS: u64 = 60_000;

#[derive(Default)]
struct Known {
    /// Counts the replacements.
    version: u64,
    tokens: HashMap<String, Token>,
    token_id_by_digest: HashMap<String, String>,
    /// The times at which tokens expire, in order.
    expiries: Vec<u64>,
    users: HashMap<String, Arc<User>>,
    user_by_subject: HashMap<Subject, Arc<User>>,
    membership_ids: HashSet<String>,
    hooks_by_name: HashMap<String, Arc<Hook>>,
}

#[derive(Default)]
pub(crate) struct Accounts(watch::Sender<Known>);

impl Accounts {
    pub(crate) fn replace(&self, tokens: Vec<Token>, users: Vec<User>, hooks: Vec<Hook>) {
        let mut known = Known {
            version: self.0.borrow().version + 1,
            ..Known::default()
        };
        for token in tokens {
            let id = token.identity.id.clone();
            known.expiries.extend(token.expires_at);
            known
                .token_id_by_digest
                .insert(token.sha256.clone(), id.clone());
            known.tokens.insert(id, token);
        }
        known.expiries.sort_unstable();
        for user in users.into_iter().map(Arc::new) {
            for membership in &user.memberships {
                known.membership_ids.insert(membership.id.clone());
            }
            if let Some(subject) = &user.subject {
                known.user_by_subject.insert(subject.clone(), user.clone());
            }
            known.users.insert(user.identity.id.clone(), user);
        }
        for hook in hooks {
            known
                .hooks_by_name
                .insert(hook.identity.name.clone(), Arc::new(hook));
        }
        self.0.send_replace(known);
    }

    /// Ends at the first change after this call, however late it is awaited.
    pub(crate) fn next_change(&self) -> impl Future<Output = ()> {
        let mut changes = self.0.subscribe();
        async move { _ = changes.changed().await }
    }

    /// None if it is no token of ours. Only hashes are compared, so the time taken tells nothing.
    pub(crate) fn authority_of_token(&self, presented: &str) -> Option<Result<Authority>> {
        let token = {
            let known = self.0.borrow();
            let id = known.token_id_by_digest.get(&secret::digest(presented))?;
            known.tokens.get(id)?.clone()
        };
        let authority = match token.user {
            Some(user) => {
                let bound = token.is_bound.then_some(&token.identity);
                Authority::of_user(user, token.reach, bound).signed_in_with(token.identity.basis())
            }
            None => Authority::of_token(token.identity, token.reach, token.is_bound),
        };
        Some(self.check(authority.bases()).map(|()| authority))
    }

    /// Those of the hooks, and of the tokens that are neither revoked nor expired.
    pub(crate) fn live_ids(&self) -> HashSet<String> {
        let now = clock::now();
        let known = self.0.borrow();
        let live = known
            .tokens
            .values()
            .filter(|token| !token.has_expired(now));
        let of_tokens = live.map(|token| &token.identity.id);
        let of_hooks = known.hooks_by_name.values().map(|hook| &hook.identity.id);
        of_tokens.chain(of_hooks).cloned().collect()
    }

    /// It differs from an earlier one if anything may have ended since.
    pub(crate) fn mark(&self) -> (u64, usize) {
        let now = clock::now();
        let known = self.0.borrow();
        (
            known.version,
            known.expiries.partition_point(|expiry| *expiry <= now),
        )
    }

    /// Fails with the reason if any of them has ended.
    pub(crate) fn check<'a>(&self, bases: impl IntoIterator<Item = &'a Basis>) -> Result<()> {
        self.first_expiry(bases).map(drop)
    }

    /// Returns the reason once any of them has ended. Cancel safe.
    pub(crate) async fn until_ended(&self, bases: &[Basis]) -> Failure {
        if bases.is_empty() {
            return std::future::pending().await;
        }
        let mut changes = self.0.subscribe();
        loop {
            let expiry = match self.first_expiry(bases) {
                Ok(expiry) => expiry,
                Err(reason) => return reason,
            };
            let left = expiry.saturating_sub(clock::now()).min(MAX_SLEEP_MS);
            _ = tokio::time::timeout(Duration::from_millis(left), changes.changed()).await;
        }
    }

    fn first_expiry<'a>(&self, bases: impl IntoIterator<Item = &'a Basis>) -> Result<u64> {
        let mut first = u64::MAX;
        for basis in bases {
            let expiry = self.0.borrow().expiry_of(basis);
            let ended = |how| Failure::denied(how).with_reason(Reason::AuthorityEnded);
            first = first.min(expiry.map_err(ended)?);
        }
        Ok(first)
    }
}

impl Known {
    /// When it will end by itself, or how it has ended.
    fn expiry_of(&self, Basis { kind, id, name }: &Basis) -> Result<u64, String> {
        match kind {
            BasisKind::Token => match self.tokens.get(id) {
                None => Err(format!("the token {name} was revoked")),
                Some(token) if token.has_expired(clock::now()) => {
                    Err(format!("the token {name} has expired"))
                }
                Some(token) => Ok(token.expires_at.unwrap_or(u64::MAX)),
            },
            BasisKind::User if self.users.get(id).is_some_and(|user| user.is_active()) => {
                Ok(u64::MAX)
            }
            BasisKind::User => Err(format!("the user {name} was disabled or removed")),
            BasisKind::Membership if self.membership_ids.contains(id) => Ok(u64::MAX),
            BasisKind::Membership => {
                Err(format!("the membership of {name} in the project has ended"))
            }
            BasisKind::Hook => match self.hooks_by_name.get(name) {
                Some(hook) if hook.identity.id == *id => Ok(u64::MAX),
                _ => Err(format!("the hook {name} was removed")),
            },
        }
    }
}

/// Inbound hooks.
impl Accounts {
    pub(crate) fn has_hooks(&self) -> bool {
        !self.0.borrow().hooks_by_name.is_empty()
    }

    pub(crate) fn hook(&self, name: &str) -> Option<Arc<Hook>> {
        self.0.borrow().hooks_by_name.get(name).cloned()
    }

    /// Only for a request that is verified.
    pub(crate) fn authority_of_hook(&self, hook: &Hook) -> Result<Authority> {
        let authority =
            Authority::of_hook(hook.identity.clone(), hook.reach.clone(), hook.user.clone());
        self.check(authority.bases())?;
        let Some(user) = &hook.user else {
            return Ok(authority);
        };
        self.enter(authority, hook.project.as_deref())
            .ok_or_else(|| {
                Failure::denied(format!("{} is no member of the hook's project", user.name))
                    .with_fix("`chamberlain project member add` makes them one")
            })
    }
}

/// Users, and their scopes.
impl Accounts {
    pub(crate) fn has_users(&self) -> bool {
        !self.0.borrow().users.is_empty()
    }

    pub(crate) fn has_active_users(&self) -> bool {
        self.0.borrow().users.values().any(|user| user.is_active())
    }

    pub(crate) fn user(&self, id: &str) -> Option<Arc<User>> {
        self.0.borrow().users.get(id).cloned()
    }

    pub(crate) fn user_of(&self, subject: &Subject) -> Option<Arc<User>> {
        self.0.borrow().user_by_subject.get(subject).cloned()
    }

    /// The operator's authority, in the place of the user with that name.
    pub(crate) fn visit(&self, operator: Authority, name: &str) -> Result<Authority> {
        if !operator.is_operator() {
            return Err(Failure::denied(
                "only the operator may act in a user's place",
            ));
        }
        let known = self.0.borrow();
        let Some(user) = known.users.values().find(|user| user.identity.name == name) else {
            let cause = format!("there is no user {}", shorten(name, 80));
            return Err(Failure::not_found(cause).with_fix("`chamberlain user list` shows them"));
        };
        Ok(operator.visiting(user.identity.clone(), user.is_active()))
    }

    /// The projects that a user's authority may work in. A visit may work in all.
    pub(crate) fn projects_of<'a>(
        &self,
        authority: &Authority,
        settings: &'a Settings,
    ) -> Vec<&'a Project> {
        let Some(user) = authority.user().and_then(|user| self.user(&user.id)) else {
            return Vec::new();
        };
        let projects = settings.projects.iter();
        projects
            .filter(|project| authority.is_visit() || user.membership_in(&project.path).is_some())
            .filter(|project| authority.projects().admits(Some(&project.path)))
            .collect()
    }

    /// The scope that a user means by an id or a label. None is the personal one.
    ///
    /// # Errors
    /// The same `not-found` for a project that is not theirs as for one that does not exist.
    pub(crate) fn scope_named<'a>(
        &self,
        authority: &Authority,
        name: &str,
        settings: &'a Settings,
    ) -> Result<Option<&'a Project>> {
        if name == PERSONAL {
            return Ok(None);
        }
        let theirs = self.projects_of(authority, settings);
        let is_named = |project: &&&Project| project.label == name || project.opaque_id() == name;
        match theirs.iter().filter(is_named).collect::<Vec<_>>()[..] {
            [project] => Ok(Some(project)),
            [] => Err(Failure::not_found(format!(
                "there is no project {}; this user's projects are: {}",
                shorten(name, 200),
                listed(theirs.iter().map(|project| &project.label))
            ))),
            _ => Err(Failure::invalid(format!(
                "several projects have the label {name}; give one's id"
            ))),
        }
    }

    /// Chooses the scope of a user's call. None if they are no member of the project.
    pub(crate) fn enter(&self, authority: Authority, project: Option<&Path>) -> Option<Authority> {
        let Some(project) = project else {
            return Some(authority.in_scope(None));
        };
        let user = self.user(&authority.user()?.id)?;
        let basis = user
            .membership_in(project)
            .map(|membership| basis_of(&user.identity, membership));
        (basis.is_some() || authority.is_visit())
            .then(|| authority.in_scope(Some((project.to_owned(), basis))))
    }

    /// All that a user may do in that scope now. None if that is nothing.
    pub(crate) fn mandate_in(&self, user: &UserRef, project: Option<&Path>) -> Option<Mandate> {
        let authority = self.enter(
            Authority::of_user(user.clone(), Reach::EVERYTHING, None),
            project,
        )?;
        self.check(authority.bases()).ok()?;
        Some(authority.mandate().clone())
    }
}

fn basis_of(user: &UserRef, membership: &Membership) -> Basis {
    Basis {
        kind: BasisKind::Membership,
        id: membership.id.clone(),
        name: user.name.clone(),
    }
}
