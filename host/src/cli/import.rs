//! `chamberlain import openchamber`. It reads the files, and the families decide what they can take.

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
        let outcome =
            taken.as_ref().map_or(
                "refused",
                |is_new| if *is_new { "imported" } else { "present" },
            );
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

pub(super) async fn run(
    context: &Context,
    Command::Openchamber {
        folder,
        dry_run,
        enable,
    }: Command,
) -> Result<()> {
    let (home, folder) = (context.local_home()?, absolute(&folder)?);
    let theirs = read(&folder.join("settings.json"))?;
    let theirs = theirs.ok_or_else(|| {
        Failure::not_found(format!(
            "{} has no settings.json; name OpenChamber's folder",
            folder.display()
        ))
    })?;
    let target = Client::of_home(&home)
        .map(Target::Server)
        .or_else(|_| Registry::open(&home, &home).map(Target::Local))?;
    let mut importer = Importer {
        target,
        dry_run,
        items: Vec::new(),
    };

    let projects = importer.take_settings(&home, &theirs)?;
    importer
        .hand_over(
            "memory",
            "memory.import",
            &folder.join("memory.json"),
            "entries",
            json!({"scope": "global"}),
        )
        .await;
    for (id, project) in &projects {
        let (own, directory) = (folder.join("projects"), &project.path);
        importer
            .hand_over(
                "task",
                "schedule.import",
                &own.join(format!("{id}.json")),
                "scheduledTasks",
                json!({"directory": directory, "enable": enable}),
            )
            .await;
        importer
            .hand_over(
                "memory",
                "memory.import",
                &own.join(id).join("memory.json"),
                "entries",
                json!({"directory": directory, "scope": "project"}),
            )
            .await;
    }
    for entry in folder
        .join("projects")
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
    {
        let name = entry.file_name().to_string_lossy().into_owned();
        if !name.ends_with(".lock")
            && !projects
                .iter()
                .any(|(id, _)| id == name.trim_end_matches(".json"))
        {
            importer.items.push(Item::new(
                "file",
                &entry.path().to_string_lossy(),
                Err(Failure::not_found(
                    "it belongs to no project in settings.json",
                )),
            ));
        }
    }
    if let Target::Local(registry) = &importer.target {
        registry.services.audit.flush()?;
    }
    report(context, &importer, enable);
    Ok(())
}

fn report(context: &Context, Importer { items, dry_run, .. }: &Importer, enable: bool) {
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
    if *dry_run {
        human += " This was a dry run: nothing has changed.";
    } else if !enable
        && items
            .iter()
            .any(|item| item.kind == "task" && item.outcome == "imported")
    {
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

impl Importer {
    /// Returns the projects, each with the id that names its files.
    fn take_settings(
        &mut self,
        home: &Home,
        theirs: &Map<String, Value>,
    ) -> Result<Vec<(String, Project)>> {
        let (editor, mut projects) = (Editor::open(home)?, Vec::new());
        for entry in theirs
            .get("projects")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
        {
            let project = Project::deserialize(entry).doing("read it");
            self.items.push(Item::new(
                "project",
                entry["path"].as_str().unwrap_or_default(),
                project.clone().map(|project| editor.add_project(&project)),
            ));
            let id = entry["id"]
                .as_str()
                .filter(|id| id.starts_with("path_") && !id.contains(['/', '.']));
            projects.extend(
                project
                    .ok()
                    .map(|project| (id.unwrap_or(&project.id).to_owned(), project.clone())),
            );
        }
        for (key, value) in PREFERENCES
            .into_iter()
            .filter_map(|key| Some((key, theirs.get(key).filter(|value| !value.is_null())?)))
        {
            let taken = Settings::from_text(&json!({key: value}).to_string(), Path::new(key))
                .map(|_| editor.set_if_absent(key, value));
            self.items.push(Item::new("setting", key, taken));
        }
        if !self.dry_run && self.items.iter().any(|item| item.outcome == "imported") {
            editor.save()?;
        }
        Ok(projects)
    }

    /// Gives the list under `member` in the file to an action. A failure costs only that file.
    async fn hand_over(
        &mut self,
        kind: &str,
        action: &str,
        file: &Path,
        member: &str,
        input: Value,
    ) {
        if let Err(failure) = self.try_hand_over(kind, action, file, member, input).await {
            self.items
                .push(Item::new("file", &file.to_string_lossy(), Err(failure)));
        }
    }

    async fn try_hand_over(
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
            let sizes = rest.iter().scan(0, |total, record| {
                *total += record.to_string().len();
                Some(*total)
            });
            let count = sizes
                .take_while(|total| *total <= BATCH_BYTES)
                .count()
                .max(1);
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
