//! Brings a call to the host that has its session or its user. It runs there as any call does, and
//! is in the audit once, under the id that it got here.

mod receiving;
mod sending;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) use self::receiving::Received;
use super::{Family, Registry, Request};
use crate::base::failure::Result;
use crate::capabilities::{CallId, Event, Progress};
use crate::rules::manifest::Action;
use crate::rules::policy::{Authority, Grant, Right, Route};
use crate::services::hosts::{Hosts, Question, Whereabouts};
use crate::services::store::{Host, Lease};

/// A [`Request`], on its way to another host.
#[derive(Serialize, Deserialize)]
pub(crate) struct ForwardedCall {
    id: CallId,
    action: String,
    input: Value,
    authority: Authority,
    context_directory: Option<String>,
    routine: bool,
    takes_saved: bool,
    is_tracked: bool,
    is_streamed: bool,
    last_event_id: Option<String>,
    lease: Option<Lease>,
}

impl ForwardedCall {
    pub(crate) const PATH: &str = "/api/hosts/call";
}

/// One line of the answer. The last is `Ended`.
#[derive(Serialize, Deserialize)]
pub(crate) enum Frame {
    Events(Vec<Event>),
    Progress(Progress),
    Ended {
        outcome: Result<String>,
        has_begun_change: bool,
    },
}

/// Unlike hanging up, this lets the caller read what its call left behind.
#[derive(Serialize, Deserialize)]
pub(crate) struct CancelCall(CallId);

impl Question for CancelCall {
    const PATH: &str = "/api/hosts/cancel";
    type Answer = ();
}

pub(super) struct Destination {
    host: Arc<Host>,
    /// If it is not, and the host is away, the call runs here and fails only for what it lacks here.
    is_needed: bool,
}

impl Destination {
    fn preferred(host: Arc<Host>) -> Self {
        Self {
            host,
            is_needed: false,
        }
    }
}

/// Whether the grant leads to a user's runtime, folder or pages.
fn leads_to_users_host(grant: &Grant) -> bool {
    use Right::{Approve, Asks, Browser, Delete, Generate, Publish, Read, Write};
    matches!(
        grant,
        Grant::Right(Approve | Asks | Browser | Delete | Generate | Publish | Read | Write)
            | Grant::ReadFiles(_)
            | Grant::WriteFiles(_)
    )
}

impl Registry {
    /// None if the call is to run here.
    async fn destination(
        &self,
        hosts: &Hosts,
        family: &Family,
        action: &Action,
        request: &Request,
    ) -> Result<Option<Destination>> {
        let authority = &request.authority;
        if let Some(user) = authority.user() {
            match users_host(hosts, &user.id, family, action).await {
                Some(Whereabouts::Here) => return Ok(None),
                Some(Whereabouts::On(host)) => return Ok(Some(Destination::preferred(host))),
                None => {}
            }
        } else if let Some(named) = request.named_session(action) {
            return match self.services.gate.other_host_of(named.id).await {
                Ok(host) => Ok(host.map(|host| Destination {
                    host,
                    is_needed: true,
                })),
                Err(failure) if named.is_declared => Err(failure),
                Err(_) => Ok(None),
            };
        }
        let is_new_work = matches!(authority.route(), Route::Http | Route::Mcp);
        let willing = (is_new_work && hosts.is_leaving()).then(|| hosts.least_busy());
        Ok(willing.flatten().map(Destination::preferred))
    }
}

/// None if the call does not need it, or it is not known. A user gets one only with a call that
/// may start their runtime, when the hosts' counts of runtimes matter.
async fn users_host(
    hosts: &Hosts,
    user_id: &str,
    family: &Family,
    action: &Action,
) -> Option<Whereabouts> {
    let grantee = &family.grantee;
    grantee.access.covering(leads_to_users_host).next()?;
    let may_start_runtime =
        [Right::Write, Right::Generate].map(|right| grantee.holds_somewhere(right));
    if !action.read_only && may_start_runtime.contains(&true) {
        return hosts.place_user(user_id).await.ok();
    }
    hosts.of_user(user_id).await.ok()?
}
