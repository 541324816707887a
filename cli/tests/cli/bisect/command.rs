use crate::planted;
use crate::support::{Ran, Scratch};
use serde_json::{Value, json};
use std::process::Command;

fn command(scratch: &Scratch, options: &str, arguments: &str) -> Command {
    let mut command = scratch.command(&["bisect", "--dir", "kept"]);
    command
        .args(options.split_whitespace())
        .arg("--")
        .arg(planted::program())
        .args(arguments.split_whitespace());
    command
}

fn bisect(options: &str, arguments: &str) -> Ran {
    Ran::of(&mut command(&Scratch::new(), options, arguments))
}

#[track_caller]
fn found(ran: Ran, shader: &str, pass: &str, cure: &str) -> Value {
    let report = ran.expect(0, &[]).json();
    assert_eq!(
        [&report["shader"], &report["pass"], &report["cure"]],
        [shader, pass, cure],
        "{report}"
    );
    report
}

#[test]
fn names_one_run_of_one_pass_among_200_shaders_in_few_runs() {
    let scratch = Scratch::new();
    let report = found(
        Ran::of(&mut command(&scratch, "--json", "wrong")),
        "shader137",
        "fold:3",
        "confirmed",
    );
    // 8 halvings of 200 shaders, 5 of 20 passes, 4 runs at the ends, 21 repeats and the dump.
    assert!(report["runs"].as_u64().unwrap() <= 39, "{report}");
    assert!(report["diff"].as_str().unwrap().contains("\n+add 1000000"), "{report}");
    assert!(report["location"].as_str().unwrap().contains("planted.rs:"), "{report}");
    assert!(std::path::Path::new(report["dumps"].as_str().unwrap()).join("run.json").is_file());
    assert_eq!(scratch.path("").read_dir().unwrap().count(), 1, "only the kept dumps are left");

    let settings = report["settings"]
        .as_object()
        .unwrap()
        .iter()
        .map(|(name, value)| (name, value.as_str().unwrap()));
    assert!(
        Command::new(planted::program())
            .arg("wrong")
            .envs(settings)
            .output()
            .unwrap()
            .status
            .success()
    );
}

#[test]
fn finds_the_first_pass_and_the_last() {
    for pass in ["split:1", "dce:5"] {
        bisect("", &format!("wrong --count 1 --shader 0 --pass {pass}")).expect(
            0,
            &[
                "shader000",
                &format!("SHADERDUMP_SKIP={pass} "),
                "+add 1000000",
                "confirmed",
                "kept in",
            ],
        );
    }
}

#[test]
fn names_a_pass_that_crashes() {
    let report = found(
        bisect("--json", "crash --count 20 --shader 3 --pass sort:2"),
        "shader003",
        "sort:2",
        "confirmed",
    );
    assert_eq!(report["effect"], "never_returned");
}

#[test]
fn names_a_pass_that_hangs() {
    let ran = bisect("--json --timeout 2 --repeat 1", "hang --count 1 --shader 0 --pass split:1");
    assert_eq!(found(ran, "shader000", "split:1", "confirmed")["ending"], "timed_out");
}

#[test]
fn says_when_the_skip_is_not_enough() {
    found(
        bisect("--json", "wrong --count 4 --shader 2 --pass sort:1,dce:4"),
        "shader002",
        "sort:1",
        "other_passes",
    );
    bisect("", "wrong --count 4 --shader 1,2 --pass sort:1,dce:4")
        .expect(0, &["sort:1", "not enough", "other shaders"]);
}

#[test]
fn offers_to_skip_every_run_of_a_pass_that_breaks_more() {
    let report = Ran::of(&mut command(&Scratch::new(), "--json", "wrong --count 4 --shader 1,2"));
    let report = report.expect(0, &[]).json();
    assert_eq!([&report["cure"], &report["skips"]], ["confirmed", "every_shader"]);
    assert_eq!(report["settings"], json!({ "SHADERDUMP_SKIP": "fold" }));
    bisect("", "wrong --count 4 --shader 2 --pass fold:2,fold:4")
        .expect(0, &["fold:2", "every run of the pass in this shader", "SHADERDUMP_SKIP=fold "]);
}

#[test]
fn tells_apart_compiles_of_one_input() {
    let arguments = |twin: &str| format!("wrong --count 3 --shader 1 --twin {twin}");
    let named = found(bisect("--json", &arguments("name")), "shader001", "fold:3", "confirmed");
    let chosen = format!("shader001-{}", named["hash"].as_str().unwrap());
    assert_eq!(named["settings"]["SHADERDUMP_SHADERS"], chosen);
    // The limit that lets the fault in also lets the twin's `sort:3` in.
    let alike = found(bisect("--json", &arguments("nothing")), "shader001", "fold:3", "confirmed");
    assert!(alike["diff"].as_str().unwrap().contains("+add 1000000"), "{alike}");
}

