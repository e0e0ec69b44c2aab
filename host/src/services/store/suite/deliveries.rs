//! What every store must do with hooks' deliveries.

use serde_json::json;

use super::*;
use crate::rules::policy::Reach;
use crate::services::store::deliveries::{KEPT_BODIES, MAX_RUNNING_PER_HOOK};

on_both_stores!(
    a_repeat_shares_its_id_or_its_digest_with_one_of_the_same_hook,
    a_delivery_whose_holder_has_died_is_interrupted_and_runs_only_if_it_is_replayed,
    a_hook_with_many_deliveries_leaves_room_for_another,
    ignored_deliveries_lose_their_bodies_and_push_out_none_that_failed,
);

impl Stores {
    async fn edit(&self, edit: Edit) {
        let generation = self.ours.generation().await.unwrap();
        assert_eq!(
            self.ours.reconfigure(generation, vec![edit]).await,
            Ok(true)
        );
    }

    /// Its name is its id.
    async fn add_hook(&self, id: &str) {
        let hook = json!({
            "id": id, "name": id, "createdAt": 0, "action": "f.a", "input": {}, "when": [],
            "reach": Reach::EVERYTHING, "perMinute": 1, "allowsUnconfined": false, "sealedSecret": "",
        });
        self.edit(Edit::PutHook(serde_json::from_value(hook).unwrap()))
            .await;
    }

    async fn receive(&self, hook_id: &str, id: &str, digest: &str, is_wanted: bool) -> Option<i64> {
        let delivery = NewDelivery {
            hook_id: hook_id.to_owned(),
            identity: Identity {
                id: Some(id.to_owned()),
                digest: digest.to_owned(),
            },
            event: None,
            body: "{}".to_owned(),
            why_ignored: (!is_wanted).then(|| "it is unwanted".to_owned()),
        };
        self.ours.add_delivery(delivery).await.unwrap()
    }

    async fn claim(&self, term: Duration) -> Option<ClaimedDelivery> {
        self.theirs.claim_delivery("them", term).await.unwrap()
    }

    async fn settle(&self, claimed: &ClaimedDelivery, state: DeliveryState) -> bool {
        let end = DeliveryEnd {
            state,
            outcome: String::new(),
            retry_after: LONG,
        };
        self.theirs
            .settle_delivery(claimed.id, claimed.lease, end)
            .await
            .unwrap()
    }

    async fn states(&self, hook_id: &str) -> Vec<DeliveryState> {
        let deliveries = self.ours.deliveries(hook_id, 10).await.unwrap();
        deliveries.iter().map(|delivery| delivery.state).collect()
    }
}

async fn a_repeat_shares_its_id_or_its_digest_with_one_of_the_same_hook(stores: Stores) {
    stores.add_hook("a").await;
    stores.add_hook("b").await;
    assert!(stores.receive("a", "1", "x", true).await.is_some());
    assert_eq!(stores.receive("a", "1", "y", true).await, None);
    assert_eq!(stores.receive("a", "2", "x", true).await, None);
    assert!(stores.receive("b", "1", "x", true).await.is_some());

    stores.edit(Edit::RemoveHook("a".to_owned())).await;
    assert_eq!(stores.receive("a", "3", "z", true).await, None);
    assert_eq!(stores.states("a").await, []);
}

async fn a_delivery_whose_holder_has_died_is_interrupted_and_runs_only_if_it_is_replayed(
    stores: Stores,
) {
    stores.add_hook("a").await;
    let id = stores.receive("a", "1", "x", true).await.unwrap();
    let lost = stores.claim(Duration::ZERO).await.unwrap();
    assert_eq!(stores.ours.requeue_delivery("a", id).await, Ok(false));
    assert_eq!(stores.ours.interrupt_abandoned_deliveries().await, Ok(1));
    assert!(!stores.settle(&lost, DeliveryState::Succeeded).await);
    assert!(stores.claim(LONG).await.is_none());
    assert_eq!(stores.states("a").await, [DeliveryState::Interrupted]);

    assert_eq!(stores.ours.requeue_delivery("a", id).await, Ok(true));
    let held = stores.claim(LONG).await.unwrap();
    assert_eq!(stores.ours.interrupt_abandoned_deliveries().await, Ok(0));
    assert!(stores.settle(&held, DeliveryState::Queued).await);
    assert!(stores.claim(LONG).await.is_none());
}

async fn a_hook_with_many_deliveries_leaves_room_for_another(stores: Stores) {
    stores.add_hook("a").await;
    stores.add_hook("b").await;
    for number in (0..=MAX_RUNNING_PER_HOOK).map(|number| number.to_string()) {
        stores.receive("a", &number, &number, true).await;
    }
    stores.receive("b", "1", "x", true).await;
    for _ in 0..MAX_RUNNING_PER_HOOK {
        assert_eq!(stores.claim(LONG).await.unwrap().hook_name, "a");
    }
    assert_eq!(stores.claim(LONG).await.unwrap().hook_name, "b");
    assert!(stores.claim(LONG).await.is_none());
}

async fn ignored_deliveries_lose_their_bodies_and_push_out_none_that_failed(stores: Stores) {
    stores.add_hook("a").await;
    let failed = stores.receive("a", "failed", "failed", true).await.unwrap();
    let claimed = stores.claim(LONG).await.unwrap();
    stores.settle(&claimed, DeliveryState::Failed).await;
    for number in (0..=KEPT_BODIES).map(|number| number.to_string()) {
        stores.receive("a", &number, &number, false).await;
    }
    assert_eq!(
        stores.ours.requeue_delivery("a", failed + 1).await,
        Ok(false)
    );
    assert_eq!(
        stores.ours.requeue_delivery("a", failed + 2).await,
        Ok(true)
    );
    assert_eq!(stores.ours.requeue_delivery("a", failed).await, Ok(true));
    assert_eq!(stores.receive("a", "0", "0", false).await, None);
}
