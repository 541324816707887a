//! What `shaderdump reduce` prints, as text and as JSON.

use crate::commands::rerunning::{explain_silence, write_output};
use crate::process::Interrupt;
use crate::reduce::{FailureTest, InputForm, SpirvVal};
use crate::replay::{Compared, CompileStatus, Deviations, Symptom, TryResult};
use crate::term::{self, BOLD, GREEN, Out, RED, counted, duration, one_line, some_of};
use anyhow::Result;
use serde::Serialize;
use shaderdump_format::spirv;
use shaderdump_format::text::{self, excerpt, units};
use shaderdump_shrink::is_too_large_for_tokens;
use shaderdump_spirv::{Module, UndefinedBehaviour};
use std::fmt;
use std::io::Write;

const SHOWN_PASSES: usize = 12;
pub const RACE_WARNING: &str = "runs of the command get in each other's way, as when it writes to a fixed file, so one runs at a time";
const MATCH_HINT: &str = "If the two are one failure, say what they share with --match.";
const BATCH_HINT: &str = "It may need the other inputs of its command, which `replay` tells. To reduce it then, give the \
    whole command without {}. The compiler must take overrides for that.";

#[derive(Serialize)]
pub struct Size {
    bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lines: Option<usize>,
    /// Whether this is a text that is too large to be reduced by its tokens.
    #[serde(skip)]
    is_too_large: bool,
}

impl Size {
    /// The size of all `files` together. `form` is that of the input among them.
    pub fn of(files: &[&[u8]], form: InputForm) -> Self {
        let is_spirv = !matches!(form, InputForm::Text | InputForm::Bytes);
        let texts = Vec::from_iter(
            files
                .iter()
                .filter(|_| form == InputForm::Text)
                .filter_map(|it| text::decode_lossy(it).ok()),
        );
        Self {
            bytes: files.iter().map(|file| file.len()).sum(),
            instructions: is_spirv
                .then(|| files.iter().map(|it| Module::read(it).instructions.len()).sum()),
            is_too_large: texts.iter().any(|text| is_too_large_for_tokens(text.as_bytes())),
            lines: texts.iter().map(|text| text::lines(text).count()).reduce(|a, b| a + b),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = units::size(self.bytes as u64);
        match (self.instructions, self.lines) {
            (Some(count), _) => write!(f, "{} ({bytes})", counted(count, "instruction")),
            (_, Some(count)) => write!(f, "{} ({bytes})", counted(count, "line")),
            _ => f.write_str(&bytes),
        }
    }
}

/// What a valid SPIR-V result proves.
#[derive(Default, Serialize)]
pub struct Soundness {
    /// The strictest arguments with which `spirv-val` accepts it.
    #[serde(skip_serializing_if = "Option::is_none")]
    valid_with: Option<&'static str>,
    /// The kinds of undefined behaviour that it surely has.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    undefined: Vec<&'static str>,
}

impl Soundness {
    pub fn of(result: &[u8], interrupt: &Interrupt) -> Result<Self> {
        if !spirv::has_magic(result) {
            return Ok(Self::default());
        }
        let Some(validator) = SpirvVal::find(result, interrupt)?.filter(SpirvVal::is_valid) else {
            return Ok(Self::default());
        };
        Ok(Self {
            valid_with: Some(validator.rules()),
            undefined: UndefinedBehaviour::of(result).certain(),
        })
    }
}

/// What is left of the build of a stock compiler.
#[derive(Serialize)]
pub struct ReducedBuild {
    pub files: Vec<String>,
    pub arguments: Vec<String>,
    /// The names that `files` include or import, and that are not among them.
    pub not_found: Vec<String>,
    /// What the compiler says of its version.
    pub version: Option<String>,
    /// The path of `reproduce.sh`. `None` if the result is a file, and no folder.
    pub script: Option<String>,
}

#[derive(Serialize)]
pub struct Reduced {
    pub file: String,
    pub form: InputForm,
    /// `None` under `--test`.
    pub symptom: Option<String>,
    /// What the result has in common with the original. Empty under `--test`.
    pub compared: Vec<Compared>,
    pub before: Size,
    pub after: Size,
    #[serde(flatten)]
    pub soundness: Soundness,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<ReducedBuild>,
    /// The run of a pass in which the result fails.
    pub failing_pass: Option<String>,
    /// How many optional passes run on the result, not counting one that fails.
    pub optional_passes: usize,
    pub needed_passes: Vec<String>,
    /// How many more passes still run, which no try has skipped.
    pub untried_passes: usize,
    /// The command that shows the failure on the result.
    pub command: String,
}

#[derive(Serialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum ReduceOutcome {
    Reduced(Box<Reduced>),
    NotReproduced {
        was: Option<String>,
        now: String,
        /// What the command printed, if nothing else says what happened.
        output: Option<String>,
        /// Whether the library wrote nothing at all.
        #[serde(skip)]
        has_no_record: bool,
        /// What to try next.
        #[serde(skip)]
        hint: Option<&'static str>,
    },
}

