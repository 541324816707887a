//! The trait [`Compiler`], which is what a try runs, with the [`Try`] that goes in and the
//! [`TryResult`] that comes out.
//!
//! `replay` and `reduce` know a compiler only through this trait. A new kind of compiler needs an
//! implementation, and an arm in `RerunOptions::compiler` that chooses it from the arguments.

use super::batch::Batch;
use super::case::{OverrideKey, TestCase};
use super::settings::Deviations;
use super::symptom::{Symptom, SymptomMatcher};
use crate::process::{
    CommandLine, CrashSite, Debugger, Ending, Environment, Interrupt, PassSelector, ScratchDir,
};
use crate::term::{counted, some_of};
use anyhow::Result;
use shaderdump_format::arguments::ArgumentChanges;
use shaderdump_format::hash::Hash;
use shaderdump_spirv::with_empty_entry_points;
use shaderdump_store::Shader;
use shaderdump_store::analysis::crash_message::crash_messages;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// How long a try may take while nothing is known of how long the input needs.
pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

const SHOWN_DIFFERENCES: usize = 8;

/// Something that can compile a [`TestCase`] in a child process, and say what happened.
///
/// Tries run on several threads at once, so each must keep its files to itself.
pub trait Compiler: Sync {
    /// Takes from a saved failure all that this compiler needs to compile the shader again.
    fn load(&self, failure: &Shader) -> Result<TestCase>;

    /// Like [`load`](Self::load), for `reduce`. If the failure has several files of code, this
    /// chooses which one becomes the input that shrinks.
    fn load_to_reduce(&self, failure: &Shader) -> Result<TestCase> {
        self.load(failure)
    }

    /// Makes a case of a shader's own file, which was never saved as a failure.
    fn load_file(&self, path: &Path) -> Result<TestCase>;

    fn input_route(&self) -> InputRoute;

    /// Whether a try may have [`Try::batch`].
    fn takes_several_inputs(&self) -> bool {
        false
    }

    /// Whether an invalid module must keep the first error of `spirv-val` while it shrinks. That is not needed
    /// for a compiler whose own error keeps the search on the same bug.
    fn needs_same_invalidity(&self) -> bool {
        false
    }

    /// Returns the command that compiles `file` as the input of `case`, after writing the case's
    /// `companions` beside `file`. `reduce` prints this command as the reproducer.
    fn prepare_command(&self, case: &TestCase, file: &Path) -> Result<CommandLine>;

    /// Writes the files of a try into `scratch`, and returns what to run.
    fn prepare_try(
        &self,
        request: Try<'_>,
        scratch: &ScratchDir,
    ) -> Result<(CommandLine, Environment)>;

    /// Makes one try. A compile that fails, crashes or hangs is an `Ok` result. `Err` means that the
    /// try could not be made, or that `interrupt` cut it short.
    fn run(&self, request: Try<'_>, interrupt: &Interrupt) -> Result<TryResult>;
}

/// How an input gets to a compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputRoute {
    /// The command is given the path of a copy.
    File,
    /// The command is an application, and the input replaces one of its shaders by `OVERRIDE_PATH`.
    Override,
}

/// One run of a compiler on one input.
#[derive(Clone, Copy)]
pub struct Try<'a> {
    pub case: &'a TestCase,
    /// The input of `case`, or another in its place.
    pub input: &'a [u8],
    /// Passes to skip, beside those that the settings of `case` skip.
    pub skip: &'a [PassSelector],
    /// The name of the input's copy. `None` stands for [`TestCase::file_name`].
    pub file_name: Option<&'a OsStr>,
    /// What the command is to compile in one process, `input` among it.
    pub batch: Option<&'a Batch>,
    pub timeout: Duration,
}

impl<'a> Try<'a> {
    pub fn as_saved(case: &'a TestCase, timeout: Duration) -> Self {
        Self { case, input: &case.input, skip: &[], file_name: None, batch: None, timeout }
    }
}

/// How far a try got with its input. This matters where the try shows no symptom.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CompileStatus {
    /// The input's compile is on record, from its start to a good end.
    Compiled,
    /// The input's compile began, and did not come to a good end.
    Unfinished,
    /// The input was compiled, but only in other variants than the one that failed.
    OtherVariants,
    /// A shader of the input's name was compiled, from other bytes.
    OtherBytes,
    /// `count` shaders were compiled, and the input that went in by `route` was not among them.
    OtherShaders { count: usize, route: InputRoute },
    /// Nothing is on record, and the cause is not known.
    NoRecord,
    /// The compiler never got to the input. The text says why.
    NotStarted(String),
}

#[derive(Clone)]
pub struct BatchMember {
    pub file_name: String,
    pub hash: Hash,
    /// See [`Shader::other_shaders`].
    pub other_shaders: Option<Hash>,
    /// Whether this is the input of the try.
    pub is_input: bool,
    /// How it ended, unless it compiled.
    pub error: Option<String>,
}

