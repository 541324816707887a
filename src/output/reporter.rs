//! Says each notice once, and writes text dumps as whole blocks.

use super::sink::{Sink, Standard, one_at_a_time};
use crate::host_call::{host_call, sink_call};
use crate::os::locks::{Mutex, RwLock};
use crate::os::{self, Stream};
use shaderdump_format::hash::Hash;
use shaderdump_format::text;
use std::collections::BTreeSet;
use std::sync::Arc;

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
