//! `chamberlain serve`: starts the log, metrics and traces, and runs the server in this process.

use std::io::IsTerminal;
use std::path::PathBuf;

use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;
use url::Url;

use super::traces::Traces;
use super::{Context, absolute, client};
use crate::admin::projects;
use crate::base::failure::{Failure, Result};
use crate::base::metrics;
use crate::server;

const DEFAULT_PORT: u16 = 3000;
const OWN_TARGETS: [&str; 3] = ["chamberlain", "component", "opencode"];

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// Register this folder as a project, as `project add` does
    #[arg(long, value_name = "DIR")]
    project: Vec<PathBuf>,
    /// Serve HTTPS with the certificate chain in this PEM file. It is read again when it is renewed
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The PEM file with that certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// The URL at which the hosts that share its database reach this one [default: the bound address]
    #[arg(long, value_name = "URL", value_parser = parse_advertised)]
    advertise: Option<Url>,
}

fn parse_advertised(text: &str) -> Result<Url> {
    let url = client::parse_url(text.trim())?;
    if url.as_str().trim_end_matches('/') != url.origin().ascii_serialization() {
        return Err(Failure::invalid(
            "it must be only a scheme, a host and a port",
        ));
    }
    Ok(url)
}

pub(super) async fn run(context: &Context, arguments: Arguments) -> Result<()> {
    start_log(context.global.json);
    let home = context.home.create()?;
    let register = || {
        arguments
            .project
            .iter()
            .try_for_each(|folder| projects::add(&home, &absolute(folder)?, None).map(drop))
    };
    let files = arguments.tls_cert.clone().zip(arguments.tls_key.clone());
    let addresses = server::Addresses {
        host: arguments.host.clone(),
        port: context.global.port.unwrap_or(DEFAULT_PORT),
        tls: files.map(|(certificate, key)| server::TlsFiles { certificate, key }),
        advertised: arguments.advertise.clone(),
    };

    metrics::start()?;
    let traces = Traces::start().await;
    let outcome = server::serve(&home, addresses, register).await;
    if let Some(traces) = traces {
        traces.stop().await;
    }
    outcome
}

/// On stderr. `CHAMBERLAIN_LOG` is the level of Chamberlain's own lines.
pub(super) fn start_log(json: bool) {
    let level = std::env::var("CHAMBERLAIN_LOG")
        .ok()
        .and_then(|level| level.parse().ok())
        .unwrap_or(tracing::Level::INFO);
    // Libraries stay silent: at their lower levels they print headers and bodies.
    let own = Targets::new().with_targets(OWN_TARGETS.map(|target| (target, level)));
    // Of a host call only the span is wanted. Its events would print prompts and stored values.
    let no_arguments = filter_fn(|metadata| {
        metadata.is_span() || !metadata.target().starts_with("chamberlain::base::contract")
    });
    let log = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    let log = if json {
        log.json().flatten_event(true).boxed()
    } else {
        log.with_target(false)
            .with_ansi(std::io::stderr().is_terminal())
            .boxed()
    };
    _ = tracing_subscriber::registry()
        .with(log)
        .with(own)
        .with(no_arguments)
        .try_init();
}
