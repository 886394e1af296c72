//! The gRPC service between a coordinator and its agents. Internal to Throng: no stable API.
#![doc(hidden)]

mod timeline;

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
pub use timeline::Timeline;
use tokio::io::{AsyncRead, AsyncReadExt};
// The system's monotonic clock, or in a simulation the simulated one.
use tokio::time::Instant;
use tokio_stream::wrappers::ReceiverStream;

tonic::include_proto!("throng.v1");

/// The descriptors of both services, for gRPC reflection.
pub const DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptors.bin"));

pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// Why a worker fell behind, where the target is not to blame.
pub const SLOW_GENERATOR: &str =
    "the generator is the limit, not the target; add threads or agents, or lower the rate";
pub const SLOW_FILES: &str =
    "the files and standard output are not written as fast as items are made";
/// How often each side speaks, and the default silence that it takes for the other's death.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
pub const LEASE: Duration = Duration::from_secs(10);
/// The limit on an agent's message. It exceeds the most that a worker may have to send at once.
pub const MESSAGE_BYTES: usize = 1 << 30;
/// The most in a client's message, such as a submission with its scenario files.
pub const REQUEST_BYTES: usize = 32 << 20;
const CHUNK_BYTES: usize = 256 << 10;
/// HTTP/2's own 64 KiB would stall a stream of batches at every one.
pub const WINDOW_BYTES: u32 = 1 << 20;

/// Gives a worker in the coordinator's own process a channel to use in place of `Deliver`, by its
/// run and its number.
/// Encoding uploads and copying them through a socket costs three times what making them does.
pub type LocalUploads =
    Arc<dyn Fn(&str, u32) -> Option<tokio::sync::mpsc::Sender<Upload>> + Send + Sync>;

/// An abstract Unix socket is written `unix:@name`, since an argument cannot hold its leading NUL.
pub fn socket_url(written: &str) -> String {
    written.replacen("unix:@", "unix:\0", 1)
}

/// This process's monotonic clock, in nanoseconds.
pub fn clock() -> i64 {
    static ZERO: LazyLock<Instant> = LazyLock::new(Instant::now);
    ZERO.elapsed().as_nanos() as i64
}

/// The content of `file`, read as it is taken. An error is the last item.
pub fn chunks(
    mut file: impl AsyncRead + Send + Unpin + 'static,
) -> ReceiverStream<Result<Chunk, tonic::Status>> {
    let (chunks, outgoing) = tokio::sync::mpsc::channel(4);
    tokio::spawn(async move {
        loop {
            let mut content = Vec::with_capacity(CHUNK_BYTES);
            let chunk = match file.read_buf(&mut content).await {
                Ok(0) => break,
                read => read.map(|_| Chunk { content: content.into() }).map_err(Into::into),
            };
            if chunk.is_err() | chunks.send(chunk).await.is_err() {
                break;
            }
        }
    });
    ReceiverStream::new(outgoing)
}

/// Encodes what travels in a field of type `bytes`.
pub fn pack(value: &impl serde::Serialize) -> Bytes {
    postcard::to_stdvec(value).expect("every such structure has a known length").into()
}

#[derive(Debug, thiserror::Error)]
#[error("a message cannot be read: {0}")]
pub struct UnpackError(#[from] postcard::Error);

pub fn unpack<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, UnpackError> {
    Ok(postcard::from_bytes(bytes)?)
}

impl From<to_agent::Message> for ToAgent {
    fn from(message: to_agent::Message) -> Self {
        Self { message: Some(message) }
    }
}

/// Why an agent cannot take part in a run.
#[derive(Debug)]
pub struct Refusal {
    pub cause: String,
    /// The cause is a mistake in the scenario, and not a fault of a target or an agent.
    pub is_bad_input: bool,
}

impl From<String> for Refusal {
    fn from(cause: String) -> Self {
        Self { cause, is_bad_input: false }
    }
}
