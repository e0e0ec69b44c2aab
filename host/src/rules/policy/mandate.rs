//! The part of an authority that follows its work: a session, a wake-up and a handle each keep
//! one. Every way to derive a mandate from another narrows it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{ProjectLimit, Reach};

/// A token's identity. A name may be used again once its token is revoked; an id never is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub(crate) struct TokenRef {
    pub(crate) id: String,
    pub(crate) name: String,
}

/// An inbound hook's identity. As with a token, only the name may be used again.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub(crate) struct HookRef {
    pub(crate) id: String,
    pub(crate) name: String,
}

/// A user's identity. The id is never used again, and names their folder and their storage.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub(crate) struct UserRef {
    pub(crate) id: String,
    pub(crate) name: String,
}

/// Something that work rests on, and that the operator can end.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub(crate) struct Basis {
    #[serde(default)]
    pub(crate) kind: BasisKind,
    pub(crate) id: String,
    /// The token's, the user's or the hook's.
    pub(crate) name: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BasisKind {
    #[default]
    Token,
    User,
    Membership,
    Hook,
}

impl TokenRef {
    pub(crate) fn basis(&self) -> Basis {
        Basis {
            kind: BasisKind::Token,
            id: self.id.clone(),
            name: self.name.clone(),
        }
    }
}

impl HookRef {
    pub(crate) fn basis(&self) -> Basis {
        Basis {
            kind: BasisKind::Hook,
            id: self.id.clone(),
            name: self.name.clone(),
        }
    }
}

impl UserRef {
    pub(crate) fn basis(&self) -> Basis {
        Basis {
            kind: BasisKind::User,
            id: self.id.clone(),
            name: self.name.clone(),
        }
    }
}

/// Who answers for a call.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Actor {
    Operator,
    Token(TokenRef),
    User(UserRef),
    Hook(HookRef),
}

impl Actor {
    /// Such as `operator`, `token:ci` or `user:first`.
    pub(crate) fn label(&self) -> String {
        match self {
            Self::Operator => "operator".to_owned(),
            Self::Token(token) => format!("token:{}", token.name),
            Self::User(user) => format!("user:{}", user.name),
            Self::Hook(hook) => format!("hook:{}", hook.name),
        }
    }

    /// Empty for the operator.
    pub(crate) fn id(&self) -> &str {
        match self {
            Self::Operator => "",
            Self::Token(TokenRef { id, .. })
            | Self::User(UserRef { id, .. })
            | Self::Hook(HookRef { id, .. }) => id,
        }
    }
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Mandate {
    actor: Actor,
    /// What its agents may touch. Only a bound caller's is less than everything.
    reach: Reach,
    /// The bound tokens, hooks, user and membership whose work this is. It ends with any of them.
    rests_on: BTreeSet<Basis>,
    /// The project that a user's work is in. Without one, it is in their personal scope.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    project: Option<PathBuf>,
    /// The session of the agent that began this work, if one did.
    origin: Option<String>,
}

impl Mandate {
    /// Also that of whatever has no record: what release 1.0.0 stored, and a session that was made
    /// outside Chamberlain.
    pub(crate) const OPERATOR: Self = Self::unbound(Actor::Operator);

    pub(super) const fn unbound(actor: Actor) -> Self {
        Self {
            actor,
            reach: Reach::EVERYTHING,
            rests_on: BTreeSet::new(),
            project: None,
            origin: None,
        }
    }

    /// A user's is in their personal scope.
    pub(super) fn bound(actor: Actor, reach: Reach, rests_on: BTreeSet<Basis>) -> Self {
        Self {
            actor,
            reach,
            rests_on,
            project: None,
            origin: None,
        }
    }

    pub(super) fn in_project(mut self, project: PathBuf, membership: Option<Basis>) -> Self {
        self.project = Some(project);
        self.rests_on.extend(membership);
        self
    }

    /// For the call that tidies up after the work has ended.
    pub(super) fn resting_on_nothing(self) -> Self {
        Self {
            rests_on: BTreeSet::new(),
            ..self
        }
    }

    pub(crate) fn user(&self) -> Option<&UserRef> {
        match &self.actor {
            Actor::User(user) => Some(user),
            Actor::Operator | Actor::Token(_) | Actor::Hook(_) => None,
        }
    }

    pub(crate) fn project(&self) -> Option<&Path> {
        self.project.as_deref()
    }

    pub(crate) fn actor(&self) -> &Actor {
        &self.actor
    }

    pub(crate) fn reach(&self) -> &Reach {
        &self.reach
    }

    pub(crate) fn rests_on(&self) -> &BTreeSet<Basis> {
        &self.rests_on
    }

    pub(crate) fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    pub(crate) fn is_bound(&self) -> bool {
        self.user().is_some() || !self.rests_on.is_empty() || self.reach != Reach::EVERYTHING
    }

    /// Whether it is held to less than its person may do.
    pub(crate) fn is_restricted(&self) -> bool {
        self.reach != Reach::EVERYTHING || (self.user().is_none() && self.is_bound())
    }

    pub(crate) fn restricted_to(&self, reach: &Reach) -> Self {
        Self {
            reach: self.reach.intersect(reach),
            ..self.clone()
        }
    }

    pub(super) fn begun_by(self, session: &str) -> Self {
        Self {
            origin: Some(session.to_owned()),
            ..self
        }
    }

    /// An unbound caller's limits hold for its own call alone, as release 1.0.0 documents.
    pub(super) fn within_projects(&self, limit: &ProjectLimit) -> Self {
        let mut narrowed = self.clone();
        if self.is_bound() {
            narrowed.reach.projects = self.reach.projects.intersect(limit);
        }
        narrowed
    }

    /// For work in another's session. It outlasts that owner's token.
    pub(crate) fn within(&self, owner: &Self) -> Self {
        self.restricted_to(&owner.reach)
    }

    /// For work that is both ours and the other's. It ends with either.
    pub(crate) fn joined_with(&self, other: &Self) -> Self {
        let mut joined = self.within(other);
        joined.rests_on.extend(other.rests_on.iter().cloned());
        if !self.is_bound() && other.is_bound() {
            joined.actor = other.actor.clone();
            joined.project.clone_from(&other.project);
        }
        joined
    }
}
