//! [`FailureTest`], which says whether an input still fails as the original does, and the first runs
//! from which that test is made.

use super::site::SiteTest;
use super::validity::SpirvVal;
use crate::process::{
    Ending, Environment, PassSelector, SHARED_PREFIX, ScratchDir, Script, last_lines, map_parallel,
};
use crate::replay::{
    Compared, CompileStatus, DEFAULT_TIMEOUT, Deviations, InputRoute, Runner, Symptom,
    SymptomMatcher, TestCase, Try, TryResult,
};
use crate::stock::{Build, is_about_a_missing_file};
use anyhow::{Result, bail, ensure};
use regex::Regex;
use shaderdump_format::spirv;
use shaderdump_spirv::UndefinedBehaviour;
use std::ffi::OsStr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// Unless the user sets a time-out, a candidate gets this many times what the original took.
const MAX_SLOWDOWN: u32 = 10;
const MIN_TIMEOUT: Duration = Duration::from_secs(3);

const FIRST_RUNS: usize = 4;
/// Before a failure is called gone or flaky, the original gets this many runs in all.
pub(super) const RUNS_IN_DOUBT: usize = 10;
/// For a flaky failure, each candidate gets enough runs that at most this share of the candidates
/// which have the bug is missed, up to [`MAX_CHANCES`] runs.
const MISSED_SHARE: f64 = 0.05;
const MAX_CHANCES: f64 = 12.0;
/// A result gets this many times the runs of a candidate, since a miss would undo all the work.
const CONFIRMATION_FACTOR: u32 = 4;

/// What the user asked for.
pub struct ReduceOptions {
    /// Whether the command is the user's `--test` script, and not a compiler.
    pub is_script: bool,
    /// The user's `--match`.
    pub pattern: Option<Regex>,
    pub timeout: Option<Duration>,
    pub jobs: usize,
    /// The user's `--valid`.
    pub front_end: Option<Script>,
    pub allows_undefined: bool,
}

/// What a try must show to count as the failure.
enum Criterion {
    /// The compile goes wrong as `expected`, or in any way if that is `None`.
    Symptom { expected: Option<Symptom>, matcher: Box<SymptomMatcher> },
    /// The user's script exits with 0.
    Script,
}

impl Criterion {
    /// `skip` are the passes that were skipped in the try.
    fn find_symptom<'r>(
        &self,
        result: &'r TryResult,
        skip: &[PassSelector],
    ) -> Option<&'r Symptom> {
        let Self::Symptom { expected, matcher } = self else { return None };
        // An error that remains without the pass that it came after has to come after another one.
        if let Some(expected) = expected
            && skip.iter().any(|pass| Some(&*pass.name) == expected.after())
        {
            let is_same =
                |seen: &&Symptom| matcher.matches(Some(&expected.moved_after(seen)), seen);
            return result.symptoms.iter().find(is_same);
        }
        result.find_symptom(expected.as_ref(), matcher)
    }

    fn is_met_by(&self, result: &TryResult, skip: &[PassSelector]) -> bool {
        match self {
            Self::Symptom { .. } => self.find_symptom(result, skip).is_some(),
            Self::Script => result.ending.is_good(),
        }
    }

    /// Expects from here on the first matching symptom in `results`. A symptom that we saw is more
    /// exact than a saved one, which may lack the signal and the message.
    fn narrow_to_seen(&mut self, results: &[TryResult]) {
        if let Some(seen) = results.iter().find_map(|result| self.find_symptom(result, &[]))
            && let Self::Symptom { expected, matcher } = self
        {
            *expected = Some(seen.clone());
            matcher.make_exact();
        }
    }
}

pub struct FailureTest<'a> {
    pub runner: &'a Runner,
    pub case: TestCase,
    criterion: Criterion,
    /// The [`TryResult::diagnostic`] that a try must have too, if the original always had the same.
    diagnostic: Option<String>,
    /// For a crash with no message: the test of its place, or else why there is none.
    pub site: Option<Result<SiteTest, String>>,
    /// What a candidate has in common with the original. Empty under `--test`.
    pub compared: Vec<Compared>,
    pub timeout: Duration,
    /// How many runs an input gets in which to fail. More than one if the failure is flaky.
    pub chances: u32,
    pub jobs: usize,
    pub allows_undefined: bool,
    front_end: Option<Script>,
    /// If source text is compiled to SPIR-V for a checker, what that SPIR-V is held to. `None` if the
    /// original's is invalid.
    code_rules: Option<(Option<SpirvVal<'a>>, UndefinedBehaviour)>,
    /// Some input has compiled with no symptom. Until then, the test may be one that cannot pass.
    has_seen_success: AtomicBool,
}

