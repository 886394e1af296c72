//! The flags that say how to reach a coordinator, and which credentials to present to it.

use std::path::{Path, PathBuf};

use throng_agent::{ConnectionError, CoordinatorChannel, Credentials, Dialer};
use throng_proto::control_client::ControlClient;

use crate::error::CommandError;

pub type Client = ControlClient<CoordinatorChannel>;

/// What a coordinator and those who dial it have alike.
#[derive(clap::Args)]
#[command(next_help_heading = "Security")]
pub struct Identity {
    /// A file that holds the token [default: the variable THRONG_TOKEN]
    #[arg(long, value_name = "FILE", env = "THRONG_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// This side's own certificate chain, as PEM
    #[arg(long, value_name = "FILE", env = "THRONG_TLS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert, as PEM
    #[arg(long, value_name = "FILE", env = "THRONG_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Go beyond this machine without TLS or a token
    #[arg(long, env = "THRONG_INSECURE", value_parser = clap::builder::BoolishValueParser::new())]
    insecure: bool,
}

#[derive(clap::Args)]
pub struct Access {
    #[command(flatten)]
    identity: Identity,
    /// The authority that signed the coordinator's certificate, as PEM [default: the system's]
    #[arg(long, value_name = "FILE", env = "THRONG_TLS_CA", help_heading = "Security")]
    tls_ca: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Remote {
    /// The coordinator's URL
    #[arg(
        long,
        value_name = "URL",
        env = "THRONG_COORDINATOR",
        default_value = "http://127.0.0.1:7070"
    )]
    coordinator: String,
    #[command(flatten)]
    access: Access,
}

pub fn read(path: &Path) -> Result<Vec<u8>, CommandError> {
    std::fs::read(path).map_err(|error| {
        CommandError::bad_input(format!("cannot read `{}`: {error}", path.display()))
    })
}

impl Identity {
    pub fn credentials(&self) -> Result<Credentials, CommandError> {
        let token = match &self.token_file {
            Some(file) => Some(String::from_utf8_lossy(&read(file)?).into_owned()),
            None => std::env::var("THRONG_TOKEN").ok(),
        };
        let token = token.map(|token| token.trim_start_matches('\u{feff}').trim().to_owned());
        if token.as_ref().is_some_and(|token| {
            token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic())
        }) {
            return Err(CommandError::bad_input("the token is empty, or is not one word of ASCII"));
        }
        let files = self.tls_cert.as_ref().zip(self.tls_key.as_ref());
        let certificate_and_key = files
            .map(|(chain, key)| Ok::<_, CommandError>((read(chain)?, read(key)?)))
            .transpose()?;
        Ok(Credentials { token, authority: None, certificate_and_key, insecure: self.insecure })
    }
}

impl Access {
    pub fn dialer(&self, url: &str) -> Result<Dialer, CommandError> {
        let authority = self.tls_ca.as_deref().map(read).transpose()?;
        Dialer::new(url, &Credentials { authority, ..self.identity.credentials()? })
            .map_err(CommandError::bad_input)
    }

    pub async fn client(&self, url: &str) -> Result<Client, CommandError> {
        let client = ControlClient::new(self.dialer(url)?.dial().await?);
        Ok(client.max_decoding_message_size(throng_proto::REQUEST_BYTES))
    }
}

impl Remote {
    pub async fn client(&self) -> Result<Client, CommandError> {
        self.access.client(&self.coordinator).await
    }
}

impl From<ConnectionError> for CommandError {
    fn from(error: ConnectionError) -> Self {
        match error.is_refusal {
            // A diagnostic from the coordinator's loader is ready to print.
            true if error.cause.starts_with("error") => Self::BadInput(error.cause),
            true => Self::bad_input(error),
            false => Self::broken(error),
        }
    }
}

impl From<tonic::Status> for CommandError {
    fn from(status: tonic::Status) -> Self {
        ConnectionError::from(status).into()
    }
}
