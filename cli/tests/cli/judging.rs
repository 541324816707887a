//! `stats A B`, and `diff` on digests.

use crate::support::{Scratch, compile};
use serde_json::{Value, json};
use shaderdump::{MemorySink, Printer, Registry, metric, pass, shader, text};

const METRICS: &str = "FLAGS=shader_quality_metrics";
const DIGESTS: [&str; 2] = ["DUMP=-all", "FLAGS=shader_quality_metrics,pass_digests"];
const PIPELINE: [(&str, &str, &str); 3] =
    [("fold", "mul\n", ""), ("dce", "nop\n", ""), ("fuse", "add\nadd", "mad")];

#[track_caller]
fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()).collect()
}

/// Runs `a` and `b`, in which shader `s<N>` has the Nth pair of values for the metrics `cost` and `waves`.
fn measured(values: &[(f64, f64)]) -> Scratch {
    let scratch = Scratch::new();
    for (side, folder) in ["a", "b"].into_iter().enumerate() {
        let registry =
            Registry::new("TEST").without_environment().with_higher_is_better(&["waves"]);
        registry.set_sink(MemorySink::default());
        registry.set_output_folder(scratch.path(folder));
        registry.set("FLAGS", "shader_quality_metrics").unwrap();
        for (number, (a, b)) in values.iter().enumerate() {
            let sh = shader!(in registry, &format!("s{number}"), text("src", &number.to_string()));
            metric!(sh, "cost", [*a, *b][side]);
            metric!(sh, "waves", [*a, *b][side]);
            sh.finish();
        }
    }
    scratch
}

fn quality(values: &[(f64, f64)]) -> Value {
    measured(values).shaderdump(&["stats", "a", "b", "--json"]).expect(0, &[]).json()["quality"]
        .take()
}

#[test]
fn the_intervals_are_students_and_the_verdict_follows_the_metrics_direction() {
    let all = quality(&[
        (100.0, 90.0),
        (200.0, 185.0),
        (50.0, 42.0),
        (80.0, 81.0),
        (400.0, 380.0),
        (60.0, 48.0),
        (7.0, 7.0),
    ]);
    let cost = &all["cost"];
    // From scipy.stats.t.interval(0.95, 5, mean, sem).
    for (interval, expected) in
        [("mean_change", [-18.107059, -3.226274]), ("mean_percent", [-17.569020, -1.514313])]
    {
        for (end, expected) in ["low", "high"].into_iter().zip(expected) {
            assert!(
                (cost[interval][end].as_f64().unwrap() - expected).abs() < 1e-5,
                "{}",
                cost[interval]
            );
        }
    }
    assert_eq!(names(&cost["helped"]["shaders"]), ["s5", "s2", "s0", "s1", "s4"]);
    assert_eq!(names(&cost["hurt"]["shaders"]), ["s3"]);
    assert_eq!(
        [&cost["total"], &cost["affected"]],
        [&json!([897.0, 833.0]), &json!([890.0, 826.0])]
    );
    assert_eq!(
        cost["helped"]["change"],
        json!({ "min": 8.0, "max": 20.0, "mean": 13.0, "median": 12.0 })
    );
    assert_eq!([&cost["verdict"], &all["waves"]["verdict"]], ["helped", "hurt"]);
    assert_eq!(names(&all["waves"]["helped"]["shaders"]), ["s3"]);
}

#[test]
fn a_verdict_needs_four_shaders_and_both_intervals_on_one_side() {
    for (values, verdict) in [
        (&[(5.0, 5.0)][..], "unchanged"),
        (&[(10.0, 5.0); 3], "too_few"),
        (&[(10.0, 5.0); 4], "helped"),
        (&[(0.0, 2.0); 4], "hurt"),
        (&[(10.0, 5.0), (10.0, 15.0), (10.0, 4.0), (10.0, 14.0)], "inconclusive"),
        // The large shaders gain, and the small one loses by a far greater share.
        (
            &[
                (1000.0, 900.0),
                (1000.0, 900.0),
                (1000.0, 900.0),
                (1000.0, 900.0),
                (1000.0, 900.0),
                (1.0, 9.0),
            ],
            "inconclusive",
        ),
    ] {
        assert_eq!(quality(values)["cost"]["verdict"], verdict, "{values:?}");
    }
}

