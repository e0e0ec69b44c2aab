//! The two steps of the operator's OAuth sign-in to a connector.

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::admin::{Admin, Done, Operation};
use crate::base::failure::Result;
use crate::services::connectors::{self, SignInRequest};

/// Begin a sign-in to a connector
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct BeginSignIn {
    pub(crate) name: String,
    /// Where the issuer sends the browser afterwards.
    pub(crate) redirect_uri: String,
    /// Beside those that the connector asks for anyway.
    #[serde(default)]
    pub(crate) scopes: Vec<String>,
}

impl Operation for BeginSignIn {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/connectors/{name}/sign-in";
    type Output = SignInRequest;

    async fn run(self, admin: &Admin) -> Result<SignInRequest> {
        let connector = admin.connector(&self.name).await?;
        let records = admin.connector_records();
        connectors::begin_sign_in(&connector, &records, &self.redirect_uri, &self.scopes)
            .await
            .map_err(|failure| connector.named_in(failure))
    }
}

/// Finish that sign-in
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FinishSignIn {
    pub(crate) name: String,
    pub(crate) ticket: String,
    /// The whole address that the browser was sent to.
    pub(crate) callback: String,
}

impl Operation for FinishSignIn {
    const METHOD: Method = Method::PUT;
    const PATH: &str = "/api/admin/connectors/{name}/sign-in";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let connector = admin.connector(&self.name).await?;
        let records = admin.connector_records();
        connectors::finish_sign_in(&connector, &records, &self.ticket, self.callback.trim())
            .await
            .map_err(|failure| connector.named_in(failure))?;
        Ok(admin.connector_done(&self.name, "signed in"))
    }
}
