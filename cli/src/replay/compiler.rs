//! What became of an input in one run of the command.

use super::case::{OverrideKey, TestCase};
use super::settings::Deviations;
use super::symptom::{Symptom, SymptomMatcher};
use crate::process::Ending;
use crate::process::PassSelector;
use crate::term::counted;
use shaderdump_format::hash::Hash;
use shaderdump_format::index::Outcome;
use shaderdump_format::pipeline::{CAVEAT, DRIVER_SAYS};
use shaderdump_store::analysis::groups::NUMBER;
use shaderdump_store::{Run, Shader, Status};
use std::collections::BTreeSet;
use std::time::Duration;

/// What there is to show for an input that did not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trace {
    /// The index has its compile, from the start to a good end.
    Compiled,
    /// Its compile has no end, and left no files that say where it stopped.
    Unfinished,
    /// Only other variants of it were compiled.
    OtherVariants,
    /// A shader of its name was compiled, with another input.
    Namesake,
    /// This many shaders were compiled, and it was not among them.
    OtherShaders(usize),
    /// The library wrote nothing at all.
    Silence,
}

pub struct Attempt {
    pub ending: Ending,
    pub took: Duration,
    /// Empty if it did not fail.
    pub symptoms: Vec<Symptom>,
    pub trace: Trace,
    /// The compiler took the input as an override.
    pub took_override: bool,
    /// Another shader did not compile, which may be why the command ended as it did.
    pub others_failed: bool,
    /// Another shader was being compiled when the process ended.
    others_cut_short: bool,
    /// The optional passes that ran to their end without failing, in order.
    pub passes: Vec<PassSelector>,
    pub deviations: Deviations,
    /// The compiler's own prefix, if anything that it wrote tells.
    pub(super) prefix: Option<String>,
    is_a_file: bool,
    /// The command was `shaderdump-pipeline`, whose output has a known form.
    is_a_pipeline: bool,
    /// The end of what the command printed.
    pub output: String,
}

/// All that one run of the command left.
pub(super) struct Remains {
    pub(super) ending: Ending,
    pub(super) took: Duration,
    /// The input went in as a file, and not as an override.
    pub(super) is_a_file: bool,
    pub(super) runs: Vec<Run>,
    /// Saved failures, and compiles that did not end.
    pub(super) kept: Vec<Shader>,
    pub(super) output: String,
}

