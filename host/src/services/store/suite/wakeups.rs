//! What every store must do with wake-ups and their leases.

use super::*;
use crate::rules::policy::{Reach, TokenRef};

on_both_stores!(
    a_claim_keeps_others_from_the_wakeup_and_from_its_successor,
    a_holder_that_lost_its_lease_can_neither_write_nor_settle,
    a_renewed_lease_holds_and_a_restarted_holder_takes_its_own_over,
    only_a_tokens_own_wakeups_are_advanced,
);

impl Stores {
    async fn set_due_wakeup(&self) -> WakeupId {
        let change = wake("w", 0, &Authority::of_home());
        assert_eq!(self.commit(vec![change]).await, Ok(Committed::Yes));
        self.due_for("us").await[0]
    }

    async fn due_for(&self, holder: &str) -> Vec<WakeupId> {
        let due = self.theirs.due_wakeups("f", holder, 9).await.unwrap();
        due.pending.iter().map(|pending| pending.id).collect()
    }
}

async fn a_claim_keeps_others_from_the_wakeup_and_from_its_successor(stores: Stores) {
    let first = stores.set_due_wakeup().await;
    let claimed = stores.ours.claim_wakeup(first, "us", LONG).await;
    let lease = claimed.unwrap().unwrap();
    assert_eq!(
        stores.theirs.claim_wakeup(first, "them", LONG).await,
        Ok(None)
    );

    let second = stores.set_due_wakeup().await;
    assert!(stores.due_for("them").await.is_empty());
    assert_eq!(
        stores.theirs.claim_wakeup(second, "them", LONG).await,
        Ok(None)
    );
    assert_eq!(
        stores
            .ours
            .settle_wakeup(first, lease, Settlement::Done)
            .await,
        Ok(true)
    );
    assert_eq!(stores.due_for("them").await, [second]);
}

async fn a_holder_that_lost_its_lease_can_neither_write_nor_settle(stores: Stores) {
    let id = stores.set_due_wakeup().await;
    let claimed = stores.ours.claim_wakeup(id, "us", Duration::ZERO).await;
    let lost = claimed.unwrap().unwrap();
    let claimed = stores.theirs.claim_wakeup(id, "them", LONG).await;
    let taken = claimed.unwrap().unwrap();

    let permit = WritePermit::new(Some(lost)).nested();
    let written = stores.commit_under(&permit, vec![put("a", 1)]).await;
    assert_eq!(written, Err(Code::Unavailable));
    assert_eq!(stores.ours.renew(lost, LONG).await, Ok(false));
    assert_eq!(
        stores.ours.settle_wakeup(id, lost, Settlement::Done).await,
        Ok(false)
    );

    let retry = Settlement::RetryAfter(LONG);
    assert_eq!(
        stores.theirs.settle_wakeup(id, taken, retry).await,
        Ok(true)
    );
    assert_eq!(stores.ours.claim_wakeup(id, "us", LONG).await, Ok(None));
}

async fn a_renewed_lease_holds_and_a_restarted_holder_takes_its_own_over(stores: Stores) {
    let id = stores.set_due_wakeup().await;
    let claimed = stores.ours.claim_wakeup(id, "us", Duration::ZERO).await;
    let before = claimed.unwrap().unwrap();
    assert_eq!(stores.ours.renew(before, LONG).await, Ok(true));
    assert_eq!(stores.theirs.claim_wakeup(id, "them", LONG).await, Ok(None));
    assert!(
        stores
            .theirs
            .claim_wakeup(id, "us", LONG)
            .await
            .unwrap()
            .is_some()
    );
    assert_eq!(stores.ours.renew(before, LONG).await, Ok(false));
}

async fn only_a_tokens_own_wakeups_are_advanced(stores: Stores) {
    let token = TokenRef {
        id: "1".to_owned(),
        name: "ci".to_owned(),
    };
    let bound = Authority::of_token(token.clone(), Reach::EVERYTHING, true);
    let unbound = Authority::of_token(token.clone(), Reach::EVERYTHING, false);
    let changes = vec![wake("a", u64::MAX, &bound), wake("b", u64::MAX, &unbound)];
    assert_eq!(stores.commit(changes).await, Ok(Committed::Yes));
    assert_eq!(
        stores.theirs.bases_of_wakeups().await,
        Ok(vec![token.basis()])
    );
    stores
        .theirs
        .advance_wakeups_of(&token.basis())
        .await
        .unwrap();
    let due = stores.ours.due_wakeups("f", "us", 9).await.unwrap();
    assert_eq!(
        Vec::from_iter(due.pending.iter().map(|pending| &pending.name)),
        ["a"]
    );
}
