//! The options of `sip://`.

use std::time::Duration;

use throng_contentmodels::units::{self, MILLISECOND, SECOND};

use crate::BadTarget;

#[derive(Clone, Copy)]
pub struct SipOptions {
    /// The estimate of a round trip that the timers of RFC 3261 count in.
    pub t1: Duration,
    pub ring_timeout: Duration,
    /// Whether RTP may go to another address than the peer's.
    pub media_elsewhere: bool,
}

impl SipOptions {
    pub fn read(options: &[(String, String)]) -> Result<Self, BadTarget> {
        let mut settings = Self {
            t1: Duration::from_millis(500),
            ring_timeout: Duration::from_secs(60),
            media_elsewhere: false,
        };
        for (name, value) in options {
            let bad =
                |hint: &str| BadTarget::new(format!("the option `{name}` is `{value}`"), hint);
            let within = |most| {
                let nanos = units::duration(value).filter(|n| (MILLISECOND..=most).contains(n));
                let hint = format!("write a duration from 1 ms to {}", units::show(most));
                nanos.map(|nanos| Duration::from_nanos(nanos as u64)).ok_or_else(|| bad(&hint))
            };
            match name.as_str() {
                "t1" => settings.t1 = within(4 * SECOND)?,
                "ring_timeout" => settings.ring_timeout = within(3600 * SECOND)?,
                "media_elsewhere" => {
                    settings.media_elsewhere =
                        value.parse().map_err(|_| bad("write `true` or `false`"))?;
                }
                _ => {
                    return Err(BadTarget::new(
                        format!("unknown option `{name}`"),
                        "the options of `sip://` are `t1`, `ring_timeout` and `media_elsewhere`",
                    ));
                }
            }
        }
        Ok(settings)
    }

    /// Timers B and F, and how long an ended call is remembered.
    pub fn timeout(&self) -> Duration {
        64 * self.t1
    }
}
