//! What all users' runtimes share, none of it writable: the programs, the plugin, the confined shell
//! and the server's sockets. And the command that starts one runtime on that.

use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::net::UnixListener;
use tokio_util::task::AbortOnDropHandle;

use super::Parts;
use super::bridge::{self, PROXY_ADDRESS, SERVER_ADDRESS};
use crate::base::failure::{Doing, Failure, Result, blocking};
use crate::base::names::random_id;
use crate::base::secret::Secret;
use crate::rules::home::{Home, replace_file};
use crate::rules::models::ModelFile;
use crate::rules::policy::UserRef;
use crate::services::confine;
use crate::services::opencode::{self, ConfinedLaunch, Definitions, Reaching};
use crate::services::proxy::{Audience, Proxy};
use crate::services::workspaces::jail::{Jail, USER_ID};

/// The server's routes that a runtime calls.
pub(crate) const AGENT_TOOL: &str = "/api/openchamber/agent-tool";
pub(crate) const RELAY: &str = "/relay";

/// Paths as a runtime sees them.
const SHARED: &str = "/run/chamberlain/shared";
const CHAMBERLAIN: &str = "/run/chamberlain/chamberlain";
const DATA: &str = "/var/opencode";
pub(super) const SHELL: &str = "/run/chamberlain/shared/shell";

/// Maintenance detaches itself, which the confined shell refuses, and git then prints "fatal".
const GIT_CONFIG: &str = "[maintenance]\n\tauto = false\n[gc]\n\tauto = 0\n";

/// A runtime fetches nothing by itself, and takes no configuration from a workspace.
const DISABLED: [&str; 7] = [
    "AUTOUPDATE",
    "MODELS_FETCH",
    "FREE_MODELS",
    "DEFAULT_PLUGINS",
    "LSP_DOWNLOAD",
    "SHARE",
    "PROJECT_CONFIG",
];
/// OpenCode then does not offer them. The plugin refuses them too.
const DENIED_ACTIONS: [&str; 3] = ["subagent", "opencode_*", "external_directory"];

pub(super) struct Launcher {
    pub(super) models: Arc<ModelFile>,
    opencode: PathBuf,
    chamberlain: PathBuf,
    shared: PathBuf,
    /// Not in the home, since a socket's path has at most 107 bytes.
    sockets: tempfile::TempDir,
    _proxy: AbortOnDropHandle<()>,
}

impl Launcher {
    /// Also returns the socket on which runtimes will call the server.
    pub(super) async fn set_up(parts: &Parts) -> Result<(Arc<Self>, UnixListener)> {
        if !parts.operators.connection().await?.is_managed_two() {
            return Err(
                Failure::invalid("users need an OpenCode 2.x that Chamberlain starts").with_fix(
                    "run `npm install -g @opencode/cli`, name it in OPENCODE_BINARY, \
                 and unset OPENCODE_HOST and OPENCODE_SKIP_START",
                ),
            );
        }
        let Some(models) = parts.models.clone() else {
            let cause = format!(
                "users need the model file {}",
                parts.home.models().display()
            );
            return Err(Failure::invalid(cause).with_fix("write it, and start the server again"));
        };

        let sockets = tempfile::Builder::new()
            .prefix("chamberlain-")
            .permissions(PermissionsExt::from_mode(0o700))
            .tempdir()
            .doing("make the runtimes' sockets")?;
        let listen = |name| {
            let folder = sockets.path().join("server");
            std::fs::create_dir_all(&folder)
                .and_then(|()| UnixListener::bind(folder.join(name)))
                .doing("make the runtimes' sockets")
        };
        let listener = listen(bridge::SERVER_SOCKET)?;
        let proxy = Proxy::new(
            Audience::Runtimes,
            parts.settings.clone(),
            parts.own_ports.clone(),
        );
        let launcher = Arc::new(Self {
            models,
            opencode: opencode::binary()?.canonicalize().doing("find OpenCode")?,
            chamberlain: confine::own_path()?,
            shared: parts.home.path().join("runtimes"),
            _proxy: proxy.serve(listen(bridge::PROXY_SOCKET)?),
            sockets,
        });
        launcher.copy_tools(&parts.home).await?;
        Ok((launcher, listener))
    }

    pub(super) async fn copy_tools(&self, home: &Home) -> Result<()> {
        let from = home.agent_tool().join(Definitions::FILE);
        let to = self.shared.join(Definitions::FILE);
        blocking(move || replace_file(&to, std::fs::read(from).doing("read the tools")?)).await
    }

    pub(super) fn remove_sockets(&self) {
        _ = std::fs::remove_dir_all(self.sockets.path());
    }

    /// The user's jail, with all that a runtime has in it but its own socket.
    pub(super) async fn jail(self: &Arc<Self>, parts: &Parts, user_id: &str) -> Result<Jail> {
        let launcher = self.clone();
        let workspaces = parts.workspaces.clone();
        let user_id = user_id.to_owned();
        blocking(move || {
            let jail = workspaces.jail_of(&user_id, DATA)?;
            launcher.write_shared(&jail)?;
            Ok(jail
                .reading(&launcher.shared, SHARED)
                .reading(&launcher.shared.join("passwd"), "/etc/passwd")
                .reading(&launcher.shared.join("hosts"), "/etc/hosts")
                .reading(&launcher.opencode, bridge::OPENCODE)
                .reading(&launcher.chamberlain, CHAMBERLAIN)
                .reading(
                    &launcher.sockets.path().join("server"),
                    bridge::SERVERS_SOCKETS,
                )
                .working_in(&Path::new(SHARED).join("home")))
        })
        .await
    }

