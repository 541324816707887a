//! The `.stage` file, which says what a compile in flight is doing.
//!
//! The file has up to five lines, and then padding:
//!
//! ```text
//! {"format":1,"name":"blur",...}   the compile's RunningRecord
//! dce:2@shade                      the writing thread's innermost open step; empty if there is none
//! after fold:1                     the step that just ended within it, a panic's message, or EXITING
//! ra:1@a<tab>ra:1@b                the steps that are open on other threads
//! opt.c:57                         if line 2 is a pass, where the compiler calls it
//! ```
//!
//! Between two compiles, a file that `fail_reuse_files` keeps starts with [`IDLE_LINE`] instead.

use crate::StepId;
use crate::text::one_line;

/// No compile is under way, and the input beside the file belongs to a compile that has ended.
pub const IDLE_LINE: &str = "idle\n";

/// Starts a detail that names the step that just ended.
pub const AFTER: &str = "after ";

/// The detail once another thread than the compile's has called `exit`.
pub const EXITING: &str = "the process was exiting";

/// The detail while the library writes the files. The host has not yet been given the compile.
pub const STARTING: &str = "starting";

/// A kill can interrupt a write through a memory map at any byte. So while line 1 or the later lines
/// are rewritten in that way, they start with this byte, which no finished line holds.
pub const HALF_WRITTEN: u8 = 0;

/// Stands in for the step if the process was killed while the lines after the record were rewritten.
pub const UNKNOWN_STEP: &str = "(an unknown step)";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StageFile<'a> {
    /// The file was created, and its first line is not whole yet. Nothing is being compiled.
    Unwritten,
    Idle,
    Compiling(StageLines<'a>),
}

/// The lines of the `.stage` file of a compile in flight.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StageLines<'a> {
    /// A [`RunningRecord`](super::records::RunningRecord) as JSON.
    pub record: &'a str,
    /// `parse` or `dce:2@shade`; empty between stages.
    pub stage: &'a str,
    /// What ended last, or a panic's message.
    pub detail: &'a str,
    /// The steps that were open on other threads. A crash is as likely in these as in `stage`.
    pub elsewhere: Vec<&'a str>,
    /// The `file:line` of the call of the pass `stage`, or empty.
    pub location: &'a str,
}

/// What line 3 says.
#[derive(Clone, Copy)]
pub enum Detail<'a> {
    None,
    After(StepId<&'a str>),
    Panic(&'a str),
    Exiting,
}

/// Appends the lines after the record. The caller has put `location` and the names of the steps through
/// [`one_line`], since it meets the same ones again and again.
#[inline]
pub fn write_step(
    text: &mut String,
    stage: Option<StepId<&str>>,
    detail: Detail<'_>,
    elsewhere: &[StepId<&str>],
    location: &str,
) {
    if let Some(stage) = stage {
        write_title(text, stage);
    }
    text.push('\n');
    match detail {
        Detail::None => {}
        Detail::After(step) => {
            text.push_str(AFTER);
            write_title(text, step);
        }
        Detail::Panic(message) => text.push_str(&one_line(message)),
        Detail::Exiting => text.push_str(EXITING),
    }
    for (number, &step) in elsewhere.iter().enumerate() {
        text.push(if number == 0 { '\n' } else { '\t' });
        write_title(text, step);
    }
    if !location.is_empty() {
        text.push_str(if elsewhere.is_empty() { "\n\n" } else { "\n" });
        text.push_str(location);
    }
}

#[inline]
fn write_title(text: &mut String, step: StepId<&str>) {
    let part = step.part.map(one_line);
    StepId { part: part.as_deref(), ..step }.write_title(text);
}

impl<'a> StageFile<'a> {
    pub fn parse(text: &'a str) -> Self {
        let is_half_written = |line: &str| line.as_bytes().first() == Some(&HALF_WRITTEN);
        if !text.contains('\n') {
            return Self::Unwritten;
        }
        let mut lines = text.lines().map(str::trim_end);
        let mut line = || lines.next().unwrap_or_default();
        let record = line();
        // Line 1 is rewritten only before a compile starts, and after it has ended.
        if record == IDLE_LINE.trim_end() || is_half_written(record) {
            return Self::Idle;
        }
        let (stage, detail) = (line(), line());
        if stage.is_empty() && detail == STARTING {
            return Self::Idle;
        }
        if is_half_written(stage) {
            return Self::Compiling(StageLines { record, stage: UNKNOWN_STEP, ..<_>::default() });
        }
        let elsewhere = line().split('\t').filter(|title| !title.is_empty()).collect();
        Self::Compiling(StageLines { record, stage, detail, elsewhere, location: line() })
    }
}