/// The compiles of `input` among `all`, and the trace that they are if they ended well.
fn compiles_of<'a>(
    all: &[&'a Shader],
    specimen: &TestCase,
    input: &[u8],
    is_a_file: bool,
) -> (Vec<&'a Shader>, Trace) {
    let has = |shader: &Shader, input: &[u8]| {
        shader.hash == Hash::of_shader(input, shader.variant.as_deref())
    };
    let is_its = |shader: &Shader| match shader.has_overridden_input() {
        true => specimen.aim == OverrideKey::Hash(shader.hash) || shader.name == specimen.name,
        false => has(shader, input),
    };
    // A compiler may trim or expand a file before it begins the shader.
    let is_namesake = |shader: &Shader| {
        is_a_file && specimen.could_be_called(&shader.name) && !has(shader, &specimen.input)
    };
    let is_variant =
        |shader: &Shader| specimen.symptom.is_none() || shader.variant == specimen.variant;
    let own = Vec::from_iter(all.iter().copied().filter(|shader| is_its(shader)));
    let namesakes = Vec::from_iter(all.iter().copied().filter(|shader| is_namesake(shader)));
    let in_variant =
        |found: &[&'a Shader]| Vec::from_iter(found.iter().copied().filter(|it| is_variant(it)));
    let mut passing = [
        (in_variant(&own), Trace::Compiled),
        (own, Trace::OtherVariants),
        (in_variant(&namesakes), Trace::Namesake),
        (namesakes, Trace::Namesake),
    ]
    .into_iter();
    passing.find(|(found, _)| !found.is_empty()).unwrap_or_else(|| {
        let others =
            BTreeSet::from_iter(all.iter().map(|shader| (&shader.name, shader.hash))).len();
        (Vec::new(), if others == 0 { Trace::Silence } else { Trace::OtherShaders(others) })
    })
}

fn symptoms_of(shader: &Shader, ending: Ending) -> impl Iterator<Item = Symptom> {
    // Which of several parts fails first is up to their threads.
    let of_parts = shader.later_errors.iter().filter(|later| later.step.part.is_some());
    let errors = shader.failure.as_deref().into_iter().chain(of_parts).map(Symptom::of_error);
    errors.chain(shader.in_flight().map(|compile| Symptom::of_stop(compile, Some(ending))))
}

fn prefix_of(shader: &Shader) -> Option<&String> {
    let saved = shader.saved().map(|saved| &saved.record.prefix);
    saved.or(shader.in_flight().map(|compile| &compile.record.prefix))
}

impl Attempt {
    pub(super) fn read(remains: Remains, specimen: &TestCase, input: &[u8]) -> Self {
        let Remains { ending, took, is_a_file, runs, kept, output } = remains;
        let all = Vec::from_iter(kept.iter().chain(runs.iter().flat_map(|run| &run.shaders)));
        let (ours, trace) = compiles_of(&all, specimen, input, is_a_file);
        let is_ours = |shader: &Shader| ours.iter().any(|ours| std::ptr::eq(*ours, shader));
        let has_ended_well = |shader: &&Shader| shader.status == Status::Ok;
        let ran = ours.iter().flat_map(|shader| shader.passes()).filter(|pass| {
            pass.optional && !matches!(pass.outcome, Some(Outcome::Skipped | Outcome::Failed))
        });
        let mut seen = BTreeSet::new();
        let run = runs.iter().find(|run| run.shaders.iter().any(is_ours));
        let of_runs = runs.iter().map(|run| &run.files.record.prefix);
        Self {
            ending,
            took,
            symptoms: ours.iter().flat_map(|shader| symptoms_of(shader, ending)).collect(),
            trace: if ours.iter().all(has_ended_well) { trace } else { Trace::Unfinished },
            took_override: ours.iter().any(|shader| shader.has_overridden_input()),
            others_failed: all.iter().any(|shader| !has_ended_well(shader) && !is_ours(shader)),
            others_cut_short: kept
                .iter()
                .any(|shader| shader.in_flight().is_some() && !is_ours(shader)),
            passes: ran.map(PassSelector::of).filter(|pass| seen.insert(pass.clone())).collect(),
            deviations: run
                .map(|run| specimen.recipe.deviations(&run.files.record.settings))
                .unwrap_or_default(),
            prefix: of_runs.chain(kept.iter().filter_map(prefix_of)).next().cloned(),
            is_a_file,
            is_a_pipeline: specimen.pipeline.is_some(),
            output,
        }
    }

    fn said(&self, start: &'static str) -> impl Iterator<Item = &str> {
        self.output
            .lines()
            .filter_map(move |line| line.strip_prefix(start))
            .filter(|_| self.is_a_pipeline)
    }

    /// How the pipeline that was built differs from the saved one.
    pub fn caveats(&self) -> Vec<&str> {
        self.said(CAVEAT).collect()
    }

    /// The driver's own first error, without its numbers.
    pub fn driver_says(&self) -> Option<String> {
        self.said(DRIVER_SAYS).next().map(|error| NUMBER.replace_all(error, "0").into_owned())
    }

    /// The library wrote nothing, and the cause is not known.
    pub fn is_unexplained(&self) -> bool {
        self.trace == Trace::Silence && !self.is_a_pipeline
    }

    /// The symptom that is like the one expected.
    pub fn shows(&self, expected: Option<&Symptom>, likeness: &SymptomMatcher) -> Option<&Symptom> {
        self.symptoms.iter().find(|seen| likeness.holds(expected, seen))
    }

    pub fn found_the_shader(&self) -> bool {
        !self.symptoms.is_empty()
            || !matches!(self.trace, Trace::OtherShaders(_) | Trace::Silence | Trace::Namesake)
    }

    /// What happened, as a sentence about the shader, with how its settings were off.
    pub fn words(&self) -> String {
        let (outcome, caveats) = (self.outcome(), self.caveats());
        self.deviations
            .words()
            .or_else(|| {
                (!caveats.is_empty())
                    .then(|| format!("not as it was saved: {}", caveats.join("; ")))
            })
            .map(|deviations| format!("{outcome}, but {deviations}"))
            .unwrap_or(outcome)
    }

    fn outcome(&self) -> String {
        if let Some(symptom) = self.symptoms.first() {
            let is_shared = self.others_cut_short && matches!(symptom, Symptom::Stop { .. });
            let doubt = if is_shared {
                ", though another shader that was being compiled may be the cause"
            } else {
                ""
            };
            return format!("it {symptom}{doubt}");
        }
        let ending = self.ending;
        match self.trace {
            Trace::Compiled if ending.is_good() => "it compiles".to_owned(),
            Trace::Compiled => format!("it compiles, and then the command {ending}"),
            Trace::Unfinished => format!("its compile has no end, and the command {ending}"),
            Trace::OtherVariants => "the command compiles only other variants of it".to_owned(),
            Trace::Namesake => {
                "the command compiles a shader of that name, but not these bytes".to_owned()
            }
            Trace::OtherShaders(count) => {
                let hint = if self.is_a_file {
                    ""
                } else {
                    "; if it has changed since, the compiler must take overrides"
                };
                format!(
                    "the command {ending} after {}, without this one{hint}",
                    counted(count, "other shader")
                )
            }
            Trace::Silence if self.is_a_pipeline => match self.output.lines().last() {
                Some(cause) if ending == Ending::Exit(2) => cause.to_owned(),
                _ => format!("the driver {ending} before it was given the pipeline"),
            },
            Trace::Silence => format!("the command {ending}, with no sign that it compiled it"),
        }
    }
}
