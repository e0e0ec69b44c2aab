//! Makes running guests take turns, and counts their time.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::thread::Thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wasmtime::{Engine, EngineWeak};

/// How long a guest runs before it yields. Eight spinning guests then delay a call by
/// milliseconds.
const TIME_SLICE: Duration = Duration::from_millis(1);

/// Advances the engines' epochs from a thread of its own, which busy guests cannot starve.
pub(super) struct Ticker {
    thread: Thread,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// Guests that run at this instant.
    running: AtomicUsize,
    /// One that has been replaced may still have calls.
    engines: Mutex<Vec<EngineWeak>>,
}

fn tick_while_wanted(wanted: &Weak<Shared>) {
    while let Some(shared) = wanted.upgrade() {
        shared
            .engines
            .lock()
            .retain(|engine| engine.upgrade().inspect(Engine::increment_epoch).is_some());
        let is_idle = shared.running.load(Ordering::SeqCst) == 0;
        drop(shared);
        if is_idle {
            // An idle server does not wake a thousand times a second.
            std::thread::park();
        }
        std::thread::sleep(TIME_SLICE);
    }
}

impl Ticker {
    pub(super) fn start() -> std::io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let wanted = Arc::downgrade(&shared);
        let thread = std::thread::Builder::new()
            .name("epoch".into())
            .spawn(move || tick_while_wanted(&wanted))?;
        Ok(Self {
            thread: thread.thread().clone(),
            shared,
        })
    }

    pub(super) fn add(&self, engine: &Engine) {
        self.shared.engines.lock().push(engine.weak());
    }

    /// None if the call runs longer than `budget`. Time in which it waits is not counted.
    pub(super) async fn meter<T>(
        &self,
        budget: Duration,
        mut call: Pin<&mut impl Future<Output = T>>,
    ) -> Option<T> {
        let mut used = Duration::ZERO;
        poll_fn(|context| {
            self.shared.running.fetch_add(1, Ordering::SeqCst);
            self.thread.unpark();
            let began = Instant::now();
            let polled = call.as_mut().poll(context);
            used += began.elapsed();
            self.shared.running.fetch_sub(1, Ordering::SeqCst);
            if polled.is_pending() && used > budget {
                Poll::Ready(None)
            } else {
                polled.map(Some)
            }
        })
        .await
    }
}
