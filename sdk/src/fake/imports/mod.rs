//! The fake host's functions, with the signatures of the WIT imports.
#![allow(missing_docs, reason = "the WIT package documents each function")]

mod agents;
pub(crate) mod authority;
pub(crate) mod sessions;
pub(crate) mod spaces;
pub(crate) mod storage;
mod watching;

use std::collections::VecDeque;

pub(crate) use self::agents::{asks, connectors, restrictions};
pub(crate) use self::watching::{events, feeds, lifecycle, review};
use super::with;
use crate::{Failure, Result};

fn next<T>(queue: &mut VecDeque<T>, field: &str) -> Result<T> {
    queue
        .pop_front()
        .ok_or_else(|| Failure::failed(format!("the fake host's `{field}` is empty")))
}

pub(crate) mod call {
    use std::hash::{DefaultHasher, Hash, Hasher};

    use super::with;
    use crate::call::{Caller, Level, Scope, User};

    pub fn get_caller() -> Caller {
        with(|host| host.caller.clone())
    }

    pub fn get_user() -> Option<User> {
        with(|host| host.user.clone())
    }

    pub fn get_scope() -> Option<Scope> {
        with(|host| host.scope.clone())
    }

    pub fn is_own_scope() -> bool {
        with(|host| host.is_own_scope)
    }

    pub fn awake_since() -> u64 {
        with(|host| host.awake_since)
    }

    pub fn get_id() -> String {
        with(|host| host.call_id.clone())
    }

    pub fn is_running(id: &str) -> bool {
        with(|host| host.call_id == id || host.other_calls.iter().any(|other| other == id))
    }

    pub fn now() -> u64 {
        with(|host| host.now)
    }

    pub fn time_zone() -> String {
        "UTC".to_owned()
    }

    /// It knows epoch milliseconds, and whole minutes, hours and days.
    pub fn parse_since(text: &str) -> crate::Result<u64> {
        let units = [('m', 60_000), ('h', 3_600_000), ('d', 86_400_000)];
        let length = units.iter().find_map(|(unit, milliseconds)| {
            Some(text.strip_suffix(*unit)?.parse::<u64>().ok()? * milliseconds)
        });
        let time = length
            .map(|length| now().saturating_sub(length))
            .or(text.parse().ok());
        time.ok_or_else(|| crate::Failure::invalid(format!("{text:?} must be a length of time")))
    }

    pub fn random() -> u64 {
        let mut hasher = DefaultHasher::new();
        with(|host| {
            host.random_calls += 1;
            host.random_calls.hash(&mut hasher);
        });
        hasher.finish()
    }

    pub fn sleep(milliseconds: u32) {
        with(|host| host.now += u64::from(milliseconds));
    }

    pub fn log(_: Level, message: &str) {
        with(|host| host.log.push(message.to_owned()));
    }

    pub fn progress(_: &str) {}
    pub fn notice(message: &str) {
        with(|host| host.notices.push(message.to_owned()));
    }

    pub fn set_failure_details(details: &str) {
        with(|host| host.failure_details = serde_json::from_str(details).unwrap_or_default());
    }

    pub fn config(key: &str) -> Option<String> {
        with(|host| host.config.get(key).cloned())
    }
}

pub(crate) mod settings {
    use super::{Result, with};

    pub fn projects() -> Result<Vec<crate::Project>> {
        Ok(with(|host| host.projects.clone()))
    }

    pub fn is_project(id: &str) -> Result<bool> {
        Ok(projects()?.iter().any(|project| project.id == id))
    }

    pub fn confirms_loop_files() -> Result<bool> {
        Ok(with(|host| host.confirms_loop_files))
    }

    pub fn get_preferences() -> Result<crate::settings::Preferences> {
        Ok(with(|host| host.preferences.clone()))
    }
}

pub(crate) mod catalog {
    use super::{Result, with};
    use crate::catalog::{Agent, Inventory, Model};

    pub fn models() -> Result<Vec<Model>> {
        Ok(with(|host| host.models.clone()))
    }

    pub fn declared_models() -> Result<Vec<crate::ModelRef>> {
        Ok(with(|host| host.declared_models.clone()))
    }

    pub fn model_for(_: crate::catalog::Role) -> Result<Option<crate::ModelRef>> {
        Ok(with(|host| host.role_model.clone()))
    }

    pub fn agents() -> Result<Vec<Agent>> {
        Ok(with(|host| host.agents.clone()))
    }

    pub fn commands() -> Result<Vec<String>> {
        Ok(with(|host| host.commands.clone()))
    }

    pub fn defaults() -> Result<crate::Selection> {
        Ok(with(|host| host.defaults.clone()))
    }

    pub fn probe(model: &crate::ModelRef) -> Result<Inventory> {
        Ok(with(|host| {
            host.inventories
                .iter()
                .find(|(id, _)| id == model)
                .map_or(Inventory::Listed, |found| found.1)
        }))
    }
}

pub(crate) mod inference {
    use super::{Result, next, with};

