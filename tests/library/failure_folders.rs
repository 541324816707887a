//! A failure's folder, and what a crash leaves, must be enough for a stranger.

use crate::support::*;
use serde_json::{Value, json};
use shaderdump::{Printer, Registry, check, fail, pass, registry};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

fn stage_file(folder: impl AsRef<Path>) -> (Value, String) {
    let mut files = entries(folder);
    files.retain(|file| file_name(file).ends_with(".stage"));
    let text = read(only(files));
    let mut lines = text.lines().map(str::trim_end);
    (serde_json::from_str(lines.next().unwrap()).unwrap(), lines.next().unwrap().to_owned())
}

fn edit(rig: &Rig, text: &str) {
    write(rig.path("edits").join(stem("a")).join("input.src"), text);
}

#[test]
fn an_overridden_input_is_the_one_saved_and_the_one_that_offsets_point_into() {
    let rig = Rig::capturing(&["OVERRIDE_PATH=@/edits"]);
    edit(&rig, "\u{feff}one\ntwo\nthree");
    let sh = begin(&rig, "a");
    let edited = sh.override_text("input", "src").unwrap();
    let (running, _) = stage_file(rig.path("fails"));
    let beside = |field: &str| read(rig.path("fails").join(running[field].as_str().unwrap()));
    assert_eq!([beside("input"), beside("original_input")], [&edited, SOURCE]);

    sh.fail_at(edited.find("ree").unwrap(), "no");
    let (folder, record) = rig.failure();
    assert_eq!(
        ["input.src", "original-input.src"].map(|f| read(folder.join(f))),
        [&edited, SOURCE]
    );
    assert_eq!(record["at_offset"], "line 3, column 3");
    assert_has(&read(folder.join("error.txt")), "input.src, an override of original-input.src");
}

#[test]
fn two_overrides_that_fail_alike_are_both_kept_and_an_unedited_copy_is_none() {
    let rig = Rig::capturing(&[]);
    let fail = || {
        let sh = begin(&rig, "a");
        sh.override_text("input", "src");
        sh.fail("no");
    };
    fail();
    rig.set("OVERRIDE_PATH", rig.path("edits")).unwrap();
    for text in ["first", "second", "first", SOURCE] {
        edit(&rig, text);
        fail();
    }
    let mut inputs =
        Vec::from_iter(entries(rig.path("fails")).iter().map(|f| read(f.join("input.src"))));
    inputs.sort();
    assert_eq!(inputs, ["first", SOURCE, "second"]);
}

#[test]
fn the_settings_of_the_shader_are_saved_and_can_be_typed_again() {
    let rig = Rig::capturing(&[]);
    write(rig.path("settings"), "OPT_UNROLL=1\n[shader a]\nOPT_UNROLL=0\nSKIP=\"x,y\",dce:2@f");
    rig.set("CONFIG", rig.path("settings")).unwrap();
    compile_badly(&rig, "a");
    let (folder, record) = rig.failure();
    assert_eq!(
        (&record["settings"]["OPT_UNROLL"], &record["prefix"]),
        (&json!("0"), &json!("TOY"))
    );
    assert_has(&read(folder.join("error.txt")), "OPT_UNROLL=0");

    let again = Rig::new(&[]);
    again.set("SKIP", record["settings"]["SKIP"].as_str().unwrap()).unwrap();
    let passes = begin(&again, "a").passes(Printer::debug("ir"));
    assert!(
        passes.begin_optional("x,y", &()).is_none() && passes.begin_optional("x", &()).is_some()
    );
}

#[test]
fn a_recurrence_is_recorded_and_the_rest_of_the_record_stays() {
    let rig = Rig::capturing(&["RUN_ID=monday"]);
    compile_badly(&rig, "a");
    let (folder, mut first) = rig.failure();
    assert_eq!(first["last_time"], Value::Null);
    first["from_a_later_release"] = json!([1]);
    write(folder.join("failure.json"), first.to_string());
    for day in ["tuesday", "friday"] {
        rig.set("RUN_ID", day).unwrap();
        compile_badly(&rig, "a");
    }
    let (_, last) = rig.failure();
    assert!(last["last_time"].as_str() >= first["time"].as_str());
    (first["last_time"], first["last_run_id"]) = (last["last_time"].clone(), json!("friday"));
    assert_eq!(last, first);
    let text = read(folder.join("error.txt"));
    assert_eq!(
        ["monday", "tuesday", "with RUN_ID friday"].map(|day| text.contains(day)),
        [true, false, true]
    );
}

