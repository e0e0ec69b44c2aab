//! Tells which OpenCode a binary or a server is. A version that cannot work is refused by name.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::transport::{Transport, exchange};
use super::{Client, v1, v2};
use crate::base::failure::{Code, Failure, Result};
use crate::base::text::{one_line, shorten};

/// Before it, OpenCode orders messages by id, and so takes a client's new prompt for an old one.
const OLDEST: [u32; 3] = [1, 18, 15];

pub(super) const INSTALL: &str =
    "install it with `npm install -g @opencode/cli`, or set OPENCODE_BINARY";

#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub(crate) enum Line {
    One,
    Two,
}

impl Line {
    pub(super) fn health_route(self) -> &'static str {
        match self {
            Self::One => "/global/health",
            Self::Two => "/api/info",
        }
    }
    pub(super) fn client(self, transport: Transport) -> Box<dyn Client> {
        match self {
            Self::One => Box::new(v1::V1::new(transport)),
            Self::Two => Box::new(v2::V2::new(transport)),
        }
    }
}

pub(crate) struct Version {
    pub(crate) line: Line,
    pub(crate) number: String,
}

impl Version {
    fn parse(printed: &str) -> Result<Self> {
        let number = printed
            .split_whitespace()
            .last()
            .unwrap_or_default()
            .trim_start_matches('v')
            .to_owned();
        let line = match number.split_once('.') {
            Some(("1", _)) => Line::One,
            Some(("2", _)) => Line::Two,
            _ => {
                return Err(Failure::failed(format!(
                    "OpenCode version \"{}\" is not supported; \
                     use 1.x (tested: 1.19.5) or 2.x (tested: 2.2.5)",
                    one_line(&shorten(printed.trim(), 80))
                )));
            }
        };
        let parts = number
            .split(['.', '-'])
            .map_while(|part| part.parse::<u32>().ok());
        if parts.lt(OLDEST) {
            let cause = format!(
                "OpenCode {number} never answers a session's second prompt from Chamberlain"
            );
            return Err(Failure::failed(cause).with_fix("upgrade it to 1.18.15 or later"));
        }
        Ok(Self { line, number })
    }

    pub(crate) async fn of_binary(binary: &Path) -> Result<Self> {
        let mut command = tokio::process::Command::new(binary);
        command
            .arg("--version")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let asked = tokio::time::timeout(Duration::from_secs(60), command.output());
        let problem = match asked.await {
            Ok(Ok(output)) if output.status.success() => {
                return Self::parse(&String::from_utf8_lossy(&output.stdout));
            }
            Ok(Ok(output)) => format!("ended with {}", output.status),
            Ok(Err(error)) => format!("could not be run: {error}"),
            Err(_) => "did not answer".to_owned(),
        };
        Err(Failure::failed(format!(
            "`{} --version` {problem}; {INSTALL}",
            binary.display()
        )))
    }

    /// Each line answers the other's health route with a web page.
    pub(super) async fn of_server(transport: &Transport) -> Result<Self> {
        #[derive(Deserialize)]
        struct Health {
            version: String,
        }
        for route in [Line::One, Line::Two].map(Line::health_route) {
            let request = transport
                .open(Method::GET, route)
                .timeout(Duration::from_secs(10));
            match exchange(request)
                .await
                .and_then(|reply| reply.json::<Health>())
            {
                Ok(health) => return Self::parse(&health.version),
                Err(failure) if matches!(failure.code, Code::Failed | Code::NotFound) => {}
                Err(failure) => return Err(failure),
            }
        }
        Err(Failure::failed(
            "what answers there is not OpenCode; check OPENCODE_HOST",
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_lines_are_known_and_others_are_named() {
        assert_eq!(Version::parse("1.19.5\n").unwrap().line, Line::One);
        assert_eq!(Version::parse("opencode v2.2.5\n").unwrap().line, Line::Two);
        let failure = Version::parse("0.15.2").err().unwrap();
        assert!(failure.to_string().contains("\"0.15.2\" is not supported"));
    }

    #[test]
    fn versions_that_order_messages_by_id_are_refused() {
        for version in ["1.18.14", "1.9.99", "1.0.0-beta"] {
            let failure = Version::parse(version).err().unwrap();
            assert!(
                failure.to_string().contains("1.18.15 or later"),
                "{version}"
            );
        }
        assert!(Version::parse("1.18.15").is_ok());
        assert!(Version::parse("1.100.0").is_ok());
    }
}