    pub fn generate(_: &str, _: Option<&crate::ModelRef>) -> Result<String> {
        with(|host| next(&mut host.generations, "generations")?)
    }
}

pub(crate) mod worktrees {
    use super::{Failure, Result, with};
    use crate::worktrees::{NewCheckout, Plan, Survey, Worktree};

    pub fn list_worktrees() -> Result<Vec<Survey>> {
        Ok(with(|host| {
            let surveys = host.worktrees.iter().map(|plan| Survey {
                name: plan.name.clone(),
                path: format!("/worktrees/{}", plan.name),
                branch: Some(plan.branch.clone()),
                is_dirty: host.dirty_worktrees.contains(&plan.name),
                unmerged_commits: 0,
                size: 0,
                modified_at: 0,
            });
            surveys.collect()
        }))
    }

    pub fn remove(name: &str, force: bool, prefix: &str) -> Result<Option<String>> {
        let found = list_worktrees()?
            .into_iter()
            .find(|survey| survey.name == name);
        let survey =
            found.ok_or_else(|| Failure::not_found(format!("there is no worktree {name}")))?;
        if survey.is_dirty && !force {
            return Err(Failure::new(
                crate::Code::Conflict,
                "it has changes that are not committed",
            ));
        }
        with(|host| host.worktrees.retain(|plan| plan.name != name));
        Ok(survey.branch.filter(|branch| branch.starts_with(prefix)))
    }

    pub fn remove_merged_branches(_: &str, _: u64) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    pub fn latest_of(branch: &str) -> Result<String> {
        Ok(format!("origin/{branch}"))
    }

    pub fn check_out(plan: &Plan) -> Result<NewCheckout> {
        let worktree = create(plan)?;
        let directory = worktree.path.clone();
        Ok(NewCheckout {
            worktree,
            directory,
        })
    }

    pub fn create(plan: &Plan) -> Result<Worktree> {
        with(|host| {
            let is_taken = host
                .worktrees
                .iter()
                .any(|made| made.name == plan.name || made.branch == plan.branch);
            if is_taken {
                return Err(Failure::new(
                    crate::Code::Conflict,
                    "the name or the branch is taken",
                ));
            }
            host.worktrees.push(plan.clone());
            Ok(Worktree {
                path: format!("/worktrees/{}", plan.name),
                head: "0".repeat(40),
            })
        })
    }
}

pub(crate) mod files {
    use super::{Failure, Result, with};
    use crate::files::{Entry, Existing, SkipReason};

    fn missing(path: &str) -> Failure {
        Failure::not_found(format!("{path} does not exist"))
    }

    /// The entry for the first segment of `path`, the file that holds `bytes`.
    fn first_entry(path: &str, bytes: &[u8]) -> Entry {
        match path.split_once('/') {
            Some((name, _)) => Entry {
                name: name.to_owned(),
                is_directory: true,
                size: 0,
                modified_at: 0,
            },
            None => Entry {
                name: path.to_owned(),
                is_directory: false,
                size: bytes.len() as u64,
                modified_at: 0,
            },
        }
    }

    /// With single slashes and no dots, as the real host reads it.
    fn normalize(path: &str) -> Result<String> {
        if path.starts_with('/') || path.split('/').any(|part| part == "..") {
            return Err(Failure::new(
                crate::Code::Denied,
                format!("{path} leaves the scope"),
            ));
        }
        let parts = path.split('/').filter(|part| !["", "."].contains(part));
        Ok(parts.collect::<Vec<_>>().join("/"))
    }

    pub fn read(path: &str) -> Result<Vec<u8>> {
        let path = &normalize(path)?;
        with(|host| host.files.get(path).cloned()).ok_or_else(|| missing(path))
    }

    pub fn list_directory(path: &str) -> Result<Vec<Entry>> {
        let mut prefix = normalize(path)?;
        if !prefix.is_empty() {
            prefix.push('/');
        }
        let mut entries: Vec<Entry> = with(|host| {
            let below = host
                .files
                .iter()
                .filter_map(|(file, bytes)| Some((file.strip_prefix(&prefix)?, bytes)));
            below
                .map(|(rest, bytes)| first_entry(rest, bytes))
                .collect()
        });
        entries.dedup();
        if entries.is_empty() && !prefix.is_empty() {
            return Err(missing(path));
        }
        Ok(entries)
    }

    pub fn list_skipped(_: &str) -> Result<Vec<(String, SkipReason)>> {
        Ok(with(|host| host.skipped_files.clone()))
    }

    pub fn stat(path: &str) -> Result<Entry> {
        let path = &normalize(path)?;
        let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
        list_directory(folder)?
            .into_iter()
            .find(|entry| entry.name == name)
            .ok_or_else(|| missing(path))
    }

    pub fn write(path: &str, contents: &[u8], existing: Existing) -> Result<()> {
        if existing == Existing::Keep && read(path).is_ok() {
            return Err(Failure::new(
                crate::Code::Conflict,
                format!("{path} exists"),
            ));
        }
        let path = normalize(path)?;
        with(|host| host.files.insert(path, contents.to_vec()));
        Ok(())
    }

