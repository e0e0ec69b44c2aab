//! The side of the host that runs the call, or one import of it.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::{self, Stream, StreamExt};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::{CancelCall, ForwardedCall, Frame};
use crate::base::failure::{Doing, Failure, Result};
use crate::base::names::ActionName;
use crate::capabilities::{Admitted, Call, CallId, EventSink, HostCall, Tracker};
use crate::registry::{Registry, Request};
use crate::rules::policy::Authority;
use crate::services::store::{Lease, WritePermit};

/// What cancels each forwarded call that runs here.
#[derive(Default)]
pub(in crate::registry) struct Received(Mutex<HashMap<CallId, CancellationToken>>);

/// Dropping it takes the call off the list.
struct Listed {
    registry: Arc<Registry>,
    id: CallId,
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.registry.received.0.lock().remove(&self.id);
    }
}

impl Registry {
    /// The call ends when the stream is dropped.
    pub(crate) async fn receive(
        self: &Arc<Self>,
        call: ForwardedCall,
    ) -> impl Stream<Item = Frame> + use<> {
        self.catch_up_with(&call.authority).await;
        let tracker = Arc::<Tracker>::default();
        let listed = Listed {
            registry: self.clone(),
            id: call.id,
        };
        self.received
            .0
            .lock()
            .insert(call.id, tracker.cancel.clone());
        let progress = stream::unfold(tracker.progress.subscribe(), async |mut progress| {
            progress.changed().await.ok()?;
            let frame = Frame::Progress(progress.borrow_and_update().clone());
            Some((frame, progress))
        });
        let (read_events, mut batches) = EventSink::open(call.last_event_id.clone());
        let events = stream::poll_fn(move |context| batches.poll_recv(context)).map(Frame::Events);

        let permit = WritePermit::new(call.lease);
        let request = Request {
            routine: call.routine,
            takes_saved: call.takes_saved,
            tracker: call.is_tracked.then_some(tracker),
            events: if call.is_streamed {
                read_events
            } else {
                EventSink::unread(call.last_event_id)
            },
            permit: permit.clone(),
            forwarded_as: Some(call.id),
            ..Request::new(
                call.action,
                call.input,
                call.authority,
                call.context_directory,
            )
        };
        let ended = CancellationToken::new();
        let end = ended.clone().drop_guard();
        // A task of its own, so that its time limit reaches it while the other host reads nothing.
        let running = AbortOnDropHandle::new(tokio::spawn(async move {
            let _end = end;
            tokio::select! {
                outcome = listed.registry.invoke(request) => outcome,
                lost = listed.registry.until_lease_is_lost(call.lease, &call.sender) => Err(lost),
            }
        }));
        let last = stream::once(async move {
            Frame::Ended {
                outcome: running.await.doing("finish the call").flatten(),
                has_begun_change: permit.is_used(),
            }
        });
        stream::select(events, progress.take_until(ended.cancelled_owned())).chain(last)
    }

    /// A sender that is paused does not hang up, and its work goes to another host.
    async fn until_lease_is_lost(&self, lease: Option<Lease>, sender: &str) -> Failure {
        if let Some(hosts) = self.services.hosts.as_ref().filter(|_| lease.is_some())
            && let Some(sender) = hosts.with_id(sender)
        {
            hosts.until_down(&sender).await;
            return Failure::unavailable("the host that had claimed this work is down");
        }
        std::future::pending().await
    }

    pub(crate) fn cancel(&self, CancelCall(id): CancelCall) {
        if let Some(cancel) = self.received.0.lock().get(&id) {
            cancel.cancel();
        }
    }

    pub(crate) async fn carry_out(self: &Arc<Self>, asked: HostCall) -> Result<Value> {
        self.catch_up_with(&asked.authority).await;
        self.services.accounts.check(asked.authority.bases())?;
        let catalog = self.catalog.current();
        let name = ActionName::parse(&asked.action);
        let family = name.as_ref().and_then(|name| catalog.family(name.family()));
        let Some((name, family)) = name.zip(family) else {
            return Err(Failure::unavailable(
                "the session's host has not loaded this component",
            ));
        };
        let admitted = Admitted {
            trace: self.trace_of(asked.call_id, name, family, &asked.authority, None),
            authority: asked.authority.clone(),
            permit: WritePermit::new(asked.lease),
            events: EventSink::default(),
            scope: None,
            settings: self.services.settings.current(),
        };
        let call = Call::new(admitted, self.services.clone(), Some(self.clone()));
        call.carry_out(asked).await
    }

    /// The other host may have heard of a new token or user a moment before this one.
    pub(crate) async fn catch_up_with(&self, authority: &Authority) {
        if self.services.accounts.check(authority.bases()).is_err() {
            _ = self.catalog.reload().await;
        }
    }
}
