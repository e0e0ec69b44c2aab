//! What the plugin asks before an agent's model call, and before one of OpenCode's own tools runs.

use std::path::Path;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::App;
use super::auth::ManagedOpenCode;
use super::reply::read_json;
use crate::base::failure::{Failure, Result};
use crate::base::names::SessionId;
use crate::base::text::{one_line, shorten};
use crate::rules::checkouts;
use crate::services::audit::{Attribution, Entry, Kind};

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

/// A use of a tool that reaches other sessions past the gate.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolUse {
    session_id: String,
    tool: String,
    /// The session that it would prompt as its subagent's.
    resumes: Option<String>,
}

/// An agent whose authority is bound may only resume its own subagents.
pub(super) async fn check_tool(
    State(app): State<Arc<App>>,
    _: ManagedOpenCode,
    body: Body,
) -> Result<Json<Value>> {
    let ToolUse {
        session_id,
        tool,
        resumes,
    } = read_json(body).await?;
    let gate = &app.services.gate;
    let session: SessionId = session_id.parse()?;
    let authority = gate.authority_of_agent(&session).await?;
    let tool = one_line(&shorten(&tool, 80));

    let verdict = match resumes {
        _ if !authority.mandate().is_bound() => Ok(()),
        Some(resumed) => async { gate.check_own_subagent(&session, &resumed.parse()?).await }.await,
        None => Err(Failure::denied(format!(
            "{tool} is closed to an agent that works for a bound token"
        ))
        .with_fix("use the openchamber tool")),
    };
    if let Err(refusal) = &verdict {
        app.services.audit.record(Entry {
            kind: Kind::Denial,
            by: Attribution::of(&authority),
            action: tool,
            outcome: refusal.cause.clone(),
            ..Entry::default()
        });
    }
    verdict.map(|()| Json(json!({"allowed": true})))
}
