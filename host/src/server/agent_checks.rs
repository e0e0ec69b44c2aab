//! What the plugin asks before an agent's model call, and before one of its tools runs.

use std::path::Path;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::App;
use super::agent_tool::authority_of;
use super::auth::ManagedOpenCode;
use super::reply::read_json;
use crate::base::failure::{Failure, Result};
use crate::base::text::{listed, one_line, shorten};
use crate::rules::checkouts;
use crate::rules::policy::{Authority, ToolLimit};
use crate::services::audit::{Attribution, Entry, Kind};
use crate::services::gate::SessionGate;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct BriefingBody {
    #[serde(default)]
    session_id: String,
    context_directory: String,
}

pub(super) async fn briefing(
    State(app): State<Arc<App>>,
    ManagedOpenCode(user): ManagedOpenCode,
    body: Body,
) -> Result<Json<Value>> {
    let body: BriefingBody = read_json(body).await?;
    let services = &app.services;
    let settings = services.settings.current();
    let mut texts = Vec::new();
    let place = match user {
        Some(user) => {
            let (session, _) = services
                .gate
                .open_for_runtime(&user, &body.session_id.parse()?, &settings)
                .await?;
            if let Some(kept) = session.users() {
                texts.extend(services.workspaces.instructions(kept).await);
            }
            session.place().clone()
        }
        None => {
            checkouts::look_up(Path::new(&body.context_directory), &settings)
                .await?
                .place
        }
    };
    texts.extend(app.registry.triggers().briefing(&place).await);
    Ok(Json(json!({"texts": texts})))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ApprovalBody {
    session_id: String,
}

/// Whether a user's agent may go on without asking.
pub(super) async fn approval(
    State(app): State<Arc<App>>,
    ManagedOpenCode(user): ManagedOpenCode,
    body: Body,
) -> Result<Json<Value>> {
    let ApprovalBody { session_id } = read_json(body).await?;
    let user = user.ok_or_else(|| Failure::denied("only a user's session has approved rounds"))?;
    let gate = &app.services.gate;
    let (session, _) = gate
        .open_for_runtime(
            &user,
            &session_id.parse()?,
            &app.services.settings.current(),
        )
        .await?;
    Ok(Json(
        json!({"approved": gate.is_round_approved(&session).await?}),
    ))
}

/// A tool call that is about to run.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolUse {
    session_id: String,
    tool: String,
    /// The session that it would prompt as its subagent's.
    resumes: Option<String>,
}

pub(super) async fn check_tool(
    State(app): State<Arc<App>>,
    ManagedOpenCode(user): ManagedOpenCode,
    body: Body,
) -> Result<Json<Value>> {
    let usage: ToolUse = read_json(body).await?;
    let authority = authority_of(&app, user.as_ref(), &usage.session_id, None).await?;
    let verdict = usage.check(&authority, &app.services.gate).await;
    if let Err(refusal) = &verdict {
        app.services.audit.record(Entry {
            kind: Kind::Denial,
            by: Attribution::of(&authority),
            action: usage.shown_tool(),
            outcome: refusal.cause.clone(),
            ..Entry::default()
        });
    }
    verdict.map(|()| Json(json!({"allowed": true})))
}

impl ToolUse {
    fn shown_tool(&self) -> String {
        one_line(&shorten(&self.tool, 80))
    }

    async fn check(&self, authority: &Authority, gate: &SessionGate) -> Result<()> {
        let tool = self.shown_tool();
        let mandate = authority.mandate();
        if let ToolLimit::Only(allowed) = &mandate.reach().tools
            && !allowed.contains(&self.tool)
        {
            return Err(Failure::denied(format!("this agent may not use {tool}"))
                .with_fix(format!("its tools are {}", listed(allowed))));
        }
        // The rest is about tools that reach other sessions past the gate. Users' agents have none.
        if !mandate.is_bound() || mandate.user().is_some() {
            return Ok(());
        }
        if let Some(resumed) = &self.resumes {
            let session = self.session_id.parse()?;
            return gate.check_own_subagent(&session, &resumed.parse()?).await;
        }
        if self.tool.starts_with("opencode_") {
            return Err(Failure::denied(format!(
                "{tool} is closed to an agent that works for a bound token"
            ))
            .with_fix("use the openchamber tool"));
        }
        Ok(())
    }
}
