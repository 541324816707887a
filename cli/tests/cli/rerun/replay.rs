use super::contents;
use crate::support::{Ran, Scratch};

/// `name=verdict` for each failure.
#[track_caller]
fn verdicts(ran: &Ran) -> Vec<String> {
    let of_one = |it: &serde_json::Value| {
        format!("{}={}", it["name"].as_str().unwrap(), it["verdict"].as_str().unwrap())
    };
    let mut all = Vec::from_iter(ran.json()["results"].as_array().unwrap().iter().map(of_one));
    all.sort();
    all
}

#[track_caller]
pub fn replayed(scratch: &Scratch, line: &str) -> Vec<String> {
    let ran = scratch.typed(&format!("replay fails --json {line}"));
    let verdicts = verdicts(&ran);
    ran.expect(i32::from(verdicts.iter().any(|it| !it.ends_with("=fixed"))), &[]);
    verdicts
}

#[test]
fn each_failure_is_the_same_changed_or_fixed_and_the_folder_stays_as_it_is() {
    let scratch = Scratch::new();
    scratch.fail("deep/er/a.src", "\n\nunknown", "");
    scratch.fail("b.src", "unknown garbage", "");
    scratch.fail("c.src", "call poison", "");
    // The sources are on another machine.
    std::fs::remove_dir_all(scratch.path("deep")).unwrap();
    let before = contents(&scratch.path("fails"));
    assert_eq!(replayed(&scratch, "-- CC {}"), ["b.src=same", "c.src=same", "deep/er/a.src=same"]);
    assert_eq!(
        replayed(&scratch, "-- CC FIXED=unknown {}"),
        ["b.src=changed", "c.src=same", "deep/er/a.src=fixed"]
    );
    scratch.typed("replay fails -- CC FIXED=unknown {}").expect(
        1,
        &[
            "same          c.src  it fails in fold:2: cannot fold %",
            "was: it fails in parse: b.src:1: the word `unknown`\n",
            "now: it fails in parse: b.src:1: the word `garbage`\n",
            "3 failures: 1 same, 1 changed, 1 fixed",
        ],
    );
    scratch.typed("replay fails -- CC FIXED=unknown,garbage,poison {}").expect(0, &["3 fixed"]);
    assert_eq!(contents(&scratch.path("fails")), before);
    assert_eq!(replayed(&scratch, "-s c.src -- CC {}"), ["c.src=same"]);
}

#[cfg(unix)]
#[test]
fn fixed_needs_proof_that_this_very_input_was_compiled() {
    let scratch = Scratch::new();
    scratch.fail("a.src", "unknown", "");
    scratch.write("a.src", "mended");
    scratch.write("other.src", "fine");
    for (command, why) in [
        ("true {}", "exits with 0, with no sign that it compiled it"),
        ("sh -c \"CC other.src\" {}", "after 1 other shader, without this one"),
        ("sh -c \"CC a.src\" {}", "a shader of that name, but not these bytes"),
        ("CC FIXED=unknown --variant wide {}", "only other variants"),
        ("CC other.src", "no sign that it compiled it"),
    ] {
        scratch.typed(&format!("replay fails -- {command}")).expect(1, &["1 not compiled", why]);
    }
    scratch
        .typed("replay fails -- no-such-compiler {}")
        .expect(2, &["cannot run no-such-compiler"]);
}

#[test]
fn a_compiler_that_expands_its_input_or_has_variants_is_still_followed() {
    let scratch = Scratch::new();
    scratch.fail("a.src", "unknown", "--prelude --variant simd8");
    assert_eq!(replayed(&scratch, "-- CC --prelude --variant simd8 {}"), ["a.src=same"]);
    assert_eq!(
        replayed(
            &scratch,
            "--any-arguments -- CC FIXED=unknown --variant simd16 --variant simd8 {}"
        ),
        ["a.src=fixed"]
    );
}

#[test]
fn the_recorded_flags_options_and_skips_hold_and_the_users_own_do_not() {
    let scratch = Scratch::new();
    scratch.write("conf", "[shader wide*]\nOPT_LANES=8\n");
    scratch.fail("wide.src", "wide", "CONFIG=conf");
    scratch.fail("risky.src", "risky", "FLAGS=hasty,dump_to_outs");
    scratch.fail("invalid.src", "dangling", "FLAGS=verify_each");
    scratch.fail("skipped.src", "call poison dangling", "FLAGS=verify_each SKIP=inline");
    // This SKIP was for another shader.
    scratch.fail("unchosen.src", "call poison", "SKIP=inline SHADERS=other");
    std::fs::remove_file(scratch.path("conf")).unwrap();
    let mut command = scratch.prepared("replay fails --json -- CC {}");
    let ran = Ran::of(command.env("SHADERDUMP_SKIP", "fold").env("FAULTY_OPT_LANES", "1"));
    assert!(verdicts(&ran).iter().all(|it| it.ends_with("=same")), "{ran:?}");
    ran.expect(1, &["your variable for SKIP is ignored", "your variable for OPT_LANES is ignored"]);
    assert_eq!(replayed(&scratch, "-s skipped.src -- CC FIXED=dangling {}"), ["skipped.src=fixed"]);
    assert_eq!(
        replayed(&scratch, "-s skipped.src --set SKIP= -- CC FIXED=dangling {}"),
        ["skipped.src=changed"]
    );
    assert_eq!(replayed(&scratch, "-s wide.src --set opt-lanes=2 -- CC {}"), ["wide.src=fixed"]);
}