#[test]
fn one_outlier_does_not_hide_what_the_other_shaders_agree_on() {
    for (others, outliers, verdict) in [
        (40, &[(50_000.0, 55_000.0)][..], "hurt"),
        (3, &[(50_000.0, 55_000.0)], "hurt"),
        (40, &[(1.0, 500.0)], "hurt"),
        (40, &[(50_000.0, 55_000.0), (100.0, 99.0)], "hurt"),
        (3, &[(50_000.0, 55_000.0), (100.0, 99.0)], "inconclusive"),
        // The total falls, or stays as it was, though nearly every shader is worse.
        (40, &[(50_000.0, 45_000.0)], "inconclusive"),
        (40, &[(50_000.0, 49_600.0)], "inconclusive"),
    ] {
        let all = quality(&[&vec![(100.0, 110.0); others], outliers].concat());
        assert_eq!(all["cost"]["verdict"], verdict, "{others} and {outliers:?}");
        assert_eq!(all["waves"]["verdict"], verdict.replace("hurt", "helped"));
    }
}

#[test]
fn a_limit_fails_only_a_total_that_gets_worse_by_more() {
    let scratch = measured(&[(60.0, 66.0), (40.0, 39.0)]);
    let limited = |limit: &str| scratch.shaderdump(&["stats", "a", "b", "--limit", limit]);
    limited("cost=5%").expect(0, &["The gate passed"]);
    limited("cost=4.9%").expect(1, &["cost got worse by 5.00%, over its limit of 4.9%"]);
    limited("waves=0%").expect(0, &["waves (higher is better)"]);
    limited("cots=5%").expect(
        2,
        &["there is no metric `cots`; the shaders that ended well in both runs have cost, waves"],
    );
    limited("cost=5").expect(2, &["such as instructions=5%"]);
    scratch
        .shaderdump(&["stats", "b", "a", "--limit", "waves=1%"])
        .expect(1, &["waves got worse by 4.76%"]);
    scratch
        .shaderdump(&["stats", "a", "b", "--limit", "cost=0%", "--higher-is-better", "cost"])
        .expect(0, &[]);
}

#[test]
fn a_limit_does_not_pass_over_a_second_compile_of_a_shader() {
    let scratch = Scratch::new();
    for (folder, costs) in [("a", &[5][..]), ("again", &[5, 5]), ("worse", &[5, 50])] {
        let registry = scratch.registry(folder, &[]);
        registry.set("FLAGS", "shader_quality_metrics").unwrap();
        for cost in costs {
            let sh = shader!(in registry, "blur", text("src", "x"));
            metric!(sh, "cost", *cost);
            sh.finish();
        }
    }
    let limited = |b: &str| scratch.shaderdump(&["stats", "a", b, "--limit", "cost=1%"]);
    limited("again").expect(0, &["The gate passed"]);
    limited("worse").expect(2, &["B compiles blur more often than A"]);
    scratch.typed("stats again a --gate").expect(0, &["The gate passed"]);
    scratch.typed("stats worse a --gate").expect(1, &["1 missing"]);
}

fn corpus(scratch: &Scratch, folder: &str, settings: &[&str], shaders: &[(&str, &str)]) {
    let registry = scratch.registry(folder, settings);
    shaders.iter().for_each(|(name, source)| compile(&registry, name, source, &PIPELINE));
}

