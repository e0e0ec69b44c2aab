//! `models.check`: whether the models that anything refers to will work.

use std::collections::BTreeMap;

use chamberlain_sdk::catalog::Inventory;
use chamberlain_sdk::{Code, Failure, ModelRef, NoInput, Result, actions, call, catalog, settings};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    /// Also check every other enabled model
    #[serde(default)]
    all: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    models: Vec<Finding>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Finding {
    model: String,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    used_by: Vec<String>,
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    Failed,
    Unverifiable,
}

/// Who refers to each model.
#[derive(Default)]
struct References(BTreeMap<String, Vec<String>>);

impl References {
    fn add(&mut self, model: impl IntoIterator<Item = impl ToString>, user: &str) {
        for model in model {
            self.0
                .entry(model.to_string())
                .or_default()
                .push(user.to_owned());
        }
    }

    fn of_opencode() -> Result<Self> {
        let mut references = Self::default();
        references.add(catalog::defaults()?.model, "OpenCode's default");
        for agent in catalog::agents()? {
            references.add(agent.model, &format!("agent {}", agent.name));
        }
        Ok(references)
    }

    fn probe(self) -> Result<Vec<Finding>> {
        self.0
            .into_iter()
            .map(|(model, used_by)| probe_model(model, used_by))
            .collect()
    }
}

fn probe_model(model: String, used_by: Vec<String>) -> Result<Finding> {
    call::progress(&format!("Checking {model}"));
    let inventory = match model.parse::<ModelRef>() {
        Ok(id) => catalog::probe(&id)?,
        Err(_) => Inventory::UnknownToOpencode,
    };
    let (status, reason) = classify(inventory);
    Ok(Finding {
        model,
        status,
        reason: reason.map(str::to_owned),
        used_by,
    })
}

fn classify(inventory: Inventory) -> (Status, Option<&'static str>) {
    match inventory {
        Inventory::Listed => (Status::Ok, None),
        Inventory::UnknownToOpencode => (Status::Failed, Some("unknown to OpenCode")),
        Inventory::Absent => (Status::Failed, Some("absent upstream")),
        Inventory::AuthenticationRefused => (Status::Failed, Some("authentication refused")),
        Inventory::Unreachable => (Status::Failed, Some("unreachable")),
        Inventory::Invalid => (Status::Failed, Some("invalid inventory")),
        Inventory::Unsupported => (
            Status::Unverifiable,
            Some("the provider has no inventory to ask"),
        ),
    }
}

pub(crate) fn check(input: Input) -> Result<Report> {
    let preferences = settings::get_preferences()?;
    let mut references = References::of_opencode()?;
    references.add(preferences.default_model, "settings defaultModel");
    references.add(preferences.favorite_models, "settings favoriteModels");
    references.add(preferences.recent_models, "settings recentModels");
    for model in catalog::declared_models()? {
        references.add([model], "the model file");
    }
    if input.all {
        for model in catalog::models()? {
            references.0.entry(model.id.to_string()).or_default();
        }
    }
    let mut report = Report {
        models: references.probe()?,
    };

    // A project may configure providers of its own, so each is checked in its own scope.
    for project in settings::projects()? {
        match actions::call::<Report>("models.check-project", &json!({"projectId": project.id})) {
            Ok(found) => {
                for finding in found.models {
                    report.merge(finding);
                }
            }
            // Its folder is gone, so nothing can run there.
            Err(failure) if failure.code == Code::InvalidInput => {
                call::log(call::Level::Warn, &failure.message)
            }
            Err(failure) => return Err(failure),
        }
    }
    report.into_result()
}

impl Report {
    fn merge(&mut self, finding: Finding) {
        match self
            .models
            .iter_mut()
            .find(|known| known.model == finding.model && known.reason == finding.reason)
        {
            Some(known) => {
                known.used_by.retain(|user| !finding.used_by.contains(user));
                known.used_by.extend(finding.used_by);
            }
            None => self.models.push(finding),
        }
    }

    fn into_result(self) -> Result<Self> {
        let failed = self
            .models
            .iter()
            .filter(|finding| finding.status == Status::Failed);
        let failed: Vec<String> = failed
            .map(|finding| {
                format!(
                    "{} ({})",
                    finding.model,
                    finding.reason.as_deref().unwrap_or_default()
                )
            })
            .collect();
        if failed.is_empty() {
            return Ok(self);
        }
        let message = format!("these models will not work: {}", failed.join(", "));
        Err(Failure::failed(message).with("models", json!(self.models)))
    }
}

#[derive(Deserialize, Default)]
struct Tasks {
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
struct Task {
    name: String,
    execution: Execution,
}

#[derive(Deserialize)]
struct Execution {
    #[serde(rename = "providerID")]
    provider: Option<String>,
    #[serde(rename = "modelID")]
    model: Option<String>,
}

pub(crate) fn check_project(_: NoInput) -> Result<Report> {
    let mut references = References::of_opencode()?;
    let listed = match actions::call::<Tasks>("schedule.list", &json!({})) {
        // The schedule family is disabled, so no task will run.
        Err(failure) if failure.code == Code::InvalidInput => Tasks::default(),
        listed => listed?,
    };
    for Task { name, execution } in listed.tasks {
        let named = execution.provider.zip(execution.model);
        references.add(
            named.map(|(provider, model)| ModelRef { provider, model }),
            &format!("task {name}"),
        );
    }
    Ok(Report {
        models: references.probe()?,
    })
}
