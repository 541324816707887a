//! The record of passes is what happened to the IR, whatever the passes report.

use crate::support::*;
use serde_json::Value;
use shaderdump::{DumpType, Printer, Shader, check, opt_pass, pass, shader, text};
use std::cell::Cell;

/// The passes, edits and dumps of the run in their order, each with its outcome and its file's text.
fn steps(rig: &Rig) -> Vec<String> {
    let text = read(rig.run().join("index.jsonl"));
    let lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let describe = |line: Value| {
        let word = |key: &str| line[key].as_str().map(str::to_owned);
        let dump = word("file").map(|file| read(rig.run().join(file)));
        let is_step = matches!(&*word("kind")?, "pass" | "edit") || word("file").is_some();
        is_step
            .then(|| [word("name"), word("outcome"), dump].map(Option::unwrap_or_default).join("|"))
    };
    lines.filter_map(describe).collect()
}

/// An honest pass, one that hides its change, an edit, and an innocent pass.
fn misbehave(sh: &Shader) {
    let (passes, mut ir) = (sh.passes(Printer::display("ir")), String::from("a"));
    pass!(passes, "honest", ir = &mut ir, false);
    pass!(passes, "liar", ir = &mut ir, {
        ir.push('b');
        false
    });
    ir.push('c');
    opt_pass!(passes, "innocent", ir = &mut ir, ir.push('d'));
}

#[test]
fn a_hidden_change_and_an_edit_between_passes_are_steps_of_their_own() {
    for flags in [
        "FLAGS=off",
        "FLAGS=trust_progress,verify_progress",
        "FLAGS=all,-dump_to_outs,-dump_before_passes,-dumps",
    ] {
        let rig = Rig::new(&["DUMP=pass_ir", flags]);
        misbehave(&begin(&rig, "a"));
        assert_eq!(
            steps(&rig),
            [
                "honest|unchanged|",
                "liar|misreported|ab",
                "edit-before-innocent||abc",
                "innocent|done|abcd"
            ]
        );
        rig.said("liar:1 changed the IR of a and reported no change");
    }
}

#[test]
fn digests_alone_show_the_same_steps() {
    let rig = Rig::new(&["FLAGS=pass_digests"]);
    misbehave(&begin(&rig, "a"));
    assert_eq!(
        steps(&rig),
        ["honest|unchanged|", "liar|misreported|", "edit-before-innocent||", "innocent|done|"]
    );
    assert!(only(index(rig.run(), "edit"))["digest"].is_string());
}

#[test]
fn an_edit_before_a_skipped_pass_is_recorded() {
    let rig = Rig::new(&["DUMP=pass_ir", "SKIP=innocent"]);
    misbehave(&begin(&rig, "a"));
    assert_eq!(steps(&rig)[2..], ["edit-before-innocent||abc", "innocent|skipped|"]);
}

#[test]
fn trust_progress_believes_and_leaves_no_hash_that_says_otherwise() {
    let rig = Rig::new(&["DUMP=pass_ir", "FLAGS=trust_progress"]);
    misbehave(&begin(&rig, "a"));
    assert_eq!(steps(&rig), ["honest|unchanged|", "liar|unchanged|", "innocent|done|abcd"]);
    assert!(index(rig.run(), "pass")[..2].iter().all(|pass| pass["digest"].is_null()));
}

#[test]
fn each_mode_prints_only_as_often_as_it_must() {
    for (settings, expected) in [
        (&["FAIL_DUMP_PATH=@/fails"][..], 0),
        (&["DUMP=isa_text", "FLAGS=time_stats_per_pass"], 0),
        (&["DUMP=pass_ir", "FLAGS=trust_progress"], 1),
        // The IR before the first pass is hashed too.
        (&["FLAGS=pass_digests,trust_progress"], 2),
        (&["DUMP=pass_ir", "FLAGS=pass_digests,fail_history", "FAIL_DUMP_PATH=@/fails"], 20),
    ] {
        let (rig, prints) = (Rig::new(settings), Cell::new(0));
        let (sh, mut value) = (begin(&rig, "a"), 0);
        let passes = sh.passes(Printer::text("ir", |value: &i32| {
            prints.set(prints.get() + 1);
            value.to_string()
        }));
        for run in 0..10 {
            pass!(passes, "fold", ir = &mut value, {
                *ir += i32::from(run == 4);
                run == 4
            });
        }
        sh.finish();
        assert_eq!(prints.get(), expected, "{settings:?}");
    }
}