/// What happened in a [`Try`].
#[derive(Clone)]
pub struct TryResult {
    pub ending: Ending,
    pub took: Duration,
    /// How much of that time the input's own compile took, or all of it if no record says.
    pub compile_time: Duration,
    /// The end of what the command printed.
    pub output: String,
    pub status: CompileStatus,
    /// How the input's compiles went wrong. Empty if none did.
    pub symptoms: Vec<Symptom>,
    /// An error that the compiler reported apart from `symptoms`, with its ids masked. A driver
    /// refuses all manner of modules with one code, and only its message tells those apart.
    pub diagnostic: Option<String>,
    /// The optional passes that ran on the input and did not fail, in order.
    pub passes: Vec<PassSelector>,
    /// How the settings in force differed from those of the case.
    pub deviations: Deviations,
    /// How the compiler's arguments differed from the recorded ones.
    pub arguments: ArgumentChanges,
    /// The names of the attachments that differed from the saved ones.
    pub other_attachments: Vec<String>,
    /// Anything else that differed from the saved compile, such as the device.
    pub caveats: Vec<String>,
    /// The shaders of the input's process in the order in which they began, unless that lacked some of [`Try::batch`].
    pub together: Vec<BatchMember>,
    /// The command is a whole one, and has read other files than those that the case was checked against.
    pub is_elsewhere: bool,
    /// Whether the compiler took the input from an override.
    pub took_override: bool,
    /// Whether another shader did not compile, which may be the cause of `ending`.
    pub others_failed: bool,
    /// Whether another shader was being compiled when the process ended.
    pub others_in_flight: bool,
    /// The prefix of the compiler's own variables, if a record tells it.
    pub prefix: Option<String>,
    /// What a stock compiler wrote to its output file, if a checker was to judge that.
    pub code: Option<Vec<u8>>,
}

impl TryResult {
    /// A result of which nothing else is known.
    pub(super) fn new(
        ending: Ending,
        took: Duration,
        output: String,
        status: CompileStatus,
    ) -> Self {
        Self {
            ending,
            took,
            compile_time: took,
            output,
            status,
            symptoms: Vec::new(),
            diagnostic: None,
            passes: Vec::new(),
            deviations: Deviations::default(),
            arguments: ArgumentChanges::default(),
            other_attachments: Vec::new(),
            caveats: Vec::new(),
            together: Vec::new(),
            is_elsewhere: false,
            took_override: false,
            others_failed: false,
            others_in_flight: false,
            prefix: None,
            code: None,
        }
    }

    /// The first of `symptoms` that `matcher` takes for `expected`.
    pub fn find_symptom(
        &self,
        expected: Option<&Symptom>,
        matcher: &SymptomMatcher,
    ) -> Option<&Symptom> {
        self.symptoms.iter().find(|seen| matcher.matches(expected, seen))
    }

    /// The hash of each shader of `together`, with the sum of the hashes of those before it.
    pub(super) fn sums_of_hashes(&self) -> impl Iterator<Item = (Hash, Hash)> {
        self.together.iter().filter_map(|member| Some((member.hash, member.other_shaders?)))
    }

    fn found_the_shader(&self) -> bool {
        use CompileStatus::{Compiled, OtherVariants, Unfinished};
        !self.symptoms.is_empty() || matches!(self.status, Compiled | Unfinished | OtherVariants)
    }

    /// Says how the try differed from the saved compile. `None` if nothing is known to differ.
    pub(super) fn difference(&self) -> Option<String> {
        if let Some(of_settings) = self.deviations.describe() {
            Some(of_settings)
        } else if !self.caveats.is_empty() {
            Some(format!("not as it was saved: {}", self.caveats.join("; ")))
        } else {
            self.difference_of_arguments()
        }
    }

    /// The part of [`Self::difference`] that `--any-arguments` accepts.
    pub(super) fn difference_of_arguments(&self) -> Option<String> {
        let ArgumentChanges { missing, added, swapped, unrecorded, .. } = &self.arguments;
        let listed = |all: &[String]| some_of(all, SHOWN_DIFFERENCES);
        if !missing.is_empty() {
            Some(format!("the command lacks {}, which the failure had", listed(missing)))
        } else if !added.is_empty() {
            Some(format!("the command adds {}, which may avoid the fault", listed(added)))
        } else if let Some([first, second]) = swapped {
            Some(format!("the failure had {first} before {second}, and not after it"))
        } else if !unrecorded.is_empty() {
            Some(format!("the failure does not record what {} held", listed(unrecorded)))
        } else if !self.other_attachments.is_empty() {
            let names = listed(&self.other_attachments);
            Some(format!("what the compiler attaches is not as saved in {names}"))
        } else {
            None
        }
    }

