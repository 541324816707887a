//! The IR after the last passes, kept in memory in case the shader fails.

use super::ir::{Output, Snapshot};
use crate::format::names::dump_file;
use crate::host_call::host_call;
use std::collections::VecDeque;

/// For each shader. A clone's size is unknown, so the count bounds those.
const MAX_BYTES: usize = 64 << 20;
const MAX_ENTRIES: usize = 256;

pub(super) enum Kept {
    Printed(Output),
    Clone(Snapshot),
}

impl Kept {
    fn size(&self) -> usize {
        match self {
            Self::Printed(Ok(bytes)) => bytes.len(),
            _ => 0,
        }
    }

    pub(super) fn print(self) -> Output {
        match self {
            Self::Printed(output) => output,
            Self::Clone(print) => host_call(print).and_then(|output| output),
        }
    }
}

/// Dropping this may run the host's code.
#[derive(Default)]
pub(super) struct History {
    /// With their file names, oldest first.
    pub(super) entries: VecDeque<(String, Kept)>,
    pub(super) dropped: u64,
    bytes: usize,
    pushed: u32,
}

impl History {
    /// Gives back the oldest entries that had to make room.
    pub(super) fn push(&mut self, pass: &str, run: u32, extension: &str, kept: Kept) -> Vec<Kept> {
        self.pushed = self.pushed.saturating_add(1);
        self.bytes += kept.size();
        self.entries
            .push_back((format!("history-{}", dump_file(self.pushed, pass, run, extension)), kept));
        let mut evicted = Vec::new();
        while self.entries.len() > MAX_ENTRIES || (self.bytes > MAX_BYTES && self.entries.len() > 1)
        {
            evicted.extend(self.entries.pop_front().map(|(_, kept)| kept));
            self.bytes -= evicted.last().map_or(0, Kept::size);
            self.dropped += 1;
        }
        evicted
    }
}
