//! Asks the issuer about an opaque token, as RFC 7662 has it.

use serde_json::Value;

use super::{Issuer, refused, texts_of};
use crate::base::clock;
use crate::base::failure::{Failure, Result};

impl Issuer {
    /// Returns its claims.
    pub(super) async fn introspect(&self, token: &str) -> Result<Value> {
        let (Some(client_id), Some(secret)) = (&self.settings.client_id, &self.client_secret)
        else {
            return Err(refused("it is unknown, and is no JWT"));
        };
        let metadata = self.discovery.metadata().await?;
        let Some(endpoint) = metadata.introspection_endpoint.clone() else {
            return Err(Failure::unavailable(
                "the issuer has no introspection endpoint",
            ));
        };
        let request = self
            .discovery
            .http
            .post(endpoint)
            .basic_auth(encoded(client_id), Some(encoded(secret.expose())));
        let form = [("token", token), ("token_type_hint", "access_token")];
        let mut claims: Value = self.discovery.ask(request.form(&form)).await?;
        self.check_introspected(&claims)?;

        // Some issuers tell of groups only there.
        let uses_claim = !self.settings.projects.is_empty() || !self.settings.operators.is_empty();
        if let Some(endpoint) = metadata.userinfo_endpoint.clone()
            && uses_claim
            && self.claim_in(&claims).is_null()
            && claims["aud"].is_null()
        {
            let about: Value = self
                .discovery
                .ask(self.discovery.http.get(endpoint).bearer_auth(token))
                .await?;
            if about["sub"] == claims["sub"] {
                claims[&self.settings.claim] = self.claim_in(&about).clone();
            }
        }
        Ok(claims)
    }

    fn check_introspected(&self, claims: &Value) -> Result<()> {
        let now = clock::now() / 1000;
        if claims["active"] != true {
            return Err(refused("the issuer does not know it, or it has ended"));
        }
        if claims["iss"]
            .as_str()
            .is_some_and(|issuer| issuer != self.settings.issuer)
        {
            return Err(refused("it is of another issuer"));
        }
        if claims["exp"].as_u64().is_some_and(|expiry| expiry <= now) {
            return Err(refused("it has expired"));
        }
        if claims["nbf"].as_u64().is_some_and(|start| start > now) {
            return Err(refused("it is not valid yet"));
        }
        let is_bearer = claims["token_type"]
            .as_str()
            .map(|kind| kind.eq_ignore_ascii_case("bearer"));
        let is_for_us = match &claims["aud"] {
            // It is then for the client that it was issued to. A refresh token has no type.
            Value::Null => {
                is_bearer == Some(true) && claims["client_id"] == *self.settings.audience
            }
            named => {
                is_bearer != Some(false) && texts_of(named).any(|one| one == self.settings.audience)
            }
        };
        if !is_for_us {
            return Err(refused("it is no access token for this audience"));
        }
        Ok(())
    }
}

/// OAuth has a client's name and secret form-encoded before they go into the header.
fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
