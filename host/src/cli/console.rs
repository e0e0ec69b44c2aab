//! `chamberlain console`: a link that signs a browser in once, as whoever runs the command.

use serde_json::json;

use super::Context;
use super::client::Client;
use super::output::Output;
use crate::base::failure::Result;
use crate::server::{LINKS, NewLink};

pub(super) async fn run(context: &Context) -> Result<()> {
    let client = Client::find(context)?;
    let NewLink { link, public_url } = client.post(LINKS).await?;
    // The home names a port that is only for programs, if the server has TLS or is not on loopback.
    let is_of_home =
        Client::of_home(&context.home).is_ok_and(|own| own.address("/") == client.address("/"));
    let console = if is_of_home {
        format!("{public_url}/")
    } else {
        client.address("/").to_string()
    };
    // A fragment reaches no server and no log.
    let url = format!("{console}#link={link}");
    context.output.result(json!({"url": url}), &url, &url);
    context.output.remark("It works once, within five minutes.");
    if context.output == Output::Human {
        // On a machine without a browser, the printed link is the way.
        _ = open::that_detached(&url);
    }
    Ok(())
}