impl ReduceOutcome {
    /// For an input that does not fail as it `was` saved.
    pub fn not_reproduced(result: TryResult, was: Option<Symptom>, is_of_batch: bool) -> Self {
        let has_no_record = result.status == CompileStatus::NoRecord;
        let is_same_stage = match (&was, result.symptoms.first()) {
            (Some(was), Some(now)) => was.is_of_same_kind_and_stage(now),
            _ => false,
        };
        let may_need_batch = is_of_batch && result.status == CompileStatus::Compiled;
        Self::NotReproduced {
            was: was.map(|symptom| format!("it {symptom}")),
            now: result.describe(),
            output: has_no_record.then_some(result.output),
            has_no_record,
            hint: is_same_stage.then_some(MATCH_HINT).or(may_need_batch.then_some(BATCH_HINT)),
        }
    }

    /// For a build that a stock compiler does not fail on, or not as it `was` saved.
    pub fn not_shown_by_stock(result: TryResult, was: Option<Symptom>, has_checker: bool) -> Self {
        let (now, hint) = match (result.symptoms.is_empty(), has_checker) {
            (true, true) => (
                "it compiles, and the checker accepts the output".to_owned(),
                "The checker must exit with an error while the fault is there.",
            ),
            (true, false) => (
                "the command exits with 0".to_owned(),
                "If the code that it writes is wrong, give --check with a command that refuses that code.",
            ),
            (false, _) if was.is_none() => {
                (result.describe(), "--match fits nothing that it prints.")
            }
            (false, _) => (result.describe(), MATCH_HINT),
        };
        let was = was.map(|symptom| format!("it {symptom}"));
        Self::NotReproduced { was, now, output: None, has_no_record: false, hint: Some(hint) }
    }

    /// For an input that the user's `--test` does not accept.
    pub fn rejected_by_script(TryResult { ending, output, .. }: TryResult) -> Self {
        Self::NotReproduced {
            was: None,
            now: format!("the test {ending} on it, and must exit with 0 while the fault is there"),
            output: Some(output),
            has_no_record: false,
            hint: None,
        }
    }
}

/// The result for one failure.
#[derive(Serialize)]
pub struct Reduction {
    pub name: String,
    pub variant: Option<String>,
    #[serde(flatten)]
    pub outcome: ReduceOutcome,
    pub runs: u64,
    pub ns: u64,
}

/// Says what the first runs showed, before the long work. The failure showed in `failed` of `runs`.
pub fn announce(test: &FailureTest<'_>, failed: usize, runs: usize, deviations: &Deviations) {
    let (name, symptom) = (excerpt(&test.case.name), test.symptom());
    match symptom {
        Some(symptom) if test.case.stock.is_some() && !symptom.is_of_checker() => {
            term::note(one_line(&format!("on {name}, the compiler {symptom}")))
        }
        Some(symptom) => term::note(one_line(&format!("{name} {symptom}"))),
        None => term::note(one_line(&format!("the test accepts {name}"))),
    }
    match &test.site {
        Some(Ok(site)) => term::note(one_line(&format!("it crashes in {}", site.site))),
        Some(Err(reason)) => {
            term::warn(format_args!("the place of the crash is not known, since {reason}"))
        }
        None => {}
    }
    if failed < runs {
        let chances = counted(test.chances as usize, "run");
        term::warn(format_args!(
            "the failure is flaky: it showed in {failed} of {runs} runs, so each try gets up to {chances}"
        ));
    }
    if symptom.is_some_and(Symptom::is_hang) {
        let timeout = humantime::format_duration(test.timeout);
        term::note(format_args!(
            "each try that hangs takes the time-out of {timeout}; --timeout changes that"
        ));
    }
    if let Some(text) = deviations.describe() {
        term::warn(text);
    }
}

