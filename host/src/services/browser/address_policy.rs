//! Decides which addresses a page may load: only http and https, only `browser.allowedHosts` if
//! that is set, and never the server's or OpenCode's own port.

use std::sync::Arc;

use url::Url;

use crate::base::failure::{Failure, Result};
use crate::base::text::shorten;
use crate::rules::settings::SettingsFile;
use crate::services::http::{OwnPorts, resolve};
use crate::services::proxy::{Proxy, is_allowed_for_pages};

pub(super) struct AddressPolicy {
    pub(super) settings: Arc<SettingsFile>,
    pub(super) own_ports: Arc<OwnPorts>,
    /// That of users' pages. It enforces its rule by itself, and is asked here for a clear refusal.
    pub(super) proxy: Option<Arc<Proxy>>,
}

impl AddressPolicy {
    pub(super) async fn check_address(&self, address: &str) -> Result<Url> {
        let url = parse_http_url(address)?;
        self.check_allowed_host(&url)?;
        self.check_not_own_port(&url).await?;
        if let Some(proxy) = &self.proxy {
            proxy.check(&url).await?;
        }
        Ok(url)
    }

    fn check_allowed_host(&self, url: &Url) -> Result<()> {
        let settings = self.settings.current();
        let host = url.host_str().unwrap_or_default();
        if !is_allowed_for_pages(&settings.browser, host) {
            return Err(Failure::denied(format!(
                "{host} is not among browser.allowedHosts in the operator's settings"
            )));
        }
        Ok(())
    }

    async fn check_not_own_port(&self, url: &Url) -> Result<()> {
        let port = url.port_or_known_default();
        if !port.is_some_and(|port| self.own_ports.has_port(port)) {
            return Ok(());
        }
        for address in resolve(url).await.unwrap_or_default() {
            if let Some(owner) = self.own_ports.owner(address) {
                return Err(Failure::denied(format!(
                    "{} is {owner}'s own port, which is always closed",
                    url.authority()
                )));
            }
        }
        Ok(())
    }
}

fn parse_http_url(address: &str) -> Result<Url> {
    match Url::parse(address) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(url),
        _ => Err(Failure::invalid(format!(
            "only an absolute http or https URL opens, not {:?}",
            shorten(address, 100)
        ))),
    }
}
