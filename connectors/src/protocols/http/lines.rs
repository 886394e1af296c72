//! A blocking client of a server that is posted text and answers in lines, as ClickHouse does.

use std::fmt;
use std::time::Duration;

use super::Web;
use crate::net::tls::Tls;
use crate::options::Options;
use crate::{BadTarget, Fate, TargetError};

const ERROR_BYTES: usize = 2000;

#[derive(Clone)]
pub struct LineServer(Web);

/// Shows the address without its credentials.
impl fmt::Display for LineServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl LineServer {
    pub fn parse(url: &str) -> Result<Self, BadTarget> {
        Web::parse(url).map(Self)
    }

    /// Calls `line` with each line of the answer, until it returns false. The server may be silent
    /// for `idle_timeout` at a time. A status that is no success is [`Fate::Refused`], with its text as the cause.
    pub fn post(
        &self,
        query: &[(&str, &str)],
        body: String,
        idle_timeout: Duration,
        line: &mut (dyn FnMut(&str) -> bool + Send),
    ) -> Result<(), TargetError> {
        let mut url = self.0.url.clone();
        url.query_pairs_mut().extend_pairs(query);
        let silent = |_| TargetError::new("it does not answer", "look in its log");
        let exchange = async {
            let request =
                self.0.client(&Tls::read(&mut Options::new(&[])))?.post(url).body(body).send();
            let mut response = tokio::time::timeout(idle_timeout, request)
                .await
                .map_err(silent)?
                .map_err(|error| self.0.broken(&error))?;
            let status = response.status();
            let mut held = Vec::new();
            while let Some(chunk) = tokio::time::timeout(idle_timeout, response.chunk())
                .await
                .map_err(silent)?
                .map_err(|error| self.0.broken(&error))?
            {
                held.extend_from_slice(&chunk);
                if !status.is_success() {
                    held.truncate(ERROR_BYTES);
                } else if let Some(end) = chunk.iter().rposition(|byte| *byte == b'\n') {
                    let rest = held.split_off(held.len() - chunk.len() + end + 1);
                    if !String::from_utf8_lossy(&std::mem::replace(&mut held, rest))
                        .split_terminator('\n')
                        .all(&mut *line)
                    {
                        break;
                    }
                }
            }
            // A proxy gives these statuses for a server that is down.
            let fate =
                if matches!(status.as_u16(), 502..=504) { Fate::Failed } else { Fate::Refused };
            status.is_success().then_some(()).ok_or_else(|| {
                TargetError::new(
                    format!("{status}: {}", String::from_utf8_lossy(&held).trim()),
                    "look in its log",
                )
                .with(fate)
            })
        };
        // This needs a thread of its own, since the caller may already be on a runtime.
        let called = std::thread::scope(|scope| {
            scope.spawn(|| crate::runtime::runtime()?.block_on(exchange)).join()
        });
        called.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