#[cfg(unix)]
#[test]
fn no_recorded_command_or_path_is_used_unless_the_user_gives_it() {
    let scratch = Scratch::new();
    scratch.script("tool", "touch ran");
    scratch.fail("a.src", "unknown", "DIR=theirs DUMP=all OPT_TOOL=tool");
    std::fs::remove_dir_all(scratch.path("theirs")).unwrap();
    std::fs::remove_file(scratch.path("ran")).unwrap();
    let record = format!("{}/failure.json", scratch.entry("fails", "fail-"));
    let tool = scratch.path("tool").display().to_string();
    // Without its folder, only the compiler can tell that the value is a path.
    for spelling in [&tool, "tool"] {
        scratch.edit(&record, |text| text.replace(&tool, spelling));
        assert_eq!(replayed(&scratch, "-- CC {}"), ["a.src=same"]);
        scratch
            .typed("replay fails -- CC FIXED=unknown {}")
            .expect(1, &["not compiled", "without OPT_TOOL="]);
        assert_eq!(replayed(&scratch, "--set OPT_TOOL= -- CC FIXED=unknown {}"), ["a.src=fixed"]);
        assert!(!scratch.path("ran").exists() && !scratch.path("theirs").exists());
    }
    assert_eq!(replayed(&scratch, "--set OPT_TOOL=tool -- CC FIXED=unknown {}"), ["a.src=fixed"]);
    assert!(scratch.path("ran").exists());
}

#[cfg(unix)]
#[test]
fn a_crash_is_the_same_by_its_stage_and_by_its_signal_where_run_saw_that() {
    let scratch = Scratch::new();
    scratch.fail("bare.src", "segv abort", "");
    scratch.write("seen.src", "segv abort ");
    scratch
        .typed("run --failures fails -- CC seen.src")
        .expect(139, &["shaderdump replay", "shaderdump reduce"]);
    scratch.typed("list fails").expect(0, &["signal 11"]);
    assert_eq!(replayed(&scratch, "-- CC {}"), ["bare.src=same", "seen.src=same"]);
    assert_eq!(replayed(&scratch, "-- sh -c \"CC {}; exit\""), ["bare.src=same", "seen.src=same"]);
    assert_eq!(replayed(&scratch, "-- CC FIXED=segv {}"), ["bare.src=same", "seen.src=changed"]);
    assert_eq!(
        replayed(&scratch, "-- CC FIXED=segv,abort {}"),
        ["bare.src=fixed", "seen.src=fixed"]
    );
    scratch.typed("clean fails --all").expect(0, &[]);
    assert_eq!(
        contents(&scratch.path(""))
            .keys()
            .filter(|path| path.starts_with(scratch.path("fails")))
            .count(),
        0
    );
}

#[test]
fn a_hang_is_a_time_out_in_the_same_stage() {
    let scratch = Scratch::new();
    scratch.write("a.src", "hang");
    scratch.typed("run -t 2 --failures fails -- CC a.src").expect(124, &[]);
    scratch
        .typed("replay fails -t 2 -- CC {}")
        .expect(1, &["same          a.src  it times out in lower:1"]);
    scratch.edit(&scratch.entry("fails", ".stage"), |text| text.replace("lower:1", "other:1"));
    assert_eq!(replayed(&scratch, "-t 2 -- CC {}"), ["a.src=changed"]);
}

#[test]
fn a_command_that_dies_after_a_good_compile_has_fixed_nothing() {
    let scratch = Scratch::new();
    scratch.fail("a.src", "unknown teardown", "");
    scratch
        .typed("replay fails -- CC FIXED=unknown {}")
        .expect(1, &["1 changed", "it compiles, and then the command"]);
}

