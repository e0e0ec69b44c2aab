//! `chamberlain store`: moves a home's data to a database that several hosts can share.

use serde_json::{Map, json};

use super::Context;
use super::help::example;
use super::output::table;
use crate::base::failure::{Code, Failure, Result};
use crate::base::secret::Secret;
use crate::rules::home::Home;
use crate::rules::private_variables::{DATABASE_VARIABLE, database_url, key_file};
use crate::server::host_name;
use crate::services::audit::Audit;
use crate::services::store::{self, Copied, Postgres, Report};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Move this home's data to an empty PostgreSQL database, and verify it. Stop the server first
    #[command(after_help = example("store copy --to postgres://chamberlain@db.example.com/chamberlain"))]
    Copy {
        /// The database. Other users of this machine can see a password here [default: CHAMBERLAIN_DATABASE_URL]
        #[arg(long, value_name = "URL")]
        to: Option<String>,
    },
}

pub(super) async fn run(context: &Context, Command::Copy { to }: Command) -> Result<()> {
    let url = to.map(Secret::new).or_else(|| database_url().cloned());
    let url = url.ok_or_else(|| {
        Failure::invalid(format!(
            "name the database with --to, or in {DATABASE_VARIABLE}"
        ))
    })?;
    let copied = copy(&context.local_home()?, &url).await?;

    let filled = copied.iter().filter(|(_, rows)| *rows > 0);
    let rows = filled.map(|(name, rows)| vec![(*name).to_owned(), rows.to_string()]);
    let human = format!(
        "{}\nEvery row is copied and verified. Start this host with {DATABASE_VARIABLE} from now on.",
        table(&["TABLE", "ROWS"], rows)
    );
    let counts = Map::from_iter(
        copied
            .iter()
            .map(|(name, rows)| ((*name).to_owned(), json!(rows))),
    );
    context.output.result(json!({"rows": counts}), &human, "");
    Ok(())
}

async fn copy(home: &Home, url: &Secret) -> Result<Copied> {
    if !home.database().exists() {
        let cause = format!("the home {} has no data of its own", home.path().display());
        return Err(
            Failure::not_found(cause).with_fix("set CHAMBERLAIN_HOME to one that uses SQLite")
        );
    }
    if home.shares_store() {
        let marker = home.shared_store_marker();
        return Err(Code::Conflict
            .because("this home uses a shared database already")
            .with_fix(format!(
                "to copy what it had in SQLite before, delete {} first",
                marker.display()
            )));
    }
    let _lock = home.lock()?;
    let _no_edit = home.lock_for_edit()?;
    let target = Postgres::open(url, key_file().as_deref()).await?;
    // Opening them brings them up to date, and encrypts their secrets with the key.
    let source = store::open_sqlite(&home.database()).await?;
    source.sealing_key().await?;
    source.check_integrity().await?;
    Audit::open(&home.audit(), None).await?.flush().await?;

    let host = Report {
        name: host_name(&home.host_id()?),
        ..Report::default()
    };
    let copied = target
        .copy_from(home, &source.configuration().await?, &host)
        .await?;
    home.mark_store_shared()?;
    Ok(copied)
}
