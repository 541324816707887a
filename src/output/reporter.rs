//! Where notices and ODS dumps go when the host routes them.
//!
//! Says each notice once, and writes text dumps as whole blocks.

use crate::host_call::{host_call, sink_call};
use crate::os::locks::{Mutex, RwLock};
use crate::os::{self, Stream};
use crate::per_process::PerProcess;
use shaderdump_format::hash::Hash;
use shaderdump_format::text;
use std::collections::BTreeSet;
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

/// Bounds the notices, and the memory, for topics that the host's names can multiply.
const MAX_DETAILS: usize = 4096;

/// Every method may run the host's sink: call none with a lock held.
#[derive(Default)]
pub(crate) struct Reporter {
    /// Threads only read this, so a child can too, whatever they were doing at the fork.
    sink: RwLock<Option<Arc<dyn Sink>>>,
    said: Mutex<BTreeSet<Hash>>,
    details_said: Mutex<BTreeSet<Hash>>,
}

impl Reporter {
    pub(crate) fn after_fork(parent: &Self) -> Self {
        let sink = parent.sink.try_read().and_then(|sink| sink.clone());
        Self { sink: RwLock::new(sink), ..Self::default() }
    }

    pub(crate) fn set_sink(&self, sink: Arc<dyn Sink>) {
        let old = self.sink.write().replace(sink);
        _ = host_call(|| drop(old));
    }

    fn send(&self, send: impl Fn(&dyn Sink)) {
        let _error = os::KeptError::new();
        let sink = self.sink.read().clone();
        if sink.is_none_or(|sink| sink_call(|| send(&*sink)).is_err()) {
            send(&Standard);
        }
    }

    /// Says `text` unless something was said on `topic` before. Only the code and the settings may
    /// make topics, so they are few.
    pub(crate) fn once(&self, topic: &str, text: impl FnOnce() -> String) {
        let is_new = self.said.lock().insert(Hash::of(topic.as_bytes()));
        if is_new {
            self.always(&text());
        }
    }

    /// Like [`once`](Self::once), for a topic that names a shader, a pass or a file. A flood of
    /// these is cut off, and silences no other notice.
    pub(crate) fn detail(&self, topic: &str, text: impl FnOnce() -> String) {
        let (topic, mut said) = (Hash::of(topic.as_bytes()), self.details_said.lock());
        if said.contains(&topic) {
            return;
        }
        let has_room = said.len() < MAX_DETAILS && said.insert(topic);
        drop(said);
        if has_room {
            return self.always(&text());
        }
        self.once("details", || {
            format!("after {MAX_DETAILS} notices on single shaders and passes, more are left out; choose fewer with SHADERS")
        });
    }

    /// Says `text` unless the same was said before.
    pub(crate) fn notice(&self, text: &str) {
        self.once(text, || text.to_owned());
    }

    pub(crate) fn always(&self, text: &str) {
        self.send(|sink| sink.notice(&text::one_line(text)));
    }

    /// A notice of several lines.
    pub(crate) fn help(&self, help: &str) {
        self.send(|sink| sink.notice(&text::block(help.trim_end())));
    }

    pub(crate) fn dump(&self, heading: &str, body: &str, to_ods: bool, to_stdout: bool) {
        let end = if body.is_empty() || body.ends_with('\n') { "" } else { "\n" };
        let block = format!("=== {} ===\n{}{end}", text::one_line(heading), text::block(body));
        if to_ods {
            self.send(|sink| sink.dump(&block));
        }
        if to_stdout {
            one_at_a_time(|| os::write_stream(Stream::Stdout, &block));
        }
    }
}
