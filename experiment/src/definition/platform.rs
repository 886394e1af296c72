//! Where the system under test is deployed.

use std::fmt;

#[derive(Clone, Debug)]
pub enum Platform {
    Local,
    Ssh {
        url: url::Url,
        /// The `ssh` command with its arguments, to which the remote command is appended.
        client: Vec<String>,
    },
    /// An empty context is the current one.
    Kubernetes {
        context: String,
        namespace: String,
    },
}

#[derive(Debug, thiserror::Error)]
#[error(
    "a platform is `local`, `ssh://USER@HOST:PORT` with no password, or `kubernetes://CONTEXT/NAMESPACE`"
)]
pub struct InvalidPlatform;

impl Platform {
    pub const KINDS: [&str; 3] = ["local", "ssh", "kubernetes"];

    /// Parses a platform. `ssh` has extra arguments for the SSH client.
    pub fn parse(text: &str, ssh: &[String]) -> Result<Self, InvalidPlatform> {
        let cluster = text.strip_prefix("kubernetes://").and_then(|rest| rest.rsplit_once('/'));
        match (cluster, url::Url::parse(text)) {
            _ if text == "local" => Ok(Self::Local),
            (Some((context, namespace)), _) if !namespace.is_empty() => {
                Ok(Self::Kubernetes { context: context.into(), namespace: namespace.into() })
            }
            (_, Ok(url))
                if url.scheme() == "ssh"
                    && url.has_host()
                    && url.password().is_none()
                    && url.path().len() <= 1 =>
            {
                // With no terminal it could not ask for a password, and would wait for ever.
                let defaults = [
                    "-T",
                    "-oBatchMode=yes",
                    "-oConnectTimeout=20",
                    "-oServerAliveInterval=15",
                    "--",
                    text,
                ];
                let client = ["ssh".into()]
                    .into_iter()
                    .chain(ssh.iter().cloned())
                    .chain(defaults.map(String::from));
                Ok(Self::Ssh { url, client: client.collect() })
            }
            _ => Err(InvalidPlatform),
        }
    }

    /// Returns the platform's index in [`Self::KINDS`].
    pub fn kind(&self) -> usize {
        match self {
            Self::Local => 0,
            Self::Ssh { .. } => 1,
            Self::Kubernetes { .. } => 2,
        }
    }

    /// Returns the host at which services are reached. `deployment` names what the experiment
    /// creates on the platform.
    pub fn host(&self, deployment: &str) -> String {
        match self {
            Self::Local => "127.0.0.1".into(),
            Self::Ssh { url, .. } => url.host_str().unwrap_or_default().into(),
            Self::Kubernetes { namespace, .. } => format!("{deployment}.{namespace}.svc"),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("local"),
            Self::Ssh { url, .. } => url.fmt(f),
            Self::Kubernetes { context, namespace } => {
                write!(f, "kubernetes://{context}/{namespace}")
            }
        }
    }
}
