//! Limits how often each caller may do something. A caller may use a minute's allowance at once.

use std::collections::HashMap;
use std::hash::Hash;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const MINUTE: Duration = Duration::from_secs(60);
/// Past it, new callers are not counted until older ones have been idle for a minute.
const MAX_CALLERS: usize = 100_000;

pub(crate) struct RateLimiter<K>(Mutex<Callers<K>>);

struct Callers<K> {
    /// When each has its whole allowance again.
    rested_at: HashMap<K, Instant>,
    pruned_at: Instant,
}

impl<K> Default for RateLimiter<K> {
    fn default() -> Self {
        Self(Mutex::new(Callers {
            rested_at: HashMap::new(),
            pruned_at: Instant::now(),
        }))
    }
}

impl<K: Hash + Eq> RateLimiter<K> {
    /// How long the caller must wait, if they must.
    pub(crate) fn delay(&self, caller: &K, per_minute: NonZeroU32) -> Option<Duration> {
        let owed = self
            .0
            .lock()
            .rested_at
            .get(caller)?
            .saturating_duration_since(Instant::now());
        (owed + MINUTE / per_minute.get())
            .checked_sub(MINUTE)
            .filter(|delay| !delay.is_zero())
    }

    pub(crate) fn count(&self, caller: K, per_minute: NonZeroU32) {
        let now = Instant::now();
        let mut callers = self.0.lock();
        if now > callers.pruned_at + MINUTE {
            callers.rested_at.retain(|_, rested_at| *rested_at > now);
            callers.pruned_at = now;
        }
        if callers.rested_at.len() < MAX_CALLERS || callers.rested_at.contains_key(&caller) {
            let rested_at = callers.rested_at.entry(caller).or_insert(now);
            *rested_at = now.max(*rested_at) + MINUTE / per_minute.get();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_who_has_used_a_minutes_allowance_waits_and_no_other_does() {
        let limiter = RateLimiter::default();
        let three = NonZeroU32::new(3).unwrap();
        for _ in 0..3 {
            assert_eq!(limiter.delay(&"first", three), None);
            limiter.count("first", three);
        }
        let delay = limiter.delay(&"first", three).unwrap();
        assert!((15..=20).contains(&delay.as_secs()), "{delay:?}");
        assert_eq!(limiter.delay(&"second", three), None);
    }
}
