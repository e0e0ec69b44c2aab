//! Runs the operator's operations: on the home, or with `--server` on that server.

use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::Context;
use super::client::{self, Client};
use crate::admin::{Admin, Done, Operation, has_body};
use crate::base::failure::{Doing, Failure, Result};
use crate::base::names::is_name;
use crate::base::text::shorten;
use crate::services::store::lacks_database;

impl Context {
    pub(super) async fn administer<O: Operation>(&self, operation: O) -> Result<O::Output> {
        // A shell that lacks the database's URL can still have the home's server make the change.
        let goes_to_own_server = lacks_database(&self.home) && self.home.server_address().is_some();
        if goes_to_own_server || client::named_server(&self.global).is_some() {
            return send(&Client::find(self)?, &operation).await;
        }
        let admin = Admin::open(&self.home.create()?).await?;
        let output = operation.run(&admin).await;
        if O::METHOD == Method::GET {
            return output;
        }
        // The change stands, so nothing below may make its command look failed.
        if let Err(failure) = admin.flush_audit().await {
            self.output.warn(&format!(
                "the change is made, and is not in the audit: {failure}"
            ));
        }
        if output.is_ok() {
            self.announce_change().await;
        }
        output
    }

    /// Runs a change, and prints what it did.
    pub(super) async fn change(&self, operation: impl Operation<Output = Done>) -> Result<()> {
        self.output.done(&self.administer(operation).await?.message);
        Ok(())
    }

    /// Has a running server take up a change now. It would by itself within a second or two.
    async fn announce_change(&self) {
        let Ok(client) = Client::of_home(&self.home) else {
            return;
        };
        if let Err(failure) = client.post::<IgnoredAny>("/api/components/reload").await {
            self.output.remark(&format!(
                "The change is saved, but the server has not confirmed it: {failure}"
            ));
        }
    }
}

async fn send<O: Operation>(client: &Client, operation: &O) -> Result<O::Output> {
    let mut members: Map<String, Value> = serde_json::to_value(operation)
        .and_then(serde_json::from_value)
        .doing("encode the request")?;
    members.retain(|_, value| !value.is_null());

    let mut path = O::PATH.to_owned();
    if path.contains("{name}") {
        let name = members.shift_remove("name").unwrap_or_default();
        let name = name.as_str().unwrap_or_default();
        // Other text, such as `..`, could lead to another route.
        if !is_name(name) {
            return Err(Failure::not_found(format!(
                "nothing is named {:?}",
                shorten(name, 80)
            )));
        }
        path = path.replace("{name}", name);
    }

    let request = client.request(O::METHOD, &path);
    let request = if has_body(&O::METHOD) {
        request.json(&members)
    } else {
        request.query(&members)
    };
    client.send(request).await
}
