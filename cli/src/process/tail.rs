//! The end of a stream that may have no end.

use std::collections::VecDeque;

pub(super) const KEPT_BYTES: usize = 64 << 10;

/// The last 64 KiB of what a command has printed.
#[derive(Default)]
pub struct Tail {
    bytes: VecDeque<u8>,
    /// Whether `bytes` starts in the middle of a line.
    is_cut: bool,
}

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        let excess = self.bytes.len().saturating_sub(KEPT_BYTES);
        if let Some(last_dropped) = self.bytes.drain(..excess).next_back() {
            self.is_cut = last_dropped != b'\n';
        }
    }

    /// What is kept. A first line that lost its beginning is left out, unless it is the only line.
    pub fn text(&self) -> String {
        let bytes = Vec::from(self.bytes.clone());
        let text = String::from_utf8_lossy(&bytes);
        match text.split_once('\n') {
            Some((_, rest)) if self.is_cut && !rest.is_empty() => rest.to_owned(),
            _ => text.into_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{KEPT_BYTES, Tail};

    #[test]
    fn keeps_the_last_whole_lines() {
        let mut tail = Tail::default();
        tail.push(b"first\nsec");
        tail.push(b"ond\n");
        assert_eq!(tail.text(), "first\nsecond\n");
        tail.push("123456789\n".repeat(KEPT_BYTES).as_bytes());
        assert_eq!(tail.text(), "123456789\n".repeat(KEPT_BYTES / 10));
    }

    #[test]
    fn keeps_the_end_of_one_long_line() {
        let mut tail = Tail::default();
        tail.push(("x".repeat(2 * KEPT_BYTES) + "end\n").as_bytes());
        assert_eq!(tail.text(), "x".repeat(KEPT_BYTES - 4) + "end\n");
    }
}
