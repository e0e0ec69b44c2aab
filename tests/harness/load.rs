//! Work that goes on in other threads while a test does something.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::pause;

/// Each worker runs over and over, with that many milliseconds of rest.
pub fn under_load<T>(workers: &[(&(dyn Fn() + Sync), u64)], during: impl FnOnce() -> T) -> T {
    let is_over = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        for (work, rest) in workers {
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    work();
                    pause(*rest);
                }
            });
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(during));
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
