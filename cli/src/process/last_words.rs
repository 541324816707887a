//! Keeps what matters of a command's stderr: its end, and each message of a process that aborted.
//!
//! The processes of a build share one stderr, and nothing in it says who wrote which line. So
//! [`LastWords::attribute`] goes by time. A process prints its message after its last write to a
//! `.stage` file, which makes it a candidate for every later message:
//!
//! ```text
//! cc 1 writes   "n > 0"     cc 2 writes   cc 3 writes   "is_ssa"   "n > 0"
//!               is cc 1's                               one is cc 2's, but which?
//! ```
//!
//! A message is given to a process only when each candidate has one and all are the same.

use super::tail::Tail;
use crate::expression::expression;
use regex::Regex;
use shaderdump_store::analysis::crash_message::crash_messages;
use std::sync::LazyLock;
use std::time::SystemTime;

/// A longer line is no crash message.
const MAX_UNSEARCHED_BYTES: usize = 64 << 10;
const MAX_PENDING: usize = 100;
const MAX_MESSAGES: usize = 100_000;
/// What a shell or make prints for a child that died with no message of its own.
const SILENT_DEATHS: [&str; 4] =
    ["Segmentation fault", "Bus error", "Illegal instruction", "Floating point exception"];

/// The same for a child that aborted or was killed. These words have other uses, so their place in the line counts.
static OTHER_DEATH: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"(?m-u)(?:^|: line \d+: +\d+ |\] )(?:Aborted|Killed)(?:\r?$| +\(|  )|terminated by signal \d",
    )
});

#[derive(Default)]
pub(super) struct LastWords {
    pub(super) tail: Tail,
    /// The end of the stream, which may be the start of a message.
    unsearched: Vec<u8>,
    /// Whole lines, with the time at which we read them. They are searched only when that is needed, since
    /// it takes milliseconds to build the expressions, and a launcher has few to spare.
    pending: Vec<(SystemTime, String)>,
    /// The message of each death, if it had one, with the time at which we read it.
    deaths: Vec<(SystemTime, Option<String>)>,
    has_other_death: bool,
}

impl LastWords {
    #[cfg_attr(not(unix), allow(dead_code))]
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.tail.push(bytes);
        self.unsearched.extend(bytes);
        let line_start = |end: usize| {
            self.unsearched[..end].iter().rposition(|byte| *byte == b'\n').map_or(0, |at| at + 1)
        };
        let mut end = line_start(self.unsearched.len());
        // The text of an uncaught exception follows on a line of its own, in another write.
        let last_line = line_start(end.saturating_sub(1));
        if self.unsearched[last_line..end].starts_with(b"terminate called") {
            end = last_line;
        }
        if self.unsearched.len() - end > MAX_UNSEARCHED_BYTES {
            end = self.unsearched.len();
        }
        self.set_aside(end);
    }

    /// Moves the first `count` bytes of `unsearched` to `pending`.
    fn set_aside(&mut self, count: usize) {
        let text = String::from_utf8_lossy(&self.unsearched[..count]).into_owned();
        self.pending.push((SystemTime::now(), text));
        self.unsearched.drain(..count);
        if self.pending.len() > MAX_PENDING {
            self.search();
        }
    }

    /// Looks for deaths in `pending`. Call this before asking for any.
    pub(super) fn search(&mut self) {
        for (time, text) in self.pending.drain(..) {
            if self.deaths.len() < MAX_MESSAGES {
                self.has_other_death |= OTHER_DEATH.is_match(&text);
                // A panic is often caught, and the library saves its message in any case.
                let messages =
                    crash_messages(&text).into_iter().filter(|it| !it.starts_with("panicked"));
                self.deaths.extend(messages.map(|message| (time, Some(message))));
                let silent = SILENT_DEATHS.iter().flat_map(|words| text.matches(words));
                self.deaths.extend(silent.map(|_| (time, None)));
            }
        }
    }

    /// Call this at the end of the stream.
    #[cfg_attr(not(unix), allow(dead_code))]
    pub(super) fn finish(&mut self) {
        self.set_aside(self.unsearched.len());
    }

    pub(super) fn tell_of_a_death(&self) -> bool {
        self.has_other_death || !self.deaths.is_empty()
    }

    /// The last message, unless a death without a message may have come after it. At least `dead_count`
    /// processes died.
    pub(super) fn last_message(&self, dead_count: usize) -> Option<&str> {
        if self.deaths.len() < dead_count {
            return None;
        }
        self.deaths.last()?.1.as_deref()
    }

    /// The message of each process that died, where that can be told. `last_writes` has the time of each
    /// such process's last write, and is sorted.
    pub(super) fn attribute(&self, last_writes: &[SystemTime]) -> Vec<Option<&str>> {
        let mut settled = Vec::new();
        for (at, (time, message)) in self.deaths.iter().enumerate() {
            let candidates = last_writes.partition_point(|write| write <= time);
            if at >= candidates {
                // Some process died outside a compile, and any message may be that one's.
                settled.clear();
                break;
            }
            if at + 1 == candidates {
                let are_same = self.deaths[settled.len()..at].iter().all(|(_, it)| it == message);
                settled.resize(candidates, if are_same { message.as_deref() } else { None });
            }
        }
        settled.resize(last_writes.len(), None);
        settled
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::{Duration, UNIX_EPOCH};

    /// `events` has `w` for a process's last write, `-` for a silent death, and any other for a message.
    fn attributed(events: &str) -> String {
        let (mut words, mut writes) = (LastWords::default(), Vec::new());
        for (second, event) in (0..).zip(events.chars()) {
            let time = UNIX_EPOCH + Duration::from_secs(second);
            match event {
                'w' => writes.push(time),
                '-' => words.deaths.push((time, None)),
                message => words.deaths.push((time, Some(message.to_string()))),
            }
        }
        words.attribute(&writes).into_iter().map(|it| it.unwrap_or("?")).collect()
    }

    #[test]
    fn a_message_goes_only_to_the_one_process_that_can_have_printed_it() {
        for (events, expected) in [
            ("wawb", "ab"),
            ("wwaa", "aa"),
            ("wwabwc", "??c"),
            ("w-wa", "?a"),
            ("wwa", "??"),
            ("wab", "?"),
            ("awb", "?"),
        ] {
            assert_eq!(attributed(events), expected, "{events}");
        }
    }

    #[test]
    fn a_message_may_come_in_pieces() {
        let mut words = LastWords::default();
        for piece in ["terminate called after throwing '", "Bad'\n", "  what():  ", "no type\n"] {
            words.push(piece.as_bytes());
        }
        words.search();
        let expected = "terminate called after throwing 'Bad' what(): no type";
        assert_eq!((words.deaths.len(), words.last_message(1)), (1, Some(expected)));
    }
}
