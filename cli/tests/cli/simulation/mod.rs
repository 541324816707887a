//! Every verdict, checked against a compiler whose truth is known.
//!
//! Each seed draws a `scenario`, in which `examples/simulated` plays two compilers through the real
//! library. `truth` works out what those did from the scenario alone. Then each command is asked, about
//! one job in `single` and about both in `pair`. The rules are:
//!
//! - An answer is the truth, or says that it cannot tell.
//! - With every IR on record and no death, "cannot tell" is wrong too.
//! - All views agree.
//!
//! Under `trust_progress`, a change that no pass reported may mislead an answer, which must then warn of
//! that flag. `SIMULATION_SEEDS=0..5000` runs other seeds, and `--nocapture` shows the tally of answers.
//! A range of one seed leaves its files for you to look at.
#![cfg(unix)]

mod pair;
#[path = "../../../examples/simulated/plan.rs"]
mod plan;
mod scenario;
mod single;
mod truth;

use crate::planted::example;
use crate::support::{Ran, Scratch};
use rayon::prelude::*;
use scenario::{Scenario, Side};
use serde_json::Value;
use std::collections::BTreeMap;
use std::process::Command;
use truth::Truth;

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..120;
const FOLDERS: [&str; 2] = ["a", "b"];

/// For each view, how many answers it gave, and how many of those were "cannot tell".
type Tally = BTreeMap<&'static str, [usize; 2]>;

/// One scenario that has been played.
struct Played {
    scratch: Scratch,
    scenario: Scenario,
    truths: [Truth; 2],
    tally: Tally,
    wrong: Vec<String>,
}

/// Notes a wrong answer unless `$condition` holds.
macro_rules! demand {
    ($played:expr, $condition:expr, $($why:tt)+) => {
        if !$condition {
            $played.wrong.push(format!($($why)+));
        }
    };
}
use demand;

fn list_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The title of the shader that `value` is about.
fn title_in(value: &Value) -> String {
    let name = value["name"].as_str().or(value["shader"].as_str()).unwrap_or_default();
    truth::title_of(name, value["variant"].as_str())
}

fn play(scratch: &Scratch, side: &Side, truth: &Truth, folder: &str) {
    let (plan, simulated) = (scratch.path(&format!("{folder}.json")), example("simulated"));
    std::fs::write(&plan, serde_json::to_vec(&side.plan).unwrap()).unwrap();
    let (base, marker) = (scratch.path(folder), scratch.path(plan::HANG_MARKER));
    std::fs::create_dir_all(&base).unwrap();
    for milliseconds in [200, 1000, 5000, 30_000] {
        let mut command = Command::new(&simulated);
        if side.is_under_run {
            let timeout = if truth.hangs { format!("{milliseconds}ms") } else { "60s".to_owned() };
            command = scratch.command(&["run", "-t", &timeout, simulated.to_str().unwrap()]);
        } else {
            command.env_clear().env("SHADERDUMP_FAIL_DUMP_PATH", base.join("failures"));
            command.envs((side.plan.processes.len() > 1).then_some(("SHADERDUMP_RUN_ID", "job")));
        }
        command.env(plan::PLAN_VARIABLE, &plan).env("SHADERDUMP_DIR", &base);
        command.envs(side.skip.map(|(name, run)| ("SHADERDUMP_SKIP", format!("{name}:{run}"))));
        for (key, value) in side.mode.settings() {
            command.env(format!("SHADERDUMP_{key}"), value);
        }
        let ran = Ran::of(&mut command);
        assert!(truth.has_died || ran.code == Some(truth.exit_code), "the model is wrong: {ran:?}");
        // On a busy machine, the time may run out before the compiler gets to its hang.
        if !truth.hangs || std::fs::remove_file(&marker).is_ok() {
            return;
        }
        std::fs::remove_dir_all(&base).unwrap();
    }
    panic!("the compiler never got to its hang");
}

impl Played {
    fn new(seed: u64) -> Self {
        let (scratch, scenario) = (Scratch::new(), scenario::draw(seed));
        let truths = scenario.sides.each_ref().map(Truth::of);
        if scenario.has_older_job {
            let older = Side { is_under_run: true, ..scenario.sides[0].clone() };
            play(&scratch, &older, &truths[0], FOLDERS[1]);
        }
        for side in 0..2 {
            play(&scratch, &scenario.sides[side], &truths[side], FOLDERS[side]);
        }
        Self { scratch, scenario, truths, tally: Tally::new(), wrong: Vec::new() }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.scratch.command(arguments);
        // With no debugger to ask, `replay` is quick, and the same on every machine.
        command.env("PATH", "");
        command
    }

    /// The JSON of a subcommand, which is null after an error, and its exit code.
    fn ask(&self, arguments: &[&str]) -> (Value, i32) {
        let arguments = [&arguments[..1], &["--json"], &arguments[1..]].concat();
        answer_of(&mut self.command(&arguments))
    }

    /// The data of the page of `folders`, which is null after an error.
    fn page(&self, folders: &[&str]) -> Value {
        let ran = Ran::of(&mut self.command(&[&["report", "-o", "page.html"], folders].concat()));
        assert!(matches!(ran.code, Some(0 | 2)), "{ran:?}");
        if ran.code == Some(0) { crate::report::data(&self.scratch) } else { Value::Null }
    }

    /// Counts an answer of `view`. `must_tell` says that all the evidence for an answer is on record.
    fn count(&mut self, view: &'static str, is_told: bool, must_tell: bool) {
        let [all, untold] = self.tally.entry(view).or_default();
        (*all, *untold) = (*all + 1, *untold + usize::from(!is_told));
        demand!(self, is_told || !must_tell, "{view} cannot tell, though all is on record");
    }
}

fn answer_of(command: &mut Command) -> (Value, i32) {
    let ran = Ran::of(command);
    assert!(matches!(ran.code, Some(0..=2)), "{ran:?}");
    (if ran.stdout.is_empty() { Value::Null } else { ran.json() }, ran.code.unwrap())
}

#[test]
fn every_answer_is_the_truth_or_cannot_tell() {
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(DEFAULT_SEEDS, |typed| {
        let (start, end) = typed.split_once("..").expect("a range such as 0..5000");
        start.parse().unwrap()..end.parse().unwrap()
    });
    let is_single = seeds.end - seeds.start == 1;
    let results = Vec::from_par_iter(seeds.into_par_iter().map(|seed| {
        let mut played = Played::new(seed);
        played.ask_about_one(usize::from(seed % 4 > 0), seed);
        played.ask_about_both();
        if is_single {
            let sides =
                played.scenario.sides.each_ref().map(|it| (it.mode, it.is_under_run, it.skip));
            println!("{sides:?}\nThe plans and jobs are in {}", played.scratch.path("").display());
            std::mem::forget(played.scratch);
        }
        (seed, played.tally, played.wrong)
    }));
    let (mut total, mut wrong) = (Tally::new(), Vec::new());
    for (seed, tally, found) in results {
        for (view, [all, untold]) in tally {
            let sums = total.entry(view).or_default();
            *sums = [sums[0] + all, sums[1] + untold];
        }
        wrong.extend(found.into_iter().map(|why| format!("seed {seed}: {why}")));
    }
    for (view, [all, untold]) in total {
        println!("{view:14} {all:6} answers, {untold:5} cannot tell");
    }
    assert!(wrong.is_empty(), "{} wrong answers:\n{}", wrong.len(), wrong.join("\n"));
}
