//! `chamberlain component`: the author's commands.

mod build;
mod dev;
mod inspect;
mod push;
mod scaffold;
mod trial;

use std::path::PathBuf;

use serde_json::json;

use super::{Context, install};
use crate::base::failure::Result;
use crate::cli::help::example;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make the folder NAME, with a component that is ready to build
    #[command(after_help = example("component new digest --lang python"))]
    New {
        /// The name of the folder and of the family
        name: String,
        /// The language to write it in
        #[arg(long, default_value = "rust")]
        lang: scaffold::Language,
    },
    /// Build a component, and print the path of its .wasm last
    #[command(after_help = example("component build digest"))]
    Build {
        /// The component's folder
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
    },
    /// Rebuild and swap a component on each save, and show its log and denials
    #[command(after_help = example("component dev digest"))]
    Dev {
        /// The component's folder
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
        #[command(flatten)]
        options: install::Options,
    },
    /// Call one action with no server, and with storage that is thrown away
    #[command(after_help = example("component run digest.wasm file path=README.md"))]
    Run(trial::Arguments),
    /// Show a component's actions, its needs, and what it adds to an agent's context
    #[command(after_help = example("component inspect digest.wasm"))]
    Inspect {
        /// The component's .wasm file
        file: PathBuf,
    },
    /// Replace a component's copy of the SDK with this release's. Your own files stay
    #[command(after_help = example("component sdk digest"))]
    Sdk {
        /// The component's folder
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
    },
    /// Publish a component to an OCI registry, with Docker's credentials
    #[command(after_help = example("component push digest.wasm oci://example.com/tools/digest:1"))]
    Push {
        /// The component's .wasm file
        file: PathBuf,
        /// Where it goes, as oci://REGISTRY/NAME:TAG
        reference: String,
    },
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
        Command::Dev { folder, options } => dev::run(context, &folder, &options).await?,
        Command::Sdk { folder } => scaffold::refresh_sdk(context.output, &folder)?,
        Command::Push { file, reference } => push::run(context, &file, &reference).await?,
        Command::Run(arguments) => trial::run(context, arguments).await?,
        Command::Inspect { file } => inspect::run(context, &file).await?,
    }
    Ok(())
}
