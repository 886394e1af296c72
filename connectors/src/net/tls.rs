//! The TLS options of HTTP, NATS, a registry and stores. They go by the names that Kafka's have.

use std::sync::Arc;

use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use crate::TargetError;
use crate::options::Options;

/// Each is PEM. The loader has read the files that `ssl.*.location` name.
pub(crate) struct Tls([Option<String>; 3]);

impl Tls {
    pub fn read(options: &mut Options) -> Self {
        Self(
            ["ssl.ca.pem", "ssl.certificate.pem", "ssl.key.pem"]
                .map(|name| options.text(name).map(String::from)),
        )
    }

    /// For a target whose URL does not say.
    pub fn if_wanted(options: &mut Options) -> Result<Option<Self>, crate::BadTarget> {
        let tls = Self::read(options);
        Ok((options.flag("tls")? || tls.is_given()).then_some(tls))
    }

    pub fn is_given(&self) -> bool {
        self.0.iter().any(Option::is_some)
    }

    /// The authority, and the certificate with its key, in files that only this user may read.
    #[cfg(feature = "mongodb")]
    pub fn as_files(&self) -> std::io::Result<[Option<tempfile::NamedTempFile>; 2]> {
        let file = |parts: &[Option<String>]| {
            let pem = Vec::from_iter(parts.iter().flatten().map(String::as_str)).join("\n");
            let file = (!pem.is_empty()).then(tempfile::NamedTempFile::new).transpose()?;
            file.map(|file| std::fs::write(&file, pem).map(|()| file)).transpose()
        };
        Ok([file(&self.0[..1])?, file(&self.0[1..])?])
    }

    pub fn config(&self) -> Result<ClientConfig, TargetError> {
        self.build().map_err(|cause| {
            TargetError::new(format!("TLS cannot be set up: {cause}"), "check the `ssl.` options")
        })
    }

    fn build(&self) -> Result<ClientConfig, Box<dyn std::error::Error>> {
        let certificates = |pem: &str| {
            CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>()
        };
        let ([authority, chain, key], mut roots) = (&self.0, RootCertStore::empty());
        match authority {
            Some(pem) => certificates(pem)?.into_iter().try_for_each(|root| roots.add(root))?,
            None => drop(
                roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs),
            ),
        }
        #[allow(deprecated, reason = "the other provider makes a cold build minutes longer")]
        let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        match (chain, key) {
            (None, None) => Ok(builder.with_no_client_auth()),
            (Some(chain), Some(key)) => {
                // The parser's own error could quote the key.
                let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
                    .map_err(|_| "the key is not PEM")?;
                Ok(builder.with_client_auth_cert(certificates(chain)?, key)?)
            }
            _ => Err("a certificate and its key go together".into()),
        }
    }
}
