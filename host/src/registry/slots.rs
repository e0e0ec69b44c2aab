//! Shares out the calls that may run at once. The operator in person may take any free slot. Others
//! leave a reserve for the operator, and each leaves a part of the rest for whoever comes next.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::rules::policy::{Actor, Authority};

/// One slot in this many is the operator's alone.
const RESERVE_RATIO: u32 = 16;

/// A caller holds at most this many times what it leaves free. Alone it so gets 1,067 of a
/// family's 1,280, which is room for a thousand waits.
const SHARE_RATIO: u32 = 8;

#[derive(Default)]
pub(super) struct Slots(Mutex<Taken>);

#[derive(Default)]
struct Taken {
    all: u32,
    /// Those that have been freed again too.
    ever: u64,
    by_actor: HashMap<Actor, u32>,
}

#[derive(PartialEq, Debug)]
pub(super) enum NoSlot {
    AllTaken,
    ShareUsedUp,
}

/// Frees its slot when it is dropped.
pub(super) struct Slot<'a> {
    slots: &'a Slots,
    /// None for the operator in person.
    actor: Option<Actor>,
}

impl Slots {
    pub(super) fn take(&self, limit: u32, authority: &Authority) -> Result<Slot<'_>, NoSlot> {
        let mut taken = self.0.lock();
        let free = limit.saturating_sub(taken.all);
        if free == 0 {
            return Err(NoSlot::AllTaken);
        }
        let actor = (!authority.is_awaited_by_operator()).then(|| authority.actor().clone());
        if let Some(actor) = &actor {
            let reserve = limit.div_ceil(RESERVE_RATIO).min(limit - 1);
            let held = taken.by_actor.get(actor).copied().unwrap_or(0);
            if held >= SHARE_RATIO * free.saturating_sub(reserve) {
                return Err(NoSlot::ShareUsedUp);
            }
            taken.by_actor.insert(actor.clone(), held + 1);
        }
        taken.all += 1;
        taken.ever += 1;
        Ok(Slot { slots: self, actor })
    }

    pub(super) fn taken(&self) -> u32 {
        self.0.lock().all
    }

    pub(super) fn ever_taken(&self) -> u64 {
        self.0.lock().ever
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut taken = self.slots.0.lock();
        taken.all -= 1;
        let Some(actor) = self.actor.take() else {
            return;
        };
        let held = taken.by_actor.remove(&actor).unwrap_or(0);
        if held > 1 {
            taken.by_actor.insert(actor, held - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testbed::token_authority;

    fn take_all<'a>(slots: &'a Slots, limit: u32, authority: &Authority) -> Vec<Slot<'a>> {
        std::iter::from_fn(|| slots.take(limit, authority).ok()).collect()
    }

    #[test]
    fn a_greedy_token_leaves_room_for_the_next_and_for_the_operator() {
        let slots = Slots::default();
        let greedy = |name: &str| take_all(&slots, 1280, &token_authority(name));
        let held: Vec<_> = (0..100).map(|number| greedy(&number.to_string())).collect();
        assert_eq!(
            [held[0].len(), held[1].len(), held[2].len()],
            [1067, 119, 13]
        );
        assert_eq!(take_all(&slots, 1280, &Authority::of_operator()).len(), 80);
        drop(held);
        assert!(slots.taken() == 0 && slots.0.lock().by_actor.is_empty());
    }

    #[test]
    fn the_operator_alone_gets_every_slot_and_a_token_gets_the_only_one() {
        let slots = Slots::default();
        assert_eq!(
            take_all(&slots, 1280, &Authority::of_operator()).len(),
            1280
        );
        assert_eq!(take_all(&slots, 1, &token_authority("ci")).len(), 1);
    }
}
