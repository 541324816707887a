//! How a command ended: what `run` records of that, and what the other commands make of it.
#![cfg(unix)]

use crate::browser::drive;
use crate::planted::example;
use crate::support::{Ran, Scratch};
use serde_json::json;
use std::io::{Read, Write};
use std::os::fd::{FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};

/// `shaderdump run` of a shell script, in which `CC` stands for `examples/faulty.rs`.
fn run_script(scratch: &Scratch, options: &str, script: &str) -> Command {
    for word in ["fine", "abort", "late", "segv", "teardown", "unknown", "hang"] {
        scratch.write(word, format!("{word}\n"));
    }
    let script = script.replace("CC", &format!("'{}'", example("faulty").display()));
    let mut command = scratch.command(&["run"]);
    command.args(options.split_whitespace()).args(["--", "sh", "-c", &script]);
    command
}

fn run(scratch: &Scratch, options: &str, script: &str) -> Ran {
    Ran::of(&mut run_script(scratch, options, script))
}

#[test]
fn a_command_that_dies_before_any_shader_is_the_newest_job() {
    let scratch = Scratch::new();
    run(&scratch, "--dir a", "exec CC fine").expect(0, &[]);
    run(&scratch, "--dir b", "exec CC fine").expect(0, &[]);
    scratch.shaderdump(&["stats", "a", "b", "--gate"]).expect(0, &["passed"]);
    run(&scratch, "--dir b", "echo no libLLVM >&2; echo --token=hunter2 >&2; kill -SEGV $$")
        .expect(139, &["no libLLVM\n--token=hunter2\n"]);
    scratch
        .shaderdump(&["stats", "a", "b", "--gate"])
        .expect(1, &["in B, the command dies of signal 11"]);
    scratch.shaderdump(&["diff", "a", "b"]).expect(1, &["In B, the command dies of signal 11"]);
    scratch.shaderdump(&["list", "b"]).expect(0, &["dies of signal 11", "  no libLLVM"]);
    scratch.shaderdump(&["list", "b", "--runs"]).expect(0, &["dies of signal 11", "b/job-run-"]);
    let listed = scratch.shaderdump(&["list", "b", "--json"]);
    assert_eq!(listed.json()["job"]["ending"], json!({ "died": { "signal": 11 } }));
    assert!(!listed.stdout.contains("hunter2"), "{listed:?}");
}

#[test]
fn the_gate_does_not_pass_after_a_death_outside_a_compile() {
    let scratch = Scratch::new();
    run(&scratch, "--dir good", "FIXED=teardown exec CC fine teardown").expect(0, &[]);
    run(&scratch, "--dir dead", "exec CC fine teardown").expect(134, &[]);
    run(&scratch, "--dir hidden", "CC fine teardown; true").expect(0, &["may have crashed"]);
    run(&scratch, "--dir refused", "FIXED=teardown CC fine teardown; exit 3").expect(3, &[]);
    for (a, b, code, reason) in [
        ("good", "dead", 1, "in B, the command dies of signal 6"),
        ("good", "hidden", 2, "without running its exit handlers"),
        ("good", "refused", 1, "exits with 3, though no shader fails"),
        ("hidden", "dead", 2, "may have left shaders untried"),
        ("dead", "good", 0, "passed"),
    ] {
        scratch.shaderdump(&["stats", a, b, "--gate"]).expect(code, &[reason]);
    }
    scratch
        .shaderdump(&["diff", "good", "hidden"])
        .expect(2, &["2 shaders the same", "Cannot tell"]);
    scratch.shaderdump(&["check", "dead", "--", "true"]).expect(2, &["whatever was not compiled"]);
}

#[test]
fn without_run_the_index_shows_whether_its_process_exited() {
    let scratch = Scratch::new();
    scratch.write("teardown", "teardown\n");
    for (folder, fixed) in [("a", "teardown"), ("b", "teardown"), ("c", "")] {
        let mut command = Command::new(example("faulty"));
        command.arg(scratch.path("teardown")).env("FIXED", fixed).env("FAULTY_DUMP", "all");
        Ran::of(command.env("FAULTY_DIR", scratch.path(folder)));
    }
    scratch.shaderdump(&["stats", "a", "b", "--gate"]).expect(0, &["passed"]);
    scratch.shaderdump(&["stats", "a", "c", "--gate"]).expect(2, &["may have crashed"]);
}

