//! What the host knows of a session beyond what OpenCode does.

use serde::{Deserialize, Serialize};

use crate::rules::policy::Mandate;

#[derive(Serialize, Deserialize, Clone, PartialEq, Debug)]
pub(crate) struct SessionRecord {
    /// That of the call which created it. No turn of the session reaches further.
    pub(crate) owner: Mandate,
    /// Present if an agent created it.
    pub(crate) lineage: Option<Lineage>,
    /// The newest prompt whose mandate is not the owner's, until another replaces it.
    pub(crate) turn: Option<TurnRecord>,
    /// What its spending is counted under now.
    #[serde(default)]
    pub(crate) label: Option<String>,
    /// The newest prompts whose rounds a person has approved in advance.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) approved: Vec<String>,
    /// An agent or a restricted caller has prompted it, so its prompts are not all its person's words.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) had_others_prompt: bool,
}

impl SessionRecord {
    /// What holds for a session with no record.
    pub(crate) const OPERATORS: Self = Self {
        owner: Mandate::OPERATOR,
        lineage: None,
        turn: None,
        label: None,
        approved: Vec::new(),
        had_others_prompt: false,
    };

    /// What the session's agent acts with now.
    pub(crate) fn mandate(&self) -> &Mandate {
        self.turn.as_ref().map_or(&self.owner, |turn| &turn.mandate)
    }
}

#[derive(Serialize, Deserialize, Clone, PartialEq, Debug)]
pub(crate) struct Lineage {
    /// The nearest ancestor that no agent created.
    pub(crate) root: String,
    pub(crate) depth: u32,
}

#[derive(Serialize, Deserialize, Clone, PartialEq, Debug)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TurnRecord {
    pub(crate) mandate: Mandate,
    /// Prompts under that mandate which OpenCode was not yet seen to have.
    pub(crate) unconfirmed: Vec<SentPrompt>,
}

#[derive(Serialize, Deserialize, Clone, PartialEq, Debug)]
pub(crate) struct SentPrompt {
    pub(crate) id: String,
    pub(crate) at: u64,
}
