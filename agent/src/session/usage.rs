//! What the agent's process uses of its machine, from Linux's `/proc`.

use throng_proto::{Interface, Usage};

/// Holds the totals at the last reading.
pub struct UsageMeter(Usage);

impl UsageMeter {
    pub fn start() -> Option<Self> {
        totals().map(Self)
    }

    /// What has been used since the last reading.
    pub fn read(&mut self) -> Option<Usage> {
        let now = totals()?;
        let before = std::mem::replace(&mut self.0, now.clone());
        let interfaces =
            now.interfaces.into_iter().filter_map(|Interface { name, sent, received }| {
                let before = before.interfaces.iter().find(|interface| interface.name == name)?;
                let (sent, received) =
                    (sent.saturating_sub(before.sent), received.saturating_sub(before.received));
                (sent + received > 0).then_some(Interface { name, sent, received })
            });
        let cpu = now.cpu.saturating_sub(before.cpu);
        Some(Usage { cpu, memory: now.memory, interfaces: interfaces.collect() })
    }
}

#[cfg(target_os = "linux")]
fn totals() -> Option<Usage> {
    let process = procfs::process::Process::myself().ok()?;
    let (stat, devices) = (process.stat().ok()?, process.dev_status().ok()?);
    let interfaces = devices.into_values().map(|device| Interface {
        name: device.name,
        sent: device.sent_bytes,
        received: device.recv_bytes,
    });
    Some(Usage {
        cpu: (stat.utime + stat.stime) * (1_000_000_000 / procfs::ticks_per_second()),
        memory: stat.rss * procfs::page_size(),
        interfaces: interfaces.collect(),
    })
}

#[cfg(not(target_os = "linux"))]
fn totals() -> Option<Usage> {
    None
}
