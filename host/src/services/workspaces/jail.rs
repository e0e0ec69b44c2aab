//! A bubblewrap sandbox with its own mount, process and network namespaces. It starts with the
//! system's folders, read-only, and with none of the server's environment.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use crate::base::failure::{Doing, Failure, Result};
use crate::rules::private_variables::key_file;
use crate::rules::settings::expand_home;
use crate::services::guard;
use crate::services::subprocess::{self, Printed};

const SYSTEM_FOLDERS: [&str; 7] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
];
/// The rest of `/etc` may hold secrets that the server's user can read.
const SYSTEM_FILES: [&str; 9] = [
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/os-release",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust",
];
/// Whoever runs the server, nobody is root inside.
pub(crate) const USER_ID: &str = "1000";
const TMP_BYTES: &str = "268435456";

pub(crate) struct Jail {
    bubblewrap: PathBuf,
    arguments: Vec<OsString>,
    /// The folders of tools that the operator has named, by their real paths.
    pub(crate) tool_folders: Vec<PathBuf>,
    /// What it sees of the server's `PATH`.
    pub(crate) path: String,
}

impl Jail {
    /// It also sees the folders of `read`, and of all these none that is `hidden`. This blocks.
    pub(super) fn new(read: &[PathBuf], hidden: &[&Path]) -> Result<Self> {
        let bubblewrap = find_bubblewrap()?;
        let tool_folders = read.iter().map(|folder| {
            expand_home(folder)
                .canonicalize()
                .doing(format_args!("find {} of users.read", folder.display()))
        });
        let tool_folders: Vec<PathBuf> = tool_folders.collect::<Result<_>>()?;
        let visible: Vec<PathBuf> = SYSTEM_FOLDERS
            .iter()
            .map(PathBuf::from)
            .chain(tool_folders.clone())
            .collect();
        let is_visible = |path: &Path| visible.iter().any(|folder| path.starts_with(folder));

        let mut jail = Self {
            bubblewrap,
            arguments: Vec::new(),
            tool_folders,
            path: visible_path(is_visible),
        };
        jail.add([
            "--unshare-all",
            "--unshare-user",
            "--disable-userns",
            "--cap-drop",
            "ALL",
        ]);
        jail.add([
            "--uid",
            USER_ID,
            "--gid",
            USER_ID,
            "--hostname",
            "localhost",
        ]);
        jail.add([
            "--die-with-parent",
            "--new-session",
            "--proc",
            "/proc",
            "--dev",
            "/dev",
        ]);
        jail.add(["--size", TMP_BYTES, "--tmpfs", "/tmp"]);
        for path in visible
            .iter()
            .map(PathBuf::as_path)
            .chain(SYSTEM_FILES.map(Path::new))
        {
            jail.add([OsStr::new("--ro-bind-try"), path.as_ref(), path.as_ref()]);
        }
        for folder in hidden
            .iter()
            .filter_map(|folder| folder.canonicalize().ok())
        {
            if visible.iter().any(|seen| seen.starts_with(&folder)) && folder != Path::new("/") {
                return Err(Failure::invalid(format!(
                    "users would see a part of {}",
                    folder.display()
                ))
                .with_fix("name no folder of a project or of the home in users.read"));
            }
            if is_visible(&folder) {
                jail.add([OsStr::new("--tmpfs"), folder.as_ref()]);
            }
        }
        let key = key_file().and_then(|file| file.canonicalize().ok());
        if let Some(key) = key.filter(|key| is_visible(key)) {
            jail.add([OsStr::new("--ro-bind"), "/dev/null".as_ref(), key.as_ref()]);
        }
        Ok(jail)
    }

    fn add<T: AsRef<OsStr>, const N: usize>(&mut self, arguments: [T; N]) {
        self.arguments
            .extend(arguments.map(|argument| argument.as_ref().to_owned()));
    }

    pub(crate) fn reading(mut self, path: &Path, at: &str) -> Self {
        self.add([OsStr::new("--ro-bind"), path.as_ref(), at.as_ref()]);
        self
    }

    pub(crate) fn writing(mut self, path: &Path, at: &str) -> Self {
        self.add([OsStr::new("--bind"), path.as_ref(), at.as_ref()]);
        self
    }

    pub(crate) fn working_in(mut self, directory: &Path) -> Self {
        self.add([OsStr::new("--chdir"), directory.as_ref()]);
        self
    }

    /// Further arguments are the program's.
    pub(crate) fn command(&self, program: &str) -> Command {
        self.complete(Command::new(&self.bubblewrap), program)
    }

    /// The same, behind a guardian that deletes `scratch` afterwards.
    pub(crate) fn guarded_command(&self, program: &str, scratch: &Path) -> Result<Command> {
        let command = guard::command(&self.bubblewrap, Some(scratch)).doing("start bubblewrap")?;
        Ok(self.complete(command, program))
    }

    fn complete(&self, mut command: Command, program: &str) -> Command {
        command
            .args(&self.arguments)
            .args(["--remount-ro", "/", "--", program])
            .env_clear()
            .envs([("PATH", self.path.as_str()), ("LANG", "C.UTF-8")]);
        command
    }
}

/// For a command that a jail has made.
pub(crate) async fn run(command: &mut Command) -> Result<Printed> {
    subprocess::run("a command in a user's sandbox", command, Stdio::null()).await
}

pub(crate) fn find_bubblewrap() -> Result<PathBuf> {
    which::which("bwrap").map_err(|_| {
        Failure::unavailable("users need bubblewrap 0.8 or later, on Linux")
            .with_fix("install it, as with `apt-get install bubblewrap`")
    })
}

fn visible_path(is_visible: impl Fn(&Path) -> bool) -> String {
    let own = std::env::var("PATH").unwrap_or_default();
    let mut folders: Vec<&str> = own
        .split(':')
        .filter(|folder| is_visible(Path::new(folder)))
        .collect();
    for usual in ["/usr/local/bin", "/usr/bin", "/bin"] {
        if !folders.contains(&usual) {
            folders.push(usual);
        }
    }
    folders.join(":")
}