pub fn write(out: &mut Out, Reduction { name, outcome, runs, ns, .. }: &Reduction) -> Result<()> {
    let (name, runs) = (excerpt(name), counted(*runs as usize, "run"));
    let name = one_line(&name);
    match outcome {
        ReduceOutcome::Reduced(reduced) => {
            let Reduced { file, before, after, .. } = &**reduced;
            let (file, time) = (one_line(file), duration(*ns));
            writeln!(
                out,
                "{GREEN}Reduced{GREEN:#} {name} from {before} to {after}, in {runs} and {time}: {BOLD}{file}{BOLD:#}"
            )?;
            write_reduced(out, reduced)
        }
        ReduceOutcome::NotReproduced { was, now, output, has_no_record, hint } => {
            writeln!(out, "{RED}The failure of {name} did not reproduce{RED:#} in {runs}.")?;
            if let Some(was) = was {
                writeln!(out, "  was: {}", one_line(was))?;
            }
            writeln!(out, "  now: {}", one_line(now))?;
            match output.as_deref() {
                Some(output) if *has_no_record => {
                    explain_silence(out, output)?;
                    writeln!(
                        out,
                        "For a compiler that is not instrumented, give the shader's own file."
                    )?;
                }
                Some(output) => write_output(out, output)?,
                None => {}
            }
            if let Some(hint) = hint {
                writeln!(out, "{hint}")?;
            }
            Ok(())
        }
    }
}

fn write_reduced(out: &mut Out, reduced: &Reduced) -> Result<()> {
    match reduced.form {
        _ if reduced.after.bytes == 0 => writeln!(out, "It fails even on an empty input.")?,
        InputForm::ValidSpirv => {
            let command = format!("spirv-val {}", reduced.soundness.valid_with.unwrap_or_default());
            writeln!(out, "{} accepts it.", command.trim_end())?;
        }
        InputForm::InvalidSpirv => writeln!(
            out,
            "spirv-val rejects the original, so the result need not be valid either."
        )?,
        InputForm::UncheckedSpirv => {
            writeln!(out, "There is no spirv-val on the PATH, so the result may be invalid.")?
        }
        InputForm::Text | InputForm::Bytes => {}
    }
    if !reduced.soundness.undefined.is_empty() {
        writeln!(out, "It has undefined behaviour: {}.", reduced.soundness.undefined.join(", "))?;
    }
    if reduced.after.is_too_large {
        writeln!(
            out,
            "No other large stretch could go, and only a text under 4 MiB and a million tokens is reduced further."
        )?;
    } else if reduced.after.bytes >= reduced.before.bytes && reduced.symptom.is_some() {
        writeln!(
            out,
            "It got no smaller. If the error changes with every edit, say what stays of it with --match."
        )?;
    }
    if let Some(weakness) = Compared::weakness(&reduced.compared) {
        writeln!(out, "It may be another failure than the original's: {weakness}.")?;
    }
    let mut needed = match &reduced.needed_passes[..] {
        [] => "none".to_owned(),
        needed => one_line(&some_of(needed, SHOWN_PASSES)).into_owned(),
    };
    if reduced.untried_passes > 0 {
        needed += &format!(", apart from {} that could not be tried", reduced.untried_passes);
    }
    match (&reduced.failing_pass, reduced.optional_passes) {
        (_, 0) => {}
        (Some(pass), of) => {
            let of = counted(of, "other optional pass");
            writeln!(out, "It fails in {}. Of {of}, it needs {needed}.", one_line(pass))?;
        }
        (None, of) => writeln!(out, "Of {}, it needs {needed}.", counted(of, "optional pass"))?,
    }
    let mut how = "To reproduce it:".to_owned();
    if let Some(ReducedBuild { files, not_found, version, script, .. }) = &reduced.build {
        if files.len() > 1 {
            writeln!(
                out,
                "It needs {}: {}",
                counted(files.len(), "file"),
                one_line(&some_of(files, SHOWN_PASSES))
            )?;
        }
        if !not_found.is_empty() {
            writeln!(
                out,
                "It still asks for {}, which the result lacks.",
                one_line(&some_of(not_found, SHOWN_PASSES))
            )?;
        }
        if let Some(version) = version {
            writeln!(out, "The compiler's version: {}", one_line(version))?;
        }
        if let Some(script) = script {
            how = format!("To reproduce it, run {}, or in its folder:", one_line(script));
        }
    }
    Ok(writeln!(out, "{how}\n  {}", one_line(&reduced.command))?)
}