#[test]
fn a_change_by_an_enclosing_pass_is_named_after_that_pass() {
    let rig = Rig::new(&["DUMP=pass_ir"]);
    let (sh, mut value) = (begin(&rig, "a"), 0);
    let passes = sh.passes(Printer::display("ir"));
    pass!(passes, "outer", ir = &mut value, {
        *ir = 1;
        pass!(passes, "inner", ir = ir, *ir = 2);
    });
    assert_eq!(steps(&rig), ["outer-before-inner||1", "inner|done|2", "outer|unchanged|"]);
}

#[test]
fn what_other_passes_may_have_changed_is_called_no_edit() {
    let rig = Rig::new(&["DUMP=pass_ir"]);
    let (sh, mut value) = (begin(&rig, "a"), 0);
    let (whole, other) = (sh.passes(Printer::display("ir")), sh.passes(Printer::display("asm")));
    pass!(whole, "first", ir = &mut value, *ir = 1);
    pass!(sh.part("f").passes(Printer::display("ir")), "in-part", ir = &mut value, *ir = 2);
    pass!(whole, "link", ir = &mut value, false);
    pass!(other, "as-asm", ir = &mut value, *ir = 3);
    pass!(whole, "tidy", ir = &mut value, false);
    let attempt = whole.begin("try", &value);
    value = 4;
    attempt.abandon();
    pass!(whole, "last", ir = &mut value, false);
    let before = Vec::from_iter(steps(&rig).into_iter().filter(|step| step.contains("before")));
    assert_eq!(before, ["before-link||2", "before-tidy||3", "before-last||4"]);
}

#[test]
fn the_first_pass_is_not_blamed_for_what_came_after_the_last_dump() {
    let rig = Rig::new(&["DUMP=all"]);
    let sh = shader!(in *rig, "a", text("ir", "as typed"));
    let passes = sh.passes(Printer::display("ir"));
    pass!(passes, "first", ir = lent(String::from("as parsed")), ir.push('!'));
    assert_eq!(
        steps(&rig),
        ["input||as typed", "before-first||as parsed", "first|done|as parsed!"]
    );
}

#[test]
fn a_pass_that_leaves_the_ir_unprintable_has_changed_it() {
    let rig = Rig::new(&["DUMP=pass_ir"]);
    let sh = begin(&rig, "a");
    let print = |value: &i32| if *value == 0 { Ok("0".to_owned()) } else { Err("broken") };
    pass!(
        sh.passes(Printer::text("ir", print)),
        "liar",
        ir = lent(0),
        std::mem::replace(ir, 1) != 0
    );
    assert_has(&only(steps(&rig)), "liar|misreported|This could not be printed");
}

#[test]
fn the_history_of_a_failure_has_the_same_steps() {
    let rig = Rig::capturing(&["FLAGS=fail_history"]);
    let sh = begin(&rig, "a");
    misbehave(&sh);
    drop(sh);
    let (folder, record) = rig.failure();
    assert_eq!(
        fields(record["passes"].as_array().unwrap(), &["name", "outcome", "hashed"]),
        [
            "honest unchanged true",
            "liar misreported true",
            "edit-before-innocent edited true",
            "innocent done true"
        ]
    );
    let history = record["history"].as_array().unwrap().iter();
    let history = history.map(|file| read(folder.join(file.as_str().unwrap())));
    assert_eq!(Vec::from_iter(history), ["a", "ab", "abc", "abcd"]);
}

#[test]
fn each_run_of_a_pass_has_the_line_of_its_call() {
    let rig = Rig::capturing(&["DUMP=isa_text", "SKIP=dce:2"]);
    let sh = begin(&rig, "a");
    let (passes, line) = (sh.passes(Printer::debug("ir")), line!());
    opt_pass!(passes, "dce", ir = lent(()), ());
    opt_pass!(passes, "dce", ir = lent(()), ());
    passes.begin("dce", &()).end(&(), &());
    drop((sh, passes));
    let expected = [1, 2, 3].map(|below| format!("{}:{}", file!(), line + below));
    assert_eq!(fields(&index(rig.run(), "pass"), &["location"]), expected);
    assert_eq!(fields(rig.failure().1["passes"].as_array().unwrap(), &["location"]), expected);
}

