//! `chamberlain component`: the author's commands.

mod build;
mod dev;
mod inspect;
mod scaffold;
mod trial;

use std::path::PathBuf;

use serde_json::json;

use super::Context;
use super::install::Agreement;
use crate::base::failure::Result;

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
    Run(trial::Arguments),
    /// Show a component's actions, its needs, and what it adds to an agent's context
    Inspect { file: PathBuf },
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
        Command::Run(arguments) => trial::run(context, arguments).await?,
        Command::Inspect { file } => inspect::run(context, &file).await?,
    }
    Ok(())
}