impl FailureTest<'_> {
    /// The symptom that every candidate must show. `None` under `--test`.
    pub fn symptom(&self) -> Option<&Symptom> {
        match &self.criterion {
            Criterion::Symptom { expected, .. } => expected.as_ref(),
            Criterion::Script => None,
        }
    }

    /// Compiles `input` without the passes `skip`. Returns the first try that shows the failure.
    pub(super) fn failing_try(
        &self,
        input: &[u8],
        skip: &[PassSelector],
    ) -> Result<Option<TryResult>> {
        self.first_failing(Try { input, skip, ..self.original() }, self.chances)
    }

    /// Whether `build` fails, in place of the build of a stock compiler's case.
    pub fn fails_as(&self, build: &Build) -> Result<bool> {
        let case = self.case.with_build(build.clone(), build.input());
        Ok(self.first_failing(Try::as_saved(&case, self.timeout), self.chances)?.is_some())
    }

    pub fn has_seen_success(&self) -> bool {
        self.has_seen_success.load(Relaxed)
    }

    /// Like [`failing_try`](Self::failing_try), for an input that has failed before. Call it while no
    /// other try runs.
    pub fn confirm(&self, input: &[u8], skip: &[PassSelector]) -> Result<Option<TryResult>> {
        let chances = self.chances * CONFIRMATION_FACTOR;
        self.first_failing(Try { input, skip, ..self.original() }, chances)
    }

    /// Whether `input` also fails in a file called `name`. A compiler may go by a file's name or
    /// extension, and so may a settings file.
    pub fn fails_in_file(&self, input: &[u8], skip: &[PassSelector], name: &OsStr) -> Result<bool> {
        let request = Try { input, skip, file_name: Some(name), ..self.original() };
        Ok(self.first_failing(request, self.chances * CONFIRMATION_FACTOR)?.is_some())
    }

    /// The run of a pass in which `result` shows the failure.
    pub(super) fn failing_pass(&self, result: &TryResult, skip: &[PassSelector]) -> Option<String> {
        self.criterion.find_symptom(result, skip)?.pass().map(str::to_owned)
    }

    fn original(&self) -> Try<'_> {
        Try::as_saved(&self.case, self.timeout)
    }

    fn first_failing(&self, request: Try<'_>, chances: u32) -> Result<Option<TryResult>> {
        for _ in 0..chances {
            let result = self.runner.run(request)?;
            if result.status == CompileStatus::Compiled && result.symptoms.is_empty() {
                self.has_seen_success.store(true, Relaxed);
            }
            let has_diagnostic = self.diagnostic.is_none() || self.diagnostic == result.diagnostic;
            if !self.criterion.is_met_by(&result, request.skip) || !has_diagnostic {
                continue;
            }
            if !self.is_sound(&result)? || self.front_end_error(request)?.is_some() {
                return Ok(None);
            }
            if let Some(Ok(site)) = &self.site
                && !site.accepts(self.runner, request, chances)?
            {
                return Ok(None);
            }
            return Ok(Some(result));
        }
        Ok(None)
    }

    /// Whether the code in `result` is as valid and as defined as that of the original. A checker that runs
    /// any other code may refuse it for no fault of the compiler.
    fn is_sound(&self, result: &TryResult) -> Result<bool> {
        let (Some((validator, undefined)), Some(code)) = (&self.code_rules, &result.code) else {
            return Ok(true);
        };
        let is_defined = self.allows_undefined || UndefinedBehaviour::of(code).is_within(undefined);
        Ok(is_defined && validator.as_ref().map_or(Ok(true), |it| it.accepts(code))?)
    }

    /// How the user's `--valid` refuses the input of `request`, if it does.
    fn front_end_error(&self, request: Try<'_>) -> Result<Option<String>> {
        let Some(front_end) = &self.front_end else { return Ok(None) };
        let scratch = ScratchDir::new()?;
        let input = match request.case.build_with(request.input) {
            Some(build) => build.write(&scratch, "")?.join(build.input()),
            None => scratch.write(request.case.file_name(), request.input)?,
        };
        let (command, environment) =
            (front_end.filled(&input, &input), Environment::inherited(SHARED_PREFIX));
        let timeout = self.timeout.max(DEFAULT_TIMEOUT);
        let (ending, output) =
            scratch.run(&command, &environment, timeout, self.runner.interrupt())?;
        Ok((!ending.is_good())
            .then(|| format!("{ending}. {}", last_lines(&output).trim()).trim_end().to_owned()))
    }

    /// Whether runs that go at once change each other's answers. Runs of one input cannot show that, since
    /// each would overwrite a shared file with the same bytes. So the original runs beside an empty input.
    fn races_with_itself(&self) -> Result<bool> {
        // A flaky failure is missed anyway, and each run of a hang takes the whole time-out.
        if self.chances > 1 || self.symptom().is_some_and(Symptom::is_hang) {
            return Ok(false);
        }
        let (original, empty) = (self.original(), Try { input: &[], ..self.original() });
        for pair in [[original, empty], [empty, original]] {
            let is_wrong = map_parallel(&pair, pair.len(), |request| {
                let fails = self.criterion.is_met_by(&self.runner.run(*request)?, &[]);
                // A compiler may fail on an empty input, but a script is known to refuse one.
                let is_script = matches!(self.criterion, Criterion::Script);
                Ok(if request.input.is_empty() { fails && is_script } else { !fails })
            })?;
            if is_wrong.contains(&true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Fills in `compared`, and asks a debugger about a crash that has no message. `site_pattern` is
    /// the user's `--match`, if nothing that the command printed matches it.
    fn add_site(&mut self, has_pattern: bool, site_pattern: Option<Regex>) -> Result<()> {
        let Some(symptom) = self.symptom() else { return Ok(()) };
        let mut compared = symptom.compared_with(symptom);
        if site_pattern.is_none() && Compared::weakness(&compared).is_some() && has_pattern {
            compared.push(Compared::Message);
        }
        let is_weak = symptom.is_crash_or_hang() && Compared::weakness(&compared).is_some();
        if site_pattern.is_some() || is_weak {
            let must_match = site_pattern.is_some();
            let site = SiteTest::of(self.runner, self.original(), self.chances, site_pattern)?;
            match &site {
                Ok(test) if !test.fits(&test.site) => bail!(
                    "--match fits neither what the command prints, nor where it crashes: {}",
                    test.site
                ),
                Ok(_) => compared.push(Compared::CrashSite),
                Err(reason) if must_match => {
                    bail!("--match fits nothing that the command prints, and {reason}")
                }
                Err(_) => {}
            }
            self.site = Some(site);
        }
        self.compared = compared;
        Ok(())
    }
}

/// What the first runs of the original showed.
pub enum Reproduction<'a> {
    /// The failure showed in `failed` of `runs` runs. `deviations` are those of the first that failed.
    Reproduced { test: Box<FailureTest<'a>>, failed: usize, runs: usize, deviations: Deviations },
    /// The failure never showed. This is the first run.
    NotReproduced(Box<TryResult>),
}

/// Compiles the original a few times, and makes the test for its candidates. Returns an error if
/// reducing `case` could not give a result that means anything.
///
/// `result_name` is the name of the file that will hold the result.
pub fn reproduce<'a>(
    runner: &'a Runner,
    mut case: TestCase,
    options: &ReduceOptions,
    result_name: &str,
) -> Result<Reproduction<'a>> {
    if let Some((path, _)) = case.overrides.first() {
        bail!(
            "it failed with an override of {}, so a smaller input would show nothing; reduce that file, with --test",
            path.display()
        );
    }
    let timeout = options.timeout.unwrap_or(DEFAULT_TIMEOUT);
    let first = runner.first_try(&mut case, timeout)?;
    ensure!(!matches!(first.status, CompileStatus::NotStarted(_)), "{}", first.describe());
    if case.stock.is_none()
        && !case.symptom.as_ref().is_some_and(|it| is_about_a_missing_file(&it.to_string()))
        && let Some(error) =
            first.symptoms.iter().map(Symptom::to_string).find(|it| is_about_a_missing_file(it))
        && let Some(header) = case.read_headers()?.headers().next()
    {
        bail!(
            "its copy has no header beside it, and {error}; give the compiler an include path that leads to {}",
            header.display()
        );
    }

    let mut site_pattern = None;
    let mut criterion = Criterion::Script;
    if !options.is_script {
        let mut matcher = case.matcher(options.pattern.clone(), Some(result_name))?;
        // A crash that prints nothing to match may still have a stack that does.
        if first.symptoms.iter().any(|seen| seen.is_crash_or_hang() && !seen.is_hang())
            && case.symptom.as_ref().is_none_or(Symptom::is_crash_or_hang)
            && first.find_symptom(None, &matcher).is_none()
        {
            site_pattern = options.pattern.clone();
            matcher = case.matcher(None, Some(result_name))?;
        }
        criterion =
            Criterion::Symptom { expected: case.symptom.clone(), matcher: Box::new(matcher) };
    }
    let original = Try::as_saved(&case, timeout);
    let (results, jobs) = first_runs(runner, original, first, &mut criterion, options.jobs)?;
    let runs = results.len();
    let (failing, mut passing): (Vec<_>, Vec<_>) =
        results.into_iter().partition(|result| criterion.is_met_by(result, &[]));
    let Some(first) = failing.first() else {
        return Ok(Reproduction::NotReproduced(Box::new(passing.remove(0))));
    };
    ensure!(
        runner.compiler().input_route() == InputRoute::File || first.took_override,
        "the compiler does not take its input from an override, as with `sh.override_text(\"input\", ..)`; \
         put {{}} in the command, where the input's file goes, unless the fault needs the command's other inputs"
    );
    ensure!(
        options.is_script || !runner.dies_without_input(&case, first, timeout)?,
        "the command {} even with an empty input in its place, so the cause is another shader that was being compiled",
        first.ending
    );

    let slowest = failing.iter().map(|result| result.took).max().unwrap_or_default();
    let measured_timeout = (slowest * MAX_SLOWDOWN).clamp(MIN_TIMEOUT, DEFAULT_TIMEOUT);
    // All of `n` runs miss the failure with the chance `miss_rate` to the power of `n`.
    let miss_rate = passing.len() as f64 / runs as f64;
    let chances = MISSED_SHARE.log(miss_rate).ceil().clamp(1.0, MAX_CHANCES) as u32;
    let is_diagnostic_steady = failing.iter().all(|result| result.diagnostic == first.diagnostic);
    let mut test = FailureTest {
        runner,
        case,
        criterion,
        diagnostic: if is_diagnostic_steady { first.diagnostic.clone() } else { None },
        site: None,
        compared: Vec::new(),
        timeout: options.timeout.unwrap_or(measured_timeout),
        chances,
        jobs,
        allows_undefined: options.allows_undefined,
        front_end: options.front_end.clone(),
        code_rules: None,
        has_seen_success: AtomicBool::new(false),
    };
    if let Some(error) = test.front_end_error(test.original())? {
        bail!("--valid must accept the original, but it {error}");
    }
    if let Some(code) = first.code.as_ref().filter(|code| spirv::has_magic(code))
        && !spirv::has_magic(&test.case.input)
    {
        let validator = SpirvVal::find(code, runner.interrupt())?;
        if validator.as_ref().is_none_or(SpirvVal::is_valid) {
            test.code_rules = Some((validator, UndefinedBehaviour::of(code)));
        }
    }
    test.add_site(options.pattern.is_some(), site_pattern)?;
    if options.is_script && !test.case.input.is_empty() {
        ensure!(
            test.failing_try(&[], &[])?.is_none(),
            "the test accepts an empty file too; it gets the file as its argument, and must exit with 0 only while that shows the fault"
        );
    }
    if test.jobs > 1 && !test.case.input.is_empty() && test.races_with_itself()? {
        test.jobs = 1;
    }
    Ok(Reproduction::Reproduced {
        test: Box::new(test),
        failed: failing.len(),
        runs,
        deviations: first.deviations.clone(),
    })
}

