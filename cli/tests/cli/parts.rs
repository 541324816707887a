//! Parts, races and what a failure records, in every command.

use crate::support::Scratch;
use serde_json::{Value, json};
use shaderdump::{DumpType, Printer, Registry, Shader, check, dump, pass, shader, text};

const FUNCTIONS: [&str; 3] = ["Main", "shade", "2"];

/// Runs `dce`, `fold` and `dce` on each function, all in step, and then links them. `order` says
/// which function's turn comes first. `fold` writes `folded` in `shade`, and fails there on `!`.
fn compile(registry: &Registry, order: [usize; 3], folded: &str) {
    let sh = shader!(in registry, "blur", text("src", "source\n"));
    let mut functions = order.map(|at| {
        let name = FUNCTIONS[at];
        (name, sh.part(name), format!("fn {name}\nnop\ndead\nmul\n"))
    });
    for (pass, from) in [("dce", "nop\n"), ("fold", "mul\n"), ("dce", "dead\n")] {
        for (name, part, module) in &mut functions {
            let to = match (pass, *name) {
                ("fold", "shade") => folded,
                ("fold", _) => "shl\n",
                _ => "",
            };
            let passes = part.passes(Printer::display("ir"));
            let result = pass!(passes, pass, ir = module, {
                *ir = ir.replace(from, to);
                if to == "!" { Err("cannot fold") } else { Ok(()) }
            });
            if result.is_err() {
                return;
            }
        }
    }
    functions.sort_by_key(|(name, ..)| *name);
    let linked: String = functions
        .into_iter()
        .map(|(_, part, module)| {
            part.finish();
            module
        })
        .collect();
    dump!(sh, DumpType::ISA_TEXT, "code", text("asm", &linked));
    sh.finish();
}

fn sample() -> Scratch {
    let scratch = Scratch::new();
    compile(&scratch.registry("a", &[]), [0, 1, 2], "shl\n");
    compile(&scratch.registry("b", &[]), [2, 1, 0], "shl\n");
    compile(&scratch.registry("wrong", &[]), [1, 2, 0], "add\n");
    scratch
}

fn titles(log: &Value) -> Vec<&str> {
    log["steps"].as_array().unwrap().iter().map(|step| step["title"].as_str().unwrap()).collect()
}

#[test]
fn each_part_is_a_sequence_of_its_own_whatever_the_order_of_arrival() {
    let scratch = sample();
    let [a, b] =
        ["a", "b"].map(|run| scratch.shaderdump(&["log", "blur", "-r", run, "--json"]).json());
    assert_eq!(titles(&a), titles(&b));
    assert_eq!(
        titles(&a)[..6],
        ["input", "code", "before-first-pass@2", "dce:1@2", "fold:1@2", "dce:2@2"]
    );
    assert_eq!(a["steps"][7]["against"], Value::Null);
    scratch.shaderdump(&["log", "blur", "-r", "b"]).expect(
        0,
        &["\npart     shade ", "--- dce:1@shade\n+++ fold:1@shade\n@@ -1,3 +1,3 @@\n fn shade\n"],
    );
    let [a, b] = ["a", "b"].map(|run| scratch.shaderdump(&["grep", "dead", "-r", run]).stdout);
    assert_eq!(a, b);
    assert!(a.contains("disappears in dce:2@Main") && !a.contains(" appears"), "{a}");
    scratch.shaderdump(&["diff", "a", "b"]).expect(0, &["1 shader the same"]);
}

#[test]
fn show_takes_a_part_and_asks_for_one() {
    let scratch = sample();
    let show = |pass| scratch.shaderdump(&["show", "blur", pass, "-r", "wrong"]);
    assert_eq!(show("dce@shade").stdout, "fn shade\nadd\n");
    assert_eq!(show("dce:1@Main").stdout, "fn Main\ndead\nmul\n");
    show("dce:2").expect(2, &["is in 3 parts", "dce:2@shade"]);
    scratch.shaderdump(&["show", "blur", "-r", "wrong"]).expect(0, &["fn 2\nshl\nfn Main"]);
}

#[test]
fn diff_blames_the_part_and_not_what_was_linked_from_it() {
    let scratch = sample();
    for good in ["a", "b"] {
        scratch.shaderdump(&["diff", good, "wrong"]).expect(
            1,
            &["first differs at fold:1@shade\n", "-shl\n+add\n", "also differs at code"],
        );
    }
    let json = scratch.shaderdump(&["diff", "a", "wrong", "--json"]).json();
    assert_eq!(json["different"][0]["part"], "shade");
    scratch.edit("b/index.jsonl", |index| index.replace("\"shade\"", "\"tint\""));
    scratch.shaderdump(&["diff", "a", "b"]).expect(1, &["at @shade, a part that only run A has"]);
}