    /// Says what happened, as a sentence about the shader.
    pub fn describe(&self) -> String {
        let outcome = match self.symptoms.first() {
            Some(symptom) => self.describe_symptom(symptom),
            None => self.describe_status(),
        };
        match self.difference() {
            Some(difference) => format!("{outcome}, but {difference}"),
            None => outcome,
        }
    }

    pub(super) fn describe_symptom(&self, symptom: &Symptom) -> String {
        if symptom.is_crash_or_hang() && self.others_in_flight {
            format!("it {symptom}, though another shader that was being compiled may be the cause")
        } else {
            format!("it {symptom}")
        }
    }

    pub(super) fn describe_status(&self) -> String {
        let ending = self.ending;
        match &self.status {
            CompileStatus::Compiled if ending.is_good() => "it compiles".to_owned(),
            CompileStatus::Compiled => format!("it compiles, and then the command {ending}"),
            CompileStatus::Unfinished => {
                format!("its compile has no end, and the command {ending}")
            }
            CompileStatus::OtherVariants => {
                "the command compiles only other variants of it".to_owned()
            }
            CompileStatus::OtherBytes => {
                "the command compiles a shader of that name, but not these bytes".to_owned()
            }
            CompileStatus::OtherShaders { count, route } => {
                let others = counted(*count, "other shader");
                let hint = match route {
                    InputRoute::File => "",
                    InputRoute::Override => {
                        "; if it has changed since, the compiler must take overrides"
                    }
                };
                format!("the command {ending} after {others}, without this one{hint}")
            }
            CompileStatus::NoRecord => {
                format!("the command {ending}, with no sign that it compiled it")
            }
            CompileStatus::NotStarted(cause) => cause.clone(),
        }
    }
}

/// Makes tries with one [`Compiler`], and counts them. While a `Runner` lives, Ctrl-C ends the tries
/// under way and makes them return the error `Interrupted`.
pub struct Runner {
    compiler: Box<dyn Compiler>,
    interrupt: Interrupt,
    runs: AtomicU64,
}

impl Runner {
    pub fn new(compiler: Box<dyn Compiler>) -> Result<Self> {
        Ok(Self { compiler, interrupt: Interrupt::catch()?, runs: AtomicU64::new(0) })
    }

    pub fn compiler(&self) -> &dyn Compiler {
        &*self.compiler
    }

    pub fn interrupt(&self) -> &Interrupt {
        &self.interrupt
    }

    /// How many tries have been made.
    pub fn runs(&self) -> u64 {
        self.runs.load(Relaxed)
    }

    pub fn run(&self, request: Try<'_>) -> Result<TryResult> {
        let result = self.compiler.run(request, &self.interrupt)?;
        self.runs.fetch_add(1, Relaxed);
        Ok(result)
    }

    /// Makes a try under `debugger`. Returns `None` if no crash was seen.
    pub fn crash_site(&self, request: Try<'_>, debugger: &Debugger) -> Result<Option<CrashSite>> {
        let scratch = ScratchDir::new()?;
        let (command, environment) = self.compiler.prepare_try(request, &scratch)?;
        self.runs.fetch_add(1, Relaxed);
        debugger.crash_site(&command, &environment, request.timeout, &self.interrupt)
    }

    /// Whether the crash or hang in `result` is that of another shader. If one was being compiled, this
    /// finds out whether the command ends in the same way with an empty input.
    pub fn dies_without_input(
        &self,
        case: &TestCase,
        result: &TryResult,
        timeout: Duration,
    ) -> Result<bool> {
        let can_replace_input = !case.input.is_empty()
            && (self.compiler.input_route() == InputRoute::File || result.took_override);
        let is_in_doubt = result.others_in_flight
            && !result.symptoms.is_empty()
            && result.symptoms.iter().all(Symptom::is_crash_or_hang);
        if !is_in_doubt || !can_replace_input {
            return Ok(false);
        }
        let input = &with_empty_entry_points(&case.input).unwrap_or_default();
        let empty = self.run(Try { input, ..Try::as_saved(case, timeout) })?;
        // An empty input may well fail an assert of its own.
        Ok(empty.others_in_flight
            && empty.ending == result.ending
            && crash_messages(&empty.output) == crash_messages(&result.output))
    }

    /// Tries `case` as it was saved. If the result shows that `case` needs adjusting, this adjusts it
    /// and tries again: the compiler may have a prefix of its own, and an application may no longer
    /// have a shader with the saved hash.
    pub fn first_try(&self, case: &mut TestCase, timeout: Duration) -> Result<TryResult> {
        let mut result = self.run(Try::as_saved(case, timeout))?;
        if let Some(prefix) = &result.prefix
            && case.settings.adopt_prefix(prefix)
        {
            result = self.run(Try::as_saved(case, timeout))?;
        }
        if self.compiler.input_route() == InputRoute::Override
            && case.override_key != OverrideKey::Name
            && !result.found_the_shader()
        {
            case.override_key = OverrideKey::Name;
            result = self.run(Try::as_saved(case, timeout))?;
        }
        Ok(result)
    }
}