#[test]
fn names_the_part_or_the_shaders_own_pass() {
    let arguments = |rest: &str| format!("--count 2 --shader 1 --parts 3 {rest}");
    let ran = bisect("--json", &arguments("wrong --part 1"));
    let report = found(ran, "shader001", "fold:3@f1", "confirmed");
    assert_eq!([&report["part"], &report["settings"]["SHADERDUMP_SKIP"]], ["f1", "fold:3@f1"]);
    assert!(report["diff"].as_str().unwrap().contains("\n+add 1000000"), "{report}");

    let report = found(bisect("--json", &arguments("wrong")), "shader001", "fold:3", "confirmed");
    assert_eq!(report["settings"]["SHADERDUMP_SKIP"], "fold:3@");
    let ran = bisect("--json", &arguments("crash --part 2"));
    assert_eq!(found(ran, "shader001", "fold:3@f2", "confirmed")["effect"], "never_returned");
}

#[test]
fn claims_no_run_number_where_passes_race() {
    let arguments = "wrong --count 2 --shader 1 --parts 3 --part 1 --race";
    let report = found(bisect("--json", arguments), "shader001", "fold", "confirmed");
    assert_eq!([&report["raced"], &report["position"]], [&json!(true), &Value::Null]);
    bisect("", arguments).expect(0, &["several threads without parts", "SHADERDUMP_SKIP=fold "]);
}

#[test]
fn goes_round_a_cut_that_aborts_or_gives_the_range() {
    let arguments =
        |pass: &str| format!("wrong --count 2 --shader 1 --pair sort:2,split:4 --pass {pass}");
    found(bisect("--json", &arguments("dce:4")), "shader001", "dce:4", "confirmed");
    let report = bisect("--json", &arguments("split:4")).expect(1, &[]).json();
    assert_eq!(
        [&report["verdict"], &report["left"]["shaders"][0]["name"]],
        ["inconclusive", "shader001"]
    );
    assert_eq!(report["left"]["passes"].as_array().unwrap().len(), 8);
    bisect("", &arguments("sort:2")).expect(
        1,
        &["Cannot tell", "8 passes (sort:2, ", "split:4)", "Without sort:2", "--any-failure"],
    );
    let any = bisect("--json --any-failure", &arguments("dce:4")).expect(0, &[]).json();
    assert_eq!(any["pass"], "sort:2");
}

#[test]
fn says_when_no_pass_is_to_blame() {
    bisect("", "none --count 4").expect(1, &["passes as it is"]);
    bisect("", "required --count 4 --shader 1")
        .expect(1, &["all optional passes off", "shader001 gives"]);
    let own = "wrong --count 4 --shader 1 --own-prefix-only";
    bisect("", own).expect(1, &["no instrumented compiler", "--prefix"]);
    bisect("--prefix PLANTED", own).expect(0, &["PLANTED_SKIP=fold:3"]);
    Scratch::new().shaderdump(&["bisect", "--", "./missing"]).expect(2, &["cannot run ./missing"]);
}

#[test]
fn keeps_the_users_own_settings() {
    for prefix in ["SHADERDUMP", "PLANTED"] {
        let scratch = Scratch::new();
        scratch.write("mine.conf", "SKIP = sort:1\n[shader shader000]\nFLAGS = verify_progress");
        let mut command = command(
            &scratch,
            &format!("--json --prefix {prefix}"),
            "wrong --count 4 --shader 2 --pass sort:1,fold:3,dce:5",
        );
        for (key, value) in [("CONFIG", "mine.conf"), ("PASS_LIMIT", "15"), ("DUMP", "off")] {
            command.env(format!("{prefix}_{key}"), value);
        }
        let report = found(Ran::of(&mut command), "shader002", "fold:3", "confirmed");
        assert_eq!(report["settings"], json!({ format!("{prefix}_SKIP"): "sort:1,fold:3" }));
    }
}

#[test]
fn takes_up_a_prefix_that_the_user_has_variables_under() {
    let scratch = Scratch::new();
    let mut command = command(&scratch, "", "wrong --count 4 --shader 2");
    Ran::of(command.env("PLANTED_PASS_LIMIT", "15"))
        .expect(0, &["PLANTED_SKIP=fold:3", "confirmed"]);
}

#[test]
fn shows_the_error_of_a_pass_that_fails() {
    bisect("", "error --count 4 --shader 2").expect(0, &["SKIP=fold:3", "fails: planted error"]);
}

#[cfg(unix)]
fn script(scratch: &Scratch, options: &[&str], script: &str) -> Command {
    let mut command = scratch.command(&["bisect", "--json"]);
    command.args(options).args(["--", "sh", "-c", script]).arg(planted::program());
    command
}

#[cfg(unix)]
#[test]
fn searches_across_processes() {
    let both = r#""$0" --count 5 && "$0" wrong --first 5 --count 5 --shader 7"#;
    found(Ran::of(&mut script(&Scratch::new(), &[], both)), "shader007", "fold:3", "confirmed");
}

