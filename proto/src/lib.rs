//! The gRPC service between a coordinator and its agents. Internal to Throng: no stable API.
#![doc(hidden)]

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use bytes::Bytes;

tonic::include_proto!("throng.v1");

pub const RELEASE: &str = env!("CARGO_PKG_VERSION");
/// How often each side speaks, and how long a silence it takes for the other's death.
pub const HEARTBEAT: Duration = Duration::from_secs(1);
pub const LEASE: Duration = Duration::from_secs(10);
/// Above the most that a worker may hold, which it may have to send at once.
pub const MESSAGE_BYTES: usize = 1 << 30;
/// HTTP/2's own 64 KiB would stall a stream of batches at every one.
pub const WINDOW_BYTES: u32 = 1 << 20;

/// Gives a worker in the coordinator's own process the far end of `Deliver`, by run and number.
/// Encoding parcels and copying them through a socket costs three times what making them does.
pub type Hatch = Arc<dyn Fn(&str, u32) -> Option<tokio::sync::mpsc::Sender<Parcel>> + Send + Sync>;

/// An abstract Unix socket is written `unix:@name`, since an argument cannot hold its leading NUL.
pub fn socket_url(written: &str) -> String {
    written.replacen("unix:@", "unix:\0", 1)
}

/// This process's monotonic clock, in nanoseconds.
pub fn clock() -> i64 {
    static ZERO: LazyLock<Instant> = LazyLock::new(Instant::now);
    ZERO.elapsed().as_nanos() as i64
}

/// Encodes what travels in a field of type `bytes`.
pub fn pack(value: &impl serde::Serialize) -> Bytes {
    postcard::to_stdvec(value).expect("every such structure has a known length").into()
}

pub fn unpack<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    postcard::from_bytes(bytes).map_err(|error| format!("a message cannot be read: {error}"))
}

impl From<from_agent::Message> for FromAgent {
    fn from(message: from_agent::Message) -> Self {
        Self { message: Some(message) }
    }
}

impl From<to_agent::Message> for ToAgent {
    fn from(message: to_agent::Message) -> Self {
        Self { message: Some(message) }
    }
}
