//! The `.stage` file, which says what a compile in flight is doing.
//!
//! It has up to four lines, and then padding: the record as JSON, the stage or pass that began last
//! and is still open, a detail, and those that are open on other threads, with tabs between them.
//! A file that `fail_reuse_files` keeps between two compiles starts with [`IDLE_LINE`] instead.

use crate::text::one_line;

/// No compile is under way, and the input beside the file is that of one that ended.
pub const IDLE_LINE: &str = "idle\n";

/// The detail of a step whose end will not be written: a crash may also be in what follows it.
pub const OR_AFTER_IT: &str = "or just after it";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StageFile<'a> {
    /// It was created, and its first line is not whole yet. Nothing is being compiled.
    Unwritten,
    Idle,
    Compiling(Progress<'a>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress<'a> {
    /// A [`RunningRecord`](super::records::RunningRecord) as JSON.
    pub record: &'a str,
    /// `parse` or `dce:2@shade`; empty between stages.
    pub stage: &'a str,
    /// What ended last, or a panic's message.
    pub detail: &'a str,
    /// What was open on other threads. A crash may be in any of these just as well.
    pub elsewhere: Vec<&'a str>,
}

/// Appends the lines after the record. Each is one line, whatever the host's names hold.
pub fn write_step(text: &mut String, stage: &str, detail: &[&str], elsewhere: &[&str]) {
    text.extend([&*one_line(stage), "\n"]);
    detail.iter().for_each(|piece| text.push_str(&one_line(piece)));
    for (number, title) in elsewhere.iter().enumerate() {
        text.extend([if number == 0 { "\n" } else { "\t" }, &one_line(title)]);
    }
}

impl<'a> StageFile<'a> {
    pub fn parse(text: &'a str) -> Self {
        if !text.contains('\n') {
            return Self::Unwritten;
        }
        let mut lines = text.lines().map(str::trim_end);
        let mut line = || lines.next().unwrap_or_default();
        let record = line();
        if record == IDLE_LINE.trim_end() {
            return Self::Idle;
        }
        let (stage, detail) = (line(), line());
        let elsewhere = line().split('\t').filter(|title| !title.is_empty()).collect();
        Self::Compiling(Progress { record, stage, detail, elsewhere })
    }
}