#[test]
fn without_a_placeholder_the_input_goes_in_as_an_override() {
    let scratch = Scratch::new();
    scratch.fail("a.src", "unknown", "");
    scratch.write("bad.src", "garbage");
    assert_eq!(replayed(&scratch, "-- CC bad.src a.src"), ["a.src=same"]);
    assert_eq!(replayed(&scratch, "-- CC FIXED=unknown bad.src a.src"), ["a.src=fixed"]);
    // The application's own shader has changed since, so only an override brings the old one back.
    scratch.write("a.src", "mended");
    assert_eq!(replayed(&scratch, "-- CC --overrides bad.src a.src"), ["a.src=same"]);
    let fixed = "--any-arguments -- CC --overrides FIXED=unknown a.src";
    assert_eq!(replayed(&scratch, fixed), ["a.src=fixed"]);
    assert_eq!(replayed(&scratch, "-- CC a.src"), ["a.src=not_compiled"]);
}

#[test]
fn overrides_that_a_failure_had_come_from_its_own_folder() {
    let scratch = Scratch::new();
    scratch.write("edits/parsed.ir", "call poison");
    scratch.fail("a.src", "fine", "OVERRIDE_PATH=edits SHADERS=a.src");
    scratch.write("more/input.src", "unknown");
    scratch.fail("b.src", "also fine", "OVERRIDE_PATH=more SHADERS=b.src --overrides");
    ["edits", "more"].iter().for_each(|it| std::fs::remove_dir_all(scratch.path(it)).unwrap());
    for command in ["CC {}", "CC --overrides a.src b.src"] {
        assert_eq!(replayed(&scratch, &format!("-- {command}")), ["a.src=same", "b.src=same"]);
    }
    scratch
        .typed("reduce fails -s a.src -o min.src -- CC {}")
        .expect(2, &["with an override of parsed.ir"]);
}

#[test]
fn a_failure_of_the_first_release_has_its_settings_in_a_command_line() {
    let scratch = Scratch::new();
    scratch.fail("a.src", "wide", "OPT_LANES=8");
    let record = format!("{}/failure.json", scratch.entry("fails", "fail-"));
    for run_again in [
        "FAULTY_DIR='/a b' FAULTY_DUMP=all FAULTY_OPT_LANES=8 ./cc X=1",
        "$env:FAULTY_DUMP='all'; $env:FAULTY_OPT_LANES='8'; & 'cc'",
    ] {
        scratch.edit(&record, |text| {
            let mut fields: serde_json::Map<_, _> = serde_json::from_str(&text).unwrap();
            fields.retain(|key, _| !["prefix", "settings"].contains(&key.as_str()));
            fields["run_again"] = run_again.into();
            serde_json::to_string(&fields).unwrap()
        });
        assert_eq!(replayed(&scratch, "-- CC {}"), ["a.src=same"]);
    }
}

#[test]
fn what_cannot_be_read_is_never_taken_for_fixed() {
    let scratch = Scratch::new();
    scratch.typed("replay fails -- CC {}").expect(2, &["cannot open fails"]);
    scratch.fail("a.src", "unknown", "");
    scratch.fail("b.src", "garbage", "");
    scratch.typed("replay a.src -- CC {}").expect(2, &["a.src is no saved failure"]);
    let (a, b) = (scratch.entry("fails", "fail-a"), scratch.entry("fails", "fail-b"));
    scratch.typed(&format!("replay {a}/error.txt {b}/input.src -- CC {{}}")).expect(1, &["2 same"]);
    scratch.write(&format!("{b}/failure.json"), "{");
    scratch
        .typed("replay fails -- CC FIXED=unknown {}")
        .expect(2, &["1 fixed", "could not be read"]);
    scratch.write(&format!("{a}/input.src"), "cut");
    scratch
        .typed(&format!("replay {a} -- CC {{}}"))
        .expect(1, &["1 not compiled", "the input of a.src was changed after it was saved"]);
    std::fs::remove_file(scratch.path(&format!("{a}/input.src"))).unwrap();
    scratch
        .typed(&format!("replay {a} -- CC {{}}"))
        .expect(1, &["not compiled  a.src: its input is missing"]);
}

#[cfg(unix)]
#[test]
fn a_hostile_name_is_no_path_no_option_and_no_shell_code() {
    let scratch = Scratch::new();
    scratch.fail("a.src", "unknown", "");
    let record = format!("{}/failure.json", scratch.entry("fails", "fail-"));
    scratch.edit(&record, |text| text.replace("a.src", r"../-x; touch hit\u001b[2J.src"));
    let ran = scratch.typed("replay fails -- sh -c \"CC {}\"").expect(1, &["1 same"]);
    assert!(!scratch.path("hit").exists() && !ran.stdout.contains('\u{1b}'));
}

