//! Finds the commit that a worktree starts at, and fetches it if it is a remote's. A fetch writes
//! only below `refs/remotes`.

use super::{Git, is_safe_argument};
use crate::base::failure::{Failure, Result};
use crate::base::text::shorten;

/// A ref that a remote has, or may have.
struct RemoteRef {
    remote: String,
    /// Its full name there, such as `refs/heads/main` or `refs/pull/7/head`.
    name: String,
}

impl RemoteRef {
    fn branch(&self) -> Option<&str> {
        self.name.strip_prefix("refs/heads/")
    }

    /// Where it is kept here.
    fn local(&self) -> String {
        let short = self
            .branch()
            .unwrap_or(self.name.trim_start_matches("refs/"));
        format!("refs/remotes/{}/{short}", self.remote)
    }
}

impl Git {
    /// A revision that names the start here. With `will_track`, git can also track it.
    pub(super) async fn resolve_start(&self, start: &str, will_track: bool) -> Result<String> {
        let mut revision = start.to_owned();
        if let Some(wanted) = self.remote_ref(start).await? {
            let fetched = self.fetch(&wanted).await;
            // A ref such as `refs/stash` is this repository's own.
            let is_own = wanted.branch().is_none() && self.has_revision(start).await?;
            match fetched {
                Ok(()) => revision = wanted.local(),
                Err(_) if is_own => {}
                Err(failure) => return Err(failure),
            }
            if will_track {
                self.follow_branch(&wanted).await?;
            }
        }
        if !self.has_revision(&format!("{revision}^{{commit}}")).await? {
            return Err(Failure::invalid(format!(
                "startRef \"{start}\" is no commit, branch or tag of this repository"
            )));
        }
        Ok(revision)
    }

    /// A start that has the branch fetched, unless it is only this repository's.
    pub(crate) async fn latest_of(&self, branch: &str) -> Result<String> {
        if !is_safe_argument(branch) || !self.is_ref_name(&format!("refs/heads/{branch}")).await? {
            return Err(Failure::invalid(format!(
                "{:?} is no name of a branch",
                shorten(branch, 100)
            )));
        }
        if let Ok(upstream) = self
            .run([
                "rev-parse",
                "--abbrev-ref",
                &format!("{branch}@{{upstream}}"),
            ])
            .await?
        {
            return Ok(upstream);
        }
        let listed = self.run(["remote"]).await?.unwrap_or_default();
        let remotes: Vec<&str> = listed.lines().collect();
        let Some(remote) = main_remote(&remotes).filter(|_| interpret(branch, &remotes).is_none())
        else {
            return Ok(branch.to_owned());
        };
        let is_local = self.has_revision(&format!("refs/heads/{branch}")).await?;
        if is_local
            && !self
                .has_revision(&format!("refs/remotes/{remote}/{branch}"))
                .await?
        {
            return Ok(branch.to_owned());
        }
        Ok(format!("{remote}/{branch}"))
    }

    /// None if there is nothing to fetch, or nothing may be fetched.
    async fn remote_ref(&self, start: &str) -> Result<Option<RemoteRef>> {
        if self.confined_shell.is_some() {
            return Ok(None);
        }
        let listed = self.run(["remote"]).await?.unwrap_or_default();
        let remotes: Vec<&str> = listed.lines().collect();
        let Some(wanted) = interpret(start, &remotes) else {
            return Ok(None);
        };
        Ok(self.is_ref_name(&wanted.name).await?.then_some(wanted))
    }

    async fn fetch(&self, wanted: &RemoteRef) -> Result<()> {
        let RemoteRef { remote, name } = wanted;
        let refspec = format!("+{name}:{}", wanted.local());
        let fetched = self
            .run(["fetch", "--quiet", "--", remote, &refspec])
            .await?;
        fetched.map(drop).map_err(|reason| {
            Failure::failed(format!("could not fetch {name} from {remote}: {reason}"))
        })
    }

    /// A shallow clone follows one branch of its remote, and git tracks only what is followed.
    async fn follow_branch(&self, wanted: &RemoteRef) -> Result<()> {
        let Some(branch) = wanted.branch() else {
            return Err(Failure::invalid(format!(
                "{} is no branch, so it cannot be an upstream",
                wanted.name
            )));
        };
        let key = format!("remote.{}.fetch", wanted.remote);
        let refspecs = self
            .run(["config", "--get-all", &key])
            .await?
            .unwrap_or_default();
        let is_followed = refspecs.lines().any(|refspec| {
            let source = refspec.trim_start_matches('+').split(':').next();
            source == Some("refs/heads/*") || source == Some(&wanted.name)
        });
        if is_followed {
            return Ok(());
        }
        let add = [
            "remote",
            "set-branches",
            "--add",
            "--",
            &wanted.remote,
            branch,
        ];
        self.run(add).await?.map(drop).map_err(Failure::failed)
    }
}

/// `origin/main` is a remote's branch, and `refs/pull/7/head` a ref of the main remote.
fn interpret(start: &str, remotes: &[&str]) -> Option<RemoteRef> {
    let short = start
        .trim_start_matches("refs/")
        .trim_start_matches("remotes/");
    let (first, rest) = short.split_once('/')?;
    if remotes.contains(&first) {
        return (rest != "HEAD").then(|| RemoteRef {
            remote: first.to_owned(),
            name: format!("refs/heads/{rest}"),
        });
    }
    let namespace = start.strip_prefix("refs/")?.split('/').next()?;
    if ["heads", "tags", "remotes"].contains(&namespace) {
        return None;
    }
    Some(RemoteRef {
        remote: main_remote(remotes)?.to_owned(),
        name: start.to_owned(),
    })
}

fn main_remote<'a>(remotes: &[&'a str]) -> Option<&'a str> {
    remotes
        .iter()
        .find(|remote| **remote == "origin")
        .or(remotes.first())
        .copied()
}