#[test]
fn later_errors_are_listed_but_not_one_that_is_only_passed_on() {
    let rig = Rig::capturing(&["DUMP=isa"]);
    let sh = begin(&rig, "a");
    let wide = check!(sh, "back end", check!(sh, "wide", Err::<(), _>("no registers")));
    fail!(sh, wide.unwrap_err());
    _ = check!(sh, "narrow", Err::<(), _>("no registers"));
    sh.fail("giving up");
    drop(sh);
    let (folder, record) = rig.failure();
    assert_eq!(record["stage"], "wide");
    let later = fields(record["later_errors"].as_array().unwrap(), &["stage", "errors"]);
    assert_eq!(later, [r#"narrow ["no registers"]"#, r#" ["giving up"]"#]);
    assert_has(&read(folder.join("error.txt")), "giving up");
    assert_eq!(fields(&index(rig.run(), "later_error"), &["text"]), ["no registers", "giving up"]);
}

#[test]
fn a_flood_of_later_errors_is_counted() {
    let rig = Rig::capturing(&[]);
    let sh = begin(&rig, "a");
    (0..100).for_each(|n| sh.fail(n));
    drop(sh);
    let (folder, record) = rig.failure();
    assert_eq!(
        (record["later_errors"].as_array().unwrap().len(), &record["later_errors_dropped"]),
        (16, &json!(83))
    );
    assert_has(&read(folder.join("error.txt")), "83 more errors");
}

#[test]
fn a_crash_after_an_error_leaves_both_but_an_exit_leaves_the_error_alone() {
    let sandbox = Sandbox::new(|role| {
        let sh = begin(registry(), "a");
        let _outer = sh.stage("back end");
        _ = check!(sh, "wide", Err::<(), _>("no registers"));
        let _fallback = (role == "crash").then(|| sh.stage("narrow"));
        std::process::exit(1);
    });
    for role in ["crash", "exit"] {
        sandbox.command(role, &[&format!("FAIL_DUMP_PATH={role}")]).output().unwrap();
    }
    // The Windows tests run under wine, which never calls the exit handler of an executable.
    if !cfg!(windows) {
        assert_eq!(entries(sandbox.path("work/exit")).len(), 1);
    }
    let (running, stage) = stage_file(sandbox.path("work/crash"));
    let failure = only(folders(sandbox.path("work/crash")));
    assert_eq!(
        (stage.as_str(), &json(failure.join("failure.json"))["stage"]),
        ("narrow", &json!("wide"))
    );
    assert!(running["earlier_failure"].as_str().unwrap().ends_with(&file_name(&failure)));
}

#[test]
fn a_crash_leaves_the_command_line_the_settings_and_the_build() {
    static TOY: Registry = toy_registry().with_build_id("abc123");
    let sandbox = Sandbox::new(|_| std::mem::forget(begin(&TOY, "a")));
    sandbox.run("", &["FAIL_DUMP_PATH=fails", "TOY_OPT_UNROLL=3"]);
    let (running, _) = stage_file(sandbox.path("work/fails"));
    assert_eq!(running["host"]["command_line"].as_array().unwrap()[1..], Sandbox::this_test());
    assert_eq!(
        [&running["settings"]["OPT_UNROLL"], &running["version"]["build_id"]],
        ["3", "abc123"]
    );
    assert!(running["started"].is_string());
}

#[test]
fn a_long_command_line_stays_out_of_the_text() {
    let rig = Rig::capturing(&[]);
    let corpus = Vec::from_iter((0..=341).map(|n| format!("shaders/some/folder/number-{n}.spv")));
    rig.set_command_line(&Vec::from_iter(corpus.iter().map(String::as_str)));
    let sh = begin(&rig, "a");
    let _stage = sh.stage("parse");
    assert_eq!(stage_file(rig.path("fails")).1, "parse");
    sh.fail("no");
    let (folder, record) = rig.failure();
    let text = read(folder.join("error.txt"));
    assert!(text.len() < 1500, "{text}");
    for part in ["compile input.src from this folder", "TOY_DUMP=", "of 341 arguments"] {
        assert_has(&text, part);
    }
    assert_eq!(record["host"]["command_line"], json!(corpus));
}

#[test]
fn a_withheld_command_line_is_nowhere() {
    let sandbox = Sandbox::new(|_| {
        registry().set_command_line(&[]);
        compile_badly(registry(), "a");
        std::mem::forget(begin(registry(), "b"));
    });
    sandbox.run("", &["FAIL_DUMP_PATH=out", "SHADERDUMP_DIR=out", "SHADERDUMP_DUMP=isa"]);
    let out = entries(sandbox.path("work/out"));
    let files = out.iter().flat_map(entries).chain(out.clone()).filter(|path| path.is_file());
    let texts = Vec::from_iter(files.map(read));
    assert_eq!(texts.iter().filter(|text| text.contains("command_line")).count(), 3);
    assert!(texts.iter().all(|text| !text.contains("--exact")), "{texts:#?}");
}

#[test]
fn a_stage_that_reads_the_ir_saves_it_however_it_fails() {
    fn emit(ir: &str) -> Result<u8, std::num::ParseIntError> {
        ir.parse()
    }
    type Passes = shaderdump::Passes<shaderdump::style::ByDisplay>;
    type Way = fn(&Passes);
    let ways: [(&str, Way); 6] = [
        ("emit", |passes| _ = check!(passes, "emit", ir = "the IR", emit(ir))),
        ("emit", |passes| {
            _ = check!(passes, "emit", ir = "the IR", emit(ir), offset = |_| Some(1))
        }),
        ("emit", |passes| {
            _ = check!(passes, "emit", ir = "the IR", emit(ir).map_err(|_| -> u8 { panic!() }))
        }),
        ("emit", |passes| {
            _ = (|| check!(passes, "emit", ir = "the IR", emit(ir)?.to_string().parse::<u8>()))()
        }),
        ("", |passes| fail!(passes, "no", ir = "the IR")),
        ("lower", |passes| {
            pass!(
                passes,
                "lower",
                ir = lent("later"),
                fail!(passes, "no", ir = "the IR", offset = 1)
            )
        }),
    ];
    for (number, (stage, way)) in ways.iter().enumerate() {
        let rig = Rig::capturing(&[]);
        _ = catch_unwind(AssertUnwindSafe(
            || way(&begin(&rig, "a").passes(Printer::display("ir"))),
        ));
        let (folder, record) = rig.failure();
        assert_eq!(read(folder.join(record["ir"].as_str().unwrap())), "the IR", "way {number}");
        assert_eq!(
            (&record["stage"], &record["later_errors"]),
            (&json!(stage), &json!([])),
            "way {number}"
        );
    }
}

#[test]
fn a_stage_that_reads_the_ir_does_not_print_it_on_success() {
    let rig = Rig::capturing(&["DUMP=all"]);
    let (sh, prints) = (begin(&rig, "a"), std::cell::Cell::new(0));
    let print = |ir: &u8, cx: &u8| format!("{ir} {cx} {}", prints.replace(prints.get() + 1));
    let passes = sh.passes(Printer::with_context("ir", print));
    assert_eq!(check!(passes, "emit", ir = &1, cx = &2, Ok::<_, String>(ir + cx)), Ok(3));
    fail!(passes, "no", ir = &4, cx = &5);
    assert_eq!(read(rig.failure().0.join("ir-at-failure.ir")), "4 5 0");
}

#[test]
fn a_recurrence_adds_its_own_later_errors_each_with_its_ir() {
    let rig = Rig::capturing(&[]);
    for width in ["16", "8", "16"] {
        let sh = begin(&rig, "a");
        sh.fail("too wide");
        _ = check!(sh.passes(Printer::display("ir")), "narrow", ir = width, Err::<(), _>(ir));
    }
    let (folder, record) = rig.failure();
    let later = record["later_errors"].as_array().unwrap();
    assert_eq!(fields(later, &["errors"]), [r#"["16"]"#, r#"["8"]"#]);
    assert_eq!(
        Vec::from_iter(fields(later, &["ir"]).iter().map(|file| read(folder.join(file)))),
        ["16", "8"]
    );
}
