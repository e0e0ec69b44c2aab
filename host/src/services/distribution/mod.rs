//! Fetches components from files, web servers and OCI registries, and publishes them. It runs in the
//! operator's command, or for the console in the server. What it fetches is checked at install.

mod layout;
mod oci;
mod web;

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use bytes::Bytes;
use futures::{Stream, StreamExt};
use oci_client::Reference;
use url::Url;

pub(crate) use self::oci::Repository;
use crate::base::failure::{Failure, Result, blocking};
use crate::base::secret;
use crate::rules::signature::{Evidence, Signature};
use crate::services::store::Origin;

pub(crate) const MAX_FILE_BYTES: usize = 64 << 20;
const MAX_SIGNATURE_BYTES: usize = 64 << 10;

/// Added to a file's name or address, it gives that of its Sigstore bundle.
const BUNDLE_SUFFIX: &str = ".sigstore.json";

/// Told the bytes that are done, and how many there are if that is known.
pub(crate) type Progress = std::sync::Arc<dyn Fn(u64, Option<u64>) + Send + Sync>;

#[derive(Clone)]
pub(crate) enum Source {
    File(PathBuf),
    Web(Url),
    Registry(Reference),
}

pub(crate) struct Fetched {
    pub(crate) wasm: Vec<u8>,
    pub(crate) evidence: Evidence,
    /// Why there may be signatures that the evidence lacks.
    pub(crate) warning: Option<String>,
    pub(crate) origin: Option<Origin>,
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(reference) = text.strip_prefix("oci://") {
            return oci::parse_reference(reference).map(Self::Registry);
        }
        if !["https://", "http://"]
            .iter()
            .any(|scheme| text.starts_with(scheme))
        {
            return Ok(Self::File(text.into()));
        }
        let url = Url::parse(text).map_err(|error| error.to_string())?;
        if !web::is_secure(&url) {
            return Err("anyone on the way could change a file sent by http; use https".into());
        }
        Ok(Self::Web(url))
    }
}

/// Without what may be a credential.
impl fmt::Display for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(formatter),
            Self::Web(url) => write!(
                formatter,
                "{}{}",
                url.origin().ascii_serialization(),
                url.path()
            ),
            Self::Registry(reference) => write!(formatter, "oci://{}", reference.whole()),
        }
    }
}

impl Source {
    /// # Errors
    /// They speak of the file as "it".
    pub(crate) async fn fetch(&self, progress: &Progress) -> Result<Fetched> {
        let (wasm, manifest, signatures) = match self {
            Self::File(path) if !path.exists() => {
                return Err(Failure::invalid("could not read it: there is no such file")
                    .with_fix("a registry's address starts with oci://"));
            }
            Self::File(path) => (read_file(path, MAX_FILE_BYTES)?, None, bundle_beside(path)),
            Self::Web(url) => {
                let wasm = web::download(url, progress).await?;
                (wasm, None, web::bundle_beside(url).await)
            }
            Self::Registry(reference) => {
                let repository = open_repository(reference).await?;
                let artifact = repository.resolve().await?;
                let wasm = repository.pull(&artifact, progress).await?;
                let signatures = repository.signatures(&artifact).await;
                (wasm, Some(artifact.manifest), signatures)
            }
        };
        let warning = signatures.as_ref().err();
        Ok(Fetched {
            wasm,
            origin: self.origin(manifest.as_deref()),
            warning: warning.map(|failure| format!("its signatures could not be read: {failure}")),
            evidence: Evidence {
                manifest,
                signatures: signatures.unwrap_or_default(),
            },
        })
    }

    /// The SHA-256 of the file that is there now.
    pub(crate) async fn current_digest(&self, progress: &Progress) -> Result<String> {
        match self {
            Self::Registry(reference) => {
                let repository = open_repository(reference).await?;
                Ok(repository.resolve().await?.file_digest)
            }
            _ => Ok(secret::digest(self.fetch(progress).await?.wasm)),
        }
    }

    /// None where the printed form would not lead to the file again.
    fn origin(&self, manifest: Option<&str>) -> Option<Origin> {
        let address = self.to_string();
        let is_lasting = match self {
            Self::File(_) => false,
            Self::Web(url) => url.as_str() == address,
            Self::Registry(_) => true,
        };
        is_lasting.then(|| Origin {
            address,
            manifest_digest: manifest.map(layout::digest_of),
        })
    }
}

async fn open_repository(reference: &Reference) -> Result<Repository> {
    let reference = reference.clone();
    blocking(move || Repository::open(&reference)).await
}

pub(crate) fn read_file(path: &Path, max_bytes: usize) -> Result<Vec<u8>> {
    let mut contents = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(max_bytes as u64 + 1).read_to_end(&mut contents))
        .map_err(|error| Failure::invalid(format!("could not read it: {error}")))?;
    check_size(contents.len() as u64, max_bytes)?;
    Ok(contents)
}

fn bundle_beside(file: &Path) -> Result<Vec<Signature>> {
    let mut path = file.as_os_str().to_owned();
    path.push(BUNDLE_SUFFIX);
    if !Path::new(&path).exists() {
        return Ok(Vec::new());
    }
    Ok(vec![bundle(&read_file(
        path.as_ref(),
        MAX_SIGNATURE_BYTES,
    )?)])
}

fn bundle(json: &[u8]) -> Signature {
    let text = String::from_utf8_lossy(json);
    Signature::Bundle(text.trim_start_matches('\u{feff}').to_owned())
}

fn check_size(bytes: u64, max_bytes: usize) -> Result<()> {
    if bytes <= max_bytes as u64 {
        return Ok(());
    }
    let most = match max_bytes >> 20 {
        0 => format!("{} KiB", max_bytes >> 10),
        mib => format!("{mib} MiB"),
    };
    Err(Failure::invalid(format!("it is larger than {most}")))
}

/// A download, which ends as soon as it is known to be too large.
async fn collect<E: fmt::Display>(
    chunks: impl Stream<Item = Result<Bytes, E>>,
    announced: Option<u64>,
    max_bytes: usize,
    progress: Option<&Progress>,
) -> Result<Vec<u8>> {
    check_size(announced.unwrap_or_default(), max_bytes)?;
    let mut chunks = std::pin::pin!(chunks);
    let mut contents = Vec::new();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk
            .map_err(|error| Failure::unavailable(format!("its download broke off: {error}")))?;
        contents.extend_from_slice(&chunk);
        check_size(contents.len() as u64, max_bytes)?;
        if let Some(progress) = progress {
            progress(contents.len() as u64, announced);
        }
    }
    Ok(contents)
}
