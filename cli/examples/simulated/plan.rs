//! What the simulated compiler is to do. The tests in `cli/tests/cli/simulation` share this file.

use serde::{Deserialize, Serialize};

/// The variable that holds the path of the [`Plan`].
pub const PLAN_VARIABLE: &str = "SIMULATED_PLAN";
/// The line of IR that the checker refuses.
pub const INVALID: &str = "invalid";
/// The file that appears beside the plan once a compile hangs.
pub const HANG_MARKER: &str = "hangs";

/// The places of a compile are numbered in the order in which they are reached. Passes lie between these.
pub const PARSE: u32 = 0;
pub const EMIT: u32 = 9999;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    /// With more than one, a driver starts them in turn.
    pub processes: Vec<Process>,
    /// The driver goes on after a process has died, and its exit code does not tell of that.
    pub hides_deaths: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    pub compiles: Vec<Compile>,
    pub threads: Threads,
    /// The process dies outside any compile, once this many have ended.
    pub death: Option<(usize, Fault)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Threads {
    One,
    /// Each compile, and each part, has a thread of its own.
    Many,
    /// The first compile waits for ever in `parse`, on another thread, while the others run.
    Bystander,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Compile {
    pub name: String,
    pub variant: Option<String>,
    /// One line, whose first word is `name`.
    pub source: String,
    /// The shader's own passes, and then those of each part.
    pub sequences: Vec<Sequence>,
    /// A line that `emit` adds to the code.
    pub epilogue: Option<String>,
    /// The place at which the compile goes wrong, if it gets there.
    pub fault: Option<(u32, Fault)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sequence {
    pub part: Option<String>,
    /// The passes run within a stage.
    pub is_staged: bool,
    pub passes: Vec<Pass>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pass {
    pub place: u32,
    pub name: String,
    /// A line that is added just before the pass, outside it.
    pub edit: Option<String>,
    pub effect: Effect,
    pub report: Report,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    Nothing,
    Add(String),
    Remove(String),
}

/// What a pass says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    Truth,
    Unchanged,
    Changed,
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    Error,
    /// An error just after the step has returned, as from a validator.
    ErrorAfter,
    Panic,
    /// An abort with the message of [`assertion`].
    Assert,
    Segfault,
    Hang,
}

impl Effect {
    pub fn apply(&self, ir: &mut String) {
        match self {
            Self::Nothing => {}
            Self::Add(line) => *ir += &format!("{line}\n"),
            Self::Remove(line) => *ir = ir.replace(&format!("{line}\n"), ""),
        }
    }
}

/// A word for `place`. It has no digits, since those do not count when errors are compared.
fn word_for(place: u32) -> String {
    place.to_string().bytes().map(|digit| char::from(digit - b'0' + b'g')).collect()
}

/// The text of the error or the panic at `place`.
pub fn error(place: u32) -> String {
    format!("trouble {}", word_for(place))
}

pub fn assertion(place: u32) -> String {
    format!("cc.c:7: run: Assertion `{}' failed.", word_for(place))
}
