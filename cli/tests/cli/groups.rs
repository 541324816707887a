//! `list` on many failures.

use crate::support::Scratch;
use serde_json::json;
use shaderdump::{check, shader, text};

/// 300 failures: 200 of one kind in 50 inputs, and 100 in 20 kinds.
fn many() -> Scratch {
    let scratch = Scratch::new();
    let registry = scratch.saving("run", "failed", &[]);
    let fail = |name: String, source: String, stage: &str, error: String| {
        let sh = shader!(in registry, &name, text("src", &source));
        _ = check!(sh, stage, Err::<(), _>(error));
    };
    for n in 0..200 {
        let error = format!("type %{} of width 32 is not a vec4", 8 + n % 3);
        fail(format!("typed{n:03}"), "x".repeat(10 + (n + 43) % 50), "validate", error);
    }
    for n in 0..100_u8 {
        let error = format!("no rule for op_{}", char::from(b'a' + n % 20));
        fail(format!("other{n:03}"), format!("{n}"), "select", error);
    }
    scratch
}

#[test]
fn hundreds_of_failures_fit_a_screen() {
    let scratch = many();
    for place in ["failed", "run"] {
        let listed = scratch.shaderdump(&["list", place]).expect(
            0,
            &[
                "[1] 200 in validate: type %<N> of width 32 is not a vec4\n  <N> is 8, 9, 10\n",
                "50 distinct inputs, the smallest typed007 (10 B)",
                "and 15 more groups with 75 shaders",
                "--group N",
            ],
        );
        assert!(listed.stdout.lines().count() < 24, "{}", listed.stdout);
        let all = scratch.shaderdump(&["list", place, "--groups"]).expect(0, &["[21] 5 in select"]);
        assert!(!all.stdout.contains("typed199"));
        scratch.shaderdump(&["list", place, "--all"]).expect(0, &["typed199", "other099"]);
    }
}

#[test]
fn a_group_opens_and_keeps_its_number_under_a_filter() {
    let scratch = many();
    for (place, members, groups) in
        [("failed", "failures", "groups"), ("run", "shaders", "run_groups")]
    {
        let list = |options: &[&str]| scratch.shaderdump(&[&["list", place], options].concat());
        let opened = list(&["--group", "1"]).expect(0, &["typed199", "type %9 of width"]);
        assert!(!opened.stdout.contains("other"));
        list(&["--group", "22"]).expect(2, &["no group 22; there are 21"]);
        list(&["--error", "op_c$"]).expect(0, &["leaves 5 of 300", "other082"]);
        list(&["--stage", "select"]).expect(0, &["leaves 100 of 300", "[2] 5 in select"]);

        let json = list(&["--error", "op_c$", "--json"]).json();
        assert_eq!(json[members].as_array().unwrap().len(), 5);
        assert_eq!(json[groups][0]["number"], 4);
        let group = &list(&["--json"]).json()[groups][0];
        assert_eq!(group["placeholders"], json!([{ "name": "<N>", "values": ["8", "9", "10"] }]));
        assert_eq!((&group["count"], &group["distinct_inputs"]), (&json!(200), &json!(50)));
    }
}

#[test]
fn the_report_has_the_groups_of_list() {
    let scratch = many();
    scratch.shaderdump(&["report", "failed", "-o", "page.html"]).expect(0, &[]);
    let data = crate::report::data(&scratch);
    let group = &data["groups"][0];
    assert_eq!(group["error"], "type %<N> of width 32 is not a vec4");
    assert_eq!((&group["count"], &data["more_groups"]), (&json!(200), &json!(0)));
    let mut rows = data["shaders"].as_array().unwrap().iter();
    assert_eq!(rows.find(|row| row["group"] == json!([0, 0])).unwrap()["name"], "typed007");
}

#[test]
fn variants_of_one_input_count_once_and_each_number_has_its_placeholder() {
    let scratch = Scratch::new();
    let registry = scratch.saving("run", "failed", &[]);
    for (variant, error) in
        [("simd8", "needs 130 of 128 at 0x1f"), ("simd16", "needs 99 of 128 at 0x2c")]
    {
        shader!(in registry, "blur", text("src", "x"), variant = variant).fail(error);
    }
    scratch.shaderdump(&["list", "failed"]).expect(
        0,
        &["needs <N1> of 128 at <N2>", "<N1> is 99, 130; <N2> is 0x1f, 0x2c", "1 distinct input,"],
    );
}

#[test]
fn a_running_compile_shows_for_how_long_even_among_many_failures() {
    let scratch = many();
    let sh = shader!(in scratch.saving("second", "failed", &[]), "hung", text("src", "loop"));
    let stage = sh.stage("schedule");
    let long_ago = |text: String| {
        let year = text.find("\"started\":").unwrap();
        let year = year + text[year..].find("\"2").unwrap() + 1;
        format!("{}2001{}", &text[..year], &text[year + 4..])
    };
    scratch.edit(&scratch.entry("failed", ".stage"), long_ago);
    scratch.edit("second/run.json", long_ago);
    scratch
        .shaderdump(&["list", "failed"])
        .expect(0, &["1 still running in schedule", "hung (4 B); running for ", "years"]);
    scratch.shaderdump(&["list", "second"]).expect(0, &["running for ", "years"]);
    let json = scratch.shaderdump(&["list", "failed", "--json"]).json();
    assert!(json["in_flight"][0]["running_ns"].as_f64().unwrap() > 20.0 * 365.0 * 86_400e9);
    stage.end();
    sh.finish();
}