#[cfg(unix)]
#[test]
fn a_setting_that_the_command_adds_or_that_the_compiler_lacks_proves_no_fix() {
    let scratch = Scratch::new();
    scratch.fail("a.src", "call poison", "");
    scratch
        .typed("replay fails -- env FAULTY_SKIP=fold CC {}")
        .expect(1, &["not compiled", "ran with SKIP=fold"]);
    scratch.typed("replay fails --set SKIP=fold -- CC {}").expect(0, &["1 fixed"]);
    for typo in ["OPT_LANE=3", "FLAGS=hastey"] {
        let line = format!("replay fails --set {typo} -- CC FIXED=poison {{}}");
        scratch.typed(&line).expect(1, &["not compiled", &format!("ran without {typo}")]);
    }
}

#[test]
fn a_flaky_failure_is_not_fixed_by_one_good_run() {
    let scratch = Scratch::new();
    scratch.write("count", ".");
    scratch.fail("a.src", "lucky", "--counter count");
    assert_eq!(replayed(&scratch, "-- CC --counter count {}"), ["a.src=same"]);
    assert_eq!(replayed(&scratch, "--repeat 1 -- CC --counter count {}"), ["a.src=fixed"]);
}

#[cfg(unix)]
#[test]
fn a_crash_after_an_error_is_told_as_the_crash() {
    let scratch = Scratch::new();
    scratch.fail("a.src", "dangling late", "FLAGS=verify_each");
    scratch
        .typed("replay fails -- CC {}")
        .expect(1, &["it fails in lower:1: invalid IR", "it dies of signal 6 in dce:1"]);
}

#[test]
fn a_failure_that_may_be_another_shaders_is_fixed_only_if_that_one_compiles_too() {
    let scratch = Scratch::new();
    scratch.fail("guilty.src", "stray", "--helper");
    scratch
        .typed("list fails")
        .expect(0, &["1 failure", "helper", "may be the error of guilty.src"]);
    scratch
        .typed("replay fails --any-arguments -- CC {}")
        .expect(1, &["1 same", "may be that of guilty.src, and it fails"]);
    scratch.typed("replay fails -- CC --helper FIXED=stray {}").expect(0, &["1 fixed"]);
    std::fs::remove_dir_all(
        scratch.path(&scratch.entry(&scratch.entry("fails", "fail-"), "candidate-")),
    )
    .unwrap();
    scratch.typed("replay fails -- CC --helper FIXED=stray {}").expect(1, &["1 not compiled"]);
}

#[test]
fn the_gate_tells_a_crash_after_an_error_from_an_exit() {
    let scratch = Scratch::new();
    scratch.write("good.sl", "fine");
    scratch.write("bad.sl", "unknown");
    for (run, then) in [("returns", ""), ("exits", "--then exit"), ("aborts", "--then abort")] {
        scratch.typed(&format!("run --dir {run} -- CC {then} good.sl bad.sl"));
    }
    scratch.typed("list exits/failures").expect(0, &["1 failure, 0 crashed"]);
    scratch
        .typed("list aborts/failures")
        .expect(0, &["1 failure, 1 crashed", "after an earlier error"]);
    let log = scratch.typed("log bad.sl -r aborts/failures").expect(0, &["Afterwards: crashed"]);
    assert_eq!(log.stderr, "");
    for before in ["returns", "exits"] {
        scratch
            .typed(&format!("stats {before} aborts --gate"))
            .expect(1, &["1 newly crashing", "and then crashed"]);
        scratch.typed(&format!("diff {before} aborts")).expect(1, &["and then crashed"]);
    }
    for passing in ["returns exits", "exits returns", "aborts returns"] {
        scratch.typed(&format!("stats {passing} --gate")).expect(0, &["The gate passed"]);
    }
    // Without the running files, only the record of the command tells of the crash.
    std::fs::remove_dir_all(scratch.path("aborts/failures")).unwrap();
    scratch.typed("stats returns aborts --gate").expect(1, &["in B, the command dies of signal 6"]);
}

#[test]
fn run_still_dumps_everything_under_a_flag_that_only_says_how() {
    let scratch = Scratch::new();
    scratch.write("good.sl", "fine");
    scratch
        .typed("run --dir d -f trust_progress -- CC good.sl")
        .expect(0, &["Dumped 1 shader (", "only believed"]);
    scratch.typed("show good.sl lower -r d").expect(0, &["fine\nret"]);
}

#[test]
fn a_shader_with_no_input_is_not_fixed_because_another_compiles() {
    let scratch = Scratch::new();
    let registry = scratch.saving("run", "fails", &[]);
    shaderdump::shader!(in registry, "blit", shaderdump::text("sl", "")).fail("no");
    scratch.write("clear.sl", "");
    scratch
        .typed("replay fails --any-arguments -- CC clear.sl")
        .expect(1, &["1 not compiled", "no first IR shows that this is the shader"]);
    scratch.typed("replay fails --any-arguments -- CC {}").expect(0, &["1 fixed"]);
}

