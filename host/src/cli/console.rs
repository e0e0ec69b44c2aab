//! `chamberlain console`: a link that signs a browser in once, as whoever runs the command.

use serde_json::json;

use super::Context;
use super::client::Client;
use super::output::Output;
use crate::base::failure::Result;
use crate::server::{LINKS, Link};

pub(super) async fn run(context: &Context) -> Result<()> {
    let client = Client::find(context)?;
    let Link { link } = client.post(LINKS).await?;
    // A fragment reaches no server and no log.
    let url = format!("{}#link={link}", client.address("/"));
    context.output.result(json!({"url": url}), &url, &url);
    context.output.remark("It works once, within five minutes.");
    if context.output == Output::Human {
        // On a machine without a browser, the printed link is the way.
        _ = open::that_detached(&url);
    }
    Ok(())
}
