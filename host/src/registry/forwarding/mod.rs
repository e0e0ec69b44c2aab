//! Brings a call to the host that has its session or its user. It runs there as any call does, and
//! is in the audit once, under the id that it got here.

mod receiving;
mod sending;

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) use self::receiving::Received;
use super::{Family, Registry, Request};
use crate::base::failure::Result;
use crate::capabilities::{CallId, Event, Progress};
use crate::rules::manifest::{Action, DIRECTORY, PROJECT_ID};
use crate::rules::policy::{Authority, Grant, Right, Route};
use crate::services::hosts::{Hosts, Question, Whereabouts};
use crate::services::store::{Host, Lease, Phase};

/// A [`Request`], on its way to another host.
#[derive(Serialize, Deserialize)]
pub(crate) struct ForwardedCall {
    id: CallId,
    /// The id of the host that forwards it.
    sender: String,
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
        let willing = self
            .is_passed_on(hosts, family, action, request)
            .then(|| hosts.least_busy());
        Ok(willing.flatten().map(Destination::preferred))
    }

    /// A host that stops passes on what callers ask, and one that is drained what may start a session.
    fn is_passed_on(
        &self,
        hosts: &Hosts,
        family: &Family,
        action: &Action,
        request: &Request,
    ) -> bool {
        let Some(own) = hosts.own() else {
            return false;
        };
        let route = request.authority.route();
        if own.report.phase == Phase::Stopping {
            return matches!(route, Route::Http | Route::Mcp);
        }
        if !own.is_draining || !may_start_work(family, action) {
            return false;
        }
        // Any other folder, such as a worktree, is only here.
        let directory = request
            .text(DIRECTORY)
            .or(request.context_directory.as_deref());
        let settings = self.services.settings.current();
        let is_everywhere = request.text(PROJECT_ID).is_some()
            || directory.is_none_or(|directory| {
                settings
                    .projects
                    .iter()
                    .any(|project| Path::new(directory).starts_with(&project.path))
            });
        is_everywhere && matches!(route, Route::Http | Route::Mcp | Route::Component(_))
    }
}

/// Whether the call may start a session or a runtime.
fn may_start_work(family: &Family, action: &Action) -> bool {
    let mut rights = [Right::Write, Right::Generate].into_iter();
    !action.read_only && rights.any(|right| family.grantee.holds_somewhere(right))
}

/// None if the call does not need it, or it is not known. A user gets one only with a call that
/// may start their runtime, when the hosts' counts of runtimes matter.
async fn users_host(
    hosts: &Hosts,
    user_id: &str,
    family: &Family,
    action: &Action,
) -> Option<Whereabouts> {
    family.grantee.access.covering(leads_to_users_host).next()?;
    if may_start_work(family, action) {
        return hosts.place_user(user_id).await.ok();
    }
    hosts.of_user(user_id).await.ok()?
}
