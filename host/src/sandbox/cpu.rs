//! Makes running guests take turns, and counts their time.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::thread::Thread;
use std::time::{Duration, Instant};

use wasmtime::Engine;

/// How long a guest runs before it yields. Eight spinning guests then delay a call by
/// milliseconds.
const TIME_SLICE: Duration = Duration::from_millis(1);

/// Advances the engine's epoch from a thread of its own, which busy guests cannot starve.
pub(super) struct Ticker {
    thread: Thread,
    /// Guests that run at this instant.
    running: Arc<AtomicUsize>,
}

impl Ticker {
    pub(super) fn start(engine: &Engine) -> std::io::Result<Self> {
        let engine = engine.weak();
        let running = Arc::new(AtomicUsize::new(0));
        let running_guests = running.clone();
        let thread = std::thread::Builder::new()
            .name("epoch".into())
            .spawn(move || {
                while let Some(engine) = engine.upgrade() {
                    engine.increment_epoch();
                    drop(engine);
                    if running_guests.load(Ordering::SeqCst) == 0 {
                        // An idle server does not wake a thousand times a second.
                        std::thread::park();
                    }
                    std::thread::sleep(TIME_SLICE);
                }
            })?;
        Ok(Self {
            thread: thread.thread().clone(),
            running,
        })
    }

    /// None if the call runs longer than `budget`. Time in which it waits is not counted.
    pub(super) async fn meter<T>(
        &self,
        budget: Duration,
        call: impl Future<Output = T>,
    ) -> Option<T> {
        let mut call = std::pin::pin!(call);
        let mut used = Duration::ZERO;
        poll_fn(|context| {
            self.running.fetch_add(1, Ordering::SeqCst);
            self.thread.unpark();
            let began = Instant::now();
            let polled = call.as_mut().poll(context);
            used += began.elapsed();
            self.running.fetch_sub(1, Ordering::SeqCst);
            if polled.is_pending() && used > budget {
                Poll::Ready(None)
            } else {
                polled.map(Some)
            }
        })
        .await
    }
}
