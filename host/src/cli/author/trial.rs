//! `component run`: calls one action of a file, with data that is thrown away.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::inspect;
use crate::admin::components::ShowComponent;
use crate::admin::grants::{GiveGrants, RevokeGrants};
use crate::admin::install::Install;
use crate::admin::{Admin, Operation};
use crate::base::failure::{Doing, Result};
use crate::cli::setup::{self, Setup};
use crate::cli::{Context, absolute, action, serve};
use crate::registry::{Candidate, Request, ScratchRegistry};
use crate::rules::manifest::{Audience, DIRECTORY, ScopeRule};
use crate::rules::policy::{Authority, Grant, ProjectLimit, Right};

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The component's .wasm file
    file: PathBuf,
    /// The action, with or without the family's name
    action: String,
    /// Input, such as path=README.md
    #[arg(value_name = "NAME=VALUE", value_parser = setup::parse_pair)]
    values: Vec<(String, String)>,
    /// Input as a JSON object; - reads it from stdin
    #[arg(long, default_value = "{}")]
    input: String,
    /// The scope. Default: the working directory
    #[arg(long = "dir", value_name = "DIR")]
    directory: Option<PathBuf>,
    /// A grant beyond reading files, storage and settings. Repeatable
    #[arg(long)]
    grant: Vec<Grant>,
    #[command(flatten)]
    given: setup::Given,
    /// Save the result's attachments in this folder. Default: a new temporary one
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
}

/// With these alone, a stranger's component can neither change anything nor send anything out.
fn is_harmless(grant: &Grant) -> bool {
    match grant {
        Grant::ReadFiles(glob) => !glob.names_closed_files(),
        _ => [
            Right::Storage,
            Right::ProjectStorage,
            Right::DeploymentStorage,
            Right::Wakeups,
            Right::Settings,
        ]
        .map(Grant::from)
        .contains(grant),
    }
}

/// Installs it with the harmless grants, and with those that the author has given.
async fn install(admin: &Admin, candidate: &Arc<Candidate>, arguments: &Arguments) -> Result<()> {
    let install = Install {
        replace_built_in: true,
        ..Install::default()
    };
    install.store(admin, candidate.clone()).await?;
    let manifest = &candidate.manifest;
    let name = manifest.name.to_string();
    let held = ShowComponent { name: name.clone() }
        .run(admin)
        .await?
        .component
        .grants;
    let harmful = held.iter().filter(|held| !is_harmless(&held.grant));
    let revoke = RevokeGrants {
        name: name.clone(),
        grants: harmful.map(|held| held.grant.to_string()).collect(),
    };
    revoke.run(admin).await?;
    // As in release 1.0.0, a grant that it does not ask for is no error here, and opens nothing.
    let asked_for = arguments.grant.iter();
    let asked_for = asked_for.filter(|grant| manifest.asks_for_kind_of(grant));
    let optional = manifest
        .optional_needs
        .iter()
        .filter(|need| is_harmless(need));
    let give = GiveGrants {
        name: name.clone(),
        grants: optional.chain(asked_for).cloned().collect(),
        projects: Vec::new(),
    };
    give.run(admin).await?;
    let setup = Setup::of_flags(&name, &arguments.given, &manifest.secrets)?;
    for change in setup.config {
        change.run(admin).await?;
    }
    for change in setup.secrets {
        change.run(admin).await?;
    }
    Ok(())
}

pub(super) async fn run(context: &Context, arguments: Arguments) -> Result<()> {
    serve::start_log(false);
    let (sandbox, candidate) = inspect::examine(context, &arguments.file).await?;
    let scratch = ScratchRegistry::open(&context.home, sandbox.clone()).await?;
    let scratch_admin = Admin::of_server(&scratch.data, &scratch.services, sandbox);
    let candidate = Arc::new(candidate);
    install(&scratch_admin, &candidate, &arguments).await?;
    scratch.registry.catalog.reload().await?;

    let manifest = &candidate.manifest;
    let name = arguments
        .action
        .strip_prefix(&format!("{}.", manifest.name))
        .unwrap_or(&arguments.action);
    let declared = manifest.action(name);
    let mut input = action::parse_input_object(&arguments.input)?;
    for (name, value) in arguments.values {
        input.insert(name, value.into());
    }
    let has_scope = declared.is_some_and(|action| action.scope != ScopeRule::None);
    if has_scope && let Some(directory) = arguments.directory {
        input.insert(
            DIRECTORY.to_owned(),
            absolute(&directory)?.to_string_lossy().into(),
        );
    }
    // An author can try the actions that only triggers and wake-ups call, too.
    let is_internal = declared.is_some_and(|action| action.audience == Audience::Component);
    let here = absolute(Path::new("."))?;
    let authority = if is_internal {
        Authority::of_trigger(&manifest.name, ProjectLimit::All)
    } else {
        Authority::of_home()
    };
    let mut request = Request::new(
        format!("{}.{name}", manifest.name),
        input.into(),
        authority.working_in([here.clone()]),
        Some(here.to_string_lossy().into_owned()),
    );
    request.takes_saved = arguments.save.is_some();
    let outcome = scratch.registry.invoke(request).await;
    scratch.services.browsers.stop().await;
    let result = outcome.and_then(|json| serde_json::from_str(&json).doing("read the result"));
    action::show(context.output, declared, result, arguments.save.as_deref())
}
