//! The checks for a model file and for users. A home that has neither gets none.

use super::Finding;
use crate::admin::Admin;
use crate::base::failure::{Failure, Result};
use crate::rules::home::Home;
use crate::rules::models::ModelFile;
use crate::rules::settings::Settings;
use crate::services::workspaces::jail::find_bubblewrap;

pub(super) async fn check(home: &Home, settings: &Settings) -> Vec<Finding> {
    let mut findings = Vec::new();
    let models = ModelFile::load(home).transpose();
    match &models {
        Some(Ok(file)) => {
            let enabled = format!("{} enabled", file.enabled().count());
            // The server may have variables that this shell lacks.
            findings.push(Finding::optional(
                "model file",
                file.check_keys().map(|()| enabled),
            ));
        }
        Some(Err(failure)) => findings.push(Finding::needed("model file", Err(failure.clone()))),
        None => {}
    }
    if settings.auth.oidc.is_some() || has_active_users(home).await == Ok(true) {
        findings.push(Finding::needed("users", users(home, models.is_some())));
    }
    findings
}

async fn has_active_users(home: &Home) -> Result<bool> {
    let configuration = Admin::open(home).await?.store().configuration().await?;
    Ok(configuration.users.iter().any(|user| user.is_active()))
}

fn users(home: &Home, has_model_file: bool) -> Result<String> {
    if !has_model_file {
        let path = home.models();
        return Err(Failure::invalid(format!(
            "users need the model file {}",
            path.display()
        )));
    }
    let bubblewrap = find_bubblewrap()?;
    Ok(format!(
        "{}; the server's start tries a runtime out",
        bubblewrap.display()
    ))
}
