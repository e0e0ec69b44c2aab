//! `chamberlain import openchamber`. It reads the files and changes none of them, and the families
//! decide what they can take.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::client::Client;
use super::output::table;
use super::{Context, absolute};
use crate::contract::call::Caller;
use crate::failure::{Doing, Failure, Result};
use crate::home::Home;
use crate::policy::Principal;
use crate::registry::{Registry, Request};
use crate::settings::{self, Editor, Project, Settings};

const PREFERENCES: [&str; 8] = [
    "defaultModel",
    "defaultVariant",
    "defaultAgent",
    "favoriteModels",
    "recentModels",
    "agentControlToolEnabled",
    "agentWebToolEnabled",
    "agentMemoryToolEnabled",
];

/// Escaped a second time, this much JSON stays below a request's limit.
const BATCH_BYTES: usize = 300_000;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// From OpenChamber, whose files stay as they are. A second run adds only what is new
    Openchamber {
        #[arg(default_value = "~/.config/openchamber", value_name = "DIR")]
        folder: PathBuf,
        /// Only report what would be taken
        #[arg(long)]
        dry_run: bool,
        /// Keep enabled tasks enabled. Stop OpenChamber first, or both will run them
        #[arg(long)]
        enable: bool,
    },
}

/// What became of one thing. The families' import actions answer in this shape too.
#[derive(Serialize, Deserialize)]
struct Item {
    #[serde(default)]
    kind: String,
    name: String,
    /// `imported`, `present` or `refused`.
    outcome: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl Item {
    fn new(kind: &str, name: &str, taken: Result<bool>) -> Self {
        let outcome = match &taken {
            Ok(true) => "imported",
            Ok(false) => "present",
            Err(_) => "refused",
        };
        Self {
            kind: kind.into(),
            name: name.into(),
            outcome: outcome.into(),
            reason: taken.err().map(|failure| failure.message),
        }
    }
}

/// The running server, else a registry of this process's own.
enum Target {
    Server(Client),
    Local(Arc<Registry>),
}

struct Importer {
    target: Target,
    dry_run: bool,
    items: Vec<Item>,
}

pub(super) async fn run(context: &Context, command: Command) -> Result<()> {
    let Command::Openchamber {
        folder,
        dry_run,
        enable,
    } = command;
    let home = context.local_home()?;
    let folder = absolute(&folder)?;
    let source_settings = read(&folder.join("settings.json"))?;
    let source_settings = source_settings.ok_or_else(|| {
        Failure::not_found(format!(
            "{} has no settings.json; name OpenChamber's folder",
            folder.display()
        ))
    })?;
    let target = match Client::of_home(&home) {
        Ok(client) => Target::Server(client),
        Err(_) => Target::Local(Registry::open(&home, &home)?),
    };
    let mut importer = Importer {
        target,
        dry_run,
        items: Vec::new(),
    };

    let projects = importer.import_settings(&home, &source_settings)?;
    importer
        .import_file(
            "memory",
            "memory.import",
            &folder.join("memory.json"),
            "entries",
            json!({"scope": "global"}),
        )
        .await;
    let projects_folder = folder.join("projects");
    for (id, project) in &projects {
        let directory = &project.path;
        importer
            .import_file(
                "task",
                "schedule.import",
                &projects_folder.join(format!("{id}.json")),
                "scheduledTasks",
                json!({"directory": directory, "enable": enable}),
            )
            .await;
        importer
            .import_file(
                "memory",
                "memory.import",
                &projects_folder.join(id).join("memory.json"),
                "entries",
                json!({"directory": directory, "scope": "project"}),
            )
            .await;
    }
    importer.refuse_unknown_files(&projects_folder, &projects);
    if let Target::Local(registry) = &importer.target {
        registry.services.audit.flush()?;
    }
    report(context, &importer, enable);
    Ok(())
}

fn report(context: &Context, importer: &Importer, enable: bool) {
    let Importer { items, dry_run, .. } = importer;
    let rows = items.iter().map(|item| {
        vec![
            item.outcome.clone(),
            item.kind.clone(),
            item.name.clone(),
            item.reason.clone().unwrap_or_default(),
        ]
    });
    let count = |outcome: &str| items.iter().filter(|item| item.outcome == outcome).count();
    let mut human = format!(
        "{}\n\n{} imported, {} present already, {} refused.",
        table(&[], rows),
        count("imported"),
        count("present"),
        count("refused")
    );
    let has_new_task = items
        .iter()
        .any(|item| item.kind == "task" && item.outcome == "imported");
    if *dry_run {
        human += " This was a dry run: nothing has changed.";
    } else if !enable && has_new_task {
        human += " Tasks arrive disabled; `chamberlain schedule enable` starts one.";
    }
    context
        .output
        .result(json!({"dryRun": dry_run, "items": items}), human.trim(), "");
}

/// None if the file is missing.
fn read(path: &Path) -> Result<Option<Map<String, Value>>> {
    match settings::parse(&settings::read_text(path)?, path)? {
        None if path.exists() => Err(Failure::invalid(format!("{} is empty", path.display()))),
        document => Ok(document),
    }
}

/// How many of the first records fit in one batch. A record that is too large goes alone.
fn batch_len(records: &[Value]) -> usize {
    let totals = records.iter().scan(0, |total, record| {
        *total += record.to_string().len();
        Some(*total)
    });
    totals
        .take_while(|total| *total <= BATCH_BYTES)
        .count()
        .max(1)
}

impl Importer {
    /// Returns the projects, each with the id that names its files.
    fn import_settings(
        &mut self,
        home: &Home,
        source_settings: &Map<String, Value>,
    ) -> Result<Vec<(String, Project)>> {
        let editor = Editor::open(home)?;
        let mut projects = Vec::new();
        let entries = source_settings.get("projects").and_then(Value::as_array);
        for entry in entries.into_iter().flatten() {
            let project = Project::deserialize(entry).doing("read it");
            let path = entry["path"].as_str().unwrap_or_default();
            let taken = project.clone().map(|project| editor.add_project(&project));
            self.items.push(Item::new("project", path, taken));
            let id = entry["id"]
                .as_str()
                .filter(|id| id.starts_with("path_") && !id.contains(['/', '.']));
            if let Ok(project) = project {
                let id = id.unwrap_or(&project.id).to_owned();
                projects.push((id, project));
            }
        }
        for key in PREFERENCES {
            let Some(value) = source_settings.get(key).filter(|value| !value.is_null()) else {
                continue;
            };
            let taken = Settings::from_text(&json!({key: value}).to_string(), Path::new(key))
                .map(|_| editor.set_if_absent(key, value));
            self.items.push(Item::new("setting", key, taken));
        }
        if !self.dry_run && self.items.iter().any(|item| item.outcome == "imported") {
            editor.save()?;
        }
        Ok(projects)
    }

