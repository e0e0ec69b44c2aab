//! Asks a provider which models it has. No address, key or header leaves this file.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::contract::catalog::Inventory;
use crate::http;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BYTES: usize = 16 << 20;

/// How OpenCode reaches a model.
#[derive(Default)]
pub(super) struct Endpoint {
    /// The name that the provider knows the model by.
    pub(super) upstream: String,
    pub(super) provider: Provider,
}

#[derive(Default, Clone, PartialEq, Eq, Hash)]
pub(super) struct Provider {
    /// The AI SDK package, which tells the dialect.
    pub(super) package: String,
    pub(super) base_url: Option<String>,
    pub(super) key: Option<String>,
    pub(super) headers: BTreeMap<String, String>,
}

impl Endpoint {
    pub(super) fn secrets(&self) -> impl Iterator<Item = &str> {
        let Provider {
            base_url,
            key,
            headers,
            ..
        } = &self.provider;
        let host = base_url.as_deref().and_then(|url| url.split('/').nth(2));
        let header_words = headers
            .values()
            .flat_map(|value| [value.as_str(), value.rsplit(' ').next().unwrap_or_default()]);
        key.as_deref().into_iter().chain(host).chain(header_words)
    }
}

/// The strings of a free-form map.
pub(super) fn strings(map: &Value) -> impl Iterator<Item = (String, String)> {
    map.as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
}

/// Asks each provider once.
#[derive(Default)]
pub(crate) struct Prober(HashMap<Provider, Result<HashSet<String>, Inventory>>);

impl Prober {
    pub(crate) async fn probe(&mut self, offered: &super::OfferedModel) -> Inventory {
        let Endpoint { upstream, provider } = &offered.endpoint;
        if !self.0.contains_key(provider) {
            self.0.insert(provider.clone(), provider.inventory().await);
        }
        match &self.0[provider] {
            // Ollama lists `name:latest`, and answers to `name`.
            Ok(names)
                if names.contains(upstream) || names.contains(&format!("{upstream}:latest")) =>
            {
                Inventory::Listed
            }
            Ok(_) => Inventory::Absent,
            Err(problem) => *problem,
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Listing {
    OpenAi { data: Vec<Identified> },
    Google { models: Vec<Named> },
    Bare(Vec<Identified>),
}

#[derive(Deserialize)]
struct Identified {
    id: String,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

/// How one kind of provider is asked for its models.
struct Dialect {
    default_url: Option<&'static str>,
    key_header: &'static str,
    key_prefix: &'static str,
    page_size_parameter: Option<&'static str>,
}

impl Dialect {
    fn of(package: &str) -> Self {
        if package.contains("anthropic") {
            return Self {
                default_url: Some("https://api.anthropic.com/v1"),
                key_header: "x-api-key",
                key_prefix: "",
                page_size_parameter: Some("limit"),
            };
        }
        if package.contains("google") {
            return Self {
                default_url: Some("https://generativelanguage.googleapis.com/v1beta"),
                key_header: "x-goog-api-key",
                key_prefix: "",
                page_size_parameter: Some("pageSize"),
            };
        }
        let is_openai = package.ends_with("/openai");
        Self {
            default_url: is_openai.then_some("https://api.openai.com/v1"),
            key_header: "authorization",
            key_prefix: "Bearer ",
            page_size_parameter: None,
        }
    }
}

impl Provider {
    async fn inventory(&self) -> Result<HashSet<String>, Inventory> {
        let response = self
            .request()?
            .timeout(TIMEOUT)
            .send()
            .await
            .map_err(|_| Inventory::Unreachable)?;
        match response.status().as_u16() {
            200 => {}
            // OpenCode may hold a login that it does not show.
            401 | 403 if self.key.is_none() && self.headers.is_empty() => {
                return Err(Inventory::Unsupported);
            }
            401 | 403 => return Err(Inventory::AuthenticationRefused),
            404 | 405 | 501 => return Err(Inventory::Unsupported),
            429 | 500.. => return Err(Inventory::Unreachable),
            _ => return Err(Inventory::Invalid),
        }
        let body = http::body_up_to(response, MAX_BYTES)
            .await
            .map_err(|_| Inventory::Unreachable)?
            .ok_or(Inventory::Invalid)?;
        let listing: Listing = serde_json::from_slice(&body).map_err(|_| Inventory::Invalid)?;
        Ok(match listing {
            Listing::OpenAi { data } | Listing::Bare(data) => {
                data.into_iter().map(|model| model.id).collect()
            }
            Listing::Google { models } => models
                .iter()
                .map(|model| model.name.trim_start_matches("models/").to_owned())
                .collect(),
        })
    }

    fn request(&self) -> Result<reqwest::RequestBuilder, Inventory> {
        let package_has = |word: &str| self.package.contains(word);
        if ["bedrock", "vertex", "azure"].into_iter().any(package_has) {
            return Err(Inventory::Unsupported);
        }
        let dialect = Dialect::of(&self.package);
        let base = self
            .base_url
            .as_deref()
            .filter(|url| !url.is_empty())
            .or(dialect.default_url);
        let mut url: Url = base
            .and_then(|base| base.parse().ok())
            .ok_or(Inventory::Unsupported)?;
        url.path_segments_mut()
            .map_err(|()| Inventory::Unsupported)?
            .pop_if_empty()
            .push("models");

        let mut headers = BTreeMap::new();
        if package_has("anthropic") {
            headers.insert("anthropic-version".to_owned(), "2023-06-01".to_owned());
        }
        if let Some(key) = &self.key {
            let value = format!("{}{key}", dialect.key_prefix);
            headers.insert(dialect.key_header.to_owned(), value);
        }
        for (name, value) in &self.headers {
            headers.insert(name.to_ascii_lowercase(), value.clone());
        }

        let client = http::client_for(&url)
            .build()
            .map_err(|_| Inventory::Unreachable)?;
        let mut request = client.get(url);
        if let Some(parameter) = dialect.page_size_parameter {
            request = request.query(&[(parameter, 1000)]);
        }
        for (name, value) in headers {
            request = request.header(name, value);
        }
        Ok(request)
    }
}
