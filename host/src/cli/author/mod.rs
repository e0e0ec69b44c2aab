//! `chamberlain component`: the author's commands.

mod build;
mod dev;
mod scaffold;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::install::Agreement;
use super::output::table;
use super::{Context, absolute, action, consent};
use crate::contract::call::Caller;
use crate::failure::{Doing, Failure, Result};
use crate::manifest::{Action, Audience, DIRECTORY, Manifest, ScopeRule};
use crate::policy::{Grant, Granted, Principal, ProjectLimit, Right};
use crate::registry::{Admin, Record, Request, ScratchRegistry};
use crate::text::listed;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make the folder NAME, with a component that is ready to build
    New {
        name: String,
        #[arg(long, default_value = "rust")]
        lang: scaffold::Language,
    },
    /// Build a component, and print the path of its .wasm last
    Build {
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
    },
    /// Rebuild and swap a component on each save, and show its log and denials
    Dev {
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        agreement: Agreement,
    },
    /// Call one action with no server, and with storage that is thrown away
    Run(RunArguments),
    /// Show a component's actions, its needs, and what it adds to an agent's context
    Inspect { file: PathBuf },
}

#[derive(clap::Args)]
pub(super) struct RunArguments {
    file: PathBuf,
    /// With or without the family's name
    action: String,
    /// Input, such as path=README.md
    #[arg(value_name = "NAME=VALUE", value_parser = parse_pair)]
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
    /// A config value. Repeatable
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_pair)]
    config: Vec<(String, String)>,
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write it as NAME=VALUE")
}

pub(super) async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::New { name, lang } => {
            let folder = scaffold::create(&name, lang)?;
            let next = format!(
                "Made {name}. Next:\n  cd {name}\n  \
                 chamberlain component add \"$(chamberlain component build)\""
            );
            context
                .output
                .result(json!({"path": folder}), &next, &folder.to_string_lossy());
        }
        Command::Build { folder } => {
            let wasm = build::build(&folder)?;
            let path = wasm.to_string_lossy();
            context.output.result(json!({"path": wasm}), &path, &path);
        }
        Command::Dev { folder, agreement } => dev::run(context, &folder, agreement).await?,
        Command::Run(arguments) => run_action(context, arguments).await?,
        Command::Inspect { file } => inspect(context, &file).await?,
    }
    Ok(())
}

async fn inspect(context: &Context, file: &Path) -> Result<()> {
    let candidate = ScratchRegistry::open(&context.home.create()?)?
        .inspect(file, None)
        .await?;
    let built_ins: Vec<Record> = Record::all(None)?
        .into_iter()
        .filter_map(|(_, record)| record.ok())
        .collect();
    let manifest = &candidate.manifest;
    let bytes = consent::context_bytes(manifest, &built_ins);
    let rows = manifest
        .actions
        .iter()
        .map(|action| action_row(manifest, action));
    let actions = table(&["ACTION", "CALLED BY", "PARAMETERS", "TITLE"], rows);
    let human = format!(
        "{}\n\n{actions}\n\nThe file has {} bytes. It adds {bytes} bytes to an agent's context.",
        consent::summary(&candidate, None),
        candidate.bytes()
    );
    let result = json!({
        "name": manifest.name,
        "version": manifest.version,
        "digest": candidate.digest,
        "needs": manifest.needs,
        "actions": manifest.actions,
        "contextBytes": bytes,
    });
    context.output.result(result, &human, &candidate.digest);
    Ok(())
}

fn action_row(manifest: &Manifest, action: &Action) -> Vec<String> {
    let callers = match action.audience {
        Audience::Agents => "agents too",
        Audience::Operator => "the operator",
        Audience::Component => "itself",
    };
    vec![
        manifest.full_name(action),
        callers.to_owned(),
        listed(action.parameters.iter().map(|parameter| &parameter.name)),
        action.title.clone(),
    ]
}

/// With these alone, a stranger's component can neither change anything nor send anything out.
fn is_harmless(grant: &Grant) -> bool {
    match grant {
        Grant::ReadFiles(glob) => !glob.names_closed_files(),
        _ => [Right::Storage, Right::Wakeups, Right::Settings]
            .map(Grant::from)
            .contains(grant),
    }
}

async fn run_action(context: &Context, arguments: RunArguments) -> Result<()> {
    super::serve::start_log(false);
    let scratch = ScratchRegistry::open(&context.home.create()?)?;
    let candidate = scratch.inspect(&arguments.file, None).await?;
    let manifest = &candidate.manifest;
    let admin = Admin::open(&scratch.data)?;
    admin.install(&candidate)?;
    admin.change(&manifest.name, |installation, _| {
        let grants = &mut installation.current.grants;
        grants.granted.retain(|granted| is_harmless(&granted.grant));
        for grant in arguments.grant {
            grants.give(Granted {
                grant,
                projects: ProjectLimit::All,
            });
        }
        installation.config = arguments.config.into_iter().collect();
        Ok(String::new())
    })?;
    scratch.registry.reload()?;

    let name = arguments
        .action
        .strip_prefix(&format!("{}.", manifest.name))
        .unwrap_or(&arguments.action);
    let declared = manifest.action(name);
    let Value::Object(mut input) = action::parse_input(&arguments.input)? else {
        return Err(Failure::invalid("--input must be a JSON object"));
    };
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
    let caller = if is_internal {
        Caller::Component(manifest.name.to_string())
    } else {
        Caller::Operator
    };
    let principal = Principal {
        own_directories: vec![here.clone()],
        ..Principal::new(caller)
    };
    let request = Request::new(
        format!("{}.{name}", manifest.name),
        input.into(),
        principal,
        Some(here.to_string_lossy().into_owned()),
    );
    let outcome = scratch.registry.invoke(request).await;
    scratch.registry.services.browser.stop().await;
    let result = outcome.and_then(|json| serde_json::from_str(&json).doing("read the result"));
    action::show(context.output, declared, result)
}