    /// Reports each entry of the folder that belongs to none of the projects.
    fn refuse_unknown_files(&mut self, folder: &Path, projects: &[(String, Project)]) {
        let Ok(entries) = folder.read_dir() else {
            return;
        };
        for entry in entries.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let stem = name.trim_end_matches(".json");
            if name.ends_with(".lock") || projects.iter().any(|(id, _)| id == stem) {
                continue;
            }
            let failure = Failure::not_found("it belongs to no project in settings.json");
            let item = Item::new("file", &entry.path().to_string_lossy(), Err(failure));
            self.items.push(item);
        }
    }

    /// Gives the list under `member` in the file to an action. A failure costs only that file.
    async fn import_file(
        &mut self,
        kind: &str,
        action: &str,
        file: &Path,
        member: &str,
        input: Value,
    ) {
        if let Err(failure) = self
            .try_import_file(kind, action, file, member, input)
            .await
        {
            self.items
                .push(Item::new("file", &file.to_string_lossy(), Err(failure)));
        }
    }

    async fn try_import_file(
        &mut self,
        kind: &str,
        action: &str,
        file: &Path,
        member: &str,
        mut input: Value,
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Report {
            items: Vec<Item>,
        }
        let mut rest = match read(file)?.and_then(|mut document| document.remove(member)) {
            Some(Value::Array(records)) => records,
            None | Some(Value::Null) => Vec::new(),
            Some(_) => return Err(Failure::invalid(format!("its {member} is not a list"))),
        };
        input["dryRun"] = self.dry_run.into();
        while !rest.is_empty() {
            let count = batch_len(&rest);
            input["records"] = rest.drain(..count).collect::<Value>().to_string().into();
            let report: Report = match &self.target {
                Target::Server(client) => client.send(client.action(action, input.clone())).await?,
                Target::Local(registry) => {
                    let request = Request::new(
                        action.to_owned(),
                        input.clone(),
                        Principal::new(Caller::Operator),
                        None,
                    );
                    serde_json::from_str(&registry.invoke(request).await?)
                        .doing("read the report")?
                }
            };
            self.items.extend(report.items.into_iter().map(|item| Item {
                kind: kind.to_owned(),
                ..item
            }));
        }
        Ok(())
    }
}
