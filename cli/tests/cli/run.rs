use crate::planted;
use crate::support::{Ran, Scratch};
use shaderdump_cli::store::place;

fn run(scratch: &Scratch, options: &str, arguments: &str) -> Ran {
    let mut command = scratch.command(&["run"]);
    command.args(options.split_whitespace()).arg("--").arg(planted::program());
    Ran::of(command.args(arguments.split_whitespace()))
}

#[test]
fn dumps_by_default_and_reports_only_this_command() {
    let scratch = Scratch::new();
    run(&scratch, "", "--count 2").expect(0, &["Dumped 2 shaders", "Next: ", "list"]);
    let ran = run(&scratch, "", "wrong --count 3 --shader 1")
        .expect(1, &["Dumped 3 shaders", "exits with 1"]);
    assert!(!ran.stderr.contains("Dumped 2") && ran.stdout.is_empty(), "{ran:?}");
}

#[test]
fn options_become_settings() {
    let scratch = Scratch::new();
    let options = "--dir out -d pass_ir -s shader001 -p dce --skip fold:3 --pass-limit 19 --corpus c -f verify_progress";
    run(&scratch, options, "wrong --count 3 --shader 1").expect(0, &["Dumped 1 shader "]);
    let settings = place::runs_in(&scratch.path("out"), &mut Default::default())
        .unwrap()
        .pop()
        .unwrap()
        .load()
        .unwrap()
        .files
        .record
        .settings;
    let keys = ["PASSES", "SKIP", "PASS_LIMIT", "CORPUS", "FLAGS"];
    assert_eq!(keys.map(|key| &settings[key]), ["dce", "fold:3", "19", "c", "verify_progress"]);
    run(&scratch, "--skip dce:0", "").expect(2, &["count from 1"]);
    run(&scratch, "--config missing.conf", "").expect(2, &["cannot read", "missing.conf"]);
}

#[test]
fn defaults_do_not_beat_a_settings_file() {
    let scratch = Scratch::new();
    scratch.write("my.conf", "dir = elsewhere # here\nexport SHADERDUMP_DUMP='isa_text'\n");
    run(&scratch, "--config my.conf", "--count 2")
        .expect(0, &["Dumped 2 shaders (2 files", "elsewhere"]);
}

#[test]
fn reports_a_failure_whether_it_is_new_repeated_or_not_dumped() {
    let scratch = Scratch::new();
    let said = ["1 shader did not compile", "shader001 failed in fold:3: planted error", "Next: "];
    for options in ["--failures f --dump off", "--failures f", "--failures g"] {
        run(&scratch, options, "error --count 2 --shader 1").expect(1, &said);
    }
}

#[test]
fn says_why_nothing_came() {
    let scratch = Scratch::new();
    run(&scratch, "-s nobody", "--count 2").expect(0, &["Nothing was dumped", "- SHADERS=nobody"]);
    run(&scratch, "", "--count 2 --own-prefix-only").expect(0, &["stripped", "--prefix", "cache"]);
    run(&scratch, "--prefix PLANTED", "--count 2 --own-prefix-only")
        .expect(0, &["Dumped 2 shaders"]);
}

#[cfg(unix)]
#[test]
fn reports_a_crash_once() {
    let scratch = Scratch::new();
    run(&scratch, "", "crash --count 1 --shader 0")
        .expect(134, &["signal 6", "shader000 was in fold:3"]);
    assert!(!run(&scratch, "", "--count 1").expect(0, &[]).stderr.contains("fold:3"));
}

#[cfg(unix)]
#[test]
fn counts_child_processes_and_not_strangers() {
    let script = r#""$0" --count 2; "$0" --count 3; env -i SHADERDUMP_DUMP=all SHADERDUMP_DIR=out "$0" --count 4; exit 7"#;
    let scratch = Scratch::new();
    let mut command = scratch.command(&["run", "--dir", "out", "--", "sh", "-c", script]);
    let ran = Ran::of(command.arg(planted::program())).expect(7, &["Dumped 2", "Dumped 3"]);
    assert!(!ran.stderr.contains("Dumped 4"), "{ran:?}");
}
