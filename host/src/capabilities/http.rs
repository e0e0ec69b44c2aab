//! `http`: requests to the hosts that the grant lists.

use std::net::SocketAddr;

use url::Url;

use super::{Answer, Call};
use crate::base::contract::http::{Host, Request, Response};
use crate::base::failure::{Failure, Result};
use crate::rules::policy::Grant;
use crate::rules::policy::hosts::HostPattern;
use crate::services::http::{Outbound, Rules};

impl Rules for Call {
    fn check_url(&self, url: &Url) -> Result<()> {
        let covers = |grant: &Grant| matches!(grant, Grant::Http(host) if host.matches(url));
        self.require_covering(&Grant::Http(HostPattern::of(url)), covers, self.project())
    }

    /// Only the operator can know which private address is meant, so the manifest need not name it.
    fn check_private_address(&self, address: SocketAddr) -> Result<()> {
        let mut granted = self
            .grantee()
            .access
            .granted
            .iter()
            .filter(|granted| granted.projects.admits(self.project()));
        if granted.any(|granted| matches!(&granted.grant, Grant::Http(host) if host.names(address)))
        {
            return Ok(());
        }
        let command = self.grant_command(&format!("http={address}"));
        Err(self.trace.deny(
            Failure::denied(format!(
                "{address} is not a public address, and no grant names it"
            ))
            .with_fix(format!("the operator can with {command}")),
        ))
    }

    fn check_size(&self, fits: bool) -> Result<()> {
        if !fits {
            return Err(self.too_much_data());
        }
        Ok(())
    }
}

impl Host for Call {
    async fn fetch(&mut self, request: Request) -> Answer<Response> {
        let is_read = ["GET", "HEAD"]
            .iter()
            .any(|method| request.method.eq_ignore_ascii_case(method));
        if !is_read {
            self.require_writable()?;
        }
        let family = self.grantee().name();
        let services = &self.services;
        let secrets = services.store.secrets(family).await?;
        let outbound = Outbound {
            family,
            rules: self,
            own_ports: &services.own_ports,
            secrets,
            max_bytes: self.data_limit(),
        };
        Ok(outbound.fetch(request).await?)
    }
}
