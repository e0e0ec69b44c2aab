//! `chamberlain login` and `logout`. The token is kept in the home, and goes to no server but the
//! one that it was given for.

mod device;

use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::client::{self, Client};
use super::{Context, prompt};
use crate::base::clock;
use crate::base::failure::{Doing, Failure, Result, blocking};
use crate::base::secret::Secret;
use crate::base::text::listed;
use crate::rules::home::{Home, replace_file};
use crate::server::{ME, Me, RESOURCE_METADATA, ResourceMetadata};
use crate::services::issuer::{self, Renewal};

/// A token is renewed this long before it ends, so that it lasts for the command's requests.
const RENEWAL_MARGIN_MS: u64 = 30_000;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The server's URL
    url: String,
    /// Read a token from stdin, also where the server has an issuer
    #[arg(long)]
    with_token: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Login {
    pub(super) url: Url,
    token: String,
    /// Present if the issuer renews the token.
    renewal: Option<Renewal>,
}

impl Login {
    pub(super) fn of(home: &Home) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(home.login()).ok()?).ok()
    }

    pub(super) fn token(&self) -> Secret {
        Secret::new(&self.token)
    }

    fn save(&self, home: &Home) -> Result<()> {
        replace_file(
            &home.login(),
            serde_json::to_vec(self).doing("encode the login")?,
        )
    }

    fn due_renewal(&self) -> Option<&Renewal> {
        self.renewal
            .as_ref()
            .filter(|renewal| renewal.expires_at < clock::now() + RENEWAL_MARGIN_MS)
    }
}

pub(super) async fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let url = client::parse_url(&arguments.url)?;
    let (token, renewal) = obtain_token(context, &url, arguments.with_token).await?;
    let login = Login {
        url,
        token,
        renewal,
    };

    let me: Me = Client::new(login.url.clone(), login.token())?
        .get(ME)
        .await?;
    login.save(&context.home.create()?)?;
    let name = me
        .user
        .as_ref()
        .map_or("a token of the operator's", |user| &user.name);
    let projects = listed(me.projects.iter().map(|project| &project.label));
    let human = format!(
        "Signed in to {} as {name}. Projects: {projects}.",
        login.url
    );
    context.output.result(json!(me), &human, name);
    Ok(())
}

/// From the server's issuer if it has one, and else from stdin.
async fn obtain_token(
    context: &Context,
    url: &Url,
    with_token: bool,
) -> Result<(String, Option<Renewal>)> {
    let metadata = metadata_of(url).await?;
    let issuer = metadata.authorization_servers.first();
    let Some(issuer) = issuer.filter(|_| !with_token) else {
        return Ok((blocking(read_token).await?, None));
    };
    let Some(client) = metadata.chamberlain_login else {
        return Err(
            Failure::invalid("this server has an issuer, and no client to sign in with")
                .with_fix("use --with-token, or have the operator set auth.oidc.loginClientId"),
        );
    };
    device::sign_in(context.output, issuer, client).await
}

async fn metadata_of(url: &Url) -> Result<ResourceMetadata> {
    let client = Client::new(url.clone(), Secret::new(""))?;
    let explain = |mut failure: Failure| {
        let cause = &failure.cause;
        failure.cause = format!("{url} is not the address of a running Chamberlain ({cause})");
        failure.with_fix("check http or https and the port, and leave out any route")
    };
    client.get(RESOURCE_METADATA).await.map_err(explain)
}

pub(super) fn log_out(context: &Context) -> Result<()> {
    match std::fs::remove_file(context.home.login()) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            context.output.done("You were not signed in.")
        }
        removed => {
            removed.doing("delete the login")?;
            context
                .output
                .done("Signed out. The token is deleted here, and is not revoked.");
        }
    }
    Ok(())
}

/// Has the issuer renew the kept token, if that is about to end.
pub(super) async fn renew(home: &Home) -> Result<()> {
    if Login::of(home).is_none_or(|login| login.due_renewal().is_none()) {
        return Ok(());
    }
    // An issuer may take a refresh token that is used twice for a stolen one.
    let _editing = home.lock_for_edit()?;
    let Some(login) = Login::of(home) else {
        return Ok(());
    };
    let Some(renewal) = login.due_renewal() else {
        return Ok(());
    };
    let (token, renewal) = issuer::renew(renewal).await?;
    Login {
        token,
        renewal,
        ..login
    }
    .save(home)
}

/// On a terminal, it is not shown while it is typed.
fn read_token() -> Result<String> {
    let token = prompt::hidden_line("Token:")?;
    if token.is_empty() {
        return Err(Failure::invalid("no token was given")
            .with_fix("type or pipe the one that the operator gave you"));
    }
    Ok(token)
}
