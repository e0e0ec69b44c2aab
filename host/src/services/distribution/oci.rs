//! One repository of an OCI registry, reached with Docker's credentials.

use bytes::Bytes;
use docker_credential::{CredentialRetrievalError as NoCredential, DockerCredential};
use futures::{StreamExt, stream};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError as Error, OciErrorCode};
use oci_client::manifest::{
    IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use reqwest::header::HeaderValue;
use url::Url;

use super::web::SILENCE_TIMEOUT;
use super::{MAX_FILE_BYTES, MAX_SIGNATURE_BYTES, Progress, bundle, collect, layout};
use crate::base::failure::{Code, Doing, Failure, Result, if_found};
use crate::base::text::{one_line, shorten};
use crate::rules::signature::Signature;
use crate::services::http::{cause, crypto, is_loopback};

const BUNDLE_TYPE: &str = "application/vnd.dev.sigstore.bundle";
const SIGNATURE_NOTE: &str = "dev.cosignproject.cosign/signature";
/// Of each form. Together they fit a request to the server.
const MAX_SIGNATURES: usize = 7;
const UPLOAD_CHUNK_BYTES: usize = 256 << 10;

pub(super) fn parse_reference(text: &str) -> Result<Reference, String> {
    text.parse().map_err(|error| {
        format!(
            "{error}; write oci://REGISTRY/NAME:TAG or …/NAME@sha256:HEX, with NAME in lower case"
        )
    })
}

pub(crate) struct Repository {
    client: Client,
    reference: Reference,
    credentials: RegistryAuth,
}

/// What a tag led to.
pub(super) struct Artifact {
    pub(super) manifest: String,
    /// The SHA-256 of the component's file.
    pub(super) file_digest: String,
    layer: OciDescriptor,
}

impl Repository {
    /// This blocks, since it may run one of Docker's credential helpers.
    pub(crate) fn open(reference: &Reference) -> Result<Self> {
        _ = crypto().install_default();
        let address = Url::parse(&format!("http://{}", reference.resolve_registry()));
        // As with Docker, a registry on this machine needs no certificate.
        let is_local = address.is_ok_and(|address| is_loopback(&address));
        let config = ClientConfig {
            protocol: if is_local {
                ClientProtocol::Http
            } else {
                ClientProtocol::Https
            },
            use_monolithic_push: true,
            connect_timeout: Some(SILENCE_TIMEOUT),
            // It also runs while a file is sent.
            read_timeout: Some(20 * SILENCE_TIMEOUT),
            ..ClientConfig::default()
        };
        Ok(Self {
            client: Client::try_from(config).doing("set up TLS")?,
            reference: reference.clone(),
            credentials: credentials(reference.resolve_registry())?,
        })
    }

    pub(super) async fn resolve(&self) -> Result<Artifact> {
        let (manifest, parsed) = self.manifest(&self.reference).await?;
        let layer = layout::component_layer(&parsed)?.clone();
        let file_digest = layer.digest.strip_prefix("sha256:");
        let file_digest =
            file_digest.ok_or_else(|| Failure::invalid("its digest is no SHA-256"))?;
        Ok(Artifact {
            manifest,
            file_digest: file_digest.to_owned(),
            layer,
        })
    }

    pub(super) async fn pull(&self, artifact: &Artifact, progress: &Progress) -> Result<Vec<u8>> {
        self.blob(&artifact.layer, MAX_FILE_BYTES, Some(progress))
            .await
    }

    /// cosign attaches bundles as referrers, and puts its older form under a tag of its own.
    pub(super) async fn signatures(&self, artifact: &Artifact) -> Result<Vec<Signature>> {
        let digest = layout::digest_of(&artifact.manifest);
        let mut signatures = self.bundles(&digest).await?;
        let tagged = Reference::with_tag(
            self.reference.registry().to_owned(),
            self.reference.repository().to_owned(),
            format!("{}.sig", digest.replace(':', "-")),
        );
        let manifest = if_found(self.manifest(&tagged).await)?;
        let layers = manifest.iter().flat_map(|(_, parsed)| &parsed.layers);
        for layer in layers.rev().take(MAX_SIGNATURES) {
            let notes = layer.annotations.as_ref();
            if let Some(signature) = notes.and_then(|notes| notes.get(SIGNATURE_NOTE)) {
                let payload = self.blob(layer, MAX_SIGNATURE_BYTES, None).await?;
                signatures.push(Signature::Simple {
                    payload: String::from_utf8_lossy(&payload).into_owned(),
                    signature: signature.clone(),
                });
            }
        }
        Ok(signatures)
    }

    async fn bundles(&self, digest: &str) -> Result<Vec<Signature>> {
        let subject = self.reference.clone_with_digest(digest.to_owned());
        let index = self.client.pull_referrers(&subject, None).await;
        let index = if_found(index.map_err(|error| self.explain(error)))?;
        let referrers = index.into_iter().flat_map(|index| index.manifests);
        let mut bundles = Vec::new();
        for referrer in referrers.rev().take(4 * MAX_SIGNATURES) {
            let reference = self.reference.clone_with_digest(referrer.digest);
            let (_, manifest) = self.manifest(&reference).await?;
            let mut layers = manifest.layers.iter();
            let layer = layers.find(|layer| {
                layer.media_type.starts_with(BUNDLE_TYPE)
                    && layer.size <= MAX_SIGNATURE_BYTES as i64
            });
            if let Some(layer) = layer.filter(|_| bundles.len() < MAX_SIGNATURES) {
                bundles.push(bundle(&self.blob(layer, MAX_SIGNATURE_BYTES, None).await?));
            }
        }
        Ok(bundles)
    }

    /// Returns the manifest's digest.
    pub(crate) async fn push(
        &self,
        wasm: Vec<u8>,
        file_name: &str,
        progress: Progress,
    ) -> Result<String> {
        let (config, manifest) = layout::describe(&wasm, file_name)?;
        let digest = layout::digest_of(&manifest);
        let Self {
            client,
            reference,
            credentials,
        } = self;
        let pushed = async {
            client
                .auth(reference, credentials, RegistryOperation::Push)
                .await?;
            let size = Some(wasm.len() as u64);
            let file_digest = layout::digest_of(&wasm);
            let chunks = chunks(wasm.into(), progress).map(Ok);
            client
                .push_blob_stream(reference, chunks, &file_digest, size)
                .await?;
            client
                .push_blob(reference, config.clone(), &layout::digest_of(&config))
                .await?;
            let kind = HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
            client.push_manifest_raw(reference, manifest, kind).await
        };
        pushed.await.map_err(|error| self.explain(error))?;
        Ok(digest)
    }

    /// Its text, which digests are of, and what that says.
    async fn manifest(&self, reference: &Reference) -> Result<(String, OciImageManifest)> {
        let accepted = [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE];
        let pulled = self
            .client
            .pull_manifest_raw(reference, &self.credentials, &accepted);
        let (bytes, _) = pulled.await.map_err(|error| self.explain(error))?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let parsed = serde_json::from_str(&text)
            .map_err(|_| Failure::invalid("it is not the manifest of one artifact"))?;
        Ok((text, parsed))
    }

    async fn blob(
        &self,
        layer: &OciDescriptor,
        max_bytes: usize,
        progress: Option<&Progress>,
    ) -> Result<Vec<u8>> {
        // By its digest alone: a descriptor can name other addresses to ask.
        let pulled = self
            .client
            .pull_blob_stream(&self.reference, layer.digest.as_str());
        let chunks = pulled.await.map_err(|error| self.explain(error))?.stream;
        let contents = collect(chunks, layer.size.try_into().ok(), max_bytes, progress).await?;
        if layout::digest_of(&contents) != layer.digest {
            return Err(Failure::invalid(
                "the registry sent other bytes than its manifest names",
            ));
        }
        Ok(contents)
    }

    fn explain(&self, error: Error) -> Failure {
        let registry = self.reference.resolve_registry();
        if is_missing(&error) {
            return Failure::not_found(format!("{registry} has no {}", self.reference.whole()));
        }
        if is_refusal(&error) {
            let repository = self.reference.repository();
            let cause = format!("{registry} refuses access to {repository}");
            return Failure::denied(cause).with_fix(format!(
                "check the name, and sign in with `docker login {registry}` or `oras login {registry}`"
            ));
        }
        let problem = match error {
            Error::RequestError(error) => cause(error),
            other => one_line(&shorten(&other.to_string(), 300)),
        };
        Code::Unavailable.because(format!("could not use the registry {registry}: {problem}"))
    }
}

fn is_missing(error: &Error) -> bool {
    match error {
        Error::ImageManifestNotFoundError(_) | Error::ServerError { code: 404, .. } => true,
        Error::RegistryError { envelope, .. } => envelope.errors.iter().any(|error| {
            matches!(
                error.code,
                OciErrorCode::ManifestUnknown | OciErrorCode::NameUnknown | OciErrorCode::NotFound
            )
        }),
        _ => false,
    }
}

fn is_refusal(error: &Error) -> bool {
    match error {
        Error::AuthenticationFailure(_) | Error::UnauthorizedError { .. } => true,
        Error::ServerError { code, .. } => matches!(code, 401 | 403),
        Error::RegistryError { envelope, .. } => envelope.errors.iter().any(|error| {
            matches!(
                error.code,
                OciErrorCode::Denied | OciErrorCode::Unauthorized
            )
        }),
        _ => false,
    }
}

fn chunks(wasm: Bytes, progress: Progress) -> impl futures::Stream<Item = Bytes> {
    let size = wasm.len();
    stream::iter((0..size).step_by(UPLOAD_CHUNK_BYTES)).map(move |start| {
        let end = size.min(start + UPLOAD_CHUNK_BYTES);
        progress(end as u64, Some(size as u64));
        wasm.slice(start..end)
    })
}

fn credentials(registry: &str) -> Result<RegistryAuth> {
    match docker_credential::get_credential(registry) {
        Ok(DockerCredential::UsernamePassword(user, password)) => {
            Ok(RegistryAuth::Basic(user, password))
        }
        // The name that Docker gives a registry beside such a token.
        Ok(DockerCredential::IdentityToken(token)) => {
            Ok(RegistryAuth::Basic("<token>".into(), token))
        }
        Err(NoCredential::CredentialDecodingError) => Err(Failure::invalid(format!(
            "Docker's config.json holds credentials for {registry} that cannot be read; sign in again"
        ))),
        // A helper that has nothing for the registry fails too.
        Err(_) => Ok(RegistryAuth::Anonymous),
    }
}
