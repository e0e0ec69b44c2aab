//! The server's certificate, which is read again when its files change. While they do not fit
//! together, as in the middle of a renewal, the last good pair stays.

use std::path::PathBuf;
use std::sync::Arc;

use arc_swap::ArcSwap;
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::base::failure::{Doing, Failure, Result, blocking};
use crate::base::pem;
use crate::services::http;

#[derive(Debug, Clone)]
pub(crate) struct TlsFiles {
    /// The chain, with the server's own certificate first.
    pub(crate) certificate: PathBuf,
    pub(crate) key: PathBuf,
}

#[derive(Debug)]
pub(super) struct Certificate {
    files: TlsFiles,
    current: ArcSwap<CertifiedKey>,
}

impl TlsFiles {
    fn load(&self) -> Result<CertifiedKey> {
        let key = pem::private_key(&self.key)?;
        let chain = pem::certificates(&self.certificate)?;
        CertifiedKey::from_der(chain, key, &http::crypto()).map_err(|error| {
            Failure::invalid(format!(
                "{} is no usable key of {}: {error}",
                self.key.display(),
                self.certificate.display()
            ))
        })
    }
}

impl Certificate {
    pub(super) fn load(files: TlsFiles) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            current: ArcSwap::from_pointee(files.load()?),
            files,
        }))
    }

    pub(super) async fn reload(self: &Arc<Self>) -> Result<()> {
        let own = self.clone();
        blocking(move || {
            if pem::certificates(&own.files.certificate)? != own.current.load().cert {
                own.current.store(Arc::new(own.files.load()?));
                tracing::info!("the renewed certificate is in use");
            }
            Ok(())
        })
        .await
        .map_err(|failure| failure.with_fix("the last good certificate stays in use"))
    }

    pub(super) fn acceptor(self: &Arc<Self>) -> Result<TlsAcceptor> {
        let builder = rustls::ServerConfig::builder_with_provider(Arc::new(http::crypto()));
        let builder = builder
            .with_safe_default_protocol_versions()
            .doing("set up TLS")?;
        let mut configuration = builder
            .with_no_client_auth()
            .with_cert_resolver(self.clone());
        configuration.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Arc::new(configuration).into())
    }
}

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current.load_full())
    }
}