#[cfg(unix)]
#[test]
fn a_fault_that_needs_an_earlier_input_of_its_command_is_not_fixed_by_compiling_alone() {
    let scratch = Scratch::new();
    scratch.write("a.src", "cached");
    scratch.write("c.src", "garbage");
    scratch.fail("b.src", "stale", "a.src c.src");
    scratch.write("b.src", "mended");
    for command in ["CC {}", "sh -c \"CC {}; exit\""] {
        let replay = format!("replay fails -s b.src -- {command}");
        scratch.typed(&replay).expect(1, &["1 same", "only with the other files"]);
        scratch.typed(&format!("{replay} FIXED=stale")).expect(0, &["1 fixed"]);
    }
    scratch.script("first", "CC \"$1\"");
    scratch.script("each", "for f; do CC \"$f\"; done");
    for command in ["./first {}", "./each {}", "sh -c \"CC '{}'\""] {
        let replay = format!("replay fails -s b.src -- {command}");
        scratch.typed(&replay).expect(1, &["1 not compiled", "may need the other files"]);
    }
    scratch.typed("replay fails -s b.src -- CC --overrides b.src").expect(1, &["lacks a.src"]);
    assert_eq!(replayed(&scratch, "-s b.src --any-arguments -- CC {}"), ["b.src=fixed"]);
    scratch
        .typed("reduce fails -s b.src -o min.src -- CC {}")
        .expect(1, &["may need the other inputs"]);
    // The command gets copies, whatever it does to them.
    scratch.script("greedy", "CC \"$@\"; ended=$?; rm \"$@\"; exit $ended");
    assert_eq!(replayed(&scratch, "-s b.src -- ./greedy {}"), ["b.src=same"]);
    let replay = "replay fails -s b.src -- CC {}";
    scratch.write("a.src", "unknown");
    scratch.typed(replay).expect(1, &["a.src, which has no saved failure, now fails"]);
    std::fs::remove_file(scratch.path("a.src")).unwrap();
    scratch.typed(replay).expect(1, &["1 not compiled", "a.src is not found"]);
}

#[test]
fn a_batch_proves_a_fix_only_if_its_files_are_as_they_were() {
    let scratch = Scratch::new();
    for (name, source) in [
        ("old/a.src", "cached"),
        ("old/b.src", "stale"),
        ("new/a.src", "fine"),
        ("new/b.src", "stale"),
    ] {
        scratch.write(name, source);
    }
    in_folder(&scratch, "old", "run --failures ../fails -- CC a.src b.src");
    let (replay, whole) = ("replay ../fails -- CC {}", "replay ../fails -- CC a.src b.src");
    in_folder(&scratch, "new", replay).expect(1, &["1 same"]);
    in_folder(&scratch, "old", &format!("{whole} FIXED=stale")).expect(0, &["1 fixed"]);

    write_later(&scratch, "old/a.src", "fine");
    for line in [replay, whole] {
        in_folder(&scratch, "old", line)
            .expect(1, &["1 not compiled", "a.src has been written since"]);
    }
    scratch.write("old/a.src", "cached");
    in_folder(&scratch, "old", &format!("{replay} FIXED=stale")).expect(0, &["1 fixed"]);

    // Another checkout stands in for a folder that is gone.
    std::fs::remove_dir_all(scratch.path("old")).unwrap();
    in_folder(&scratch, "new", replay)
        .expect(1, &["1 not compiled", "nothing shows that a.src is as it was"]);
    scratch.write("new/a.src", "cached");
    in_folder(&scratch, "new", replay).expect(1, &["1 same"]);
    in_folder(&scratch, "new", &format!("{replay} FIXED=stale")).expect(0, &["1 fixed"]);
}

fn in_folder(scratch: &Scratch, folder: &str, line: &str) -> Ran {
    Ran::of(scratch.prepared(line).current_dir(scratch.path(folder)))
}

/// The time of a file may be some milliseconds early, and must not be before that of the failure.
fn write_later(scratch: &Scratch, name: &str, text: &str) {
    std::thread::sleep(std::time::Duration::from_millis(50));
    scratch.write(name, text);
}

