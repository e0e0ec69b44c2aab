//! The permission requests and forms that block a directory's busy sessions, and their answers.

use std::collections::HashMap;

use reqwest::Method;
use serde_json::json;

use super::V2;
use super::wire::{self, Data};
use crate::base::contract::sessions::{Decision, Request, RequestKind, Retry};
use crate::base::failure::{Failure, Result, if_found};
use crate::base::names::no_such;
use crate::services::opencode::client::PendingRequest;

impl V2 {
    pub(super) async fn requests(
        &self,
        directory: &str,
        busy: &HashMap<String, Option<Retry>>,
    ) -> Result<Vec<PendingRequest>> {
        let listed = tokio::try_join!(
            self.read::<Vec<wire::Permission>>("/api/permission/request", Some(directory)),
            self.read::<Vec<wire::Form>>("/api/form", Some(directory))
        );
        // A directory that is gone is not found, and has no requests.
        let (permissions, forms) = if_found(listed)?.unwrap_or_default();
        let mut requests: Vec<PendingRequest> = Vec::new();
        for asked in permissions {
            requests.push(self.with_command(asked).await?);
        }
        for form in forms {
            requests.push(Request::from(form).into());
        }
        requests.retain(|pending| busy.contains_key(&pending.request.session_id));
        Ok(requests)
    }

    /// A request has only pieces of a command, so that is read from the tool call that asks.
    async fn with_command(&self, mut asked: wire::Permission) -> Result<PendingRequest> {
        let mut command = None;
        if let Some(call) = asked.source.take() {
            let path = format!("/message/{}", call.message);
            let request = self.session_request(Method::GET, &asked.session, &path);
            let step = if_found(self.transport.read::<Data<wire::Message>>(request).await)?;
            command = step.and_then(|step| step.data.command_of(&call.id));
        }
        Ok(asked.into_pending(command))
    }

    pub(super) async fn send_decision(
        &self,
        directory: &str,
        request: &Request,
        decision: &Decision,
    ) -> Result<()> {
        let session = &request.session_id;
        let id = &request.id;
        let replied = match (request.kind, decision) {
            (RequestKind::Permission, _) => {
                let body = match decision {
                    Decision::Refuse(message) => json!({"decision": "reject", "message": message}),
                    _ => json!({"decision": "once"}),
                };
                self.post(session, &format!("/permission/{id}/reply"), body)
                    .await
            }
            (_, Decision::Refuse(message)) => {
                let dismissal =
                    self.session_request(Method::DELETE, session, &format!("/form/{id}"));
                self.transport
                    .send(dismissal.query(&[("message", message)]))
                    .await
            }
            (_, Decision::Answer(answers)) => {
                let forms: Vec<wire::Form> = self.read("/api/form", Some(directory)).await?;
                let form = forms
                    .into_iter()
                    .find(|form| form.id == *id)
                    .ok_or_else(|| no_such("request", id))?;
                let body = json!({"answer": form.filled(answers)});
                self.post(session, &format!("/form/{id}/reply"), body).await
            }
            (_, Decision::AllowOnce) => Err(Failure::invalid("a question needs an answer")),
        };
        replied.map(drop)
    }
}
