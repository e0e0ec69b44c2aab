//! The operator's part of `chamberlain connector`. The family of that name has the rest. A secret is
//! read from stdin, because anyone can read a command line.

mod login;

use std::path::Path;

use serde_json::json;

use super::help::example;
use super::output::{table, time};
use super::{Context, absolute, client, project, setup};
use crate::admin::connectors::{
    AddConnector, ApproveTools, ConnectorInfo, NewOAuth, RemoveConnector, ShowConnector,
};
use crate::base::failure::Result;
use crate::base::text::{listed, shell_word};
use crate::rules::connector::Flow;

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Add an MCP server, by its URL or by its command after --
    #[command(after_help = example("connector add tracker --url https://tracker.example.com/mcp --bearer --read-only search"))]
    Add(Box<Add>),
    /// Show how a connector was added
    #[command(after_help = example("connector show tracker"))]
    Show {
        /// The connector's name, from `connector list`
        name: String,
    },
    /// Let agents call tools unasked, as they are defined now
    #[command(after_help = example("connector approve tracker search"))]
    Approve {
        /// The connector's name, from `connector list`
        name: String,
        /// Each tool's exact name
        #[arg(required = true)]
        tools: Vec<String>,
        /// Have agents ask again
        #[arg(long)]
        revoke: bool,
    },
    /// Sign in to a connector that was added with --oauth sign-in
    #[command(after_help = example("connector login tracker"))]
    Login(login::Arguments),
    /// Remove a connector with its credentials, and end its program
    #[command(after_help = example("connector remove tracker"))]
    Remove {
        /// The connector's name, from `connector list`
        name: String,
    },
}

#[derive(clap::ValueEnum, Clone, Copy)]
enum OAuthFlow {
    SignIn,
    ClientCredentials,
}

#[derive(clap::Args)]
pub(super) struct Add {
    /// What callers name it by
    name: String,
    /// Its address, for MCP over HTTP
    #[arg(long, required_unless_present = "command", conflicts_with = "command")]
    url: Option<String>,
    /// A program that speaks MCP on stdio, and its arguments. It runs in /, so give whole paths
    #[arg(last = true)]
    command: Vec<String>,
    /// Let agents call this tool unasked. Repeatable
    #[arg(long, value_name = "TOOL", value_delimiter = ',')]
    read_only: Vec<String>,
    /// Offer it only in this project, by path, id or label. Repeatable. Default: everywhere
    #[arg(long)]
    project: Vec<String>,
    /// Give the program this variable of the server's. It gets no others, not even PATH. Repeatable
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        conflicts_with = "url"
    )]
    env: Vec<String>,
    /// Send a bearer secret, which is read from stdin
    #[arg(long, conflicts_with_all = ["oauth", "command"])]
    bearer: bool,
    /// Get tokens by OAuth
    #[arg(long, value_name = "FLOW", conflicts_with = "command")]
    oauth: Option<OAuthFlow>,
    /// The OAuth client. Default: a sign-in registers one
    #[arg(long, value_name = "ID", requires = "oauth")]
    client_id: Option<String>,
    /// Read that client's secret from stdin
    #[arg(long, requires = "client_id")]
    client_secret: bool,
    /// Ask for this scope. Repeatable. Default: those that the server names
    #[arg(long, requires = "oauth")]
    scope: Vec<String>,
    /// Trust only this issuer. Default: the first that the server names
    #[arg(long, value_name = "URL", requires = "oauth")]
    issuer: Option<String>,
}

pub(super) async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Add(arguments) => add(context, *arguments).await,
        Command::Show { name } => show(context, name).await,
        Command::Approve {
            name,
            tools,
            revoke,
        } => {
            context
                .change(ApproveTools {
                    name,
                    tools,
                    revoke,
                })
                .await
        }
        Command::Login(arguments) => login::run(context, arguments).await,
        Command::Remove { name } => context.change(RemoveConnector { name }).await,
    }
}

async fn add(context: &Context, arguments: Add) -> Result<()> {
    let read_if =
        |is_wanted: bool, question| is_wanted.then(|| setup::read_secret(question)).transpose();
    let projects = project::resolve(context, arguments.project).await?;
    let client_secret = read_if(arguments.client_secret, "Client secret:")?;
    let oauth = arguments.oauth.map(|flow| NewOAuth {
        flow: match flow {
            OAuthFlow::SignIn => Flow::SignIn,
            OAuthFlow::ClientCredentials => Flow::ClientCredentials,
        },
        client_id: arguments.client_id,
        client_secret,
        scopes: arguments.scope.into_iter().collect(),
        issuer: arguments.issuer,
    });
    let signs_in = oauth
        .as_ref()
        .is_some_and(|oauth| oauth.flow == Flow::SignIn);

    let mut command = arguments.command;
    if let Some(program) = command.first_mut()
        && program.contains('/')
        && client::named_server(&context.global).is_none()
    {
        *program = absolute(Path::new(program))?.to_string_lossy().into_owned();
    }
    let name = arguments.name;
    let add = AddConnector {
        name: name.clone(),
        url: arguments.url,
        command,
        env: arguments.env.into_iter().collect(),
        read_only: arguments.read_only,
        projects,
        bearer: read_if(arguments.bearer, "Bearer secret:")?,
        oauth,
    };
    let needed = listed(&add.env);
    let has_variables = !add.env.is_empty();
    context.change(add).await?;
    if has_variables {
        context.output.remark(&format!(
            "From now on, the server does not start without {needed} in its environment."
        ));
    }
    context.output.remark(&match signs_in {
        true => format!("Sign in with `chamberlain connector login {name}`."),
        false => "`chamberlain connector list` shows whether it is connected.".to_owned(),
    });
    Ok(())
}

async fn show(context: &Context, name: String) -> Result<()> {
    let info = context.administer(ShowConnector { name }).await?;
    let rows = fields(&info)
        .into_iter()
        .filter(|(_, value)| !value.is_empty());
    let shown = table(
        &[],
        rows.map(|(label, value)| vec![format!("{label}:"), value]),
    );
    context.output.result(json!(info), &shown, &info.name);
    Ok(())
}

fn fields(info: &ConnectorInfo) -> Vec<(&'static str, String)> {
    let program = info.program.iter().map(|path| path.display().to_string());
    let words = program.chain(info.arguments.iter().cloned());
    let command: Vec<String> = words.map(|word| shell_word(&word).into_owned()).collect();
    let projects = match &info.projects {
        Some(paths) => paths
            .iter()
            .map(|path| path.display().to_string())
            .collect(),
        None => vec!["all".to_owned()],
    };
    let credential = match info.oauth {
        Some(Flow::SignIn) => "OAuth, by a sign-in",
        Some(Flow::ClientCredentials) => "OAuth, by client credentials",
        None if info.has_bearer => "a bearer secret",
        None => "",
    };
    let signed_in = info.signed_in_at.map(|at| time(at as i64, None));
    vec![
        ("Name", info.name.clone()),
        ("URL", info.url.clone().unwrap_or_default()),
        ("Command", command.join(" ")),
        ("Variables", Vec::from_iter(info.env.clone()).join(", ")),
        ("Projects", projects.join(", ")),
        ("Read-only", info.read_only.join(", ")),
        ("Credential", credential.to_owned()),
        ("Issuer", info.issuer.clone().unwrap_or_default()),
        ("Resource", info.resource.clone().unwrap_or_default()),
        ("Signed in", signed_in.unwrap_or_default()),
    ]
}
