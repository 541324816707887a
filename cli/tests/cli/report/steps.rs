//! What the report says of single steps: which one failed, and which IR belongs to each.

use super::*;
use shaderdump::check;

/// In each shader, the stage `lower` runs twice or more, and one run has the error.
fn repeated_stages() -> Scratch {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &[]);
    let begin = |name: &str| {
        let sh = shader!(in &registry, name, text("src", name));
        sh.stage("lower").end();
        sh
    };
    let sh = begin("returned");
    _ = check!(sh, "lower", Err::<(), _>("no"));
    drop(sh);

    let sh = begin("within");
    let stage = sh.stage("lower");
    sh.fail("no");
    stage.end();
    sh.stage("lower").end();
    drop(sh);

    let sh = begin("left");
    drop(sh.stage("lower"));
    sh.fail("no");
    drop(sh);
    scratch
}

#[test]
fn of_a_stage_that_runs_twice_only_the_run_with_the_error_has_failed() {
    let scratch = repeated_stages();
    report(&scratch, &["run"]).expect(0, &["3 failed"]);
    for row in data(&scratch)["shaders"].as_array().unwrap() {
        let side = &row["detail"]["sides"][0];
        let steps = side["steps"].as_array().unwrap().iter().enumerate();
        let failed =
            Vec::from_iter(steps.filter(|(_, step)| step["state"] == "failed").map(|(at, _)| at));
        assert_eq!((failed, &side["opens_at"]), (vec![2], &json!(2)), "{}", row["name"]);
    }
}

#[test]
#[ignore = "needs chromium"]
fn only_that_run_is_red_and_the_page_opens_there() {
    let script = r##"
        for (const name of ["returned", "left", "within"]) {
            await visit(`#shader=${name}`);
            const red = all("#steps .bad");
            same(red.map((step) => [step.hash, step.ariaCurrent]), [[`#shader=${name}&pass=lower%7E2`, "true"]]);
            holds("#step-title", "failed");
            same(all("#timeline .bad").length, 1);
        }
    "##;
    browse(&repeated_stages(), "run", "", script);
}

#[test]
#[ignore = "needs chromium"]
fn a_step_of_a_part_shows_the_ir_of_that_part_or_none() {
    let scratch = Scratch::new();
    let sh = shader!(in scratch.registry("run", &["PASSES=grow"]), "s", text("src", "source\n"));
    for name in ["a", "b"] {
        let part = sh.part(name);
        part.stage("setup").end();
        let (passes, mut module) = (part.passes(Printer::display("ir")), format!("of {name}\n"));
        pass!(passes, "grow", ir = &mut module, ir.push_str("more\n"));
        part.stage("emit").end();
        pass!(passes, "hidden", ir = &mut module, ir.push_str("unseen\n"));
        drop(passes);
        part.finish();
    }
    sh.finish();
    let script = r##"
        same([texts(".line"), all("#step-note p")], [["source"], []]);
        await visit("#shader=s&pass=emit@b");
        same([texts(".pane-title b"), texts(".line")], [["input", "grow:1@b"], ["source", "of b", "more"]]);
    "##;
    browse(&scratch, "run", "#shader=s&pass=setup@b", script);
}

#[test]
#[ignore = "needs chromium"]
fn a_dump_with_other_line_ends_is_not_called_the_same() {
    let scratch = Scratch::new();
    compile(&scratch.registry("run", &[]), "s", "a\r\nb\r\n", &[("unix", "\r\n", "\n")]);
    let script = r##"same(texts(".pane-title .grow"), ["input", "after unix:1"]);"##;
    browse(&scratch, "run", "#shader=s&pass=unix:1", script);
}
