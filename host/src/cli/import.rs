//! `chamberlain import openchamber`. It reads the files and changes none of them, and the families
//! decide what they can take.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::client::Client;
use super::local::LocalRegistry;
use super::output::table;
use super::{Context, absolute};
use crate::base::failure::{Doing, Failure, Result};
use crate::cli::help::example;
use crate::rules::home::Home;
use crate::rules::manifest::Commands;
use crate::rules::settings::{self, Editor, Project, Settings};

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

/// A kind of record in OpenChamber's files.
struct Records {
    /// What an action says under `imports` in its manifest.
    id: &'static str,
    /// What the report calls one.
    label: &'static str,
    /// The member of the file that lists them.
    list: &'static str,
}

const TASKS: Records = Records {
    id: "openchamber-tasks",
    label: "task",
    list: "scheduledTasks",
};
const MEMORIES: Records = Records {
    id: "openchamber-memories",
    label: "memory",
    list: "entries",
};

/// Escaped a second time, this much JSON stays below a request's limit.
const BATCH_BYTES: usize = 300_000;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// From OpenChamber, whose files stay as they are. A second run adds only what is new
    #[command(after_help = example("import openchamber --dry-run"))]
    Openchamber {
        /// OpenChamber's folder of settings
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
            reason: taken.err().map(|failure| failure.to_string()),
        }
    }
}

/// The running server, else a registry of this process's own.
enum Target {
    Server(Client),
    Local(LocalRegistry),
}

struct Importer {
    target: Target,
    families: Vec<Commands>,
    dry_run: bool,
    items: Vec<Item>,
    /// What the families have to add about the records that they took.
    notes: BTreeSet<String>,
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
        Err(_) => Target::Local(LocalRegistry::open(&home).await?),
    };
    let mut importer = Importer {
        target,
        families: context.families("").await?,
        dry_run,
        items: Vec::new(),
        notes: BTreeSet::new(),
    };

    let projects = importer.import_settings(&home, &source_settings)?;
    let global = json!({"scope": "global"});
    importer
        .import_file(&MEMORIES, &folder.join("memory.json"), global)
        .await;
    let projects_folder = folder.join("projects");
    for (id, project) in &projects {
        let tasks = projects_folder.join(format!("{id}.json"));
        let input = json!({"directory": project.path, "enable": enable});
        importer.import_file(&TASKS, &tasks, input).await;
        let memories = projects_folder.join(id).join("memory.json");
        let input = json!({"directory": project.path, "scope": "project"});
        importer.import_file(&MEMORIES, &memories, input).await;
    }
    importer.refuse_unknown_files(&projects_folder, &projects);
    if let Target::Local(registry) = &importer.target {
        registry.flush_audit().await?;
    }
    report(context, &importer);
    Ok(())
}

fn report(context: &Context, importer: &Importer) {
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
    if *dry_run {
        human += " This was a dry run: nothing has changed.";
    }
    for note in &importer.notes {
        human = format!("{human} {note}");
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

    /// Gives the file's records to the action that imports them. A failure costs only that file.
    async fn import_file(&mut self, records: &Records, file: &Path, input: Value) {
        if let Err(failure) = self.try_import_file(records, file, input).await {
            self.items
                .push(Item::new("file", &file.to_string_lossy(), Err(failure)));
        }
    }

    async fn try_import_file(
        &mut self,
        records: &Records,
        file: &Path,
        mut input: Value,
    ) -> Result<()> {
        let member = records.list;
        let mut rest = match read(file)?.and_then(|mut document| document.remove(member)) {
            Some(Value::Array(records)) => records,
            None | Some(Value::Null) => Vec::new(),
            Some(_) => return Err(Failure::invalid(format!("its {member} is not a list"))),
        };
        input["dryRun"] = self.dry_run.into();
        while !rest.is_empty() {
            let count = batch_len(&rest);
            input["records"] = rest.drain(..count).collect::<Value>().to_string().into();
            let report = self.target.call(self.action_for(records)?, &input).await?;
            if !self.dry_run && report.items.iter().any(|item| item.outcome == "imported") {
                self.notes.extend(report.note);
            }
            for item in report.items {
                let kind = records.label.to_owned();
                self.items.push(Item { kind, ..item });
            }
        }
        Ok(())
    }

    /// The first, so that an added component takes nothing from a built-in.
    fn action_for(&self, records: &Records) -> Result<String> {
        for family in &self.families {
            if let Some(action) = family
                .actions
                .iter()
                .find(|action| action.imports == records.id)
            {
                return Ok(family.full_name(action));
            }
        }
        Err(Failure::not_found(format!(
            "no enabled component imports {}; see `chamberlain component list`",
            records.id
        )))
    }
}

#[derive(Deserialize)]
struct Report {
    items: Vec<Item>,
    note: Option<String>,
}

impl Target {
    async fn call(&self, action: String, input: &Value) -> Result<Report> {
        match self {
            Self::Server(client) => client.send(client.action(&action, input.clone())).await,
            Self::Local(registry) => {
                let report = registry.invoke(action, input.clone()).await?;
                serde_json::from_str(&report).doing("read the report")
            }
        }
    }
}
