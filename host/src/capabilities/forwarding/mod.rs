//! Has another host carry out an import for one of the operator's sessions there. That host checks
//! the grant and the authority itself, as for any call of its own.

mod function;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) use self::function::Function;
use self::function::{Effect, encode};
use super::{Call, CallId};
use crate::base::contract::sessions::{Session, SessionQuery};
use crate::base::failure::{Doing, Failure, Result};
use crate::rules::policy::Authority;
use crate::services::hosts::{Question, check_serves_session};
use crate::services::opencode::Overview;
use crate::services::store::{Host, Lease};

/// Returns the answer of the session's host, if that is another.
macro_rules! on_its_host {
    ($call:ident, $id:ident, $function:expr) => {
        if let Some(host) = $call.other_host_of(&$id).await? {
            return Ok(Box::pin($call.forward(host, $id, $function)).await?);
        }
    };
}
pub(super) use on_its_host;

/// One import, for a call that runs on another host.
#[derive(Serialize, Deserialize)]
pub(crate) struct HostCall {
    pub(crate) call_id: CallId,
    pub(crate) action: String,
    pub(crate) authority: Authority,
    pub(crate) lease: Option<Lease>,
    /// How old a read of OpenCode's state may be.
    max_age: Duration,
    asked: Asked,
}

#[derive(Serialize, Deserialize)]
enum Asked {
    Session(String, Function),
    List(Listing),
}

/// The sessions of one directory, of one project, or all.
#[derive(Serialize, Deserialize, Clone)]
pub(super) struct Listing {
    pub(super) directory: Option<String>,
    pub(super) project: Option<PathBuf>,
    pub(super) query: SessionQuery,
}

impl Question for HostCall {
    const PATH: &str = "/api/hosts/import";
    type Answer = Value;
}

/// What a call has had to do with other hosts.
#[derive(Default)]
pub(super) struct Remote {
    /// It only serves a [`HostCall`], and asks no further host.
    is_for_other_host: bool,
    /// That of the last session that it used there.
    last_host: Option<Arc<Host>>,
    /// By the id of each session that it has listed there.
    pub(super) overviews: HashMap<String, Overview>,
}

impl Call {
    /// A user's call has been brought to their host as a whole.
    fn may_ask_others(&self) -> bool {
        self.services.hosts.is_some()
            && self.authority.user().is_none()
            && !self.remote.is_for_other_host
    }

    pub(super) async fn other_host_of(&self, id: &str) -> Result<Option<Arc<Host>>> {
        if !self.may_ask_others() || self.sessions.contains_key(id) {
            return Ok(None);
        }
        Box::pin(self.services.gate.other_host_of(id)).await
    }

    /// The id of the host that has the sessions which this call has used, if it has used any.
    pub(super) fn host_of_sessions(&self) -> Option<&str> {
        let own = self
            .services
            .hosts
            .as_ref()
            .filter(|_| !self.sessions.is_empty());
        let other = self.remote.last_host.as_ref().map(|host| host.id.as_str());
        other.or(own.map(|hosts| hosts.id.as_str()))
    }

    pub(super) async fn forward<T: DeserializeOwned>(
        &mut self,
        host: Arc<Host>,
        id: String,
        function: Function,
    ) -> Result<T> {
        // First, so that a call which reached nobody does not count as having changed something.
        check_serves_session(&host)?;
        let effect = function.effect();
        if effect == Effect::Change {
            self.begin_change()?;
        }
        let answer = self.ask_host(&host, Asked::Session(id, function)).await;
        if effect != Effect::Read {
            self.fresh_since = Instant::now();
        }
        self.remote.last_host = Some(host);
        answer
    }

    async fn ask_host<T: DeserializeOwned>(&self, host: &Host, asked: Asked) -> Result<T> {
        let hosts = self.services.hosts.as_ref();
        let hosts = hosts.ok_or_else(|| Failure::failed("there is no other host"))?;
        check_serves_session(host)?;
        let call = HostCall {
            call_id: self.trace.id,
            action: self.trace.action.to_string(),
            authority: self.authority.clone(),
            lease: self.permit.lease(),
            max_age: self.fresh_since.elapsed(),
            asked,
        };
        serde_json::from_value(hosts.ask(host, &call).await?).doing("read another host's answer")
    }

    /// Adds the other hosts' sessions to this one's. A host that does not answer is noted.
    pub(super) async fn with_others_sessions(
        &mut self,
        mut sessions: Vec<Session>,
        listing: Listing,
    ) -> Vec<Session> {
        let Some(hosts) = self
            .services
            .hosts
            .clone()
            .filter(|_| self.may_ask_others())
        else {
            return sessions;
        };
        let others = hosts.others().await;
        let asking = others
            .iter()
            .map(|host| self.ask_host(host, Asked::List(listing.clone())));
        let answers: Vec<Result<Vec<(Session, Overview)>>> = join_all(Vec::from_iter(asking)).await;
        for (host, answer) in others.iter().zip(answers) {
            let Ok(listed) = answer else {
                self.trace
                    .notes
                    .lock()
                    .unavailable_hosts
                    .insert(host.report.name.clone());
                continue;
            };
            for (session, overview) in listed {
                // Hosts that are attached to one OpenCode list the same sessions.
                if !self.sessions.contains_key(&session.id) {
                    hosts.note_session(&session.id, host);
                    self.remote.overviews.insert(session.id.clone(), overview);
                    sessions.push(session);
                }
            }
        }
        sessions.sort_by(|first, second| {
            (second.updated_at, &second.id).cmp(&(first.updated_at, &first.id))
        });
        sessions.dedup_by(|first, second| first.id == second.id);
        sessions.truncate(listing.query.limit as usize);
        sessions
    }

    /// This call stands for the one on the other host.
    pub(crate) async fn carry_out(mut self, call: HostCall) -> Result<Value> {
        self.remote.is_for_other_host = true;
        self.fresh_since = self
            .fresh_since
            .checked_sub(call.max_age)
            .unwrap_or(self.fresh_since);
        match call.asked {
            Asked::Session(id, function) => function.call(&mut self, id).await,
            Asked::List(listing) => {
                let sessions = self.operators_sessions(&listing).await?;
                let rows = sessions
                    .iter()
                    .map(|session| (&**session, session.overview()));
                encode(Ok(Vec::from_iter(rows)))
            }
        }
    }
}
