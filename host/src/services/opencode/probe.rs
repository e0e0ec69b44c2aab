//! Asks a provider which models it has. No address, key or header leaves this file, and what
//! cannot be known is `Unsupported`, never a fault.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::base::contract::catalog::Inventory;
use crate::services::http;

const TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BYTES: usize = 16 << 20;
/// Enough for thousands of models. With more, a model's absence proves nothing.
const MAX_PAGES: usize = 50;

const CREDENTIAL_HEADERS: [&str; 4] = ["authorization", "api-key", "x-api-key", "x-goog-api-key"];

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
        let names = match &self.0[provider] {
            Ok(names) => names,
            Err(problem) => return *problem,
        };
        // Ollama lists `name:latest`, and answers to `name`.
        if names.contains(upstream) || names.contains(&format!("{upstream}:latest")) {
            return Inventory::Listed;
        }
        if !names.iter().any(|name| may_be_alias(upstream, name)) {
            return Inventory::Absent;
        }
        provider.look_up(upstream).await
    }
}

/// Providers list `name-20251001` and answer to `name` and `name-latest`, or list `name` and answer
/// to `name:variant`.
fn may_be_alias(wanted: &str, listed: &str) -> bool {
    let base = wanted.trim_end_matches("-latest");
    let base = base.strip_suffix("-0").unwrap_or(base);
    let date = listed
        .strip_prefix(base)
        .and_then(|rest| rest.strip_prefix('-'));
    let is_dated = date.is_some_and(|date| {
        date.len() >= 3
            && date
                .bytes()
                .all(|byte| byte.is_ascii_digit() || byte == b'-')
    });
    is_dated
        || listed == base
        || wanted
            .rsplit_once(':')
            .is_some_and(|(name, _)| name == listed)
}

/// One page of a provider's models.
#[derive(Deserialize)]
#[serde(untagged)]
enum Listing {
    OpenAi {
        data: Vec<Identified>,
        #[serde(default)]
        has_more: bool,
    },
    Google {
        models: Vec<Named>,
        #[serde(rename = "nextPageToken")]
        next_page: Option<String>,
    },
    Bare(Vec<Identified>),
}

impl Listing {
    /// The query parameter that asks for the next page.
    fn next_page(&self, dialect: &Dialect) -> Option<(&'static str, String)> {
        match self {
            Self::OpenAi {
                data,
                has_more: true,
            } => Some((dialect.cursor_parameter, data.last()?.id.clone())),
            Self::Google {
                next_page: Some(token),
                ..
            } if !token.is_empty() => Some((dialect.cursor_parameter, token.clone())),
            _ => None,
        }
    }

    fn into_names(self) -> Vec<String> {
        match self {
            Self::OpenAi { data, .. } | Self::Bare(data) => {
                data.into_iter().map(|model| model.id).collect()
            }
            Self::Google { models, .. } => models
                .iter()
                .map(|model| model.name.trim_start_matches("models/").to_owned())
                .collect(),
        }
    }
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
    cursor_parameter: &'static str,
}

impl Dialect {
    fn of(package: &str) -> Self {
        if package.contains("anthropic") {
            return Self {
                default_url: Some("https://api.anthropic.com/v1"),
                key_header: "x-api-key",
                key_prefix: "",
                page_size_parameter: Some("limit"),
                cursor_parameter: "after_id",
            };
        }
        if package.contains("google") {
            return Self {
                default_url: Some("https://generativelanguage.googleapis.com/v1beta"),
                key_header: "x-goog-api-key",
                key_prefix: "",
                page_size_parameter: Some("pageSize"),
                cursor_parameter: "pageToken",
            };
        }
        let is_openai = package.ends_with("/openai");
        Self {
            default_url: is_openai.then_some("https://api.openai.com/v1"),
            key_header: "authorization",
            key_prefix: "Bearer ",
            page_size_parameter: None,
            cursor_parameter: "after",
        }
    }
}

impl Provider {
    async fn inventory(&self) -> Result<HashSet<String>, Inventory> {
        let dialect = Dialect::of(&self.package);
        let mut names = HashSet::new();
        let mut next_page = None;
        for _ in 0..MAX_PAGES {
            let page_size = dialect
                .page_size_parameter
                .map(|name| (name, "1000".to_owned()));
            let query: Vec<_> = page_size.into_iter().chain(next_page).collect();
            let body = self.fetch(self.request(None)?.query(&query)).await?;
            let listing: Listing = serde_json::from_slice(&body).map_err(|_| Inventory::Invalid)?;
            next_page = listing.next_page(&dialect);
            names.extend(listing.into_names());
            if next_page.is_none() {
                return Ok(names);
            }
        }
        Err(Inventory::Unsupported)
    }

    /// Asks for one model by name. Only a description of it proves anything.
    async fn look_up(&self, model: &str) -> Inventory {
        let body = async { self.fetch(self.request(Some(model))?).await };
        let described: Value =
            serde_json::from_slice(&body.await.unwrap_or_default()).unwrap_or_default();
        if described["id"].is_string() || described["name"].is_string() {
            return Inventory::Listed;
        }
        Inventory::Unsupported
    }

    async fn fetch(&self, request: reqwest::RequestBuilder) -> Result<Vec<u8>, Inventory> {
        let response = request.timeout(TIMEOUT).send().await;
        let response = response.map_err(|_| Inventory::Unreachable)?;
        let status = response.status().as_u16();
        let body = http::body_up_to(response, MAX_BYTES)
            .await
            .map_err(|_| Inventory::Unreachable)?
            .ok_or(Inventory::Invalid)?;
        let is_refused = status == 401 || status == 400 && is_googles_bad_key(&body);
        match status {
            200 => Ok(body),
            _ if is_refused && self.has_credential() => Err(Inventory::AuthenticationRefused),
            // OpenCode may hold a login that it does not show, and a key that may not list models
            // may still call them.
            _ if is_refused => Err(Inventory::Unsupported),
            403..=405 | 501 => Err(Inventory::Unsupported),
            429 | 500.. => Err(Inventory::Unreachable),
            _ => Err(Inventory::Invalid),
        }
    }

    fn has_credential(&self) -> bool {
        let is_credential =
            |name: &String| CREDENTIAL_HEADERS.contains(&name.to_ascii_lowercase().as_str());
        self.key.is_some() || self.headers.keys().any(is_credential)
    }

    /// For the list of models, or for one of them.
    fn request(&self, model: Option<&str>) -> Result<reqwest::RequestBuilder, Inventory> {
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
            .push("models")
            .extend(model);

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
        for (name, value) in headers {
            request = request.header(name, value);
        }
        Ok(request)
    }
}

fn is_googles_bad_key(body: &[u8]) -> bool {
    let answer: Value = serde_json::from_slice(body).unwrap_or_default();
    let mut details = answer["error"]["details"].as_array().into_iter().flatten();
    details.any(|detail| detail["reason"] == "API_KEY_INVALID")
}
