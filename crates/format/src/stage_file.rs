//! The `.stage` file, which says what a compile in flight is doing.
//!
//! The file has up to four lines, and then padding:
//!
//! ```text
//! {"format":1,"name":"blur",...}   the compile's RunningRecord
//! optimize                         the writing thread's innermost open step; empty if there is none
//! after dce:2                      the step that just ended, a panic's message, or OR_AFTER_IT
//! ra:1@a<tab>ra:1@b                the steps that are open on other threads
//! ```
//!
//! Between two compiles, a file that `fail_reuse_files` keeps starts with [`IDLE_LINE`] instead.

use crate::text::one_line;

/// No compile is under way, and the input beside the file belongs to a compile that has ended.
pub const IDLE_LINE: &str = "idle\n";

/// The detail of a step whose end will not be written: a crash may also be in what follows it.
pub const OR_AFTER_IT: &str = "or just after it";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StageFile<'a> {
    /// The file was created, and its first line is not whole yet. Nothing is being compiled.
    Unwritten,
    Idle,
    Compiling(StageLines<'a>),
}

/// The lines of the `.stage` file of a compile in flight.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StageLines<'a> {
    /// A [`RunningRecord`](super::records::RunningRecord) as JSON.
    pub record: &'a str,
    /// `parse` or `dce:2@shade`; empty between stages.
    pub stage: &'a str,
    /// What ended last, or a panic's message.
    pub detail: &'a str,
    /// The steps that were open on other threads. A crash is as likely in these as in `stage`.
    pub elsewhere: Vec<&'a str>,
}

/// Appends the lines after the record. Each is one line, whatever the host's names hold.
pub fn write_step(text: &mut String, stage: &str, detail: &[&str], elsewhere: &[&str]) {
    text.extend([&*one_line(stage), "\n"]);
    for piece in detail {
        text.push_str(&one_line(piece));
    }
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
        Self::Compiling(StageLines { record, stage, detail, elsewhere })
    }
}
