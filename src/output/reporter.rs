//! Sends notices and text dumps to the user.
//!
//! A notice is one line, such as "dumping to ...". The [`Reporter`] says most notices only once,
//! and passes them to the host's [`Sink`]. Without a sink they go to ODS, the platform's debug
//! output.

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
/// A sink is called on any thread, with no lock held, and may call back into this crate.
pub trait Sink: Send + Sync + 'static {
    /// Takes something that the user should know: where files went, a bad setting, or a limit that
    /// was reached.
    fn notice(&self, text: &str);

    /// Takes one whole text dump, with its heading line.
    fn dump(&self, block: &str);
}

/// Writes to ODS. It is used when the host has set no sink, or when the host's sink fails.
struct DefaultSink;

/// Runs `write` under a lock that all registries share, so that the output of two threads never
/// mixes.
fn one_at_a_time(write: impl FnOnce()) {
    static WRITING: PerProcess<Mutex<()>> = PerProcess::new();
    let _lock = WRITING.get_or_init(|_| Mutex::new(())).lock();
    write();
}

impl Sink for DefaultSink {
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
            DefaultSink.notice(text);
        }
    }

    fn dump(&self, block: &str) {
        if log::log_enabled!(target: "shaderdump", log::Level::Info) {
            log::info!(target: "shaderdump", "{block}");
        } else {
            DefaultSink.dump(block);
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

/// Bounds the number of notices from [`Reporter::detail`], and the memory for their topics.
const MAX_DETAILS: usize = 4096;

/// Sends a registry's notices and text dumps. Every method may run the host's sink, so call none
/// with a lock held.
#[derive(Default)]
pub(crate) struct Reporter {
    /// Sending only takes the read lock, so a forked child can read the sink even if other threads
    /// were sending at the fork.
    sink: RwLock<Option<Arc<dyn Sink>>>,
    /// The hashes of the topics that `once` has had.
    seen_topics: Mutex<BTreeSet<Hash>>,
    /// The hashes of the topics that `detail` has had.
    seen_details: Mutex<BTreeSet<Hash>>,
}

impl Reporter {
    /// A forked child keeps the sink, and says each notice anew.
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
        let is_sent = match sink {
            Some(sink) => sink_call(|| send(&*sink)).is_ok(),
            None => false,
        };
        if !is_sent {
            send(&DefaultSink);
        }
    }

    /// Says `text` unless something was said on `topic` before. Topics are remembered without
    /// limit, so they must come from the code or the settings, and not from the host's names.
    pub(crate) fn once(&self, topic: &str, text: impl FnOnce() -> String) {
        let is_new = self.seen_topics.lock().insert(Hash::of(topic.as_bytes()));
        if is_new {
            self.always(&text());
        }
    }

    /// Like [`once`](Self::once), for a topic that names a shader, a pass or a file. A flood of
    /// these is cut off at `MAX_DETAILS`, which silences no other kind of notice.
    pub(crate) fn detail(&self, topic: &str, text: impl FnOnce() -> String) {
        let topic = Hash::of(topic.as_bytes());
        let mut seen = self.seen_details.lock();
        if seen.contains(&topic) {
            return;
        }
        if seen.len() < MAX_DETAILS {
            seen.insert(topic);
            drop(seen);
            return self.always(&text());
        }
        drop(seen);
        self.once("details", || {
            format!("after {MAX_DETAILS} notices on single shaders and passes, more are left out; choose fewer with SHADERS")
        });
    }

    /// Says `text` unless the same was said before.
    pub(crate) fn notice(&self, text: &str) {
        self.once(text, || text.to_owned());
    }

    /// Says `text` as one line, even if it was said before.
    pub(crate) fn always(&self, text: &str) {
        self.send(|sink| sink.notice(&text::one_line(text)));
    }

    /// Says a notice of several lines.
    pub(crate) fn help(&self, help: &str) {
        self.send(|sink| sink.notice(&text::block(help.trim_end())));
    }

    /// Sends a text dump under its heading, as one block.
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
