//! Finds and starts Chromium, or finds the remote one.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use url::Url;

use crate::failure::{Doing, Failure, Result};
use crate::guard::{self, Guarded};
use crate::text::{one_line, shorten};
use crate::{http, settings};

const NAMES: [&str; 5] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
];
const STARTING: Duration = Duration::from_secs(30);

/// Headless, with no traffic of its own, no keyring, and no windows beyond ours.
const FLAGS: [&str; 15] = [
    "--headless",
    "--remote-debugging-port=0",
    "--no-first-run",
    "--no-startup-window",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-breakpad",
    "--disable-sync",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-features=BackForwardCache,Translate,OptimizationHints,MediaRouter",
    "--password-store=basic",
    "--block-new-web-contents",
    "--hide-scrollbars",
];

/// All that Chromium sees of the server's environment, which holds keys.
const PASSED_ON: [&str; 10] = [
    "PATH",
    "HOME",
    "LANG",
    "TZ",
    "http_proxy",
    "https_proxy",
    "no_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
];

pub(crate) fn find(settings: &settings::Browser) -> Result<PathBuf> {
    match &settings.path {
        Some(path) => which::which(settings::expand_home(path))
            .map_err(|_| Failure::unavailable(format!("browser.path in settings.json names {}, which is no program", path.display()))),
        None => NAMES.iter().find_map(|name| which::which(name).ok()).ok_or_else(|| {
            Failure::unavailable("Chromium is not installed; install it, as with `apt-get install chromium`, or set browser.path in settings.json")
        }),
    }
}

/// The DevTools address, and the process if it is ours.
pub(super) async fn start(settings: &settings::Browser) -> Result<(Url, Option<Guarded>)> {
    let started = async {
        match &settings.devtools_url {
            Some(url) => Ok((remote(url).await?, None)),
            None => local(settings)
                .await
                .map(|(url, process)| (url, Some(process))),
        }
    };
    tokio::time::timeout(STARTING, started)
        .await
        .unwrap_or_else(|_| {
            Err(Failure::unavailable(
                "the browser did not start within 30 s",
            ))
        })
}

async fn local(settings: &settings::Browser) -> Result<(Url, Guarded)> {
    let program = find(settings)?;
    let profile = tempfile::Builder::new()
        .prefix("chamberlain-web-")
        .tempdir()
        .doing("make the browser's profile")?
        .keep();
    let mut command = guard::command(&program, Some(&profile)).doing("start Chromium")?;
    command
        .args(FLAGS)
        .arg(format!("--user-data-dir={}", profile.display()));
    // Chromium refuses to start as root with its sandbox on.
    command.args(
        (settings.no_sandbox || rustix::process::geteuid().is_root()).then_some("--no-sandbox"),
    );
    // WebSockets pass no gate, so other names must not resolve.
    let only = |hosts: &Vec<String>| {
        hosts.iter().fold(
            "--host-resolver-rules=MAP * ~NOTFOUND".to_owned(),
            |rules, host| format!("{rules}, EXCLUDE {host}"),
        )
    };
    command.args(settings.allowed_hosts.as_ref().map(only));
    command.env_clear().envs(
        PASSED_ON
            .iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?))),
    );
    command.envs(["TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|name| (name, &profile)));

    let mut process = Guarded::spawn(command.stdout(Stdio::null()).stderr(Stdio::piped()))
        .doing("start Chromium")?;
    let mut output = BufReader::new(
        process
            .guardian
            .stderr
            .take()
            .ok_or("no pipe")
            .doing("start Chromium")?,
    );
    let (mut line, mut said) = (String::new(), String::new());
    while output.read_line(&mut line).await.is_ok_and(|read| read > 0) {
        if let Some(url) = line
            .strip_prefix("DevTools listening on ")
            .and_then(|url| url.trim().parse().ok())
        {
            tokio::spawn(async move { tokio::io::copy(&mut output, &mut tokio::io::sink()).await });
            return Ok((url, process));
        }
        said += &std::mem::take(&mut line);
    }
    let fix = if said.contains("sandbox") {
        "; where its own sandbox cannot start, set browser.noSandbox in settings.json"
    } else {
        ""
    };
    Err(Failure::unavailable(format!(
        "Chromium ended at once: {}{fix}",
        one_line(&shorten(&said, 400))
    )))
}

async fn remote(url: &Url) -> Result<Url> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct About {
        web_socket_debugger_url: Url,
    }
    if url.scheme() == "ws" {
        return Ok(url.clone());
    }
    let ask = async {
        let mut about = url.clone();
        about.set_path("/json/version");
        http::client_for(url)
            .build()?
            .get(about)
            .send()
            .await?
            .json::<About>()
            .await
    };
    let unreachable = |error| {
        Failure::unavailable(format!(
            "the browser at browser.devtoolsUrl cannot be reached: {}",
            http::cause(error)
        ))
    };
    Ok(ask.await.map_err(unreachable)?.web_socket_debugger_url)
}