#[cfg(unix)]
#[test]
fn one_failure_before_the_compiler_starts_is_no_verdict() {
    for run in [1, 2] {
        let early = format!(
            r#"echo >>runs; test $(wc -l <runs) -ne {run} && "$0" wrong --count 1 --shader 0"#
        );
        found(
            Ran::of(&mut script(&Scratch::new(), &[], &early)),
            "shader000",
            "fold:3",
            "confirmed",
        );
    }
}

#[cfg(unix)]
#[test]
fn blames_no_pass_for_a_command_that_fails_once() {
    let once = r#""$0" --count 2; test -e seen || { touch seen; exit 1; }"#;
    let report = Ran::of(&mut script(&Scratch::new(), &[], once)).expect(1, &[]).json();
    assert_eq!(report["verdict"], "unstable");
    assert!(report["why"].as_str().unwrap().contains("contradict"), "{report}");
    assert!(!report["left"]["shaders"].as_array().unwrap().is_empty(), "{report}");
}

#[cfg(unix)]
#[test]
fn finds_the_pass_of_a_command_that_misses_its_fault_now_and_then() {
    let flaky = r#""$0" wrong --count 1 --shader 0 --pass split:1 && exit
        echo >>failures; test $(($(wc -l <failures) % 6)) = 3"#;
    let ran = Ran::of(&mut script(&Scratch::new(), &[], flaky));
    assert_eq!(found(ran, "shader000", "split:1", "confirmed")["flaky"], true);
}

#[cfg(unix)]
#[test]
fn a_time_out_and_ctrl_c_kill_the_commands_children() {
    for (timeout, interrupt, code) in [("2s", "", 1), ("5m", "kill -INT $PPID;", 130)] {
        let scratch = Scratch::new();
        let pipe = scratch.path("pipe");
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
        // The pipe ends when the last process that holds it has died.
        let reader = std::thread::spawn(|| std::fs::read_to_string(pipe).unwrap());
        let hang = format!("exec >pipe; (sleep 60; echo survived) & echo began; {interrupt} wait");
        Ran::of(&mut script(&scratch, &["--timeout", timeout, "--repeat", "1"], &hang))
            .expect(code, &[]);
        assert_eq!(reader.join().unwrap(), "began\n");
    }
}

#[test]
fn names_the_call_of_a_pass_that_never_returns() {
    let (scratch, compiler) = (Scratch::new(), planted::example("faulty").display().to_string());
    scratch.write("a.sl", "late");
    let source = include_str!("../../../examples/faulty.rs");
    let line =
        source.lines().position(|line| line.contains(r#"opt_pass!(passes, "dce""#)).unwrap() + 1;
    scratch
        .shaderdump(&["bisect", "--dir", "kept", "--", &compiler, "a.sl"])
        .expect(0, &["Pass:   dce:1", &format!("Called: cli/examples/faulty.rs:{line}\n")]);
}

#[cfg(unix)]
#[test]
fn another_assert_is_not_taken_for_the_fault() {
    // A limit between the two passes of `--pair` aborts too, and before the fault.
    let aborts = r#""$0" wrong --count 1 --shader 0 --pass dce:4 --pair split:2,dce:3
        case $? in 0) exit ;; 1) what=sum ;; *) what=paired ;; esac
        echo "Assertion failed: $what (a.c: f: 9)"; kill -ABRT $$"#;
    found(Ran::of(&mut script(&Scratch::new(), &[], aborts)), "shader000", "dce:4", "confirmed");
}

#[cfg(unix)]
#[test]
fn a_shader_that_no_longer_compiles_is_not_taken_for_the_fault() {
    // The second process reports an error unless the last pass of the first has run.
    let test = r#"if "$0" wrong --count 1 --shader 0 --pass dce:5; then plant=error; else plant=none; fi
        "$0" $plant --first 1 --count 1 --shader 1 --pass split:1 && test $plant = error"#;
    let report = Ran::of(&mut script(&Scratch::new(), &[], test)).json();
    assert_eq!([&report["shader"], &report["pass"]], ["shader000", "dce:5"], "{report}");
}

#[cfg(unix)]
#[test]
fn passes_that_were_never_switched_off_are_not_cleared() {
    let own_limit = r#"SHADERDUMP_PASS_LIMIT=99 "$0" wrong --count 1 --shader 0"#;
    Ran::of(&mut script(&Scratch::new(), &[], own_limit)).expect(2, &["sets PASS_LIMIT itself"]);
    let cached = r#"test -e result || { "$0" wrong --count 1 --shader 0; echo $? >result; }
        "$0" --first 1 --count 1; exit $(cat result)"#;
    let report = Ran::of(&mut script(&Scratch::new(), &[], cached)).expect(1, &[]).json();
    assert_eq!(report["verdict"], "cached");
}
