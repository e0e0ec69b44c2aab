//! Secrets that the server attaches to a component's requests. No operation returns one.

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Done, Operation};
use crate::base::failure::{Failure, Result};
use crate::base::secret::Secret;
use crate::registry::Record;
use crate::rules::policy::hosts::HostPattern;
use crate::services::store::{BoundSecret, Edit};

/// A shorter one would be blanked out all over every response.
pub(crate) const MIN_BYTES: usize = 6;

/// Set a secret
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SetSecret {
    pub(crate) name: String,
    /// The secret's name.
    pub(crate) secret: String,
    /// The only host that it is sent to.
    pub(crate) host: String,
    pub(crate) value: String,
    /// Let the component have it put in the URL, and not only in a header.
    #[serde(default)]
    pub(crate) in_url: bool,
}

impl Operation for SetSecret {
    const METHOD: Method = Method::PUT;
    const PATH: &str = "/api/admin/components/{name}/secrets";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let host: HostPattern = self.host.parse().map_err(Failure::invalid)?;
        if self.host.contains('*') {
            return Err(Failure::invalid(
                "a secret is bound to one host; name it without *",
            ));
        }
        if self.value.len() < MIN_BYTES || self.value.contains(char::is_control) {
            return Err(Failure::invalid(format!(
                "a secret's value is one line of at least {MIN_BYTES} bytes"
            )));
        }
        let record = Record::named(&admin.installations().await?, &self.name)?;
        record.manifest.check_secret_name(&self.secret)?;
        let what = format!("set the secret {}, for {host} only", self.secret);
        let bound = BoundSecret {
            host,
            value: Secret::new(self.value),
            in_url: self.in_url,
        };
        let edit = || Edit::PutSecret(self.name.clone(), self.secret.clone(), bound.clone());
        admin.change_secret(&self.name, edit, &what).await
    }
}

/// Remove a secret
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RemoveSecret {
    pub(crate) name: String,
    pub(crate) secret: String,
}

impl Operation for RemoveSecret {
    const METHOD: Method = Method::DELETE;
    const PATH: &str = "/api/admin/components/{name}/secrets";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let Self { name, secret } = &self;
        if !admin.store.secret_hosts(name).await?.contains_key(secret) {
            return Err(Failure::not_found(format!("{name} has no secret {secret}")));
        }
        let edit = || Edit::RemoveSecret(name.clone(), secret.clone());
        admin
            .change_secret(name, edit, &format!("removed the secret {secret}"))
            .await
    }
}

impl Admin {
    async fn change_secret(
        &self,
        family: &str,
        edit: impl Fn() -> Edit,
        what: &str,
    ) -> Result<Done> {
        let digest = self.reconfigure(|configuration| {
            let record = Record::named(&configuration.installations, family)?;
            Ok((vec![edit()], record.digest))
        });
        Ok(self.done(family, &digest.await?, what))
    }
}