/// Adds to `first` until there are [`FIRST_RUNS`] runs of `original`, or [`RUNS_IN_DOUBT`] if some run
/// does not fail. Returns those, and how many runs may go at once from here on.
fn first_runs(
    runner: &Runner,
    original: Try<'_>,
    first: TryResult,
    criterion: &mut Criterion,
    jobs: usize,
) -> Result<(Vec<TryResult>, usize)> {
    let mut results = vec![first];
    for (total, jobs) in [(FIRST_RUNS, jobs), (RUNS_IN_DOUBT, 1)] {
        let more = vec![original; total - results.len()];
        results.extend(map_parallel(&more, jobs, |request| runner.run(*request))?);
        criterion.narrow_to_seen(&results);
        let failed = results.iter().filter(|result| criterion.is_met_by(result, &[])).count();
        // More runs of a command that only ever times out would cost much and tell nothing.
        let all_timed_out = results.iter().all(|result| result.ending == Ending::TimedOut);
        if failed == total || (failed == 0 && all_timed_out) {
            break;
        }
    }
    // If only runs that went at once have missed the failure, they got in each other's way.
    if jobs > 1 && results.len() == RUNS_IN_DOUBT {
        let mut alone = results[..1].iter().chain(&results[FIRST_RUNS..]);
        if alone.all(|result| criterion.is_met_by(result, &[])) {
            results.drain(1..FIRST_RUNS);
            return Ok((results, 1));
        }
    }
    Ok((results, jobs))
}