    /// It writes only what has changed. This blocks.
    fn write_shared(&self, jail: &Jail) -> Result<()> {
        let policy = confine::runtime_policy(
            DATA.as_ref(),
            SHARED.as_ref(),
            &jail.tool_folders,
            &jail.path,
        )?;
        replace_file(&self.shared.join("policy.json"), policy)?;
        replace_file(&self.shared.join("gitconfig"), GIT_CONFIG)?;
        replace_file(&self.shared.join("hosts"), "127.0.0.1 localhost\n")?;
        replace_file(
            &self.shared.join("passwd"),
            format!("user:x:{USER_ID}:{USER_ID}::/:/bin/sh\n"),
        )?;
        std::fs::create_dir_all(self.shared.join("home/.config/opencode"))
            .doing("make the runtimes' home")?;
        opencode::install_plugin(&self.shared)?;

        let shell = format!(
            "#!/bin/sh\nexec {CHAMBERLAIN} {} {SHARED}/policy.json \"$@\"\n",
            confine::COMMAND
        );
        for (name, script) in [
            ("shell", shell.as_str()),
            ("bin/git", include_str!("git.sh")),
        ] {
            let path = self.shared.join(name);
            replace_file(&path, script)?;
            std::fs::set_permissions(path, PermissionsExt::from_mode(0o700))
                .doing("make a script runnable")?;
        }
        Ok(())
    }

    pub(super) async fn launch(
        self: &Arc<Self>,
        parts: &Parts,
        user: &UserRef,
        token: &Secret,
    ) -> Result<ConfinedLaunch> {
        let scratch = self.sockets.path().join(random_id());
        let own_sockets = scratch.join("own");
        tokio::fs::create_dir_all(&own_sockets)
            .await
            .doing("make the runtime's socket")?;
        let jail = self
            .jail(parts, &user.id)
            .await?
            .writing(&own_sockets, bridge::OWN_SOCKETS);

        let mut command = jail.guarded_command(CHAMBERLAIN, &scratch)?;
        command
            .args([bridge::COMMAND, &parts.workspaces.max_bytes().to_string()])
            .envs(environment_of(user))
            .env("PATH", format!("{SHARED}/bin:{}", jail.path))
            .env("CHAMBERLAIN_AGENT_TOOL_TOKEN", token.expose())
            .env(
                "OPENCODE_CONFIG_CONTENT",
                self.configuration(token).to_string(),
            );
        Ok(ConfinedLaunch {
            command,
            find_socket: Box::new(move || take_socket(&scratch)),
        })
    }

    fn configuration(&self, token: &Secret) -> Value {
        let url = format!("http://{SERVER_ADDRESS}{RELAY}");
        let mut configuration = Value::Object(opencode::configuration_of(
            &self.models,
            &Reaching::Relay { url: &url, token },
        ));
        let denials = DENIED_ACTIONS
            .map(|action| json!({"action": action, "resource": "*", "effect": "deny"}));
        let local_providers =
            ["ollama", "lmstudio", "vllm"].map(|name| format!("-opencode.provider.{name}"));
        configuration["plugins"] = local_providers
            .into_iter()
            .chain([format!("{SHARED}/plugin")])
            .collect();
        configuration["permissions"] = json!(denials);
        configuration["shell"] = SHELL.into();
        configuration["formatter"] = false.into();
        configuration["lsp"] = false.into();
        configuration
    }
}

fn environment_of(user: &UserRef) -> Vec<(String, String)> {
    let mut environment = vec![
        ("HOME".to_owned(), format!("{SHARED}/home")),
        ("CHAMBERLAIN_USER_RUNTIME".to_owned(), "1".to_owned()),
        (
            "CHAMBERLAIN_AGENT_TOOL_URL".to_owned(),
            format!("http://{SERVER_ADDRESS}{AGENT_TOOL}"),
        ),
    ];
    for folder in ["data", "cache", "state"] {
        environment.push((
            format!("XDG_{}_HOME", folder.to_uppercase()),
            format!("{DATA}/{folder}"),
        ));
    }
    for name in DISABLED {
        environment.push((format!("OPENCODE_DISABLE_{name}"), "1".to_owned()));
    }
    let proxy = format!("http://{PROXY_ADDRESS}");
    for (name, value) in [
        ("http_proxy", &*proxy),
        ("https_proxy", &proxy),
        ("no_proxy", "127.0.0.1,localhost"),
    ] {
        environment.push((name.to_owned(), value.to_owned()));
        environment.push((name.to_uppercase(), value.to_owned()));
    }
    for role in ["AUTHOR", "COMMITTER"] {
        environment.push((format!("GIT_{role}_NAME"), user.name.clone()));
        environment.push((
            format!("GIT_{role}_EMAIL"),
            format!("{}@users.invalid", user.name),
        ));
    }
    environment
}

/// Moves the socket out of the runtime's reach, so that no link can take its place.
fn take_socket(scratch: &Path) -> Result<PathBuf> {
    let socket = scratch.join(bridge::OPENCODE_SOCKET);
    std::fs::rename(scratch.join("own").join(bridge::OPENCODE_SOCKET), &socket)
        .doing("take the runtime's socket")?;
    if !socket
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.file_type().is_socket())
    {
        return Err(Failure::failed(
            "the runtime has put something else in its socket's place",
        ));
    }
    Ok(socket)
}
