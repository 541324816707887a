use crate::planted;
use crate::support::{Ran, Scratch};
use shaderdump_store::paths;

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
    let runs = paths::runs_in(&scratch.path("out"), &mut Default::default()).unwrap();
    let settings = &runs[0].record.settings;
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
fn a_settings_file_is_read_as_the_library_reads_it() {
    for (text, said) in [
        ("SET SHADERDUMP_DIR=out\n", "/out/"),
        ("set \"dir=my out\"\n", "/my out/"),
        ("DIR = 'a#b' # quoted\n", "/a#b/"),
        ("DIR=first\nDIR=off\n", "/.cache/"),
        // The compiler's own flags are unknown to the command, and still the user's choice.
        ("FLAGS = a_flag_of_its_own\n", "Nothing was dumped"),
        ("[shader *]\nDUMP=off\n", "Nothing was dumped"),
    ] {
        let scratch = Scratch::new();
        scratch.write("my.conf", text);
        let ran = run(&scratch, "--config my.conf", "--count 2").expect(0, &[]);
        let summary = ran.stderr.lines().filter(|line| !line.starts_with("shaderdump: "));
        assert!(String::from_iter(summary).contains(said), "{text}: {ran:?}");
    }
}

#[test]
fn counts_the_same_failures_twice_and_not_once_they_are_gone() {
    for id in ["", "mine"] {
        let scratch = Scratch::new();
        scratch.write("my.conf", format!("RUN_ID={id}\n"));
        let options = "--config my.conf --shaders shader000";
        for _ in 0..3 {
            run(&scratch, options, "error --count 4 --shader 0,1,2")
                .expect(1, &["3 shaders did not compile", "shader002 failed in fold:3"]);
        }
        run(&scratch, options, "error --count 4 --shader 2").expect(1, &["1 shader did not"]);
    }
}

#[test]
fn an_idle_file_is_no_crash_and_a_hang_among_parts_names_its_part() {
    let scratch = Scratch::new();
    let ran = run(&scratch, "--flags fail_reuse_files", "--count 3").expect(0, &[]);
    assert!(!ran.stderr.contains("did not compile"), "{ran:?}");
    run(
        &scratch,
        "--timeout 3s --flags fail_reuse_files",
        "hang --count 3 --shader 1 --parts 3 --part 2",
    )
    .expect(124, &["1 shader did not compile", "shader001 was in fold:3@f2 when the time ran"]);
}

#[test]
fn finds_failures_in_the_folder_of_a_section() {
    let scratch = Scratch::new();
    scratch.write("my.conf", "[shader shader001]\nFAIL_DUMP_PATH=own\n");
    run(&scratch, "--config my.conf --dump off", "error --count 2 --shader 1")
        .expect(1, &["shader001 failed in fold:3", "/own"]);
}

#[test]
fn many_failures_of_one_kind_take_one_line() {
    let ran = run(&Scratch::new(), "", "error --count 6 --shader 0,1,2,3,4");
    let group = "5 in fold: planted error (shader000, shader001, shader002 and 2 more)";
    ran.expect(1, &["5 shaders did not compile", group]);
}

#[test]
fn a_time_out_names_the_shader_and_the_pass() {
    let scratch = Scratch::new();
    let hang = "hang --count 2 --shader 1 --threads 1";
    run(&scratch, "--timeout 3s", hang)
        .expect(124, &["timed out", "shader001 was in fold:3 when the time ran out"]);
    run(&scratch, "--timeout 3s --failures off", hang)
        .expect(124, &["shader001 was unfinished after sort:3"]);
    run(&scratch, "--timeout 10m", "wrong --count 2 --shader 1").expect(1, &["exits with 1"]);
    run(&scratch, "--timeout 0", "").expect(2, &["every run would time out"]);
}

/// Runs a script under `run`, and gives what it and its children wrote to a pipe. The pipe ends
/// only when the last of them has died.
#[cfg(unix)]
fn with_pipe(options: &[&str], script: &str) -> (Ran, String) {
    let scratch = Scratch::new();
    let pipe = scratch.path("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = std::thread::spawn(|| std::fs::read_to_string(pipe).unwrap());
    let mut command = scratch.command(&["run", "--failures", "f"]);
    let script = format!("exec >pipe 2>/dev/null; {script}");
    let ran =
        Ran::of(command.args(options).args(["--", "sh", "-c", &script]).arg(planted::program()));
    (ran, reader.join().unwrap())
}

#[cfg(unix)]
#[test]
fn a_time_out_ends_orphans_and_other_groups_and_is_not_blamed_for_an_earlier_crash() {
    let script = r#""$0" crash --count 1 --shader 0
        ( (sleep 60; echo orphan) & )
        bash -c 'set -m; (sleep 60; echo grouped) & echo began; wait'"#;
    let (ran, written) = with_pipe(&["--timeout", "3s"], script);
    ran.expect(124, &["shader000 was in fold:3 when its process died"]);
    assert_eq!(written, "began\n");
}

#[cfg(unix)]
#[test]
fn a_signal_ends_the_command_and_then_gives_the_summary() {
    for (signal, code, trap) in
        [("TERM", 143, ""), ("HUP", 129, ""), ("INT", 130, ""), ("TERM", 143, "trap '' TERM;")]
    {
        let script = format!(
            r#"{trap} "$0" hang --count 1 --shader 0 & (sleep 60; echo survived) &
            until grep -qx 'fold:3 *' f/*.stage; do sleep 0.05; done
            echo began; kill -{signal} $PPID; wait"#
        );
        let (ran, written) = with_pipe(&[], &script);
        ran.expect(
            code,
            &["ended on signal", "shader000 was in fold:3 when the command was ended"],
        );
        assert_eq!(written, "began\n", "{signal}");
    }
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