#[test]
fn an_edited_header_is_no_fix_of_the_compiler() {
    // The shader's own header, two that a search path leads to, that of an earlier input, a module and an argument.
    for (header, word, source, others, options) in [
        ("s/c.h", "unknown", "#include \"c.h\"", "", ""),
        ("inc/c.h", "unknown", "#include \"c.h\"", "-Iinc", "-Iinc"),
        ("inc/c.h", "unknown", "#include \"c.h\"", "--include inc", "--include inc"),
        ("s/c.h", "cached", "stale", "s/a.src", ""),
        ("s/c.h", "unknown", "import \"c.h\";", "", ""),
        ("s/c.h", "unknown", "fine", "--prefix s/c.h", "--prefix s/c.h"),
        ("s/c.src", "unknown", "fine", "--prefix s/c.src", "--prefix s/c.src"),
    ] {
        let scratch = Scratch::new();
        scratch.write(header, word);
        scratch.write("s/a.src", "#include \"c.h\"");
        scratch.fail("s/b.src", source, others);
        let replay = format!("replay fails -- CC {options} {{}}");
        scratch.typed(&replay).expect(1, &["1 same"]);
        scratch.typed(&format!("{replay} FIXED=unknown,stale")).expect(0, &["1 fixed"]);
        write_later(&scratch, header, "fine");
        scratch.typed(&replay).expect(1, &["1 not compiled", "has been written since"]);
        scratch.typed(&replay.replace("fails", "fails --any-arguments")).expect(0, &["1 fixed"]);
    }
}

#[cfg(unix)]
#[test]
fn another_file_in_the_place_of_one_that_the_failure_needed_is_no_fix() {
    for (arguments, change, why) in [
        ("-Isdk s/a.src", "mv v1 old; mv v2 v1", "may have been replaced"),
        ("-Isdk s/a.src", "ln -sfn v2 sdk", "may have been replaced"),
        ("-Iv2 v1/a.src", "rm v1/c.h", "may have held another c.h"),
        ("all", "mv all/a.src all/z.src", "has been written since"),
    ] {
        let scratch = Scratch::new();
        let main = "#include \"c.h\"";
        for (name, text) in [
            ("s/a.src", main),
            ("v1/a.src", main),
            ("v1/c.h", "unknown"),
            ("v2/c.h", "fine"),
            ("all/a.src", "cached"),
            ("all/b.src", "stale"),
        ] {
            scratch.write(name, text);
        }
        std::os::unix::fs::symlink("v1", scratch.path("sdk")).unwrap();
        scratch.typed(&format!("run --failures fails -- CC {arguments}"));
        let option = arguments.split_once(' ').map_or("", |it| it.0);
        let replay = format!("replay fails -- CC {option} {{}}");
        scratch.typed(&format!("{replay} FIXED=unknown,stale")).expect(0, &["1 fixed"]);
        let line = format!("sleep 0.05; {change}");
        Ran::of(std::process::Command::new("sh").args(["-c", &line]).current_dir(scratch.path("")));
        scratch.typed(&replay).expect(1, &["1 not compiled", why]);
    }
}

#[test]
fn a_later_shader_may_be_edited_and_a_search_path_is_no_input() {
    let scratch = Scratch::new();
    for (name, text) in [("s/a.src", "fine"), ("s/b.src", "unknown"), ("z.src", "fine")] {
        scratch.write(name, text);
    }
    scratch.typed("run --failures fails -- CC -I . s z.src");
    let replay = "replay fails -- CC -I . {} FIXED=unknown";
    write_later(&scratch, "z.src", "good");
    scratch.typed(replay).expect(0, &["1 fixed"]);
    // Nothing shows that it was a shader of its own, and no library of this one.
    std::fs::remove_file(scratch.path("z.src")).unwrap();
    scratch.typed(replay).expect(1, &["z.src is not found"]);
}

#[test]
fn run_saves_what_proves_a_fix_in_another_checkout_and_a_whole_command_must_read_the_same_files() {
    let scratch = Scratch::new();
    for folder in ["ci", "desk"] {
        for (name, text) in [
            ("s/a.src", "#include \"a.h\""),
            ("s/a.h", "fine"),
            ("s/b.src", "#include \"b.h\""),
            ("inc/b.h", "unknown"),
        ] {
            scratch.write(&format!("{folder}/{name}"), text);
        }
    }
    in_folder(&scratch, "ci", "run --failures ../fails -- CC -Iinc s");
    let replay = "replay ../fails -- CC -Iinc {}";
    write_later(&scratch, "ci/s/z.bin", "an output");
    scratch.write("ci/inc/b.h", "unknown");
    in_folder(&scratch, "ci", &format!("{replay} FIXED=unknown")).expect(0, &["1 fixed"]);

    scratch.write("desk/inc/b.h", "fine");
    in_folder(&scratch, "desk", "replay ../fails -- CC -I../ci/inc s FIXED=unknown")
        .expect(1, &["nothing shows that b.h"]);
    std::fs::remove_dir_all(scratch.path("ci")).unwrap();
    in_folder(&scratch, "desk", replay).expect(1, &["nothing shows that b.h"]);
    scratch.write("desk/inc/b.h", "unknown");
    in_folder(&scratch, "desk", &format!("{replay} FIXED=unknown")).expect(0, &["1 fixed"]);
}