#[test]
fn what_broke_comes_first_counts_as_no_saving_and_fails_the_gate() {
    let scratch = Scratch::new();
    let long = "x\n".repeat(50);
    corpus(
        &scratch,
        "a",
        &[METRICS],
        &[
            ("breaks", &long),
            ("goes", "g"),
            ("mends", "m!"),
            ("stays", "s!"),
            ("fine", "f"),
            ("dies", "d"),
        ],
    );
    let registry = scratch.registry("b", &[METRICS]);
    for (name, source) in [
        ("breaks", "!"),
        ("mends", "m"),
        ("stays", "s!"),
        ("fine", "f"),
        ("new", "n"),
        ("dies", "d"),
    ] {
        compile(&registry, name, source, &[]);
    }
    drop(registry);
    // Its process died before the end of the last compile.
    scratch
        .edit("b/index.jsonl", |text| text[..text.rfind("{\"kind\":\"end\"").unwrap()].to_owned());

    let ran =
        scratch.shaderdump(&["stats", "a", "b"]).expect(0, &["failed in parse: unexpected `!`"]);
    let start = "How the runs ended\nIn B, a process ends without running its exit handlers, so it may have crashed.\n\nNewly failing: 1 shader\n";
    assert!(ran.stdout.starts_with(start), "{}", ran.stdout);
    let judged = scratch.shaderdump(&["stats", "a", "b", "--gate", "--json"]).expect(1, &[]).json();
    let fates = ["newly_failing", "newly_crashing", "missing", "fixed", "added"]
        .map(|key| names(&judged["fates"][key]));
    assert_eq!(fates, [["breaks"], ["dies"], ["goes"], ["mends"], ["new"]]);
    assert_eq!(
        (&judged["fates"]["still_failing"], &judged["quality"]["lines"]["total"]),
        (&json!(1), &json!([1.0, 1.0]))
    );
    assert_eq!(
        judged["gate"]["breaches"],
        json!(["1 newly failing shader", "1 newly crashing shader", "1 missing shader"])
    );
}

#[test]
fn an_error_that_differs_only_in_a_number_has_not_changed() {
    let scratch = Scratch::new();
    for (folder, errors) in [("a", ["bad id %3", "bad type"]), ("b", ["bad id %4", "bad size"])] {
        let registry = scratch.registry(folder, &[]);
        for (name, error) in ["renumbered", "other"].into_iter().zip(errors) {
            shader!(in registry, name, text("src", name)).fail(error);
        }
    }
    let judged = scratch.shaderdump(&["stats", "a", "b", "--gate", "--json"]).expect(0, &[]).json();
    assert_eq!(names(&judged["fates"]["error_changed"]), ["other"]);
}

#[test]
fn a_gate_cannot_pass_on_a_run_that_is_not_whole() {
    let scratch = Scratch::new();
    let shaders = [("one", "1"), ("two", "2")];
    corpus(&scratch, "a", &[], &shaders);
    corpus(&scratch, "b", &["MAX_BYTES=1"], &shaders);
    scratch
        .shaderdump(&["stats", "a", "b", "--gate"])
        .expect(2, &["The gate cannot tell", "raise MAX_BYTES"]);
    scratch
        .shaderdump(&["stats", "a", "a", "--gate"])
        .expect(0, &["There are no metrics", "shader_quality_metrics"]);
    compile(&scratch.saving("c", "fails", &[]), "bad", "!", &[]);
    scratch.shaderdump(&["stats", "a", "fails", "--gate"]).expect(2, &["a gate needs whole runs"]);
}