    pub fn delete(path: &str) -> Result<()> {
        let path = &normalize(path)?;
        if with(|host| host.files.remove(path)).is_some() {
            return Ok(());
        }
        // Here a folder exists only while a file is in it.
        list_directory(path)?;
        Err(Failure::new(
            crate::Code::Conflict,
            format!("{path} is not empty"),
        ))
    }

    pub fn rename(path: &str, new_path: &str, existing: Existing) -> Result<()> {
        write(new_path, &read(path)?, existing)?;
        if normalize(path)? == normalize(new_path)? {
            return Ok(());
        }
        delete(path)
    }
}

pub(crate) mod actions {
    use super::{Result, next, with};

    pub fn invoke(action: &str, input: &str) -> Result<String> {
        with(|host| {
            host.invoked
                .push((action.to_owned(), serde_json::from_str(input)?));
            host.invoked_by.push(host.authority.clone());
            let result = next(&mut host.action_results, "action_results")?;
            Ok(result?.to_string())
        })
    }
}

pub(crate) mod http {
    use super::{Result, next, with};
    use crate::http::{Request, Response};

    pub fn fetch(request: &Request) -> Result<Response> {
        with(|host| {
            host.requests.push(request.clone());
            next(&mut host.responses, "responses")?
        })
    }

    pub fn fetch_once(request: &Request) -> Result<Response> {
        fetch(request)
    }

    pub fn placeholder(secret: &str) -> String {
        format!("secret-{secret}")
    }

    pub fn check_url(url: &str) -> Result<String> {
        if !url.starts_with("http://") && !url.starts_with("https://") {
            return Err(crate::Failure::invalid(
                "only http and https URLs can be fetched",
            ));
        }
        let parts: Vec<&str> = url.split(['/', '?', '#']).take(3).collect();
        Ok(parts.join("/"))
    }
}

pub(crate) mod browser {
    use super::{Result, next, with};
    use crate::browser::{Area, Modifiers, PageError, Viewport};

    fn record<T>(event: String, output: T) -> Result<T> {
        with(|host| host.page_events.push(event));
        Ok(output)
    }

    pub fn navigate(url: &str, _: Option<Viewport>) -> Result<()> {
        record(format!("navigate {url}"), ())
    }

    pub fn traverse(steps: i32) -> Result<bool> {
        record(format!("traverse {steps}"), true)
    }

    pub fn set_viewport(viewport: Viewport) -> Result<()> {
        record(
            format!("viewport {}x{}", viewport.width, viewport.height),
            (),
        )
    }

    pub fn evaluate(_: &str, _: &str) -> Result<String> {
        Ok(with(|host| next(&mut host.evaluations, "evaluations"))?.to_string())
    }

    pub fn evaluate_with_controls(function: &str, argument: &str) -> Result<String> {
        evaluate(function, argument)
    }

    pub fn evaluate_in_frame(_: &str, function: &str, argument: &str, _: bool) -> Result<String> {
        evaluate(function, argument)
    }

    pub fn find_frame(parent: Option<&str>, _: &str, _: &str) -> Result<String> {
        Ok(format!("{}/frame", parent.unwrap_or_default()))
    }

    pub fn hover(x: f64, y: f64) -> Result<()> {
        record(format!("hover {x},{y}"), ())
    }

    pub fn accept_dialogs(text: Option<&str>) -> Result<()> {
        record(format!("accept dialogs {}", text.is_some()), ())
    }

    pub fn click(x: f64, y: f64) -> Result<()> {
        record(format!("click {x},{y}"), ())
    }

    pub fn type_text(text: &str) -> Result<()> {
        record(format!("type {text}"), ())
    }

    pub fn press(key: &str, _: Modifiers) -> Result<()> {
        record(format!("press {key}"), ())
    }

    pub fn screenshot(_: Option<Area>) -> Result<Vec<u8>> {
        record(
            "screenshot".to_owned(),
            with(|host| host.screenshot.clone()),
        )
    }

    pub fn errors() -> Result<Vec<PageError>> {
        Ok(Vec::new())
    }

    pub fn close() -> Result<bool> {
        record("close".to_owned(), true)
    }
}

pub(crate) mod workspaces {
    use super::with;
    use crate::workspaces::Published;
    use crate::{Code, Failure, Result, call, sessions};

    pub fn publish(id: &str, name: &str) -> Result<Published> {
        sessions::get(id)?;
        let user = call::get_user()
            .ok_or_else(|| Failure::invalid("only a user's session has a workspace"))?;
        let branch = format!("users/{}/{name}", user.name);
        if with(|host| host.published.iter().any(|taken| taken == name)) {
            return Err(Failure::new(
                Code::Conflict,
                format!("the branch {branch} is taken"),
            ));
        }
        with(|host| host.published.push(name.to_owned()));
        Ok(Published {
            branch,
            commit: "0".repeat(40),
            commits: 1,
        })
    }
}