#[test]
fn a_copy_that_lacks_its_header_has_not_changed() {
    let scratch = Scratch::new();
    scratch.write("c.h", "unknown");
    scratch.fail("a.src", "#include \"c.h\"", "");
    std::fs::remove_file(scratch.path("c.h")).unwrap();
    scratch.typed("replay fails -- CC {}").expect(1, &["1 not compiled", "give an include path"]);
}

#[test]
fn a_failure_of_an_application_may_need_the_shaders_before_it() {
    let scratch = Scratch::new();
    scratch.write("a.src", "cached");
    scratch.fail("b.src", "stale", "a.src");
    let file = format!("{}/failure.json", scratch.entry("fails", "fail-"));
    scratch.edit(&file, |text| {
        let mut record: serde_json::Value = serde_json::from_str(&text).unwrap();
        record["host"]["command_line"] = serde_json::json!(["game"]);
        record.to_string()
    });
    scratch.typed("replay fails -- CC {}").expect(1, &["1 not compiled", "other shaders"]);
    let whole = "replay fails -- CC a.src b.src";
    scratch.typed(&format!("{whole} FIXED=stale")).expect(0, &["1 fixed"]);
    scratch.write("a.src", "fine");
    scratch.typed(whole).expect(1, &["1 not compiled", "not after the shaders that came before"]);
}

#[test]
fn a_shader_of_a_batch_is_told_from_another_with_the_same_bytes() {
    let scratch = Scratch::new();
    for (folder, word) in [("a", "unknown"), ("b", "garbage")] {
        scratch.write(&format!("{folder}/main.src"), "#include \"c.h\"");
        scratch.write(&format!("{folder}/c.h"), word);
    }
    scratch.typed("run --failures fails -- CC a/main.src b/main.src");
    assert_eq!(
        replayed(&scratch, "-- CC FIXED=unknown {}"),
        ["a/main.src=fixed", "b/main.src=same"]
    );
}

#[test]
fn the_folders_above_a_shader_are_no_part_of_its_error() {
    for above in ["lib", "my work"] {
        let scratch = Scratch::new();
        scratch.write(&format!("{above}/b/main.src"), "#include \"c.h\"");
        scratch.write(&format!("{above}/b/c.h"), "unknown");
        in_folder(&scratch, above, "run --failures ../fails -- CC b/main.src");
        assert_eq!(replayed(&scratch, "-- CC {}"), ["b/main.src=same"], "{above}");
    }
}

#[test]
fn a_failure_that_has_recurred_in_a_batch_must_pass_in_each_batch_too() {
    let scratch = Scratch::new();
    for (name, source) in [("a.src", "cached"), ("c.src", "fine"), ("d.src", "good")] {
        scratch.write(name, source);
    }
    for others in ["", "c.src", "a.src c.src", "d.src"] {
        scratch.fail("b.src", "unknown stale", others);
    }
    assert_eq!(replayed(&scratch, "-- CC FIXED=unknown {}"), ["b.src=changed"]);
    assert_eq!(replayed(&scratch, "-- CC FIXED=unknown,stale {}"), ["b.src=fixed"]);
}

#[test]
fn the_failures_of_a_folder_share_one_try_of_that_folder() {
    let scratch = Scratch::new();
    for (name, source) in [("a", "cached"), ("b", "unknown"), ("c", "garbage")] {
        scratch.write(&format!("all/{name}.src"), source);
    }
    scratch.typed("run --failures fails -- CC --counter count all");
    let replay = "-j 1 -r 1 -- CC FIXED=unknown,garbage --counter count {}";
    assert_eq!(replayed(&scratch, replay), ["all/b.src=fixed", "all/c.src=fixed"]);
    assert_eq!(scratch.read("count").len(), 3 + 2 + 3);
    // A fault may strike only at times, so the folder is tried as often as each shader.
    replayed(&scratch, &replay.replace("-r 1", "-r 2"));
    assert_eq!(scratch.read("count").len(), 8 + 2 * (2 + 3));
    scratch.write("all/d.src", "stale");
    scratch.typed("run --failures fails -- CC --counter count all");
    assert_eq!(replayed(&scratch, replay)[2], "all/d.src=same");
}

#[cfg(unix)]
#[test]
fn a_slow_compile_whose_death_nobody_saw_may_have_been_killed() {
    let scratch = Scratch::new();
    scratch.write("a.src", "slow hang");
    scratch.pasted(&super::with_compilers("FAIL_DUMP_PATH=fails timeout -s KILL 2 CC a.src"));
    scratch
        .typed("replay fails -r 1 -- CC FIXED=hang {}")
        .expect(1, &["1 not compiled", "may have been killed for taking too long"]);
    assert_eq!(replayed(&scratch, "-r 3 -- CC FIXED=hang,slow {}"), ["a.src=fixed"]);
}

