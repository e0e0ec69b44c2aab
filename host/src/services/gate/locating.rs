//! Finds the host whose OpenCode has one of the operator's sessions. No record says so, since
//! OpenCode also makes sessions by itself. A session is missing only if every host has said so.

use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;

use super::{SEARCH_LIST_LIMIT, SHORT_ID_BYTES, SessionGate};
use crate::base::failure::{Failure, Result, if_found};
use crate::base::names::{SessionId, no_such};
use crate::services::hosts::{HasSession, Hosts, Whereabouts, away};
use crate::services::store::Host;

impl SessionGate {
    /// None if it is this host's, or no host's. The start of an id is enough.
    ///
    /// # Errors
    /// `unavailable` if it is not found, and some host could not be asked.
    pub(crate) async fn other_host_of(&self, id: &str) -> Result<Option<Arc<Host>>> {
        let (Some(hosts), Ok(id)) = (&self.hosts, id.parse::<SessionId>()) else {
            return Ok(None);
        };
        match hosts.of_session(&id).await {
            Some(Whereabouts::Here) => Ok(None),
            Some(Whereabouts::On(host)) => Ok(Some(host)),
            None => {
                let found = Box::pin(self.ask_all(hosts, &id)).await?;
                Ok(found.filter(|host| host.id != hosts.id))
            }
        }
    }

    async fn ask_all(&self, hosts: &Hosts, id: &SessionId) -> Result<Option<Arc<Host>>> {
        let others = hosts.others().await;
        if others.is_empty() {
            return Ok(None);
        }
        let ask = async |host: Arc<Host>| {
            let has_it = if host.id == hosts.id {
                self.has_session(id).await?
            } else if host.is_serving() {
                hosts.ask(&host, &HasSession(id.to_string())).await?
            } else {
                return Err(away(&host, "is down, and may have that session"));
            };
            Ok(has_it.then_some(host))
        };
        let mut answers = FuturesUnordered::new();
        for host in hosts.own().into_iter().chain(others) {
            answers.push(ask(host));
        }

        let mut matches = Vec::new();
        let mut doubt = None;
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(Some(host)) if !SHORT_ID_BYTES.contains(&id.len()) => {
                    hosts.note_session(id, &host);
                    return Ok(Some(host));
                }
                Ok(host) => matches.extend(host),
                Err(failure) => doubt = Some(failure),
            }
        }
        if matches.len() > 1 {
            return Err(Failure::invalid(format!(
                "{id} is the start of several sessions' ids; give more of it"
            )));
        }
        match (matches.pop(), doubt) {
            (None, Some(doubt)) => Err(doubt),
            (host, _) => Ok(host),
        }
    }

    /// In this host's OpenCode, whoever may reach it.
    pub(crate) async fn has_session(&self, id: &SessionId) -> Result<bool> {
        let client = &self.runtimes.operators().connection().await?.client;
        if if_found(client.get(id).await)?.is_some() {
            return Ok(true);
        }
        if !SHORT_ID_BYTES.contains(&id.len()) {
            return Ok(false);
        }
        let listed = client.list(None, true, SEARCH_LIST_LIMIT).await?;
        Ok(listed
            .iter()
            .any(|stored| stored.session.id.starts_with(&**id)))
    }

    /// For a session that this host's OpenCode does not have.
    pub(super) async fn not_here(&self, id: &SessionId) -> Failure {
        match self.other_host_of(id).await {
            Ok(Some(host)) => away(&host, "has that session, and the call has not reached it"),
            Ok(None) => no_such("session", id),
            Err(failure) => failure,
        }
    }

    /// Whether another host has the session, or may have it. Its records are then that host's affair.
    pub(super) async fn may_be_elsewhere(&self, id: &str) -> Result<bool> {
        let Some(hosts) = &self.hosts else {
            return Ok(false);
        };
        if let Some(kept) = self.store.user_session(id).await? {
            return Ok(matches!(
                hosts.of_user(&kept.user.id).await?,
                Some(Whereabouts::On(_))
            ));
        }
        Ok(!matches!(self.other_host_of(id).await, Ok(None)))
    }

    /// For after a read of records, which may be those of a host that has only just joined.
    pub(super) async fn refresh_hosts(&self) -> Result<()> {
        match &self.hosts {
            Some(hosts) => hosts.refresh().await,
            None => Ok(()),
        }
    }
}
