//! The events that a commit of `spaces` publishes. Each becomes a wake-up of every subscriber in
//! that same transaction, so none is lost and none tells of a change that did not happen.

use serde_json::{Map, Value};

use super::Call;
use crate::base::contract::spaces::Publication;
use crate::base::failure::{Code, Failure, Result};
use crate::base::names::FamilyName;
use crate::base::text::{listed, shorten};
use crate::rules::policy::topics::is_own_topic;
use crate::rules::policy::{Grant, UserRef};
use crate::rules::settings::Project;
use crate::services::store::Change;

const MAX_DATA_BYTES: usize = 64 << 10;
/// Each is copied for every subscriber.
pub(super) const MAX_EVENTS: usize = 100;

/// An event that its publisher may publish.
pub(crate) struct Published {
    pub(crate) source: FamilyName,
    pub(crate) topic: String,
    /// A JSON object.
    pub(crate) data: String,
    /// Whose work it is about. Without one, it is the operator's.
    pub(crate) user: Option<UserRef>,
    pub(crate) project: Option<Project>,
    /// The session of the agent that began that work, if one did.
    pub(crate) origin: Option<String>,
}

impl Call {
    /// None if the operator has not granted its topic. That stops the event, and not the work that
    /// it tells of.
    pub(super) fn admit_event(&self, asked: Publication) -> Result<Option<Published>> {
        let Publication { topic, data } = asked;
        let manifest = &self.grantee().manifest;
        if !manifest.topics.contains(&topic) {
            let cause = format!(
                "{:?} is not among the manifest's topics",
                shorten(&topic, 80)
            );
            let declared = format!("it declares: {}", listed(&manifest.topics));
            return Err(Failure::invalid(cause).with_fix(declared));
        }
        if data.len() > MAX_DATA_BYTES {
            return Err(Code::TooLarge.because("an event's data is at most 64 KiB"));
        }
        if serde_json::from_str::<Map<String, Value>>(&data).is_err() {
            return Err(Failure::invalid("an event's data must be a JSON object"));
        }
        if !is_own_topic(&manifest.name, &topic) && self.require_topic(&topic).is_err() {
            return Ok(None);
        }
        let projects = &self.settings.projects;
        Ok(Some(Published {
            source: manifest.name.clone(),
            topic,
            data,
            user: self.authority.user().cloned(),
            project: self.project().map(|path| projects.at_or_former(path)),
            origin: self.authority.mandate().origin().map(str::to_owned),
        }))
    }

    fn require_topic(&self, topic: &str) -> Result<()> {
        let covers = |grant: &Grant| grant.covers_publishing(topic);
        let wanted = format!("topics.publish={topic}");
        self.trace.require_covering(&wanted, covers, self.project())
    }

    /// What brings the event to its subscribers.
    pub(super) async fn deliveries_of(&self, event: &Published) -> Result<Vec<Change>> {
        match self.invoker.clone() {
            Some(invoker) => invoker.address(event).await,
            None => Ok(Vec::new()),
        }
    }
}
