//! `connector login`. The issuer sends the browser to a port on loopback. If the browser is on
//! another machine, the operator pastes the address that it could not open.

use std::net::Ipv4Addr;
use std::time::Duration;

use axum::Router;
use axum::extract::RawQuery;
use axum::routing::get;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use crate::admin::connectors::{BeginSignIn, FinishSignIn};
use crate::base::failure::{Code, Doing, Result};
use crate::base::text::one_line;
use crate::cli::Context;

const CALLBACK_PATH: &str = "/callback";
/// As long as the ticket lasts.
const TIMEOUT: Duration = Duration::from_secs(15 * 60);
const PAGE: &str = "You can close this page. The terminal says whether the sign-in has worked.";

#[derive(clap::Args)]
pub(in crate::cli) struct Arguments {
    /// The connector's name, from `connector list`
    name: String,
    /// Also ask for this scope. Repeatable
    #[arg(long)]
    scope: Vec<String>,
    /// The port in the client's redirect URI, http://127.0.0.1:PORT/callback. Default: a free one
    #[arg(long, value_name = "PORT")]
    callback_port: Option<u16>,
}

pub(super) async fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let port = arguments.callback_port.unwrap_or_default();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await;
    let listener = listener.doing("listen for the browser")?;
    let address = listener.local_addr().doing("listen for the browser")?;
    let redirect_uri = format!("http://{address}{CALLBACK_PATH}");
    let begin = BeginSignIn {
        name: arguments.name.clone(),
        redirect_uri: redirect_uri.clone(),
        scopes: arguments.scope,
    };
    let request = context.administer(begin).await?;
    // Also with --json and --quiet, since nothing goes on without it.
    eprintln!(
        "Open this address, and sign in:\n\n  {}\n",
        one_line(&request.url)
    );
    eprintln!("If the browser then finds no page, paste the address that it shows here.");

    let callback = tokio::select! {
        Some(query) = query_from_browser(listener) => format!("{redirect_uri}?{query}"),
        Some(address) = pasted_line() => address,
        () = tokio::time::sleep(TIMEOUT) => {
            return Err(Code::Timeout.because("nobody has signed in within 15 minutes"));
        }
    };
    let finish = FinishSignIn {
        name: arguments.name,
        ticket: request.ticket,
        callback,
    };
    context.change(finish).await
}

async fn query_from_browser(listener: TcpListener) -> Option<String> {
    let (sender, mut queries) = mpsc::unbounded_channel();
    let receive = async move |RawQuery(query): RawQuery| {
        _ = query.map(|query| sender.send(query));
        PAGE
    };
    let router = Router::new().route(CALLBACK_PATH, get(receive));
    tokio::spawn(axum::serve(listener, router).into_future());
    queries.recv().await
}

async fn pasted_line() -> Option<String> {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    loop {
        let line = lines.next_line().await.ok()??;
        if !line.trim().is_empty() {
            return Some(line);
        }
    }
}
