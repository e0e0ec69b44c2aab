//! `http`, and what `wasi:http` sends: requests to the hosts that the grant lists.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use url::Url;

use super::{Answer, Call, Trace};
use crate::base::contract::http::{Host, Request, Response};
use crate::base::failure::{Code, Failure, Result};
use crate::rules::policy::hosts::HostPattern;
use crate::rules::policy::{Grant, Limit};
use crate::services::http::{Outbound, OwnPorts, Redirects, Rules, check_scheme, parse_url};
use crate::services::store::{Store, WritePermit};

/// Sends one call's requests. It borrows nothing, since those of WASI run beside the guest.
#[derive(Clone)]
pub(crate) struct Requester {
    pub(crate) trace: Arc<Trace>,
    store: Arc<dyn Store>,
    own_ports: Arc<OwnPorts>,
    project: Option<PathBuf>,
    is_read_only: bool,
    permit: Arc<WritePermit>,
}

impl Call {
    pub(crate) fn requester(&self) -> Requester {
        Requester {
            trace: self.trace.clone(),
            store: self.services.store.clone(),
            own_ports: self.services.own_ports.clone(),
            project: self.project().map(Path::to_owned),
            is_read_only: self.authority.is_read_only(),
            permit: self.permit.clone(),
        }
    }
}

impl Requester {
    pub(crate) async fn fetch(&self, request: Request, redirects: Redirects) -> Result<Response> {
        let is_read = ["GET", "HEAD"]
            .iter()
            .any(|method| request.method.eq_ignore_ascii_case(method));
        if !is_read && self.is_read_only {
            return Err(self.trace.deny_change());
        }
        if !is_read {
            self.permit.mark_used();
        }
        let grantee = &self.trace.grantee;
        let secrets = self.store.secrets(grantee.name()).await?;
        let declared = grantee.manifest.secrets.iter().map(|secret| &secret.name);
        let placeholders = declared
            .chain(secrets.keys())
            .map(|name| (name.clone(), self.trace.placeholder(name)))
            .collect();
        let outbound = Outbound {
            family: grantee.name(),
            rules: self,
            own_ports: &self.own_ports,
            secrets,
            placeholders,
            redirects,
            max_bytes: grantee.limits.bytes(Limit::DataMib),
        };
        outbound.fetch(request).await
    }
}

impl Rules for Requester {
    fn check_url(&self, url: &Url) -> Result<()> {
        let covers = |grant: &Grant| matches!(grant, Grant::Http(host) if host.matches(url));
        let wanted = Grant::Http(HostPattern::of(url));
        self.trace
            .require_covering(&wanted, covers, self.project.as_deref())
    }

    /// Only the operator can know which private address is meant, so the manifest need not name it.
    fn check_private_address(&self, address: SocketAddr) -> Result<()> {
        let granted = self.trace.grantee.access.granted.iter();
        let mut here = granted.filter(|granted| granted.projects.admits(self.project.as_deref()));
        if here.any(|granted| matches!(&granted.grant, Grant::Http(host) if host.names(address))) {
            return Ok(());
        }
        let command = self.trace.grant_command(&format!("http={address}"));
        Err(self.trace.deny(
            Failure::denied(format!(
                "{address} is not a public address, and no grant names it"
            ))
            .with_fix(format!("the operator can with {command}")),
        ))
    }

    fn deny(&self, cause: String) -> Failure {
        self.trace.deny(Failure::denied(cause))
    }

    fn check_size(&self, fits: bool) -> Result<()> {
        if !fits {
            return Err(self.trace.grantee.exceeded(Code::TooLarge, Limit::DataMib));
        }
        Ok(())
    }
}

impl Host for Call {
    async fn fetch(&mut self, request: Request) -> Answer<Response> {
        Ok(self.requester().fetch(request, Redirects::Follow).await?)
    }

    async fn fetch_once(&mut self, request: Request) -> Answer<Response> {
        Ok(self.requester().fetch(request, Redirects::Return).await?)
    }

    async fn placeholder(&mut self, secret: String) -> String {
        self.trace.placeholder(&secret)
    }

    async fn check_url(&mut self, url: String) -> Answer<String> {
        let url = parse_url(&url)?;
        check_scheme(&url)?;
        self.requester().check_url(&url)?;
        Ok(url.origin().ascii_serialization())
    }
}
