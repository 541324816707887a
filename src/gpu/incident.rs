//! One GPU crash, which a driver's dump and the application's report of a loss may both tell of.

use crate::os;
use crate::os::locks::Mutex;
use once_cell::race::OnceBox;
use shaderdump_format::crash::CrashRecord;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// How long after a crash a dump, a loss or debug information still belongs to it.
const FRESH_NS: u64 = 60_000_000_000;

/// The two ways to hear of a crash. Each crash has at most one of each.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Witness {
    Dump,
    Loss,
}

pub(super) struct Incident {
    /// Counts the crashes of one tracker, from 1.
    pub(super) number: u32,
    pub(super) folder: OnceBox<Option<PathBuf>>,
    pub(super) record: Mutex<CrashRecord>,
    began_ns: u64,
    has_heard: [AtomicBool; 2],
}

impl Incident {
    pub(super) fn begin(number: u32, witness: Witness, record: CrashRecord) -> Self {
        Self {
            number,
            folder: OnceBox::new(),
            record: Mutex::new(record),
            began_ns: os::now_ns(),
            has_heard: [Witness::Dump, Witness::Loss].map(|each| AtomicBool::new(each == witness)),
        }
    }

    pub(super) fn is_fresh(&self) -> bool {
        os::now_ns().saturating_sub(self.began_ns) < FRESH_NS
    }

    /// Takes `witness` as news of this crash, unless it is too late or one of its kind came before.
    pub(super) fn admits(&self, witness: Witness) -> bool {
        self.is_fresh() && !self.has_heard[witness as usize].swap(true, Relaxed)
    }

    #[cfg(feature = "aftermath")]
    pub(super) fn has_heard(&self, witness: Witness) -> bool {
        self.has_heard[witness as usize].load(Relaxed)
    }
}
