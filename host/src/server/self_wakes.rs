//! hyper wakes a connection's own task when a handler takes the request's body. For that tokio
//! queues the task again and wakes a second thread, which costs more than the poll that follows.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Wake, Waker};

use futures::task::AtomicWaker;

const POLLING: u8 = 1;
const WOKEN: u8 = 2;

#[derive(Default)]
struct Relay {
    state: AtomicU8,
    task: AtomicWaker,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        if self.state.fetch_or(WOKEN, Ordering::AcqRel) & POLLING == 0 {
            self.task.wake();
        }
    }
}

/// Polls the future again at once if it was woken during a poll. Any further wake goes to the
/// task, so that others still get their turn.
pub(super) async fn absorb<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    let relay = Arc::new(Relay::default());
    let waker = Waker::from(relay.clone());
    std::future::poll_fn(|task| {
        relay.task.register(task.waker());
        let mut context = Context::from_waker(&waker);
        relay.state.swap(POLLING, Ordering::AcqRel);
        let polled = future.as_mut().poll(&mut context);
        let was_woken = relay.state.swap(0, Ordering::AcqRel) & WOKEN != 0;
        if polled.is_pending() && was_woken {
            return future.as_mut().poll(&mut context);
        }
        polled
    })
    .await
}

#[cfg(test)]
mod tests {
    use std::task::Poll;

    use super::*;

    /// Wakes itself that often before it ends.
    fn restless(mut wakes: u32) -> impl Future<Output = ()> {
        std::future::poll_fn(move |context| {
            if wakes == 0 {
                return Poll::Ready(());
            }
            wakes -= 1;
            context.waker().wake_by_ref();
            Poll::Pending
        })
    }

    #[test]
    fn one_wake_is_absorbed_and_the_next_reaches_the_task() {
        let task = Arc::new(Relay::default());
        let waker = Waker::from(task.clone());
        let mut context = Context::from_waker(&waker);

        assert!(pin!(absorb(restless(1))).poll(&mut context).is_ready());
        assert_eq!(task.state.load(Ordering::Acquire), 0);

        assert!(pin!(absorb(restless(2))).poll(&mut context).is_pending());
        assert_eq!(task.state.load(Ordering::Acquire), WOKEN);
    }
}
