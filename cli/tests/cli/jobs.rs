//! A folder with several runs: those of one job are read together, and older ones are mentioned.

use crate::support::{Scratch, compile};

/// One job of two processes. The first compiles `early`, and turns its `x` into `to`.
fn job(scratch: &Scratch, base: &str, id: &str, to: &str) {
    for (name, to) in [("early", to), ("late", "y")] {
        let registry = scratch.registry(&format!("{base}/{id}-{name}"), &[&format!("RUN_ID={id}")]);
        compile(&registry, name, "x\n", &[("fold", "x", to)]);
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

#[test]
fn all_processes_of_a_job_are_read() {
    let scratch = Scratch::new();
    job(&scratch, "a", "1", "good");
    job(&scratch, "b", "2", "bug");
    scratch.shaderdump(&["diff", "a", "b"]).expect(1, &["+bug", "1 shader the same", "RUN_ID=1"]);
    scratch.shaderdump(&["stats", "a", "b"]).expect(0, &["2 shaders ended well"]);
    scratch.shaderdump(&["grep", "bug", "-r", "b"]).expect(0, &["appears in fold:1"]);
    scratch.shaderdump(&["log", "early", "-r", "b"]).expect(0, &["+bug"]);
    scratch.shaderdump(&["diff", "a/1-late", "b/2-late"]).expect(0, &["1 shader the same"]);
    scratch.shaderdump(&["list", "b"]).expect(0, &["2 processes", "early", "late"]);
    scratch.shaderdump(&["report", "b"]).expect(0, &["2 shaders"]);
    scratch.shaderdump(&["trace", "b"]).expect(0, &[]);
    assert!(["early", "late"].iter().all(|name| scratch.read("trace.json").contains(name)));
}

#[test]
fn one_base_twice_means_its_last_two_jobs() {
    let scratch = Scratch::new();
    job(&scratch, "base", "1", "good");
    scratch.shaderdump(&["diff", "base", "base"]).expect(1, &["the last two runs"]);
    job(&scratch, "base", "2", "bug");
    scratch
        .shaderdump(&["diff", "base", "base"])
        .expect(1, &["the last two jobs", "-good\n+bug", "1 shader the same"]);
}

#[test]
fn older_runs_that_were_left_out_are_mentioned() {
    let scratch = Scratch::new();
    for folder in ["a/old", "a/new", "b/only"] {
        compile(&scratch.registry(folder, &[]), "blur", "x\n", &[]);
    }
    let commands: [&[&str]; 5] = [
        &["diff", "a", "b"],
        &["stats", "a"],
        &["grep", "x", "-r", "a"],
        &["log", "blur", "-r", "a"],
        &["list", "a"],
    ];
    for command in commands {
        let json = scratch.shaderdump(&[command, &["--json"]].concat()).expect(0, &[]).json();
        assert!(json["warnings"].to_string().contains("newest of 2 jobs"), "{command:?}");
    }
}

#[test]
fn a_filter_on_shaders_is_mentioned() {
    let scratch = Scratch::new();
    for folder in ["a", "b"] {
        compile(&scratch.registry(folder, &["SHADERS=blur"]), "blur", "x\n", &[]);
    }
    scratch.shaderdump(&["diff", "a", "b"]).expect(0, &["SHADERS=blur"]);
}
