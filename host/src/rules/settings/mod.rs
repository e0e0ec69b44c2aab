//! `settings.json`: what the operator configures.

mod edit;
mod file;
mod projects;
mod team;
mod unknown;

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::edit::Editor;
pub(crate) use self::file::{SettingsFile, parse, read_text};
pub(crate) use self::projects::{Project, Projects, expand_home};
pub(crate) use self::team::{Auth, Oidc, Origin, Users};

#[derive(Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Settings {
    pub(crate) projects: Projects,
    pub(crate) default_model: Option<String>,
    pub(crate) default_variant: Option<String>,
    pub(crate) default_agent: Option<String>,
    pub(crate) favorite_models: Vec<ModelId>,
    pub(crate) recent_models: Vec<ModelId>,
    /// Actions that must pass before the server is ready.
    pub(crate) startup_checks: Vec<String>,
    pub(crate) agent_sessions: AgentSessions,
    pub(crate) browser: Browser,
    pub(crate) components: Components,
    pub(crate) shell_sandbox: ShellSandbox,
    pub(crate) loop_files: LoopFiles,
    pub(crate) auth: Auth,
    pub(crate) users: Users,
    /// Where callers reach the server, if that is through a proxy.
    pub(crate) public_url: Option<url::Url>,
    /// Those whose pages may call the server.
    pub(crate) allowed_origins: Vec<Origin>,
    pub(crate) max_connections: Option<std::num::NonZeroUsize>,
    /// Families name their own switches, so every top-level boolean is kept, and each `KEY.enabled`.
    #[serde(skip)]
    switches: HashMap<String, bool>,
    /// Every top-level key, as often as it is written.
    #[serde(skip)]
    keys: Vec<String>,
}

impl Settings {
    pub(crate) fn switch(&self, name: &str) -> Option<bool> {
        self.switches.get(name).copied()
    }

    fn load_switches(&mut self, document: &serde_json::Map<String, Value>) -> Result<(), String> {
        for (name, value) in document {
            match value {
                Value::Bool(on) => _ = self.switches.insert(name.clone(), *on),
                Value::Object(group) => {
                    if let Some(Value::Bool(on)) = group.get("enabled") {
                        self.switches.insert(format!("{name}.enabled"), *on);
                    }
                }
                // `"false"` in quotes would otherwise leave a tool on.
                Value::String(_) | Value::Number(_) if name.ends_with("ToolEnabled") => {
                    return Err(format!("{name} must be true or false, without quotes"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

#[derive(Deserialize)]
pub(crate) struct ModelId {
    #[serde(rename = "providerID")]
    pub(crate) provider: String,
    #[serde(rename = "modelID")]
    pub(crate) model: String,
}

/// Bounds on sessions that agents create.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(crate) struct AgentSessions {
    pub(crate) max_depth: u32,
    /// For all sessions that descend from one that no agent created.
    pub(crate) per_minute: u32,
}

impl Default for AgentSessions {
    fn default() -> Self {
        Self {
            max_depth: 3,
            per_minute: 20,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(crate) struct Browser {
    pub(crate) path: Option<PathBuf>,
    pub(crate) devtools_url: Option<url::Url>,
    /// When set, pages load from these hosts only.
    pub(crate) allowed_hosts: Option<Vec<String>>,
    pub(crate) max_pages: usize,
    pub(crate) idle_seconds: u64,
    /// For containers in which Chromium's own sandbox cannot start.
    pub(crate) no_sandbox: bool,
    /// PEM files of development certificates, which pages may be served with.
    pub(crate) trusted_certificates: Vec<PathBuf>,
}

impl Default for Browser {
    fn default() -> Self {
        Self {
            path: None,
            devtools_url: None,
            allowed_hosts: None,
            max_pages: 8,
            idle_seconds: 600,
            no_sandbox: false,
            trusted_certificates: Vec::new(),
        }
    }
}

/// Bounds on all components together.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(crate) struct Components {
    /// For all calls at once. Without it, half of the machine's.
    pub(crate) memory_mib: Option<u32>,
    /// For compiling a file that is about to be installed.
    pub(crate) compile_seconds: u32,
    pub(crate) compile_memory_mib: u32,
}

impl Default for Components {
    fn default() -> Self {
        Self {
            memory_mib: None,
            compile_seconds: 300,
            compile_memory_mib: 4096,
        }
    }
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ShellSandbox {
    pub(crate) enabled: bool,
    pub(crate) read: Vec<PathBuf>,
    pub(crate) write: Vec<PathBuf>,
    pub(crate) network: bool,
    /// Names of further environment variables to pass on.
    pub(crate) env: Vec<String>,
}

/// What becomes of a loop file that is new or changed.
#[derive(Deserialize, Default, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LoopFiles {
    #[default]
    Run,
    Confirm,
}
