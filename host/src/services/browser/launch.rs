//! Finds and starts Chromium, or finds the remote one.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpStream;
use url::Url;

use crate::base::failure::{Doing, Failure, Result};
use crate::base::text::{one_line, shorten};
use crate::rules::settings;
use crate::services::guard::{self, Guarded};
use crate::services::http;

const NAMES: [&str; 5] = [
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "chrome",
];
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// Headless, with no traffic of its own and no keyring.
const FLAGS: [&str; 14] = [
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
    "--hide-scrollbars",
];

/// All that Chromium sees of the server's environment, which holds keys.
const INHERITED_ENV: [&str; 10] = [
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
    if let Some(path) = &settings.path {
        return which::which(settings::expand_home(path)).map_err(|_| {
            Failure::unavailable(format!(
                "browser.path in settings.json names {}, which is no program",
                path.display()
            ))
        });
    }
    NAMES
        .iter()
        .find_map(|name| which::which(name).ok())
        .ok_or_else(|| {
            Failure::unavailable(
                "Chromium is not installed; install it, as with `apt-get install chromium`, \
             or set browser.path in settings.json",
            )
        })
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
    tokio::time::timeout(START_TIMEOUT, started)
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
    if settings.no_sandbox || rustix::process::geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    // WebSockets pass no address policy, so other names must not resolve.
    if let Some(hosts) = &settings.allowed_hosts {
        let exceptions: String = hosts.iter().flat_map(|host| [", EXCLUDE ", host]).collect();
        command.arg(format!("--host-resolver-rules=MAP * ~NOTFOUND{exceptions}"));
    }
    command.env_clear().envs(
        INHERITED_ENV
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
    let mut line = String::new();
    let mut said = String::new();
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
    let url = &with_address(url).await?;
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

/// Chromium refuses a request whose `Host` is a name, so the name gives way to an address that
/// takes the connection. Over TLS there is a proxy in between, which needs the name.
async fn with_address(url: &Url) -> Result<Url> {
    let Some(name) = url
        .domain()
        .filter(|_| ["http", "ws"].contains(&url.scheme()))
    else {
        return Ok(url.clone());
    };
    let port = url.port_or_known_default().unwrap_or_default();
    let address = TcpStream::connect((name, port))
        .await
        .and_then(|stream| stream.peer_addr());
    let address = address.map_err(|error| {
        Failure::unavailable(format!(
            "the browser at browser.devtoolsUrl cannot be reached: {error}"
        ))
    })?;
    let mut url = url.clone();
    _ = url.set_ip_host(address.ip());
    Ok(url)
}
