//! Where notices and ODS dumps go when the host routes them.

use crate::os;
use crate::os::locks::Mutex;
use crate::per_process::PerProcess;
use std::sync::Arc;

/// Takes a registry's notices and ODS dumps, in place of stderr and the debug output.
///
/// It is called on any thread, with no lock held, and may call back into this crate.
pub trait Sink: Send + Sync + 'static {
    /// Something the user should know: where files went, a bad setting, a limit that bit.
    fn notice(&self, text: &str);

    /// One whole text dump, with its heading line.
    fn dump(&self, block: &str);
}

/// The sink when the host has set none.
pub(super) struct Standard;

/// One lock for all registries, so that their blocks do not mix either.
pub(super) fn one_at_a_time(write: impl FnOnce()) {
    static TURN: PerProcess<Mutex<()>> = PerProcess::new();
    let _turn = TURN.get_or_init(|_| Mutex::new(())).lock();
    write();
}

impl Sink for Standard {
    fn notice(&self, text: &str) {
        // On Android and in Windows GUI programs, stderr alone leads nowhere.
        one_at_a_time(|| os::write_debug_output(&format!("shaderdump: {text}\n")));
    }

    fn dump(&self, block: &str) {
        one_at_a_time(|| os::write_debug_output(block));
    }
}

/// Sends notices to [`log`] as warnings and dumps as info, with the target `shaderdump`.
///
/// What the logger would drop goes to its usual place instead, so nothing is lost.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogSink;

impl Sink for LogSink {
    fn notice(&self, text: &str) {
        if log::log_enabled!(target: "shaderdump", log::Level::Warn) {
            log::warn!(target: "shaderdump", "{text}");
        } else {
            Standard.notice(text);
        }
    }

    fn dump(&self, block: &str) {
        if log::log_enabled!(target: "shaderdump", log::Level::Info) {
            log::info!(target: "shaderdump", "{block}");
        } else {
            Standard.dump(block);
        }
    }
}

/// Keeps notices and dumps for a test to read. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct MemorySink {
    notices: Arc<Mutex<Vec<String>>>,
    dumps: Arc<Mutex<Vec<String>>>,
}

impl MemorySink {
    /// The notices so far, oldest first.
    pub fn notices(&self) -> Vec<String> {
        self.notices.lock().clone()
    }

    /// The dumps so far, oldest first.
    pub fn dumps(&self) -> Vec<String> {
        self.dumps.lock().clone()
    }
}

impl Sink for MemorySink {
    fn notice(&self, text: &str) {
        self.notices.lock().push(text.to_owned());
    }

    fn dump(&self, block: &str) {
        self.dumps.lock().push(block.to_owned());
    }
}
