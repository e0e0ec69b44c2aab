//! What every store must do with tickets.

use super::*;

on_both_stores!(a_ticket_is_removed_once_and_goes_when_it_expires_or_its_owner_has_too_many,);

async fn a_ticket_is_removed_once_and_goes_when_it_expires_or_its_owner_has_too_many(
    stores: Stores,
) {
    let Stores { ours, theirs, .. } = &stores;
    let ticket = |digest: &str, owner: &str, expires_at| Ticket {
        digest: digest.to_owned(),
        owner: owner.to_owned(),
        expires_at,
        sealed: "sealed".to_owned(),
    };
    let later = crate::base::clock::now() + 60_000;
    ours.add_ticket(ticket("old", "other", 1)).await.unwrap();
    assert_eq!(theirs.ticket("old").await.unwrap(), None);

    ours.add_ticket(ticket("kept", "other", later))
        .await
        .unwrap();
    for number in 0..=MAX_TICKETS_PER_OWNER {
        ours.add_ticket(ticket(&number.to_string(), "busy", later))
            .await
            .unwrap();
    }
    assert_eq!(theirs.ticket("0").await.unwrap(), None);
    assert!(theirs.ticket("1").await.unwrap().is_some());
    assert!(ours.remove_ticket("kept").await.unwrap());
    assert!(!theirs.remove_ticket("kept").await.unwrap());
    theirs
        .reseal_ticket("kept", "again".to_owned())
        .await
        .unwrap();
    assert_eq!(ours.ticket("kept").await.unwrap(), None);
}
