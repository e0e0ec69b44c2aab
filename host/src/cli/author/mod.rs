//! `chamberlain component`: the author's commands.

mod build;
mod dev;
mod scaffold;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::component::Agreement;
use super::output::table;
use super::{Context, absolute, action, consent};
use crate::contract::call::Caller;
use crate::failure::{Doing, Failure, Result};
use crate::manifest::{Audience, DIRECTORY, ScopeRule};
use crate::policy::{Grant, Granted, Principal, ProjectLimit, Right};
use crate::registry::{Admin, Record, Request, Workshop};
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
    Run(Trial),
    /// Show a component's actions, its needs, and what it adds to an agent's context
    Inspect { file: PathBuf },
}

#[derive(clap::Args)]
pub(super) struct Trial {
    file: PathBuf,
    /// With or without the family's name
    action: String,
    /// Input, such as path=README.md
    #[arg(value_name = "NAME=VALUE", value_parser = pair)]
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
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    config: Vec<(String, String)>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .ok_or("write it as NAME=VALUE")
}

pub(super) async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::New { name, lang } => {
            let folder = scaffold::create(&name, lang)?;
            let next = format!(
                "Made {name}. Next:\n  cd {name}\n  chamberlain component add \"$(chamberlain component build)\""
            );
            context
                .output
                .result(json!({"path": folder}), &next, &folder.to_string_lossy());
        }
        Command::Build { folder } => {
            let wasm = build::build(&folder)?;
            context.output.result(
                json!({"path": wasm}),
                &wasm.to_string_lossy(),
                &wasm.to_string_lossy(),
            );
        }
        Command::Dev { folder, agreement } => dev::run(context, &folder, agreement).await?,
        Command::Run(trial) => try_out(context, trial).await?,
        Command::Inspect { file } => inspect(context, &file).await?,
    }
    Ok(())
}

async fn inspect(context: &Context, file: &Path) -> Result<()> {
    let candidate = Workshop::open(&context.home.create()?)?
        .inspect(file, None)
        .await?;
    let built_ins: Vec<Record> = Record::all(None)?
        .into_iter()
        .filter_map(|(_, record)| record.ok())
        .collect();
    let (manifest, bytes) = (
        &candidate.manifest,
        consent::context_bytes(&candidate.manifest, &built_ins),
    );
    let rows = manifest.actions.iter().map(|action| {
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
    });
    let actions = table(&["ACTION", "CALLED BY", "PARAMETERS", "TITLE"], rows);
    let human = format!(
        "{}\n\n{actions}\n\nThe file has {} bytes. It adds {bytes} bytes to an agent's context.",
        consent::summary(&candidate, None),
        candidate.bytes()
    );
    let result = json!({"name": manifest.name, "version": manifest.version, "digest": candidate.digest, "needs": manifest.needs, "actions": manifest.actions, "contextBytes": bytes});
    context.output.result(result, &human, &candidate.digest);
    Ok(())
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

async fn try_out(context: &Context, trial: Trial) -> Result<()> {
    super::serve::start_log(false);
    let workshop = Workshop::open(&context.home.create()?)?;
    let candidate = workshop.inspect(&trial.file, None).await?;
    let (manifest, admin) = (&candidate.manifest, Admin::open(&workshop.data)?);
    admin.install(&candidate)?;
    admin.change(&manifest.name, |installation, _| {
        let grants = &mut installation.current.grants;
        grants.granted.retain(|granted| is_harmless(&granted.grant));
        trial.grant.into_iter().for_each(|grant| {
            grants.give(Granted {
                grant,
                projects: ProjectLimit::NONE,
            })
        });
        installation.config = trial.config.into_iter().collect();
        Ok(String::new())
    })?;
    workshop.registry.reload()?;

    let name = trial
        .action
        .strip_prefix(&format!("{}.", manifest.name))
        .unwrap_or(&trial.action);
    let declared = manifest.action(name);
    let Value::Object(mut input) = action::parse_input(&trial.input)? else {
        return Err(Failure::invalid("--input must be a JSON object"));
    };
    input.extend(
        trial
            .values
            .into_iter()
            .map(|(name, value)| (name, value.into())),
    );
    if let Some(directory) = trial
        .directory
        .filter(|_| declared.is_some_and(|action| action.scope != ScopeRule::None))
    {
        input.insert(
            DIRECTORY.to_owned(),
            absolute(&directory)?.to_string_lossy().into(),
        );
    }
    // An author can try the actions that only triggers and wake-ups call, too.
    let is_internal = declared.is_some_and(|action| action.audience == Audience::Component);
    let here = absolute(Path::new("."))?;
    let principal = Principal {
        own_directories: vec![here.clone()],
        ..Principal::new(if is_internal {
            Caller::Component(manifest.name.clone())
        } else {
            Caller::Operator
        })
    };
    let request = Request::new(
        format!("{}.{name}", manifest.name),
        input.into(),
        principal,
        Some(here.to_string_lossy().into_owned()),
    );
    let outcome = workshop
        .registry
        .invoke(request)
        .await
        .map_err(|mut failure| {
            let installed_fix = format!("chamberlain component grant {} ", manifest.name);
            failure.message = failure.message.replace(&installed_fix, "--grant ");
            failure
        });
    workshop.registry.services.browser.stop().await;
    action::show(
        context.output,
        declared,
        outcome.and_then(|json| serde_json::from_str(&json).doing("read the result")),
    )
}
