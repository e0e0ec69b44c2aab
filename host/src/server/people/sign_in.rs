//! Turns an issuer's word into an authority, and limits how fast users call and sign in.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::path::Path;

use crate::admin::sign_in::is_up_to_date;
use crate::base::failure::{Code, Failure, Result};
use crate::base::rate::RateLimiter;
use crate::rules::policy::{Authority, Reach, UserRef};
use crate::rules::settings::Settings;
use crate::server::App;
use crate::services::issuer::{Identity, Issuer};

/// From one address. Past it, a good token still passes unless the issuer has to be asked.
const FAILURES_PER_MINUTE: NonZeroU32 = NonZeroU32::new(30).unwrap();

pub(in crate::server) struct SignIn {
    pub(in crate::server) issuer: Option<Issuer>,
    /// By the user's id.
    requests: RateLimiter<String>,
    failures: RateLimiter<Option<IpAddr>>,
}

/// One subscriber has a whole IPv6 network.
fn network_of(address: Option<IpAddr>) -> Option<IpAddr> {
    match address? {
        IpAddr::V6(address) => Some(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()),
        address => Some(address),
    }
}

impl SignIn {
    /// The issuer is as the settings have it now, until the server stops.
    pub(in crate::server) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            issuer: settings.auth.oidc.clone().map(Issuer::new).transpose()?,
            requests: RateLimiter::default(),
            failures: RateLimiter::default(),
        })
    }

    pub(in crate::server) fn may_try(&self, address: Option<IpAddr>) -> bool {
        self.failures
            .delay(&network_of(address), FAILURES_PER_MINUTE)
            .is_none()
    }

    /// # Errors
    /// `busy` once that address has failed too often.
    pub(in crate::server) fn count_failure(&self, address: Option<IpAddr>) -> Result<()> {
        let network = network_of(address);
        if let Some(delay) = self.failures.delay(&network, FAILURES_PER_MINUTE) {
            let busy = Code::Busy.because("too many sign-ins from this address have failed");
            return Err(busy
                .with_fix("check the token, and try again later")
                .with_retry_after(delay));
        }
        self.failures.count(network, FAILURES_PER_MINUTE);
        Ok(())
    }

    pub(in crate::server) fn count_request(
        &self,
        user: &UserRef,
        settings: &Settings,
    ) -> Result<()> {
        let most = settings.users.requests_per_minute;
        if let Some(delay) = self.requests.delay(&user.id, most) {
            return Err(Code::Busy
                .because(format!("a user may make {most} requests a minute"))
                .with_fix("slow down, or have the operator raise users.requestsPerMinute")
                .with_retry_after(delay));
        }
        self.requests.count(user.id.clone(), most);
        Ok(())
    }
}

impl App {
    pub(in crate::server) fn has_users(&self) -> bool {
        self.sign_in.issuer.is_some() || self.services.accounts.has_active_users()
    }

    /// For the holder of a token that the issuer has vouched for.
    pub(in crate::server) async fn authority_of(&self, identity: &Identity) -> Result<Authority> {
        let accounts = &self.services.accounts;
        let settings = self.services.settings.current();
        // The claims' meaning follows the settings. Which issuer is trusted does not.
        let oidc = settings.auth.oidc.as_ref();
        let names = identity
            .values
            .iter()
            .filter_map(|value| oidc?.projects.get(value))
            .flatten();
        let projects = names.filter_map(|name| {
            settings
                .projects
                .named(name)
                .or_else(|| settings.projects.at(Path::new(name)))
        });
        let claimed: BTreeSet<&Path> = projects.map(|project| project.path.as_path()).collect();

        let known = accounts.user_of(&identity.subject);
        if !known.is_some_and(|user| is_up_to_date(&user, identity, &claimed)) {
            self.admin.record_sign_in(identity, &claimed).await?;
            self.registry.catalog.reload().await?;
        }
        let user = accounts
            .user_of(&identity.subject)
            .ok_or_else(|| Failure::denied("the user has just been removed"))?;
        let user = &user.identity;
        accounts.check([&user.basis()])?;
        let is_operator = oidc.is_some_and(|oidc| {
            let mut values = identity.values.iter();
            values.any(|value| oidc.operators.contains(value))
        });
        if is_operator {
            return Ok(Authority::of_operator().signed_in_with(user.basis()));
        }
        Ok(Authority::of_user(user.clone(), Reach::EVERYTHING, None))
    }
}
