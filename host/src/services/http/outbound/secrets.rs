//! Puts a component's secrets into its request, each only for its own host, and takes them out of
//! whatever comes back.

use url::Url;

use super::{Hop, Outbound};
use crate::base::contract::http::Placement;
use crate::base::failure::{Failure, Result};
use crate::rules::policy::hosts::HostPattern;

/// A part of a request that can hold a secret.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Header,
    Path,
    Query,
}

impl Outbound<'_> {
    /// Puts each secret in the place of its placeholder.
    pub(super) fn fill_in(&self, text: &str, url: &Url, part: Part) -> Result<String> {
        let mut filled = text.to_owned();
        for (name, placeholder) in &self.placeholders {
            if !text.contains(placeholder) {
                continue;
            }
            let [plain, in_query, in_path] = echoed_forms(self.secret_for(name, url, part)?);
            let value = match part {
                Part::Header => plain,
                Part::Query => in_query,
                Part::Path => in_path,
            };
            filled = filled.replace(placeholder, &value);
        }
        Ok(filled)
    }

    /// The secret's value, if it may go there.
    fn secret_for(&self, name: &str, url: &Url, part: Part) -> Result<&str> {
        let family = self.family;
        let Some(secret) = self.secrets.get(name) else {
            return Err(Failure::not_found(format!(
                "{family} has no secret {name}; the operator sets it with \
                 `chamberlain component secret {family} {name} --host HOST`"
            )));
        };
        if !secret.host.matches(url) {
            return Err(self.rules.deny(format!(
                "the secret {name} is sent only to {}, and not to {}; the operator can set it \
                 again with `chamberlain component secret {family} {name} --host HOST`",
                secret.host,
                HostPattern::of(url)
            )));
        }
        if !secret.in_url && part != Part::Header {
            return Err(self.rules.deny(format!(
                "the secret {name} goes only into a header; \
                 the operator can set it again with --in-url"
            )));
        }
        Ok(secret.value.expose())
    }

    pub(super) fn attach_secret(
        &self,
        hop: &mut Hop,
        name: &str,
        placement: &Placement,
    ) -> Result<()> {
        let part = match placement {
            Placement::Header(_) => Part::Header,
            Placement::Query(_) => Part::Query,
            Placement::Path => Part::Path,
        };
        let value = self.secret_for(name, &hop.url, part)?;
        match placement {
            Placement::Header((header, prefix)) => {
                hop.add_header(header, &format!("{prefix}{value}"))?;
            }
            Placement::Query(parameter) => {
                hop.url.query_pairs_mut().append_pair(parameter, value);
            }
            Placement::Path => {
                let path = format!("{}{value}", hop.url.path());
                hop.url.set_path(&path);
            }
        }
        Ok(())
    }

    pub(super) fn redact_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.redact(text.as_bytes())).into_owned()
    }

    pub(super) fn redact(&self, bytes: &[u8]) -> Vec<u8> {
        let forms: Vec<String> = self
            .secrets
            .values()
            .flat_map(|secret| echoed_forms(secret.value.expose()))
            .filter(|form| !form.is_empty())
            .collect();
        let mut redacted = Vec::with_capacity(bytes.len());
        let mut rest = bytes;
        while let [first, others @ ..] = rest {
            if let Some(after) = forms
                .iter()
                .find_map(|form| rest.strip_prefix(form.as_bytes()))
            {
                redacted.extend(b"[secret]");
                rest = after;
            } else {
                redacted.push(*first);
                rest = others;
            }
        }
        redacted
    }
}

/// Servers echo what they were sent, as it was or as the URL had it.
fn echoed_forms(secret: &str) -> [String; 3] {
    let in_query: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let in_path = match Url::parse("http://host") {
        Ok(mut url) => {
            url.set_path(secret);
            url.path()[1..].to_owned()
        }
        Err(_) => String::new(),
    };
    [secret.to_owned(), in_query, in_path]
}
