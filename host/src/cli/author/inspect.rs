//! `component inspect`: shows what a file holds, and installs nothing.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use crate::admin::review;
use crate::base::failure::Result;
use crate::base::text::listed;
use crate::cli::output::table;
use crate::cli::{Context, install};
use crate::registry::{Candidate, Expected, Installations, Record};
use crate::rules::manifest::{Action, Audience, Manifest, tool};
use crate::sandbox::Sandbox;

/// What a stock component goes by where it is not installed.
const STOCK_NAME: &str = "stock";

/// The file, with the sandbox that has compiled it.
pub(super) async fn examine(context: &Context, file: &Path) -> Result<(Arc<Sandbox>, Candidate)> {
    let wasm = install::read(file)?;
    let home = context.home.create()?;
    let sandbox = Arc::new(Sandbox::new(home.cache())?);
    let expected = Expected {
        fallback_name: Some(STOCK_NAME),
        ..Expected::default()
    };
    let candidate = Candidate::inspect(&home, sandbox.clone(), wasm, expected)
        .await
        .map_err(|failure| install::refused(&file.display(), failure))?;
    context.output.warn_of_each(&candidate.warnings);
    Ok((sandbox, candidate))
}

pub(super) async fn run(context: &Context, file: &Path) -> Result<()> {
    let (_, candidate) = examine(context, file).await?;
    let built_ins = Record::sound(&Installations::new());
    let manifest = &candidate.manifest;
    let bytes = context_bytes(manifest, &built_ins);
    let rows = manifest
        .actions
        .iter()
        .map(|action| action_row(manifest, action));
    let actions = table(&["ACTION", "CALLED BY", "PARAMETERS", "TITLE"], rows);
    let human = format!(
        "{}\n\n{actions}\n\nThe file has {} bytes. It adds {bytes} bytes to an agent's context.",
        review::summary(&candidate, None),
        candidate.wasm.len()
    );
    let result = json!({
        "name": manifest.name,
        "version": manifest.version,
        "digest": candidate.digest,
        "stock": candidate.is_stock,
        "needs": manifest.needs,
        "optionalNeeds": manifest.optional_needs,
        "config": manifest.config,
        "secrets": manifest.secrets,
        "actions": manifest.actions,
        "contextBytes": bytes,
        "warnings": candidate.warnings,
    });
    context.output.result(result, &human, &candidate.digest);
    Ok(())
}

fn action_row(manifest: &Manifest, action: &Action) -> Vec<String> {
    let callers = match action.audience {
        Audience::Agents => "agents too",
        Audience::Operator => "the operator",
        Audience::Person => "people",
        Audience::Component => "itself",
    };
    vec![
        manifest.full_name(action),
        callers.to_owned(),
        listed(action.parameters.iter().map(|parameter| &parameter.name)),
        action.title.clone(),
    ]
}

/// What its actions add to every model call of an agent.
fn context_bytes(manifest: &Manifest, others: &[Record]) -> usize {
    let others = others
        .iter()
        .filter(|other| other.manifest.name != manifest.name)
        .map(|other| &*other.manifest);
    let with_it = tool_bytes(others.clone().chain([manifest]).collect());
    let without_it = tool_bytes(others.collect());
    with_it.saturating_sub(without_it)
}

/// The size of the tools that agents get from these families.
fn tool_bytes(manifests: Vec<&Manifest>) -> usize {
    let actions = manifests.into_iter().flat_map(|manifest| {
        manifest
            .actions
            .iter()
            .map(move |action| (manifest, action))
    });
    let for_agents = actions.filter(|(_, action)| action.audience == Audience::Agents);
    let tools = tool::tools(&for_agents.collect::<Vec<_>>());
    tools.iter().map(tool::Tool::bytes).sum()
}