#[test]
fn aborts_are_grouped_by_their_message() {
    let scratch = Scratch::new();
    let abort = |check: &str| {
        format!(
            "CC abort; echo \"cc: ra.c:9: spill: Assertion \\`{check}' failed.\" >&2; sleep 0.3;"
        )
    };
    run(&scratch, "--dir out", &[abort("n > 0"), abort("is_ssa"), abort("n > 0")].concat())
        .expect(0, &["when its process died: ra.c:9: spill: Assertion `n > 0' failed."]);
    let groups = [
        "2 crashed in lower:1: ra.c:9: spill: Assertion `n > 0' failed.",
        "1 crashed in lower:1: ra.c:9: spill: Assertion `is_ssa' failed.",
    ];
    scratch.shaderdump(&["list", "out/failures"]).expect(0, &groups);
    scratch.shaderdump(&["list", "out", "--groups"]).expect(0, &groups);
    scratch.shaderdump(&["list", "out", "--error", "is_ssa"]).expect(0, &["leaves 1 of 3"]);
}

const ASSERTS: &str = r#"echo "cc: ra.c:9: spill: Assertion \`n > 0' failed." >&2"#;

#[test]
fn a_segfault_does_not_get_the_message_of_another_process() {
    let scratch = Scratch::new();
    // The shell's own words about each death are hidden, as under a driver in Python.
    let script = format!("{{ CC teardown; CC segv; }} 2>/dev/null; {ASSERTS}");
    for (folder, script) in [("hidden", script), ("seen", format!("{ASSERTS}; exec CC segv"))] {
        run(&scratch, &format!("--dir {folder}"), &script);
        let listed = scratch.shaderdump(&["list", folder, "--json"]);
        assert!(!listed.stdout.contains(r#""crash_message":"ra.c"#), "{listed:?}");
    }
}

#[test]
fn two_deaths_with_other_messages_differ() {
    let scratch = Scratch::new();
    let (moved, other) = (ASSERTS.replace(":9:", ":12:"), ASSERTS.replace("n > 0", "is_ssa"));
    for (folder, asserts) in [("a", ASSERTS), ("moved", &moved), ("other", &other)] {
        run(&scratch, &format!("--dir {folder}"), &format!("CC fine; {asserts}; kill -ABRT $$"));
    }
    scratch.shaderdump(&["diff", "a", "moved"]).expect(0, &[]);
    scratch.shaderdump(&["diff", "a", "other"]).expect(1, &["`n > 0' failed. In B", "is_ssa"]);
}

#[test]
fn a_secret_argument_that_the_command_prints_is_not_recorded() {
    let scratch = Scratch::new();
    let words = ["run", "--", "sh", "-c", "echo denied for $1 >&2; exit 1", "--token", "hunter2"];
    scratch.shaderdump(&words).expect(1, &["denied for hunter2"]);
    scratch.shaderdump(&["list"]).expect(0, &["denied for ***"]);
}

#[test]
fn replay_sees_a_death_that_a_pipe_hides() {
    let scratch = Scratch::new();
    scratch.write("both", "unknown teardown\n");
    run(&scratch, "--dir out", "CC both").expect(1, &[]);
    for (fixed, code) in [("unknown", 1), ("unknown,teardown", 0)] {
        let script = format!("FIXED={fixed} '{}' $0 | cat", example("faulty").display());
        scratch
            .shaderdump(&["replay", "out/failures", "--", "sh", "-c", &script, "{}"])
            .expect(code, &[]);
    }
}

#[test]
fn repeated_compiles_are_paired_by_their_options() {
    let scratch = Scratch::new();
    scratch.write("both", "dangling\n");
    run(&scratch, "--dir a", "CC both; FIXED=dangling CC both --overrides").expect(0, &[]);
    run(&scratch, "--dir b", "FIXED=dangling CC both --overrides; CC both").expect(0, &[]);
    scratch.shaderdump(&["diff", "a", "b"]).expect(0, &["2 shaders the same"]);
}

#[test]
fn a_list_warns_of_records_that_are_gone() {
    let scratch = Scratch::new();
    run(&scratch, "--dir out", "CC late").expect(134, &[]);
    std::fs::remove_dir_all(scratch.path("out/failures")).unwrap();
    scratch.shaderdump(&["list", "out"]).expect(0, &["lacks 1 record"]);
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_an_error() {
    let scratch = Scratch::new();
    let full = || std::fs::File::create("/dev/full").unwrap();
    let status = run_script(&scratch, "", "echo code").stdout(full()).stderr(full()).status();
    assert_eq!(status.unwrap().code(), Some(2));
}

#[test]
fn a_job_has_its_own_failures_and_no_older_ones() {
    let scratch = Scratch::new();
    run(&scratch, "--dir out --failures apart", "CC late").expect(134, &[]);
    run(&scratch, "--dir out --failures apart -s fine", "CC fine; CC unknown").expect(1, &[]);
    let listed = scratch.shaderdump(&["list", "out", "--failed"]);
    let listed = listed.expect(0, &["the word `unknown`", "2 shaders, 1 failed\n"]);
    assert!(!listed.stdout.contains("late"), "{listed:?}");
    scratch.shaderdump(&["report", "out"]).expect(0, &["2 shaders, 1 failed"]);
}

#[test]
fn a_folder_may_have_a_name_that_means_off() {
    let scratch = Scratch::new();
    run(&scratch, "--dir 0 --failures no", "CC unknown").expect(1, &[]);
    scratch.shaderdump(&["list", "0"]).expect(0, &["1 shader, 1 failed"]);
    scratch.shaderdump(&["list", "no"]).expect(0, &["1 failure"]);
}

#[test]
fn output_that_goes_to_one_place_keeps_its_order() {
    let scratch = Scratch::new();
    let log = std::fs::File::create(scratch.path("log")).unwrap();
    let mut command =
        run_script(&scratch, "", "for n in $(seq 300); do echo o$n; echo e$n >&2; done");
    command.stdout(log.try_clone().unwrap()).stderr(log).status().unwrap();
    let expected = String::from_iter((1..=300).map(|n| format!("o{n}\ne{n}\n")));
    assert!(scratch.read("log").starts_with(&expected), "{}", scratch.read("log"));
}

#[test]
fn a_process_that_is_left_behind_can_go_on_writing() {
    let scratch = Scratch::new();
    // The late line is written only once `run` has gone.
    let script = "(while kill -0 $PPID; do sleep 0.05; done 2>/dev/null; echo late >&2) &";
    let mut command = run_script(&scratch, "", script);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let stderr = child.stderr.take().unwrap();
    child.wait().unwrap();
    assert!(std::io::read_to_string(stderr).unwrap().ends_with("\nlate\n"));
}

/// What `command` shows on a terminal of 50 rows and 132 columns, and how it ends. `keys` are typed
/// once it has shown something.
#[allow(unsafe_code)]
fn on_a_terminal(mut command: Command, keys: &str) -> (String, ExitStatus) {
    let mut size = libc::winsize { ws_row: 50, ws_col: 132, ws_xpixel: 0, ws_ypixel: 0 };
    let (mut ours, mut theirs, null) = (0, 0, std::ptr::null_mut());
    // SAFETY: `openpty` makes two descriptors that nothing else owns.
    let [ours, theirs] = unsafe {
        assert_eq!(libc::openpty(&mut ours, &mut theirs, null, null.cast(), &raw mut size), 0);
        [ours, theirs].map(|fd| OwnedFd::from_raw_fd(fd).try_clone().unwrap())
    };
    command.stdin(theirs.try_clone().unwrap()).stdout(theirs.try_clone().unwrap()).stderr(theirs);
    let mut child = command.spawn().unwrap();
    drop(command);
    let (mut ours, mut shown) = (std::fs::File::from(ours), vec![0]);
    ours.read_exact(&mut shown).unwrap();
    ours.write_all(keys.as_bytes()).unwrap();
    // The end of a terminal is an error.
    _ = ours.read_to_end(&mut shown);
    (String::from_utf8_lossy(&shown).into_owned(), child.wait().unwrap())
}

#[test]
fn a_terminal_stays_a_terminal_and_a_debugger_gets_the_real_one() {
    let scratch = Scratch::new();
    let probe =
        r#"test -t 1 && stty size <&2; [ "$(tty)" = "$(tty <&2)" ] && echo real; echo end >&2"#;
    let (shown, _) = on_a_terminal(run_script(&scratch, "", &format!("{probe}; exit 1")), "");
    assert!(shown.starts_with("50 132\r\nend\r\n"), "{shown:?}");
    scratch.shaderdump(&["list"]).expect(0, &["  50 132\n  end\n"]);
    let (shown, _) = on_a_terminal(run_script(&scratch, "", &format!("{probe} # rust-gdb")), "");
    assert!(shown.starts_with("50 132\r\nreal\r\nend\r\n"), "{shown:?}");
}

#[test]
fn a_pager_gets_single_keys_from_either_stream() {
    let scratch = Scratch::new();
    for stream in [0, 2] {
        let script = format!("stty -icanon -echo <&2; printf :; echo got $(head -c1 <&{stream})");
        let (shown, _) = on_a_terminal(run_script(&scratch, "-t 20s", &script), "q");
        assert!(shown.starts_with(":got q\r\n"), "{shown:?}");
    }
}

#[test]
fn a_busy_program_keeps_the_keys_that_were_typed_ahead() {
    let scratch = Scratch::new();
    let script = "stty -icanon -echo <&2; printf :; sleep .5; echo got $(head -c2)";
    let (shown, _) = on_a_terminal(run_script(&scratch, "-t 5s", script), "ab");
    assert!(shown.starts_with(":got ab\r\n"), "{shown:?}");
}

#[test]
fn a_death_before_any_record_shows_though_a_script_hides_it() {
    let scratch = Scratch::new();
    run(&scratch, "--dir a", "CC fine; true").expect(0, &[]);
    run(&scratch, "--dir c", "CC fine; false; true").expect(0, &[]);
    scratch.shaderdump(&["stats", "a", "c", "--gate"]).expect(0, &["passed"]);
    for (shell, signal) in [("sh", "SEGV"), ("sh", "ABRT"), ("bash", "ABRT"), ("bash", "KILL")] {
        scratch.write("hide", format!("sh -c 'kill -{signal} $$'; true"));
        run(&scratch, "--dir b", &format!("CC fine; {shell} hide")).expect(0, &[]);
        scratch.shaderdump(&["stats", "a", "b", "--gate"]).expect(2, &["may have crashed"]);
    }
}

#[test]
fn ctrl_c_reaches_the_shell_as_a_signal() {
    let scratch = Scratch::new();
    let (_, status) = on_a_terminal(run_script(&scratch, "", "kill -INT $$"), "");
    assert_eq!(status.signal(), Some(libc::SIGINT));
}

#[test]
#[ignore = "needs chromium"]
fn the_page_of_a_crashed_run_opens_on_the_crash() {
    let scratch = Scratch::new();
    run(&scratch, "--dir out", "echo compiling >&2; exec CC fine late").expect(134, &[]);
    scratch.shaderdump(&["report", "out"]).expect(0, &["2 shaders, 1 failed", "dies of signal 6"]);
    let script = r##"
        holds("#notices", "the command dies of signal 6");
        holds("#overview pre", "compiling");
        await press("J");
        holds("#failure", "Crashed in dce:1");
        holds("#failure", "signal 6");
        holds("#step-title", "dce:1");
        same(texts("#step-note"), ["dce:1 never ended. This is the last IR before it."]);
        same(await linesOfPane(1), ["late", "ret"]);
    "##;
    drive(&scratch, "report.html", "", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_of_two_runs_says_where_b_stopped() {
    let scratch = Scratch::new();
    run(&scratch, "--dir a", "FIXED=late exec CC late").expect(0, &[]);
    run(&scratch, "--dir b", "exec CC late").expect(134, &[]);
    scratch.shaderdump(&["report", "a", "b"]).expect(0, &[]);
    let script = r##"
        holds("#heading", "newly crashing at dce:1");
        holds("#failure", "signal 6");
        holds("#step-title", "dce:1");
        await press("o");
        holds("#overview", "In B, the command dies of signal 6.");
        await back();
        await press("j");
        same(texts("#step-note"), ["B has no IR here, since its compile had stopped."]);
    "##;
    drive(&scratch, "report.html", "", script);
}