#[test]
fn hurt_shaders_are_grouped_by_the_first_pass_that_differs_with_dumps_or_digests() {
    let shaders =
        [("both", "mul\nnop\nx"), ("dead", "nop\nnop\nx"), ("dead too", "nop\ny"), ("plain", "x")];
    let skipping = |settings: &[&'static str]| [settings, &["SKIP=fold,dce"]].concat();
    for (in_a, in_b) in
        [(&DIGESTS[..], &DIGESTS[..]), (&[METRICS], &[METRICS]), (&[METRICS], &DIGESTS)]
    {
        let scratch = Scratch::new();
        corpus(&scratch, "a", in_a, &shaders);
        corpus(&scratch, "b", &skipping(in_b), &shaders);
        assert_eq!(
            scratch.shaderdump(&["stats", "a", "b", "--json"]).json()["quality"]["lines"]["causes"],
            json!([
                { "pass": "dce:1", "is_certain": true, "change": 3.0, "shaders": ["dead", "dead too"] },
                { "pass": "fold:1", "is_certain": true, "change": 2.0, "shaders": ["both"] },
            ]),
            "{in_a:?} {in_b:?}"
        );
    }
}

#[test]
fn digests_write_no_dump_and_show_a_compiler_that_is_not_deterministic() {
    let scratch = Scratch::new();
    // Each compile is the IR that the front end makes, and what a pass that claims no change adds.
    for (folder, first, added) in
        [("a", "x", ""), ("same", "x", ""), ("liar", "x", "y"), ("front", "z", "")]
    {
        let registry = scratch.registry(folder, &DIGESTS);
        let (sh, mut module) = (shader!(in registry, "s", text("src", "")), first.to_owned());
        let passes = sh.passes(Printer::display("ir"));
        pass!(passes, "lower", ir = &mut module, ir.push('1'));
        pass!(passes, "hash-order", ir = &mut module, {
            ir.push_str(added);
            false
        });
        pass!(passes, "emit", ir = &mut module, ir.push('2'));
        sh.finish();
    }
    assert!(scratch.path("a").read_dir().unwrap().all(|entry| entry.unwrap().path().is_file()));
    scratch.shaderdump(&["diff", "a", "same"]).expect(0, &[]);
    scratch.shaderdump(&["diff", "a", "liar"]).expect(1, &["first differs at hash-order:1"]);
    scratch.shaderdump(&["diff", "a", "front"]).expect(1, &["before-first-pass"]);
    scratch
        .shaderdump(&["diff", "a", "front", "--ignore-ids"])
        .expect(2, &["not compared in full"]);
}

#[test]
fn a_pass_that_only_one_side_has_is_found_by_its_digest() {
    let scratch = Scratch::new();
    for (folder, extra) in [("a", None), ("idle", Some("")), ("busy", Some("!"))] {
        let registry = scratch.registry(folder, &DIGESTS);
        let (sh, mut module) = (shader!(in registry, "s", text("src", "")), String::new());
        let passes = sh.passes(Printer::display("ir"));
        extra.inspect(|extra| pass!(passes, "extra", ir = &mut module, ir.push_str(extra)));
        pass!(passes, "emit", ir = &mut module, ir.push('2'));
        sh.finish();
    }
    scratch.shaderdump(&["diff", "a", "idle"]).expect(0, &[]);
    scratch.shaderdump(&["diff", "a", "busy"]).expect(1, &["extra:1"]);
}

#[test]
fn a_process_for_each_file_is_one_side_and_an_earlier_round_is_not_part_of_it() {
    let scratch = Scratch::new();
    let rounds = [("a/old", "SKIP=dce"), ("a/new", "SKIP=off"), ("b/new", "SKIP=dce")];
    for (folder, skip) in rounds {
        for name in ["one", "two", "three"] {
            corpus(
                &scratch,
                &format!("{folder}-{name}"),
                &[METRICS, skip],
                &[(name, &format!("nop\n{name}"))],
            );
        }
    }
    let ran = scratch.shaderdump(&["stats", "a", "b", "--gate"]);
    ran.expect(
        0,
        &[
            "3 shaders ended well in both runs; 0 left out",
            "0 helped, 3 hurt",
            "the last 3 runs in a as one corpus, and left out 3 more",
        ],
    );
}

#[test]
fn markdown_keeps_a_name_as_text() {
    let scratch = Scratch::new();
    let name = "@all | <b>`x`\u{1b}";
    corpus(&scratch, "a", &[METRICS], &[(name, "nop\nx")]);
    corpus(&scratch, "b", &[METRICS, "SKIP=dce"], &[(name, "nop\nx")]);
    scratch.shaderdump(&["stats", "a", "b", "--markdown"]).expect(0, &[
        "### lines: too few shaders changed for a verdict; 0 helped, 1 hurt\n",
        "| hurt | A | B | change |\n| --- | --: | --: | --: |\n| `` @all \\| <b>`x`\\u{1b} `` | 1 | 2 | +100.00% |\n",
    ]);
}

#[test]
fn a_default_run_records_metrics() {
    let scratch = Scratch::new();
    scratch.write("a.wgsl", "@compute @workgroup_size(1) fn main() {}");
    let compiler = crate::planted::example("compile").display().to_string();
    scratch.shaderdump(&["run", "--", &compiler, "a.wgsl"]).expect(0, &[]);
    assert!(
        scratch.shaderdump(&["stats", "--json"]).json()["metrics"]["words"].as_f64() > Some(0.0)
    );
}

#[test]
fn dumps_on_one_side_and_digests_on_the_other_blame_no_pass_for_the_front_end() {
    let scratch = Scratch::new();
    let few = [METRICS, "DUMP=-all,pass_ir_text", "FLAGS=trust_progress"];
    for (folder, settings, ir) in
        [("dumps", &[METRICS][..], "a"), ("few", &few, "a"), ("digests", &DIGESTS, "bb")]
    {
        let registry = scratch.registry(folder, settings);
        let (sh, mut module) = (shader!(in registry, "s", text("src", "s")), ir.to_owned());
        let passes = sh.passes(Printer::display("ir"));
        passes.dump(shaderdump::DumpType::TRANSLATED_IR_TEXT, "parsed", &module);
        pass!(passes, "lower", ir = &mut module, ir.push('1'));
        metric!(sh, "size", module.len());
        sh.finish();
    }
    let cause = |a| {
        let mut stats = scratch.shaderdump(&["stats", a, "digests", "--json"]).json();
        let cause = stats["quality"]["size"]["causes"][0].take();
        json!([cause["pass"], cause["is_certain"], stats["differing"]])
    };
    assert_eq!(cause("dumps"), json!(["before-first-pass", true, 1]));
    assert_eq!(cause("few"), json!(["lower:1", false, 1]));
}

#[test]
fn a_shader_that_a_failure_folder_lacks_is_neither_missing_nor_new() {
    let scratch = Scratch::new();
    for (run, failures, source) in [("a", "failed-a", "!"), ("b", "failed-b", "fine")] {
        let registry = scratch.saving(run, failures, &[]);
        for (name, source) in [("good", "ret"), ("bad", "no !"), ("mended", source)] {
            compile(&registry, name, source, &[]);
        }
    }
    for (a, b, undecided) in
        [("a", "failed-b", 1), ("failed-a", "failed-b", 1), ("failed-b", "b", 0)]
    {
        let ran =
            scratch.shaderdump(&["stats", a, b, "--json"]).expect(0, &["holds only failures"]);
        let counts =
            ["missing", "added", "undecided"].map(|it| names(&ran.json()["fates"][it]).len());
        assert_eq!(counts, [0, 0, undecided], "{a} {b}");
    }
}

#[test]
fn a_metric_of_one_side_is_not_called_unchanged() {
    let scratch = Scratch::new();
    compile(&scratch.registry("a", &[METRICS]), "s", "ret\n", &[]);
    compile(&scratch.registry("b", &[]), "s", "ret\n", &[]);
    scratch.shaderdump(&["stats", "a", "b"]).expect(0, &["lines: not compared"]);
    let markdown = scratch.shaderdump(&["stats", "a", "b", "--gate", "--markdown"]).stdout;
    assert!(markdown.starts_with("### The gate passed"), "{markdown}");
}

#[test]
fn a_command_that_cannot_start_leaves_no_older_job_to_pass_the_gate() {
    let scratch = Scratch::new();
    scratch.write("good.src", "fine");
    for folder in ["a", "b"] {
        scratch.typed(&format!("run --dir {folder} -- CC good.src")).expect(0, &[]);
    }
    scratch.typed("run --dir b -- ./not-built good.src").expect(2, &["cannot run"]);
    scratch.typed("stats a b --gate").expect(1, &["the command exits with 127"]);
}
