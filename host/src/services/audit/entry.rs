//! One entry of the audit, and which entries a reader wants.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::policy::Authority;

#[derive(Clone, Copy, PartialEq, Default, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    #[default]
    Call,
    Denial,
    Change,
    /// A request whose token was refused
    Authentication,
}

/// A kind indexes it, so it has the enum's order.
pub(super) const KINDS: [(Kind, &str); 4] = [
    (Kind::Call, "call"),
    (Kind::Denial, "denial"),
    (Kind::Change, "change"),
    (Kind::Authentication, "authentication"),
];

impl Kind {
    pub(super) fn as_str(self) -> &'static str {
        KINDS[self as usize].1
    }
}

/// Where a call or a change came from. An entry of release 1.0.0 has only `who`.
#[derive(Serialize, Deserialize, JsonSchema, Clone, Default)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Attribution {
    /// The immediate caller, such as `agent:ses_1`.
    pub(crate) who: String,
    /// Who answers for it: `operator`, `token:NAME`, `user:NAME` or `hook:NAME`.
    pub(crate) actor: String,
    /// Tells a token from a later one of the same name.
    pub(crate) actor_id: String,
    /// How it arrived, such as `http` or `wakeup:schedule`.
    pub(crate) route: String,
}

impl Attribution {
    pub(crate) fn of(authority: &Authority) -> Self {
        let actor = authority.actor();
        Self {
            who: authority.label(),
            actor: actor.label(),
            actor_id: actor.id().to_owned(),
            route: authority.route().to_string(),
        }
    }

    /// For an entry that has no actor.
    pub(super) fn only(who: impl Into<String>) -> Self {
        Self {
            who: who.into(),
            ..Self::default()
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    pub(crate) kind: Kind,
    pub(crate) time: u64,
    pub(crate) call_id: String,
    #[serde(flatten)]
    pub(crate) by: Attribution,
    /// For a change, the family or token that it is about. For an authentication, the path.
    pub(crate) action: String,
    pub(crate) digest: String,
    /// `ok` or a failure's code; what was denied; or what changed.
    pub(crate) outcome: String,
    pub(crate) duration_us: i64,
}

#[derive(clap::Args, Serialize, Deserialize, JsonSchema, Clone, Default)]
pub(crate) struct Filter {
    /// Only this kind of entry
    #[arg(long)]
    pub(super) kind: Option<Kind>,
    /// Only actions that start with this, such as `session.`
    #[arg(long)]
    pub(super) action: Option<String>,
    /// Only callers that start with this: operator, agent, client, hook or component
    #[arg(long)]
    pub(super) who: Option<String>,
    /// Only the work of this actor, whoever did it for them: operator, token:NAME, user:NAME or hook:NAME
    #[arg(long)]
    pub(super) actor: Option<String>,
    /// Only routes that start with this: http, local, mcp, hook, agent, component, wakeup or trigger
    #[arg(long)]
    pub(super) route: Option<String>,
    /// Only this outcome: ok, or an error code
    #[arg(long)]
    pub(super) outcome: Option<String>,
    /// Only the call with this id
    #[arg(long)]
    pub(super) call: Option<String>,
}

/// How far a reader has come in each kind.
#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy, Default)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub(crate) struct Cursor(pub(super) [i64; KINDS.len()]);

impl TryFrom<String> for Cursor {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let mut cursor = Self::default();
        for (position, number) in cursor.0.iter_mut().zip(text.split('.')) {
            *position = number
                .parse()
                .map_err(|_| "after must be a cursor from an earlier answer")?;
        }
        Ok(cursor)
    }
}

impl From<Cursor> for String {
    fn from(cursor: Cursor) -> Self {
        cursor.0.map(|number| number.to_string()).join(".")
    }
}
