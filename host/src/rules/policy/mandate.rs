//! The part of an authority that follows its work: a session, a wake-up and a handle each keep
//! one. Every way to derive a mandate from another narrows it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{ProjectLimit, Reach};

/// A token's identity. A name may be used again once its token is revoked; an id never is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub(crate) struct TokenRef {
    pub(crate) id: String,
    pub(crate) name: String,
}

/// Who answers for a call.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Actor {
    Operator,
    Token(TokenRef),
}

impl Actor {
    /// Such as `operator` or `token:ci`.
    pub(crate) fn label(&self) -> String {
        match self {
            Self::Operator => "operator".to_owned(),
            Self::Token(token) => format!("token:{}", token.name),
        }
    }

    pub(crate) fn token(&self) -> Option<&TokenRef> {
        match self {
            Self::Operator => None,
            Self::Token(token) => Some(token),
        }
    }
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Mandate {
    actor: Actor,
    /// What its agents may touch. Only a bound caller's is less than everything.
    reach: Reach,
    /// The bound tokens whose work this is. It ends when any of them does.
    rests_on: BTreeSet<TokenRef>,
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
            origin: None,
        }
    }

    pub(super) fn bound(token: TokenRef, reach: Reach) -> Self {
        Self {
            actor: Actor::Token(token.clone()),
            reach,
            rests_on: BTreeSet::from([token]),
            origin: None,
        }
    }

    pub(crate) fn actor(&self) -> &Actor {
        &self.actor
    }

    pub(crate) fn reach(&self) -> &Reach {
        &self.reach
    }

    pub(crate) fn rests_on(&self) -> &BTreeSet<TokenRef> {
        &self.rests_on
    }

    pub(crate) fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    pub(crate) fn is_bound(&self) -> bool {
        !self.rests_on.is_empty() || self.reach != Reach::EVERYTHING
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
        Self {
            reach: self.reach.intersect(&owner.reach),
            ..self.clone()
        }
    }

    /// For work that is both ours and the other's. It ends with either.
    pub(crate) fn joined_with(&self, other: &Self) -> Self {
        let mut joined = self.within(other);
        joined.rests_on.extend(other.rests_on.iter().cloned());
        if !self.is_bound() && other.is_bound() {
            joined.actor = other.actor.clone();
        }
        joined
    }
}