#[test]
fn an_error_just_after_a_pass_names_that_pass() {
    fn run_pass(sh: &Shader) {
        pass!(sh.passes(Printer::display("ir")), "breaker", ir = lent(0), *ir = 7);
    }
    type Scene = fn(&Shader);
    let scenes: [(Scene, &str); 7] = [
        (|sh| (run_pass(sh), sh.fail("no")).1, " breaker:1"),
        (|sh| _ = check!(sh, "opt", (run_pass(sh), Err::<(), _>("no")).1), "opt breaker:1"),
        (|sh| (drop((sh.stage("opt"), run_pass(sh))), sh.fail("no")).1, "opt breaker:1"),
        (|sh| (run_pass(&sh.part("f")), sh.fail("no")).1, " breaker:1@f"),
        // Other work has come between.
        (|sh| (run_pass(sh), sh.stage("emit").end(), sh.fail("no")).2, " null"),
        (|sh| (run_pass(sh), _ = check!(sh, "emit", Err::<(), _>("no"))).1, "emit null"),
        (|sh| (run_pass(sh), on_threads(1, |_| sh.fail("no"))).1, " null"),
    ];
    for (scene, expected) in scenes {
        for dump in ["DUMP=off", "DUMP=pass_ir"] {
            let rig = Rig::capturing(&[dump]);
            scene(&begin(&rig, "a"));
            let (folder, record) = rig.failure();
            let ir = record["ir"].as_str().map(|file| read(folder.join(file)));
            let has_ir = dump != "DUMP=off" && expected.contains("breaker");
            assert_eq!(ir.as_deref(), has_ir.then_some("7"), "{expected}");
            assert_eq!(fields(&[record], &["stage", "after"]), [expected]);
        }
    }
}

#[test]
fn shaders_with_no_input_are_told_apart_by_their_first_ir() {
    for settings in [&["DUMP=pass_ir"][..], &["FLAGS=shader_quality_metrics,trust_progress"]] {
        let rig = Rig::capturing(settings);
        for body in ["2d", "3d", "2d"] {
            let sh = shader!(in *rig, "blit", text("txt", ""));
            let passes = sh.passes(Printer::display("ir"));
            passes.dump(DumpType::TRANSLATED_IR_TEXT, "built", &body);
            _ = pass!(passes, "lower", ir = lent(body), Err::<(), _>("no"));
        }
        let first = fields(&index(rig.run(), "dump"), &["digest"]);
        assert!(first.len() == 3 && first[0] == first[2] && first[0] != first[1], "{first:?}");
        let saved =
            folders(rig.path("fails")).into_iter().map(|it| read(it.join("ir-at-failure.ir")));
        assert_eq!(Vec::from_iter(saved), ["2d", "3d"]);
    }
}

#[test]
fn call_sites_that_share_a_line_or_a_name_are_never_mixed_up() {
    let rig = Rig::capturing(&[]);
    let sh = begin(&rig, "a");
    let run = |name: &str, extension| {
        pass!(sh.passes(Printer::display(extension)), name, _ir = lent(0), {
            if extension == "asm" {
                sh.fail("no");
            }
        });
    };
    // More names than a thread remembers, twice over.
    let names = Vec::from_iter((0..3000).map(|number| format!("p{number}\n")));
    for name in names.iter().chain(&names) {
        run(name, "ir");
    }
    run(&names[2999], "asm");
    let record = rig.failure().1;
    let listed = fields(record["passes"].as_array().unwrap(), &["name", "run"]);
    assert_eq!(listed, Vec::from_iter(names[2744..].iter().map(|name| format!("{name} 2"))));
    assert_eq!(fields(&[record], &["run", "ir"]), ["3 ir-at-failure.asm"]);
}

#[test]
fn passes_that_take_turns_on_two_irs_make_no_edits() {
    let rig = Rig::new(&["DUMP=pass_ir"]);
    let passes = begin(&rig, "a").passes(Printer::display("ir"));
    for function in &mut [10, 20] {
        pass!(passes, "dce", ir = function, *ir += 1);
    }
    assert_eq!(steps(&rig), ["dce|done|11", "before-dce||20", "dce|done|21"]);
}

#[test]
fn shaders_with_no_input_keep_their_own_ir_under_capture_alone() {
    let rig = Rig::capturing(&[]);
    for body in [1, 2, 1, 2] {
        let sh = shader!(in *rig, "blit", text("src", ""));
        _ = pass!(sh.passes(Printer::display("ir")), "ra", _ir = lent(body), Err::<(), _>("no"));
    }
    let saved =
        folders(rig.path("fails")).into_iter().map(|folder| read(folder.join("ir-at-failure.ir")));
    assert_eq!(Vec::from_iter(saved), ["1", "2"]);
}
