//! Kills a dumping process at random moments, and reads what it left.

use crate::support::Scratch;
use shaderdump::{Printer, Registry, pass, shader, text};
use shaderdump_format::names::TEMP_PREFIX;
use shaderdump_store::{Failures, InFlightState, Warnings, paths};
use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

const ROUNDS: u64 = 200;
const IS_VICTIM: &str = "KILLS_TEST_VICTIM";
const PASSES: [&str; 3] = ["lower", "fold", "emit"];

/// What a shader is after a step. It spans pages, so that a write can be cut.
fn content(shader: &str, step: &str) -> String {
    format!("{shader} after {step}\n").repeat(1500)
}

/// Compiles without end, and says on stdout how far each shader has come.
fn compile_until_killed() -> ! {
    static DUMPS: Registry = Registry::new("VICTIM").own_prefix_only();
    let work = |thread: &str| {
        for number in 0.. {
            let name = format!("{thread}{number}");
            let mut module = content(&name, "input");
            let sh = shader!(in DUMPS, &name, text("src", &module));
            println!("@ {name} began");
            let passes = sh.passes(Printer::display("ir"));
            for step in PASSES {
                pass!(passes, step, ir = &mut module, *ir = content(&name, step));
            }
            if number % 3 == 1 {
                sh.fail("planted");
                println!("@ {name} failed");
            } else {
                println!("@ {name} succeeded");
            }
            sh.finish();
        }
    };
    println!("\n@ process began");
    std::thread::scope(|scope| drop(["a", "b"].map(|thread| scope.spawn(move || work(thread)))));
    unreachable!()
}

/// The last that the victim said of each shader.
fn kill_one(scratch: &Scratch, random: &mut fastrand::Rng) -> BTreeMap<String, String> {
    let mut victim = Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
        .envs([(IS_VICTIM, "1"), ("VICTIM_DUMP", "all")])
        .env("VICTIM_DIR", scratch.path("dumps"))
        .env("VICTIM_FAIL_DUMP_PATH", scratch.path("fails"))
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let lines = BufReader::new(victim.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut events = lines.filter_map(|line| {
        let (name, event) = line.strip_prefix("@ ")?.split_once(' ')?;
        Some((name.to_owned(), event.to_owned()))
    });
    // Counting events spreads the kills on a machine of any speed. One event is the start-up.
    let mut said: BTreeMap<_, _> = events.by_ref().take(random.usize(1..12)).collect();
    std::thread::sleep(Duration::from_micros(random.u64(0..1500)));
    assert!(victim.try_wait().unwrap().is_none(), "the victim ended by itself");
    victim.kill().unwrap();
    victim.wait().unwrap();
    said.extend(events);
    said.remove("process").unwrap();
    said
}

/// All that has its final name.
fn published(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(Result::unwrap);
    let named = entries.map(|entry| (entry.file_name().into_string().unwrap(), entry.path()));
    named.filter(|(name, _)| !name.starts_with(TEMP_PREFIX)).collect()
}

#[track_caller]
fn assert_whole(path: &Path, shader: &str, step: &str) {
    assert!(fs::read_to_string(path).unwrap() == content(shader, step), "{path:?} is cut");
}

fn check_dumps(scratch: &Scratch, said: &BTreeMap<String, String>) {
    for (_, run) in published(&scratch.path("dumps")) {
        for (folder, path) in published(&run).into_iter().filter(|(_, path)| path.is_dir()) {
            for (file, path) in published(&path) {
                let step = file.split(['-', '.']).nth(1).unwrap();
                assert_whole(&path, folder.split('-').next().unwrap(), step);
            }
        }
    }
    if said.is_empty() {
        return;
    }
    let run = paths::runs_in(&scratch.path("dumps"), &mut Warnings::default())
        .unwrap()
        .remove(0)
        .load()
        .unwrap();
    assert!(!run.is_live);
    for (name, event) in said {
        let files =
            Vec::from_iter(run.shaders.iter().find(|shader| shader.name == *name).unwrap().files());
        assert!(files.len() >= if event == "began" { 1 } else { 1 + PASSES.len() }, "{name}");
        for file in files {
            assert_eq!(run.read(file).unwrap().len() as u64, file.bytes);
        }
    }
    let listed = scratch.shaderdump(&["list", "dumps", "--json"]).expect(0, &[]);
    assert_eq!(listed.json()["shaders"].as_array().unwrap().len(), run.shaders.len());
}

/// Gives the stages in which compiles died.
fn check_failures(folder: &Path, said: &BTreeMap<String, String>) -> Vec<String> {
    let found = if folder.exists() {
        Failures::open(folder, &mut Warnings::default()).unwrap()
    } else {
        Failures::default()
    };
    let saved_folders = published(folder).iter().filter(|(_, path)| path.is_dir()).count();
    assert_eq!(found.failures.len(), saved_folders);
    let mut saved = Vec::new();
    for failure in &found.failures {
        assert_whole(&failure.folder.join("input.src"), &failure.record.name, "input");
        assert!(fs::read_to_string(failure.folder.join("error.txt")).unwrap().contains("planted"));
        saved.push(&failure.record.name);
    }
    let mut in_flight = Vec::new();
    for compile in &found.in_flight {
        assert_eq!(compile.state, InFlightState::Crashed);
        let is_a_pass = |pass| compile.stage == format!("{pass}:1");
        assert!(compile.stage.is_empty() || PASSES.into_iter().any(is_a_pass), "{compile:?}");
        if let Some(input) = &compile.input_file {
            assert_whole(input, &compile.record.name, "input");
            in_flight.push(&compile.record.name);
        }
    }
    for (name, event) in said {
        match event.as_str() {
            "began" => {
                assert!(in_flight.contains(&name) || saved.contains(&name), "{name} is lost")
            }
            "failed" => assert!(saved.contains(&name), "the failure of {name} is lost"),
            _ => assert!(!saved.contains(&name)),
        }
    }
    found.in_flight.into_iter().map(|compile| compile.stage).collect()
}

#[test]
fn a_kill_at_any_moment_cuts_no_file_and_loses_no_input() {
    if std::env::var_os(IS_VICTIM).is_some() {
        compile_until_killed();
    }
    let mut stages = BTreeMap::<String, u32>::new();
    for seed in 0..ROUNDS {
        let scratch = Scratch::new();
        let said = kill_one(&scratch, &mut fastrand::Rng::with_seed(seed));
        println!("seed {seed}: {said:?}");
        check_dumps(&scratch, &said);
        for stage in check_failures(&scratch.path("fails"), &said) {
            *stages.entry(stage).or_default() += 1;
        }
    }
    println!("{stages:?}");
    assert!(stages.len() > 1, "the kills all met one stage: {stages:?}");
}