#[test]
fn parts_are_counted_timed_traced_and_cleaned() {
    let scratch = sample();
    scratch.shaderdump(&["list", "a"]).expect(0, &["3 parts"]);
    let stats = scratch.shaderdump(&["stats", "a", "--json"]).json();
    let parts = stats["slowest_parts"].as_array().unwrap();
    assert!(parts.len() == 3 && parts.iter().all(|part| part["ns"].as_u64() > Some(0)), "{stats}");

    scratch.shaderdump(&["trace", "a"]).expect(0, &[]);
    let trace: Value = serde_json::from_str(&scratch.read("trace.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let shade = events.iter().find(|event| event["name"] == "blur@shade").unwrap();
    let on_its_track =
        events.iter().filter(|event| event["cat"] == "pass" && event["tid"] == shade["tid"]);
    assert_eq!(Vec::from_iter(on_its_track.map(|event| &event["args"]["part"])), ["shade"; 3]);

    scratch.shaderdump(&["report", "b", "-o", "page.html"]).expect(0, &[]);
    let steps = &crate::report::data(&scratch)["shaders"][0]["detail"]["sides"][0]["steps"];
    assert_eq!((&steps[5]["title"], &steps[5]["since"]), (&json!("dce:1@Main"), &Value::Null));
    assert_eq!(steps[6]["since"], 5);

    scratch.shaderdump(&["clean", "a", "--all"]).expect(0, &[]);
    assert_eq!(scratch.path("a").read_dir().unwrap().count(), 0);
}

#[test]
fn a_stage_does_not_count_the_passes_of_its_parts_as_its_own_time() {
    let scratch = Scratch::new();
    let sh = shader!(in scratch.registry("run", &[]), "blur", text("src", "x"));
    let (stage, part) = (sh.stage("optimize"), sh.part("shade"));
    pass!(part.passes(Printer::display("ir")), "dce", ir = &mut String::new(), ir.push('x'));
    part.finish();
    stage.end();
    sh.finish();
    let passes = &scratch.shaderdump(&["stats", "run", "--json"]).json()["passes"];
    let time = |at: usize, which| passes[at][which].as_u64().unwrap();
    assert_eq!(time(0, "own_ns"), time(0, "ns") - time(1, "ns"));
}

#[test]
fn a_failure_in_a_part_keeps_that_parts_history() {
    let scratch = Scratch::new();
    compile(&scratch.saving("run", "failed", &["FLAGS=fail_history"]), [0, 1, 2], "!");
    scratch.shaderdump(&["log", "blur", "-r", "failed"]).expect(
        0,
        &[
            "--- before-dce@shade\n+++ dce:1@shade\n",
            "-nop\n",
            "failed in fold:1@shade: cannot fold",
        ],
    );
    scratch
        .shaderdump(&["list", "failed", "--stage", "fold@shade"])
        .expect(0, &["1 in fold: cannot"]);
    // The failure holds nothing of the other parts, which is no difference.
    scratch.shaderdump(&["diff", "run", "failed"]).expect(2, &["0 different", "not recorded in B"]);
}

/// Two threads are in a pass of `sh` at once. The function `first` ends its pass first.
fn race(sh: &Shader, first: &str, second: &str) {
    let optimize = |name: &str, meanwhile: &dyn Fn()| {
        pass!(sh.passes(Printer::display("ir")), "dce", ir = &mut String::new(), {
            ir.push_str(name);
            meanwhile();
        });
    };
    optimize(second, &|| std::thread::scope(|scope| drop(scope.spawn(|| optimize(first, &|| ())))));
}

#[test]
fn a_race_is_said_and_its_order_is_no_difference() {
    let scratch = Scratch::new();
    for (run, first, second) in [("a", "f", "g"), ("b", "g", "f"), ("wrong", "g", "h")] {
        let sh = shader!(in scratch.saving(run, "failed", &[]), "blur", text("src", "x"));
        race(&sh, first, second);
        sh.fail("gave up");
    }
    let said = "several threads without parts";
    for place in ["a", "failed"] {
        scratch.shaderdump(&["log", "blur", "-r", place]).expect(0, &[said]);
    }
    scratch.shaderdump(&["diff", "a", "b"]).expect(2, &[said, "0 different"]);
    scratch.shaderdump(&["diff", "a", "wrong"]).expect(1, &[said, "may be chance"]);
}

#[test]
fn later_errors_the_ir_of_a_stage_and_a_recurrence_are_shown() {
    let scratch = Scratch::new();
    for id in ["RUN_ID=monday", "RUN_ID=friday"] {
        let sh = shader!(in scratch.saving("run", "failed", &[id]), "blur", text("src", "x"));
        let (passes, module) = (sh.passes(Printer::display("ir")), "the module\n".to_owned());
        _ = check!(passes, "wide", ir = &module, Err::<(), _>(format!("{} too many", ir.len())));
        _ = check!(sh, "narrow", Err::<(), _>("still too many"));
    }
    for place in ["run", "failed"] {
        scratch
            .shaderdump(&["log", "blur", "-r", place])
            .expect(0, &["Later error: in narrow: still too"]);
        scratch
            .shaderdump(&["show", "blur", "-r", place])
            .expect(0, &["then in narrow: still too"]);
        scratch.shaderdump(&["list", place]).expect(0, &["1 later error"]);
    }
    scratch.shaderdump(&["show", "blur", "wide", "-r", "failed"]).expect(0, &["the module\n"]);
    scratch
        .shaderdump(&["log", "blur", "-r", "failed"])
        .expect(0, &["Last seen: ", "RUN_ID=friday"]);
}

#[test]
fn an_overridden_input_is_said_to_be_one() {
    let scratch = Scratch::new();
    let begin = |registry: &Registry| shader!(in registry, "blur", text("src", "original\n"));
    begin(&scratch.registry("first", &[])).finish();
    let folder = scratch.entry("first", "blur-").replace("first/", "edited/");
    scratch.write(&format!("{folder}/0000-input.src"), "edited\nbad\n");
    let overrides = format!("OVERRIDE_PATH={}", scratch.path("edited").display());
    let sh = begin(&scratch.saving("run", "failed", &[&overrides]));
    assert!(sh.override_text("input", "src").is_some());
    sh.fail_at(7, "bad word");
    drop(sh);
    scratch
        .shaderdump(&["show", "blur", "-r", "failed"])
        .expect(0, &[">> bad", "this is an override"]);
    let in_run =
        scratch.shaderdump(&["show", "blur", "-r", "run"]).expect(0, &["in place of this"]);
    assert!(!in_run.stdout.contains(">>"));
    scratch
        .shaderdump(&["log", "blur", "-r", "failed"])
        .expect(0, &["Original input: original-input.src"]);
    scratch.shaderdump(&["clean", "failed", "--all"]).expect(0, &[]);
    assert_eq!(scratch.path("failed").read_dir().unwrap().count(), 0);
}

#[test]
fn a_crash_names_the_other_threads_and_an_earlier_error() {
    let scratch = Scratch::new();
    let sh = shader!(in scratch.saving("run", "live", &[]), "blur", text("src", "x"));
    _ = check!(sh, "wide", Err::<(), _>("too many"));
    let (main, shade) = (sh.part("main"), sh.part("shade"));
    let stage = main.stage("schedule");
    let crash = || {
        let stage = shade.stage("spill");
        scratch.copy_as_crash("live", "crashed");
        stage.end();
    };
    std::thread::scope(|scope| drop(scope.spawn(crash)));
    scratch
        .shaderdump(&["log", "blur", "-r", "crashed"])
        .expect(0, &["crashed in one of schedule@main, spill@shade", "Earlier failure: "]);
    scratch.shaderdump(&["list", "crashed"]).expect(0, &["in one of schedule@main, spill@shade"]);
    // The compile may yet add to the folder of its earlier error.
    scratch.shaderdump(&["clean", "live", "--all"]).expect(0, &["Removed 0 items"]);
    stage.end();
}

#[test]
fn idle_files_are_no_crash_and_go_only_when_nobody_holds_them() {
    let scratch = Scratch::new();
    let registry = scratch.saving("run", "live", &["FLAGS=fail_reuse_files"]);
    shader!(in registry, "done", text("src", "x")).finish();
    scratch.copy_as_crash("live", "left");
    for (folder, cleaned, remaining) in [("live", "Spared", 2), ("left", "Removed 1 item", 0)] {
        scratch.shaderdump(&["list", folder]).expect(0, &["no run and no failure"]);
        scratch.shaderdump(&["clean", folder, "--all"]).expect(0, &[cleaned]);
        assert_eq!(scratch.path(folder).read_dir().unwrap().count(), remaining);
    }
    let sh = shader!(in registry, "doomed", text("src", "boom"));
    scratch.copy_as_crash("live", "crashed");
    scratch.shaderdump(&["show", "doomed", "-r", "crashed"]).expect(0, &["boom"]);
    sh.finish();
}
