//! Shows what has arrived at a hook, and runs a delivery again.

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Done, Operation, hooks};
use crate::base::failure::{Failure, Result};
use crate::services::store::Delivery;

const DEFAULT_LIMIT: u32 = 20;
const MAX_LIMIT: u32 = 1000;

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct DeliveryList {
    pub(crate) deliveries: Vec<Delivery>,
}

/// List a hook's deliveries, the newest first
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ListDeliveries {
    pub(crate) name: String,
    /// Default 20, and 1,000 at most.
    pub(crate) limit: Option<u32>,
}

impl Operation for ListDeliveries {
    const METHOD: Method = Method::GET;
    const PATH: &str = "/api/admin/hooks/{name}/deliveries";
    type Output = DeliveryList;

    async fn run(self, admin: &Admin) -> Result<DeliveryList> {
        let id = admin.id_of_hook(&self.name).await?;
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT).min(MAX_LIMIT);
        let deliveries = admin.store.deliveries(&id, limit).await?;
        Ok(DeliveryList { deliveries })
    }
}

/// Make a delivery's call again, whatever became of it
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Replay {
    pub(crate) name: String,
    /// The delivery's id.
    pub(crate) delivery: i64,
}

impl Operation for Replay {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/hooks/{name}/replay";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let Self { name, delivery } = self;
        let id = admin.id_of_hook(&name).await?;
        if !admin.store.requeue_delivery(&id, delivery).await? {
            return Err(Failure::not_found(format!(
                "{name} has no delivery {delivery} that has ended and is still kept"
            ))
            .with_fix(format!("`chamberlain hook deliveries {name}` shows them")));
        }
        admin.audit_hook(&name, &format!("delivery {delivery} replayed"));
        Ok(Done {
            message: format!("The delivery {delivery} is queued again."),
        })
    }
}

impl Admin {
    async fn id_of_hook(&self, name: &str) -> Result<String> {
        let configuration = self.store.configuration().await?;
        Ok(hooks::find(&configuration, name)?.identity.id.clone())
    }
}
