//! Checks OpenCode: its version, its configuration, and the default model.

use std::path::Path;

use super::Finding;
use crate::base::failure::{Doing, Failure, Result};
use crate::cli::client::Client;
use crate::rules::home::Home;
use crate::rules::settings::Settings;
use crate::services::opencode::{Program, Source, has_configuration};

pub(super) async fn check(home: &Home, settings: &Settings) -> Vec<Finding> {
    let server = Client::of_home(home).ok();
    let (description, program) = match find().await {
        Ok(found) => found,
        Err(failure) => return vec![Finding::needed("OpenCode", Err(failure))],
    };
    let mut findings = vec![Finding::needed("OpenCode", Ok(description))];
    if let Some(program) = &program {
        let outcome = configuration(program, settings).await;
        let is_broken = outcome.is_err();
        findings.push(Finding::needed("OpenCode config", outcome));
        if is_broken {
            return findings;
        }
    }
    let catalog = server
        .map(Catalog::Server)
        .or(program.map(Catalog::Program));
    if let Some(catalog) = catalog {
        findings.push(check_models(&catalog, settings).await);
    }
    findings
}

/// A default model must be on offer. Without one, any model will do.
async fn check_models(catalog: &Catalog, settings: &Settings) -> Finding {
    let wanted = settings.default_model.as_deref().unwrap_or_default().trim();
    if wanted.is_empty() {
        return Finding::optional("models", any_model(catalog, settings).await);
    }
    let outcome = default_model(wanted, catalog, settings).await;
    Finding::needed("defaultModel", outcome)
}

/// What to say of OpenCode, and its program unless it runs elsewhere.
async fn find() -> Result<(String, Option<Program>)> {
    if let Source::Attached(url) = Source::from_environment()? {
        let description = format!("the server attaches to {url}, and agents there get no tools");
        return Ok((description, None));
    }
    let program = Program::find().await?;
    let description = format!("{} at {}", program.version.number, program.path.display());
    Ok((description, Some(program)))
}

fn configured_projects(settings: &Settings) -> impl Iterator<Item = &Path> {
    let paths = settings
        .projects
        .iter()
        .map(|project| project.path.as_path());
    paths.filter(|path| path.is_dir() && has_configuration(path))
}

async fn configuration(program: &Program, settings: &Settings) -> Result<String> {
    let no_project = tempfile::tempdir().doing("make a temporary folder")?;
    program.check_configuration(no_project.path()).await?;
    for project in configured_projects(settings) {
        program.check_configuration(project).await?;
    }
    Ok("valid".to_owned())
}

/// A running server knows best, since its environment may hold keys that this one lacks.
enum Catalog {
    Server(Client),
    Program(Program),
}

impl Catalog {
    async fn models(&self, directory: Option<&Path>) -> Result<Vec<String>> {
        match self {
            Self::Server(client) => {
                let request = client.request(reqwest::Method::GET, "/api/opencode/models");
                client
                    .send(request.query(&[("directory", directory)]))
                    .await
            }
            Self::Program(program) => {
                let no_project = tempfile::tempdir().doing("make a temporary folder")?;
                program.models(directory.unwrap_or(no_project.path())).await
            }
        }
    }
}

/// A project may configure a provider of its own.
fn directories(settings: &Settings) -> impl Iterator<Item = Option<&Path>> {
    std::iter::once(None).chain(configured_projects(settings).map(Some))
}

async fn any_model(catalog: &Catalog, settings: &Settings) -> Result<String> {
    for directory in directories(settings) {
        let models = catalog.models(directory).await?;
        if let Some(model) = models.iter().find(|model| model.contains('/')) {
            return Ok(format!("OpenCode offers {}, such as {model}", models.len()));
        }
    }
    Err(
        Failure::not_found("OpenCode offers none, so no agent can work")
            .with_fix("connect a provider with `opencode auth login`"),
    )
}

async fn default_model(wanted: &str, catalog: &Catalog, settings: &Settings) -> Result<String> {
    for directory in directories(settings) {
        if catalog
            .models(directory)
            .await?
            .iter()
            .any(|model| model == wanted)
        {
            return Ok(wanted.to_owned());
        }
    }
    Err(Failure::invalid(format!(
        "OpenCode offers no model {wanted}, so another is used; \
         correct the setting, or set up that provider"
    )))
}
