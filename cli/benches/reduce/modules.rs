//! One real module of each failure group, beside spirv-reduce.

use crate::verdict;
use crate::workshop::{Workshop, compiler, number};
use shaderdump_cli::process::CommandLine;
use shaderdump_cli::replay::{DEFAULT_TIMEOUT, InstrumentedCommand, Runner, TestCase, Try};
use shaderdump_format::SavedFailure;
use shaderdump_spirv::Module;
use shaderdump_store::analysis::groups::groups;
use shaderdump_store::{Job, Shader, Warnings};
use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

/// Makes this program the test that spirv-reduce runs.
pub const JUDGE: &str = "--judge";
/// Gets a byte for each run of that test.
const TALLY: &str = "tally";

/// Whether `candidate` fails as the saved failure does, by the very code that `reduce` uses.
pub fn judge(failure: &Path, candidate: &Path) -> bool {
    let judge = || {
        fs::File::options().create(true).append(true).open(TALLY)?.write_all(b".")?;
        let case = TestCase::of(&SavedFailure::open(failure)?.into())?;
        let command = CommandLine::new(vec![compiler().into()]).with_placeholder();
        let runner = Runner::new(Box::new(InstrumentedCommand(command)))?;
        let input = fs::read(candidate)?;
        let result = runner.run(Try { input: &input, ..Try::as_saved(&case, DEFAULT_TIMEOUT) })?;
        anyhow::Ok(result.find_symptom(case.symptom.as_ref(), &case.matcher(None, None)?).is_some())
    };
    judge().expect("the compiler runs")
}

fn instructions(module: &Path) -> usize {
    Module::read(&fs::read(module).expect("a module")).instructions.len()
}

/// The instructions of spirv-reduce's result, and its runs of the compiler.
fn theirs(failure: &Path) -> [usize; 2] {
    let workshop = Workshop::new();
    let mut command = Command::new("spirv-reduce");
    command.arg(failure.join("input.spv")).args(["--step-limit=1000000", "-o", "theirs.spv", "--"]);
    command.arg(std::env::current_exe().expect("this program")).arg(JUDGE).arg(failure);
    let output =
        command.current_dir(workshop.path("")).output().expect("spirv-reduce is on the PATH");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    [
        instructions(&workshop.path("theirs.spv")),
        fs::read(workshop.path(TALLY)).expect("a tally").len(),
    ]
}

pub fn report(samples: &Path) {
    let workshop = Workshop::new();
    workshop.compile(samples);
    let failures = Job::of_failures(Some(&workshop.path("failures")), &mut Warnings::default());
    let failures = failures.ok().flatten().expect("a folder with modules that fail");
    let groups = groups(&failures.shaders);
    println!(
        "{:52} {:>8} {:>12} {:>12}",
        "instructions, and runs", "before", "ours", "spirv-reduce"
    );
    let (mut totals, mut valid) = ([0; 5], 0);
    for shader in groups.iter().map(|group| group.smallest()) {
        let Shader { name, .. } = shader;
        let folder = &shader.saved().expect("no crash").folder;
        let result = workshop.reduce_with_compiler(folder, "ours.spv");
        let validated = Command::new("spirv-val").arg(workshop.path("ours.spv")).status();
        valid += usize::from(validated.expect("spirv-val is on the PATH").success());
        let [before, ours] =
            [folder.join("input.spv"), workshop.path("ours.spv")].map(|it| instructions(&it));
        let ([theirs, their_runs], our_runs) = (theirs(folder), number(&result["runs"]));
        println!("{name:52} {before:8} {ours:6} {our_runs:5} {theirs:6} {their_runs:5}");
        totals
            .iter_mut()
            .zip([before, ours, our_runs, theirs, their_runs])
            .for_each(|(total, it)| *total += it);
    }
    let [before, ours, our_runs, theirs, their_runs] = totals;
    let against = |ours: usize, theirs: usize| {
        format!("{:.3}x ({ours} against {theirs})", ours as f64 / theirs as f64)
    };
    verdict("valid results", format!("{valid} of {}", groups.len()), "all", valid == groups.len());
    verdict(
        &format!("instructions left of {before}"),
        against(ours, theirs),
        "at most 0.75x",
        ours * 4 <= theirs * 3,
    );
    verdict(
        "runs of the compiler",
        against(our_runs, their_runs),
        "at most 1x",
        our_runs <= their_runs,
    );
}