#[test]
fn a_shader_gets_the_headers_beside_it_and_reduce_asks_for_a_path_to_them() {
    let scratch = Scratch::new();
    scratch.write("src/c.h", "unknown");
    scratch.fail("src/a.src", "#include \"c.h\"", "");
    assert_eq!(replayed(&scratch, "-- CC {}"), ["src/a.src=same"]);
    assert_eq!(replayed(&scratch, "--any-arguments -- CC FIXED=unknown {}"), ["src/a.src=fixed"]);
    for failure in ["fails", "src/a.src"] {
        scratch
            .typed(&format!("reduce {failure} -o min.src -- CC {{}}"))
            .expect(2, &["give the compiler an include path"]);
    }
}

#[test]
fn an_include_path_is_the_same_if_it_names_the_same_folder() {
    let scratch = Scratch::new();
    for file in ["a.src", "release/gen/c.h", "debug/gen/c.h", "gen/c.h"] {
        scratch.write(file, "unknown");
    }
    in_folder(&scratch, "release", "run --failures ../fails -- CC -Igen ../a.src");
    for (path, verdict) in
        [("debug/gen", "not_compiled"), ("gen", "not_compiled"), ("gen/../release/gen", "fixed")]
    {
        let replay = format!("-- CC FIXED=unknown -I{path} {{}}");
        assert_eq!(replayed(&scratch, &replay), [format!("../a.src={verdict}")]);
    }
}

#[test]
fn the_copy_of_glsl_that_is_named_by_its_stem_keeps_the_extension_of_its_stage() {
    let scratch = Scratch::new();
    scratch.fail("a.frag", "unknown", "");
    let folder = scratch.entry("fails", "fail-");
    std::fs::rename(
        scratch.path(&format!("{folder}/input.src")),
        scratch.path(&format!("{folder}/input.glsl")),
    )
    .unwrap();
    scratch.edit(&format!("{folder}/failure.json"), |text| {
        text.replace("input.src", "input.glsl").replacen("\"a.frag\"", "\"a\"", 1)
    });
    assert_eq!(replayed(&scratch, "-- CC FIXED=unknown {}"), ["a=fixed"]);
}

#[cfg(unix)]
#[test]
fn no_name_of_a_batch_or_of_a_shader_with_headers_becomes_shell_code() {
    let scratch = Scratch::new();
    scratch.write("c.h", "unknown");
    scratch.write("a{}.src", "fine");
    scratch.fail("$(touch hit).src", "#include \"c.h\"", "a{}.src");
    scratch.script("cc", "CC \"$@\"");
    for script in [r#"./cc "{}""#, "./cc {}"] {
        scratch.typed(&format!("replay fails -- FIXED=unknown sh -c '{script}'")).expect(1, &[]);
        assert!(!scratch.path("hit").exists());
    }
    assert_eq!(replayed(&scratch, "-- CC FIXED=unknown {}"), ["$(touch hit).src=fixed"]);
}

#[test]
fn a_failure_that_has_recurred_beside_other_headers_must_pass_beside_those_too() {
    let scratch = Scratch::new();
    for (folder, header) in [("x", "unknown"), ("y", "unknown garbage"), ("z", "unknown")] {
        scratch.write(&format!("{folder}/c.h"), header);
        scratch.write(&format!("{folder}/main.src"), "#include \"c.h\"");
        in_folder(&scratch, folder, "run --failures ../fails -- CC main.src");
    }
    let replay = "replay ../fails -- CC {} FIXED=unknown";
    in_folder(&scratch, "x", replay).expect(1, &["1 changed", "as it recurred", "garbage"]);
    in_folder(&scratch, "x", &format!("{replay},garbage")).expect(0, &["1 fixed"]);
    std::fs::remove_dir_all(scratch.path("y")).unwrap();
    in_folder(&scratch, "x", replay)
        .expect(1, &["1 not compiled", "nothing shows that c.h is as it was"]);
}

#[test]
fn a_header_that_only_the_compiler_finds_proves_no_fix() {
    let scratch = Scratch::new();
    scratch.fail("s/a.src", "unknown\n#include \"elsewhere.h\"", "");
    let replay = "replay fails -- CC {} FIXED=unknown";
    scratch.typed(replay).expect(1, &["1 not compiled", "elsewhere.h is not found"]);
    assert_eq!(replayed(&scratch, "--any-arguments -- CC {} FIXED=unknown"), ["s/a.src=fixed"]);
}
