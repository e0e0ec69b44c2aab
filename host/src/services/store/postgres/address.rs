//! Reads a database's URL as libpq does. No message quotes it, since it may hold a password.

use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;

use super::tls::Trust;
use crate::base::failure::{Failure, Result};
use crate::base::secret::Secret;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that listens is silent, and must notice that its server is gone.
const KEEPALIVE_IDLE: Duration = Duration::from_secs(10);

pub(super) struct Address {
    pub(super) config: Config,
    pub(super) trust: Trust,
}

fn invalid(cause: impl std::fmt::Display) -> Failure {
    Failure::invalid(format!("the database's URL {cause}")).with_fix(
        "write it as postgres://USER:PASSWORD@HOST/DATABASE?sslmode=verify-full, \
         with special characters percent-encoded",
    )
}

impl Address {
    pub(super) fn parse(url: &Secret) -> Result<Self> {
        // Docker passes on the quotes of a line in an environment file.
        let url = url.expose().trim().trim_matches(['"', '\'']);
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err(invalid("does not start with postgres://"));
        }
        // A part of the password would be looked up as a host's name.
        if url.matches('@').count() > 1 {
            return Err(invalid("has more than one @"));
        }
        let (credentials, rest) = url.split_at(url.find('@').unwrap_or(0));
        let (place, query) = rest.split_once('?').unwrap_or((rest, ""));

        // The client library knows neither the modes that verify nor `sslrootcert`.
        let mut mode = "prefer";
        let mut root_file = None;
        let mut others = Vec::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            match option.split_once('=') {
                Some(("sslmode", value)) => mode = value,
                Some(("sslrootcert", value)) => {
                    root_file = Some(PathBuf::from(
                        &*percent_decode_str(value).decode_utf8_lossy(),
                    ));
                }
                _ => others.push(option),
            }
        }
        let mut config: Config = format!("{credentials}{place}?{}", others.join("&"))
            .parse()
            .map_err(|error: tokio_postgres::Error| {
                let cause = error.source().map(ToString::to_string).unwrap_or_default();
                invalid(format!("is not valid: {cause}"))
            })?;

        let (ssl_mode, trust) = match mode {
            "disable" => (SslMode::Disable, Trust::Anyone),
            "allow" | "prefer" => (SslMode::Prefer, Trust::Anyone),
            "require" if root_file.is_none() => (SslMode::Require, Trust::Anyone),
            "require" | "verify-ca" => (SslMode::Require, Trust::Issuer(root_file)),
            "verify-full" => (SslMode::Require, Trust::IssuerAndName(root_file)),
            _ => {
                return Err(invalid(
                    "has an unknown sslmode, and not disable, prefer, require, verify-ca or verify-full",
                ));
            }
        };
        config.ssl_mode(ssl_mode).keepalives_idle(KEEPALIVE_IDLE);
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        if config.get_application_name().is_none() {
            config.application_name("chamberlain");
        }
        Ok(Self { config, trust })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(url: &str) -> Result<Address> {
        Address::parse(&Secret::new(url))
    }

    #[test]
    fn the_mode_and_the_root_say_what_is_verified() {
        let root = Some(PathBuf::from("/a b.pem"));
        for (query, mode, trust) in [
            ("", SslMode::Prefer, Trust::Anyone),
            ("?sslmode=require", SslMode::Require, Trust::Anyone),
            (
                "?sslmode=require&sslrootcert=/a%20b.pem",
                SslMode::Require,
                Trust::Issuer(root),
            ),
            (
                "?connect_timeout=2&sslmode=verify-full",
                SslMode::Require,
                Trust::IssuerAndName(None),
            ),
        ] {
            let address = parse(&format!(" 'postgres://me:a?b@db/app{query}'\r\n")).unwrap();
            assert_eq!(address.config.get_password(), Some(&b"a?b"[..]));
            assert_eq!(
                (address.config.get_ssl_mode(), address.trust),
                (mode, trust)
            );
        }
    }

    #[test]
    fn a_wrong_url_is_refused_without_its_password() {
        for (url, cause) in [
            ("mysql://me:hidden@db/app", "does not start with"),
            ("postgres://me:hidden@db/app?sslmode=on", "unknown sslmode"),
            ("postgres://me:p@hidden@db/app", "more than one @"),
            (
                "postgres://me:hidden@db/app?pool=9",
                "unknown option `pool`",
            ),
            ("postgres://me:hidden@db:port/app", "option `port`"),
        ] {
            let message = parse(url).err().unwrap().to_string();
            assert!(
                message.contains(cause) && !message.contains("hidden"),
                "{message}"
            );
        }
    }
}
