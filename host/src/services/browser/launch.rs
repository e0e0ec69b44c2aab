//! Finds and starts Chromium, unless the settings name a remote one.

use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use base64::Engine;
use rustls::server::ParsedCertificate;
use sha2::{Digest, Sha256};
use tokio::io::AsyncReadExt;
use tokio::net::UnixStream;
use tokio::process::{ChildStderr, Command};

use super::remote;
use super::wire::Wire;
use crate::base::failure::{Doing, Failure, Result, blocking};
use crate::base::pem;
use crate::base::text::{one_line, shorten};
use crate::rules::settings;
use crate::services::guard::{self, Guarded};
use crate::services::http::OwnPorts;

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
    "--remote-debugging-pipe",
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

const THROUGH_PROXY_ALONE: [&str; 3] = [
    "--proxy-bypass-list=<-loopback>",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy",
];
/// Chromium reads its pipe as descriptor 3 and writes it as 4. It reaches the shell as stdout.
const WITH_PIPE: &str = r#"exec "$0" "$@" 3<&1 4>&1 1>&2"#;
const MAX_COMPLAINT_BYTES: u64 = 8 << 10;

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

/// The way to the browser, and its process if it is ours.
pub(super) async fn start(
    settings: &settings::Browser,
    own_ports: &OwnPorts,
    proxy: Option<SocketAddr>,
) -> Result<(Wire, Option<Guarded>)> {
    if proxy.is_some() && settings.devtools_url.is_some() {
        return Err(
            Failure::unavailable("users' pages need a Chromium that the server starts")
                .with_fix("the operator can unset browser.devtoolsUrl"),
        );
    }
    let started = async {
        let Some(url) = &settings.devtools_url else {
            let (wire, process) = local(settings, proxy).await?;
            return Ok((wire, Some(process)));
        };
        Ok((remote::connect(url, own_ports).await?, None))
    };
    tokio::time::timeout(START_TIMEOUT, started)
        .await
        .unwrap_or_else(|_| {
            Err(Failure::unavailable(
                "the browser did not start within 30 s",
            ))
        })
}

async fn local(settings: &settings::Browser, proxy: Option<SocketAddr>) -> Result<(Wire, Guarded)> {
    let mut command = chromium_command(settings, proxy).await?;
    let (ours, theirs) = UnixStream::pair().doing("make the browser's pipe")?;
    let theirs = theirs.into_std().doing("make the browser's pipe")?;
    theirs
        .set_nonblocking(false)
        .doing("make the browser's pipe")?;
    command.stdout(OwnedFd::from(theirs)).stderr(Stdio::piped());
    let mut process = Guarded::spawn(&mut command).doing("start Chromium")?;
    // It holds the other end too, which would hide Chromium's end.
    drop(command);

    let stderr = process
        .guardian
        .stderr
        .take()
        .ok_or("no pipe")
        .doing("start Chromium")?;
    let complaint = tokio::spawn(start_of(stderr));
    let mut wire = Wire::over_pipe(ours);
    wire.send("Browser.getVersion".into(), None, serde_json::json!({}))
        .await;
    if wire.receive().await.is_some() {
        return Ok((wire, process));
    }

    let said = complaint.await.unwrap_or_default();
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

/// With a new profile, which its guardian deletes.
async fn chromium_command(
    settings: &settings::Browser,
    proxy: Option<SocketAddr>,
) -> Result<Command> {
    let program = find(settings)?;
    let certificates = settings.trusted_certificates.clone();
    let trust_flag = blocking(move || trust_flag(&certificates)).await?;
    let profile = tempfile::Builder::new()
        .prefix("chamberlain-web-")
        .tempdir()
        .doing("make the browser's profile")?
        .keep();
    let mut command =
        guard::command(Path::new("/bin/sh"), Some(&profile)).doing("start Chromium")?;
    command
        .args(["-c", WITH_PIPE])
        .arg(program)
        .args(FLAGS)
        .args(trust_flag)
        .arg(format!("--user-data-dir={}", profile.display()));
    // Chromium refuses to start as root with its sandbox on.
    if settings.no_sandbox || rustix::process::geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    if let Some(proxy) = proxy {
        // Chromium would leave out loopback, and WebRTC would send past a proxy.
        command
            .arg(format!("--proxy-server=http://{proxy}"))
            .args(THROUGH_PROXY_ALONE);
    } else if let Some(hosts) = &settings.allowed_hosts {
        // WebSockets pass no address policy, so other names must not resolve.
        let exceptions: String = hosts.iter().flat_map(|host| [", EXCLUDE ", host]).collect();
        command.arg(format!("--host-resolver-rules=MAP * ~NOTFOUND{exceptions}"));
    }
    command.env_clear().envs(
        INHERITED_ENV
            .iter()
            .filter_map(|name| Some((name, std::env::var_os(name)?))),
    );
    command.envs(["TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"].map(|name| (name, &profile)));
    Ok(command)
}

/// It reads on to the end, so that Chromium can always write.
async fn start_of(mut stderr: ChildStderr) -> String {
    let mut said = Vec::new();
    _ = (&mut stderr)
        .take(MAX_COMPLAINT_BYTES)
        .read_to_end(&mut said)
        .await;
    _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
    String::from_utf8_lossy(&said).into_owned()
}

/// Has Chromium take a site's certificate if its key is that of one in these files.
fn trust_flag(files: &[PathBuf]) -> Result<Option<String>> {
    let mut keys = Vec::new();
    for file in files {
        let unusable = |why: &dyn std::fmt::Display| {
            Failure::unavailable(format!(
                "{} in browser.trustedCertificates is no certificate in PEM: {why}",
                file.display()
            ))
        };
        let chain =
            pem::certificates(&settings::expand_home(file)).map_err(|error| unusable(&error))?;
        let parsed = ParsedCertificate::try_from(&chain[0]).map_err(|error| unusable(&error))?;
        let digest = Sha256::digest(parsed.subject_public_key_info());
        keys.push(base64::engine::general_purpose::STANDARD.encode(digest));
    }
    Ok((!keys.is_empty())
        .then(|| format!("--ignore-certificate-errors-spki-list={}", keys.join(","))))
}
