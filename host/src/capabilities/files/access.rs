//! Which paths a call may use. A path must be allowed both as it is written and where it really
//! leads, and only [`Call::reach`] gives the root through which it can be used.

use crate::base::failure::{Failure, Reason, Result, blocking};
use crate::capabilities::Call;
use crate::rules::policy::Grant;
use crate::rules::policy::paths::{is_closed, normalize};
use crate::services::files::Root;

#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Read,
    List,
    Stat,
    Write,
    /// To make or delete a folder.
    ChangeFolder,
}

/// What becomes of a link that is a path's last part.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LastLink {
    Follow,
    Keep,
}

/// A path that has passed the checks for some purpose.
pub(super) struct Reached {
    root: Root,
    written: String,
    /// Where it really leads.
    pub(super) real: String,
}

impl Purpose {
    fn is_served_by(self, grant: &Grant, path: &str) -> bool {
        match (grant, self) {
            (Grant::WriteFiles(glob), Self::Write) => glob.reaches(path),
            (Grant::ReadFiles(glob), Self::Read) => glob.reaches(path),
            (Grant::ReadFiles(glob), Self::List) => glob.leads_into(path),
            (Grant::ReadFiles(glob), Self::Stat)
            | (Grant::WriteFiles(glob), Self::ChangeFolder) => {
                glob.reaches(path) || glob.leads_into(path)
            }
            // To make the folders above a file, ordinary code first looks whether they are there.
            (Grant::WriteFiles(glob), Self::Stat) => glob.leads_into(path),
            _ => false,
        }
    }
}

impl Call {
    pub(super) fn allows_path(&self, purpose: Purpose, path: &str) -> Result<bool> {
        let place = self.place()?;
        if place.user.is_none() && place.root.join(path).starts_with(self.services.home.path()) {
            return Ok(false);
        }
        let access = &self.grantee().access;
        Ok(access.allows(|grant| purpose.is_served_by(grant, path), self.project()))
    }

    fn require_path(&self, purpose: Purpose, path: &str) -> Result<()> {
        if self.allows_path(purpose, path)? {
            return Ok(());
        }
        let access = &self.grantee().access;
        if is_closed(path) && !access.asks_for(|grant| purpose.is_served_by(grant, path)) {
            return Err(self.trace.deny(
                Failure::denied(format!(
                    "{path} may hold secrets or run code, so it is closed"
                ))
                .with_fix("only a grant that names it opens it"),
            ));
        }
        let escaped = globset::escape(path);
        let wanted = match purpose {
            Purpose::Write => format!("files.write={escaped}"),
            Purpose::ChangeFolder => format!("files.write={escaped}/**"),
            Purpose::List => {
                let children = format!("{escaped}/*");
                format!("files.read={}", children.trim_start_matches('/'))
            }
            Purpose::Read | Purpose::Stat => format!("files.read={escaped}"),
        };
        self.trace.require_covering(
            &wanted,
            |grant| purpose.is_served_by(grant, path),
            self.project(),
        )?;
        Err(self.trace.deny(Failure::denied(format!(
            "{path} is in Chamberlain's home, which no grant reaches"
        ))))
    }

    pub(super) async fn reach(
        &self,
        purpose: Purpose,
        path: &str,
        last: LastLink,
    ) -> Result<Reached> {
        if matches!(purpose, Purpose::Write | Purpose::ChangeFolder) {
            self.begin_change()?;
        }
        let written = self.trace.audited(normalize(path))?;
        self.require_path(purpose, &written)?;
        if self.authority.user().is_some() {
            // No link is followed there, so the path is where it really leads.
            return Ok(Reached {
                root: self.open_workspace().await?,
                real: written.clone(),
                written,
            });
        }
        let root = self.place()?.root.clone();
        let resolved = blocking(move || {
            let root = Root::open(&root)?;
            let real = match last {
                LastLink::Follow => root.resolve(&written)?,
                LastLink::Keep => root.resolve_parent(&written)?,
            };
            Ok(Reached {
                root,
                written,
                real,
            })
        });
        let reached = self.trace.audited(resolved.await)?;
        // The path as it is written has passed.
        self.require_path(purpose, &reached.real)
            .map_err(|refusal| refusal.with_reason(Reason::BehindLink))?;
        Ok(reached)
    }

    /// For a second purpose.
    pub(super) fn require_also(&self, purpose: Purpose, reached: &Reached) -> Result<()> {
        self.require_path(purpose, &reached.written)?;
        self.require_path(purpose, &reached.real)
    }

    /// Runs blocking work on the root and the real path, and hands both back.
    pub(super) async fn work_on<T: Send + 'static>(
        &self,
        reached: Reached,
        work: impl FnOnce(&Root, &str) -> Result<T> + Send + 'static,
    ) -> Result<(T, Reached)> {
        let done = blocking(move || Ok((work(&reached.root, &reached.real)?, reached)));
        self.trace.audited(done.await)
    }
}
