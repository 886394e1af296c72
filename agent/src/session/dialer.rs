//! How an agent or a client reaches a coordinator, and what it shows there.

use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use throng_proto::{WINDOW_BYTES, socket_url};
use tokio_rustls::rustls;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Request, Status};

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection on which nothing is heard is tested this often, and given up if that fails.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

/// Certificates and keys are PEM.
#[derive(Clone, Default)]
pub struct Credentials {
    pub token: Option<String>,
    /// Trusted in the place of the system's authorities.
    pub authority: Option<Vec<u8>>,
    pub certificate_and_key: Option<(Vec<u8>, Vec<u8>)>,
    /// Allows a connection beyond this machine without TLS.
    pub insecure: bool,
}

pub type Connecting =
    Pin<Box<dyn Future<Output = Result<Channel, tonic::transport::Error>> + Send>>;
pub type CoordinatorChannel = InterceptedService<Channel, Bearer>;

#[derive(Clone)]
pub struct Dialer {
    /// A simulation puts its own network here.
    pub connect: Arc<dyn Fn() -> Connecting + Send + Sync>,
    bearer: Bearer,
}

#[derive(Clone)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl tonic::service::Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        self.0.clone().map(|value| request.metadata_mut().insert("authorization", value));
        Ok(request)
    }
}

/// A failure to talk to the coordinator.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct ConnectionError {
    pub cause: String,
    /// One side has refused the other, and will again.
    pub is_refusal: bool,
}

/// Why a URL and credentials cannot be used to reach a coordinator.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DialerError {
    #[error("the coordinator's URL is malformed; write it like https://HOST:7070")]
    MalformedUrl,
    #[error("TLS cannot be set up: {0}")]
    Tls(String),
    #[error("certificates need an https:// URL")]
    CertificatesWithoutTls,
    #[error("`{0}` is beyond this machine: use https://, or pass `--insecure`")]
    RemoteWithoutTls(String),
    #[error("the token has a character that a header cannot hold")]
    InvalidToken,
}

impl Dialer {
    pub fn new(url: &str, credentials: &Credentials) -> Result<Self, DialerError> {
        let Credentials { token, authority, certificate_and_key, insecure } = credentials;
        let wants_tls = authority.is_some() || certificate_and_key.is_some();
        let url = match url.to_ascii_lowercase() {
            _ if url.starts_with("unix:") => socket_url(url),
            url if url.contains("://") => url,
            url => format!("http{}://{url}", if wants_tls { "s" } else { "" }),
        };
        let mut endpoint =
            Endpoint::from_shared(url.clone()).map_err(|_| DialerError::MalformedUrl)?;
        let host = endpoint.uri().host().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let is_here = throng_connectors::is_loopback(&host);
        match url.split(':').next().filter(|_| !url.contains('@')) {
            Some("https") => {
                let mut tls = match authority {
                    Some(pem) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(pem)),
                    None => ClientTlsConfig::new().with_native_roots(),
                };
                if let Some((certificate, key)) = certificate_and_key {
                    tls = tls.identity(Identity::from_pem(certificate, key));
                }
                let unusable = |error| DialerError::Tls(root_cause(&error));
                endpoint = endpoint.tls_config(tls.domain_name(host)).map_err(unusable)?;
            }
            Some("http") if wants_tls => return Err(DialerError::CertificatesWithoutTls),
            Some("http") if !is_here && !insecure => {
                return Err(DialerError::RemoteWithoutTls(host));
            }
            Some("http" | "unix") => {}
            _ => return Err(DialerError::MalformedUrl),
        }
        let endpoint = endpoint
            .http2_keep_alive_interval(KEEP_ALIVE)
            .keep_alive_timeout(KEEP_ALIVE)
            .initial_stream_window_size(WINDOW_BYTES);
        let header = token.as_ref().map(|token| format!("Bearer {token}").parse()).transpose();
        let mut header: Option<AsciiMetadataValue> =
            header.map_err(|_| DialerError::InvalidToken)?;
        header.iter_mut().for_each(|value| value.set_sensitive(true));
        let connect = move || -> Connecting {
            let endpoint = endpoint.clone();
            Box::pin(async move { endpoint.connect().await })
        };
        Ok(Self { connect: Arc::new(connect), bearer: Bearer(header) })
    }

    pub async fn dial(&self) -> Result<CoordinatorChannel, ConnectionError> {
        match tokio::time::timeout(CONNECT_TIMEOUT, (self.connect)()).await {
            Ok(Ok(channel)) => Ok(InterceptedService::new(channel, self.bearer.clone())),
            Ok(Err(error)) => Err(ConnectionError::broken("cannot reach the coordinator", &error)),
            Err(_) => Err(ConnectionError::passing("the coordinator does not answer")),
        }
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| {
        // An I/O error skips the error that it wraps.
        let wrapped = error.downcast_ref::<std::io::Error>().and_then(|io| io.get_ref());
        wrapped.map(|inner| inner as _).or_else(|| (*error).source())
    })
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

impl ConnectionError {
    pub fn passing(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_refusal: false }
    }

    fn broken(what: &str, error: &(dyn Error + 'static)) -> Self {
        // In TLS 1.3 a client's certificate is refused after the handshake, and HTTP/2 may pass
        // on only the words of that.
        let is_refusal = causes(error).any(|cause| cause.is::<rustls::Error>())
            || root_cause(error).starts_with("received fatal alert");
        let hint = if is_refusal { "; check `--tls-ca`, `--tls-cert` and the URL" } else { "" };
        Self { cause: format!("{what}: {}{hint}", root_cause(error)), is_refusal }
    }
}

impl From<Status> for ConnectionError {
    fn from(status: Status) -> Self {
        if status.source().is_some() {
            return Self::broken("the connection to the coordinator broke", &status);
        }
        let passes = [
            Code::AlreadyExists,
            Code::Unavailable,
            Code::Cancelled,
            Code::Unknown,
            Code::Internal,
        ];
        Self { cause: status.message().into(), is_refusal: !passes.contains(&status.code()) }
    }
}
