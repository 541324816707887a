//! [`OtherOutput`]: the lines between two prints of the IR, and what they tell of an error or a crash.

use crate::expression::expression;
use regex::Regex;
use shaderdump_store::analysis::crash_message::crash_messages;
use std::collections::VecDeque;
use std::sync::LazyLock;

/// Of one stretch of output, this much of the start and of the end is kept.
const KEPT_BYTES: usize = 256 << 10;

/// `a.ll:3:1: error: ...`, and the like. A block that is called `error` has more spaces after its colon.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    expression(r"(?m)^(?:[^\s:]+(?::\d+)*: )*(?:fatal )?error(?:\[\w+\]| \d+)?: \S.*")
});
/// What tells of a death that has no message of its own: Mesa's validator, LLVM's signal handler, or a shell.
static DEATH: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"(?m)NIR validation failed.*|(?<stack>Stack dump:$|PLEASE submit a bug report)|Segmentation fault|Bus error|Illegal instruction|Floating point exception|(?:^|\d )(?<word>Aborted|Killed)(?:$| +\(|  )",
    )
});
static STRING: LazyLock<Regex> = LazyLock::new(|| expression(r#""(?:[^"\\]|\\.)*""#));
/// A line of LLVM's stack dump. The innermost pass comes last.
static RUNNING_PASS: LazyLock<Regex> = LazyLock::new(|| {
    expression(r#"(?m)^\d+\.\s+Running pass ['"](.*?)['"] on (?:function ['"]@?(.*)['"])?"#)
});

#[derive(Default)]
pub struct OtherOutput {
    start: Vec<u8>,
    end: VecDeque<u8>,
    /// The bytes between `start` and `end`.
    pub left_out: u64,
    /// The place of the first line.
    pub location: String,
}

/// How a compiler died.
pub struct Crash {
    pub message: String,
    /// The pass and the function that it was in, if its stack dump names them.
    pub pass: Option<(String, Option<String>)>,
}

impl OtherOutput {
    pub fn is_empty(&self) -> bool {
        self.start.is_empty()
    }

    pub fn push(&mut self, line: &[u8]) {
        if self.end.is_empty() && self.start.len() + line.len() < KEPT_BYTES {
            self.start.extend_from_slice(line);
            self.start.push(b'\n');
            return;
        }
        if self.start.is_empty() {
            self.start.push(b'\n');
        }
        self.end.extend(line);
        self.end.push_back(b'\n');
        let excess = self.end.len().saturating_sub(KEPT_BYTES);
        self.end.drain(..excess);
        self.left_out += excess as u64;
    }

    pub fn text(&self) -> String {
        let gap = match self.left_out {
            0 => String::new(),
            bytes => format!("({bytes} bytes are left out here)\n"),
        };
        let (one, two) = self.end.as_slices();
        String::from_utf8_lossy(&[&self.start, gap.as_bytes(), one, two].concat())
            .trim_end()
            .to_owned()
    }
}

pub fn first_error(output: &str) -> Option<&str> {
    ERROR.find(output).map(|found| found.as_str())
}

/// A string in the compiler's output, such as `.asciz "Segmentation fault"`, is no sign of a crash.
pub fn crash_in(output: &str) -> Option<Crash> {
    signs_of_crash(output)?;
    let is_quotation =
        |line: &&str| STRING.find_iter(line).any(|it| signs_of_crash(it.as_str()).is_some());
    signs_of_crash(&String::from_iter(
        output.split_inclusive('\n').filter(|line| !is_quotation(line)),
    ))
}

fn signs_of_crash(output: &str) -> Option<Crash> {
    let death = DEATH.captures(output).map(|found| match found.name("word") {
        _ if found.name("stack").is_some() => "it printed a stack dump".to_owned(),
        word => word.map_or(&found[0], |word| word.as_str()).to_owned(),
    });
    // A panic is often caught.
    let message =
        crash_messages(output).into_iter().find(|it| !it.starts_with("panicked")).or(death)?;
    let running = RUNNING_PASS.captures_iter(output).last();
    let pass = running.map(|it| (it[1].to_owned(), it.get(2).map(|name| name.as_str().to_owned())));
    Some(Crash { message, pass })
}
