//! Collects what a command prints, in a bounded amount of memory and with no file.
//!
//! A thread reads the command's pipe. It cannot wait for the pipe to close, because a server that the
//! command started, such as a compiler cache, may hold the pipe open for hours. So once the command has
//! ended we write [`END_MARK`] into the pipe ourselves. All that the command printed comes before it.

use super::tail::{KEPT_BYTES, Tail};
use memchr::memmem;
use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::sync::mpsc::{self, Receiver};

const END_MARK: &[u8] = b"\xff\0end of a command that shaderdump ran\0\xfe";
/// The start is kept too, since a compiler's first error is often the one that counts.
const HEAD_BYTES: usize = 16 << 10;
const SHOWN_BYTES: usize = 2048;

pub(super) struct Capture {
    writer: PipeWriter,
    text: Receiver<String>,
}

impl Capture {
    pub(super) fn start() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let (sender, text) = mpsc::channel();
        std::thread::Builder::new().spawn(move || {
            let mut reader = BufReader::with_capacity(KEPT_BYTES, reader);
            _ = sender.send(read_to_mark(&mut reader).text());
            // A process that outlives the command would die if it wrote to a closed pipe.
            _ = io::copy(&mut reader, &mut io::sink());
        })?;
        Ok(Self { writer, text })
    }

    /// A stream for the command to print to.
    pub(super) fn stream(&self) -> io::Result<PipeWriter> {
        self.writer.try_clone()
    }

    /// Returns what was printed so far, without the middle if it is long.
    pub(super) fn finish(mut self) -> io::Result<String> {
        self.writer.write_all(END_MARK)?;
        self.text.recv().map_err(io::Error::other)
    }
}

fn read_to_mark(reader: &mut BufReader<PipeReader>) -> Ends {
    let (mut ends, mut pending) = (Ends::default(), Vec::new());
    loop {
        match reader.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok([]) | Err(_) => break,
            Ok(read) => pending.extend_from_slice(read),
        }
        reader.consume(reader.buffer().len());
        if let Some(mark) = memmem::find(&pending, END_MARK) {
            pending.truncate(mark);
            break;
        }
        // The last bytes may be the start of the mark.
        let undecided = pending.split_off(pending.len().saturating_sub(END_MARK.len()));
        ends.push(&std::mem::replace(&mut pending, undecided));
    }
    ends.push(&pending);
    ends
}

/// The first and the last lines of a stream.
#[derive(Default)]
struct Ends {
    head: Vec<u8>,
    tail: Tail,
    /// How many bytes came after `head`.
    after_head: u64,
}

impl Ends {
    fn push(&mut self, bytes: &[u8]) {
        if self.after_head > 0 {
            return self.push_to_tail(bytes);
        }
        self.head.extend_from_slice(bytes);
        if self.head.len() > HEAD_BYTES {
            let line_end = memchr::memrchr(b'\n', &self.head[..HEAD_BYTES]);
            let rest = self.head.split_off(line_end.map_or(HEAD_BYTES, |at| at + 1));
            self.push_to_tail(&rest);
        }
    }

    fn push_to_tail(&mut self, bytes: &[u8]) {
        self.tail.push(bytes);
        self.after_head += bytes.len() as u64;
    }

    /// The library's notices are left out, because they speak of settings that we chose and the user
    /// did not.
    fn text(&self) -> String {
        let gap = if self.after_head > KEPT_BYTES as u64 { "...\n" } else { "" };
        let text = [&String::from_utf8_lossy(&self.head), gap, &self.tail.text()].concat();
        text.split_inclusive('\n').filter(|line| !line.starts_with("shaderdump: ")).collect()
    }
}

/// As much of the end of a command's `output` as is worth showing.
pub fn last_lines(output: &str) -> &str {
    let is_shown = |at: &usize| output.is_char_boundary(*at);
    let start = (output.len().saturating_sub(SHOWN_BYTES)..).find(is_shown).unwrap_or(0);
    match output[start..].split_once('\n') {
        Some((_, whole_lines)) if start > 0 && !whole_lines.is_empty() => whole_lines,
        _ => &output[start..],
    }
}

#[cfg(test)]
mod tests {
    use super::{Capture, last_lines};
    use std::io::Write;

    fn captured(printed: &str) -> String {
        let capture = Capture::start().unwrap();
        // The stream stays open, as it does in a server that the command left running.
        let mut stream = capture.stream().unwrap();
        stream.write_all(printed.as_bytes()).unwrap();
        capture.finish().unwrap()
    }

    #[test]
    fn output_of_a_usual_length_is_whole() {
        for lines in [0, 1, 10_000] {
            let printed = "é line\n".repeat(lines) + "no line end";
            assert!(captured(&printed) == printed, "{lines}");
        }
    }

    #[test]
    fn long_output_keeps_both_ends() {
        let text = captured(&format!("first\n{}last\n", "again\n".repeat(1 << 20)));
        assert!(text.starts_with("first\n") && text.ends_with("again\nlast\n"));
        assert!(text.len() < 100 << 10 && text.contains("again\n...\nagain\n"));
        assert_eq!(last_lines(&text), "again\n".repeat(340) + "last\n");
    }
}
