//! Which addresses a page may load.

use std::sync::Arc;

use url::Url;

use crate::failure::{Failure, Result};
use crate::http::{OwnPorts, resolve};
use crate::policy::hosts::name_matches;
use crate::settings::SettingsFile;
use crate::text::shorten;

pub(super) struct Gate {
    pub(super) settings: Arc<SettingsFile>,
    pub(super) own_ports: Arc<OwnPorts>,
}

impl Gate {
    pub(super) async fn check_address(&self, address: &str) -> Result<Url> {
        let url = Url::parse(address)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| {
            Failure::invalid(format!(
                "only an absolute http or https URL opens, not {:?}",
                shorten(address, 100)
            ))
        })?;
        let (host, settings) = (url.host_str().unwrap_or_default(), self.settings.current());
        if settings
            .browser
            .allowed_hosts
            .as_ref()
            .is_some_and(|allowed| !allowed.iter().any(|pattern| name_matches(pattern, host)))
        {
            return Err(Failure::denied(format!(
                "{host} is not among browser.allowedHosts in the operator's settings"
            )));
        }
        if url
            .port_or_known_default()
            .is_some_and(|port| self.own_ports.has_port(port))
        {
            let addresses = resolve(&url).await.unwrap_or_default();
            if let Some(owner) = addresses
                .into_iter()
                .find_map(|address| self.own_ports.owner(address))
            {
                return Err(Failure::denied(format!(
                    "{} is {owner}'s own port, which is always closed",
                    url.authority()
                )));
            }
        }
        Ok(url)
    }
}
