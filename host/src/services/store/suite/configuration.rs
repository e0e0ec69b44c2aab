//! What every store must do with changes that depend on a read.

use super::*;

on_both_stores!(a_change_that_rests_on_a_stale_read_is_not_applied,);

async fn a_change_that_rests_on_a_stale_read_is_not_applied(stores: Stores) {
    let install = |family: &str| vec![Edit::PutInstallation(family.to_owned(), Box::default())];
    let read_at = stores.ours.generation().await.unwrap();
    assert_eq!(
        stores.theirs.reconfigure(read_at, install("a")).await,
        Ok(true)
    );
    assert_eq!(
        stores.ours.reconfigure(read_at, install("b")).await,
        Ok(false)
    );
    let configuration = stores.ours.configuration().await.unwrap();
    assert_eq!(Vec::from_iter(configuration.installations.keys()), ["a"]);

    let record = SessionRecord::OPERATORS;
    assert_eq!(
        stores
            .theirs
            .replace_session("s", None, record.clone())
            .await,
        Ok(true)
    );
    assert_eq!(
        stores.ours.replace_session("s", None, record).await,
        Ok(false)
    );
    assert_eq!(
        stores.ours.sealing_key().await,
        stores.theirs.sealing_key().await
    );
}
