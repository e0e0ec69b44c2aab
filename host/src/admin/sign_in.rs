//! Keeps the users whom an issuer vouches for. One is added at their first call, and their newest
//! token's claim decides their memberships.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Admin, users};
use crate::base::failure::Result;
use crate::base::names::random_id;
use crate::base::text::listed;
use crate::services::issuer::Identity;
use crate::services::store::{Configuration, Edit, Membership, User};

/// Room for a number, within a name's 30 bytes.
const MAX_STEM_BYTES: usize = 22;

/// Whether the record already says all that the token does. `claimed` are the token's projects.
pub(crate) fn is_up_to_date(user: &User, identity: &Identity, claimed: &BTreeSet<&Path>) -> bool {
    let is_kept =
        |membership: &Membership| !membership.is_claimed || claimed.contains(&*membership.project);
    let has_all = claimed
        .iter()
        .all(|project| user.membership_in(project).is_some());
    !user.is_active()
        || identity.issued_at < user.claims_at
        || has_all && user.memberships.iter().all(is_kept)
}

impl Admin {
    pub(crate) async fn record_sign_in(
        &self,
        identity: &Identity,
        claimed: &BTreeSet<&Path>,
    ) -> Result<()> {
        let recorded = self.reconfigure(|configuration| {
            let known = configuration
                .users
                .iter()
                .find(|user| user.subject.as_ref() == Some(&identity.subject));
            let mut user = match known {
                Some(known) if is_up_to_date(known, identity, claimed) => {
                    return Ok((Vec::new(), None));
                }
                Some(known) => known.clone(),
                None => users::new_user(
                    free_name(configuration, &identity.name),
                    Some(identity.subject.clone()),
                ),
            };
            user.claims_at = identity.issued_at;
            user.memberships.retain(|membership| {
                !membership.is_claimed || claimed.contains(&*membership.project)
            });
            for project in claimed {
                if user.membership_in(project).is_none() {
                    user.memberships.push(Membership {
                        id: random_id(),
                        project: project.into(),
                        is_claimed: true,
                    });
                }
            }
            let name = user.identity.name.clone();
            Ok((vec![Edit::PutUser(user)], Some(name)))
        });
        if let Some(name) = recorded.await? {
            let projects = listed(claimed.iter().map(|project| project.display()));
            self.audit_user(
                &name,
                &format!("signed in by the issuer; claimed projects: {projects}"),
            );
        }
        Ok(())
    }
}

/// A name is only a label, so two users who suggest the same get different ones.
fn free_name(configuration: &Configuration, suggested: &str) -> String {
    let local_part = suggested
        .split('@')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    let words = local_part
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty());
    let mut stem = words.collect::<Vec<_>>().join("-");
    if !stem.starts_with(|c: char| c.is_ascii_lowercase()) {
        stem.insert_str(0, "user-");
    }
    stem.truncate(MAX_STEM_BYTES);
    let stem = stem.trim_end_matches('-');
    let mut names =
        std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{stem}-{number}")));
    names
        .find(|name| users::find(configuration, name).is_err())
        .unwrap_or_default()
}
