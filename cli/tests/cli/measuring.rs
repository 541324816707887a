//! `stats`, `trace`, and SQL over many runs.

use crate::support::{Ran, Scratch, compile};
use serde_json::{Value, json};
use std::process::Command;

fn two_runs() -> Scratch {
    let scratch = Scratch::new();
    for (folder, dead) in [("runs/a", "nop\n"), ("runs/b", "absent")] {
        let registry = scratch.registry(folder, &["FLAGS=shader_quality_metrics"]);
        let pipeline = [("dce", dead, ""), ("fold", "mul", "shl"), ("dce", dead, "")];
        compile(&registry, "blur", "nop\nnop\nmul\n", &pipeline);
        compile(&registry, "copy", "mov\n", &pipeline);
        compile(&registry, folder, &format!("{folder}\n"), &pipeline[..0]);
    }
    scratch
}

#[test]
fn stats_sum_the_index() {
    let scratch = two_runs();
    let index = scratch.read("runs/a/index.jsonl");
    let lines = index.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let dce_ns: u64 =
        lines.filter(|line| line["name"] == "dce").map(|line| line["ns"].as_u64().unwrap()).sum();
    let stats = scratch.shaderdump(&["stats", "runs/a", "--json"]).json();
    let passes = stats["passes"].as_array().unwrap();
    let dce = passes.iter().find(|pass| pass["name"] == "dce").unwrap();
    assert_eq!(
        (&dce["runs"], &dce["ns"], &stats["metrics"]["lines"]),
        (&json!(4), &json!(dce_ns), &json!(3.0))
    );
    assert!(passes.is_sorted_by_key(|pass| std::cmp::Reverse(pass["ns"].as_u64())));
    scratch.shaderdump(&["stats", "runs/a"]).expect(0, &["3 shaders in", "slowest shaders"]);
}

#[test]
fn stats_compare_the_shaders_that_both_runs_have() {
    let scratch = two_runs();
    scratch
        .shaderdump(&["stats", "runs/a", "runs/b"])
        .expect(0, &["2 shaders ended well in both runs; 2 left out", "+100.00%", "blur (+2)"]);
    let lines =
        &scratch.shaderdump(&["stats", "runs/a", "runs/b", "--json"]).json()["metrics"]["lines"];
    assert_eq!(
        *lines,
        json!({ "a": 2.0, "b": 4.0, "lower": 0, "higher": 1, "largest": ["blur", 2.0] })
    );
}

#[test]
fn a_trace_has_slices_that_nest_even_when_compiles_overlap() {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &[]);
    let begin = |name| shaderdump::shader!(in registry, name, shaderdump::text("src", name));
    let (first, second) = (begin("first"), begin("second"));
    first.stage("parse").end();
    first.finish();
    compile(&registry, "third", "nop\n", &[("dce", "nop", "")]);
    second.finish();
    scratch.shaderdump(&["trace", "run", "-o", "t.json"]).expect(0, &["Wrote t.json"]);
    let trace: Value = serde_json::from_str(&scratch.read("t.json")).unwrap();
    let slices: Vec<_> = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["ph"] == "X")
        .collect();
    assert_eq!(
        Vec::from_iter(slices.iter().map(|slice| slice["name"].as_str().unwrap())),
        ["first", "parse", "second", "third", "parse", "dce"]
    );
    let span = |slice: &Value| {
        let [start, length] =
            ["ts", "dur"].map(|key| (slice[key].as_f64().unwrap() * 1e3).round() as u64);
        (start, start + length)
    };
    for (at, outer) in slices.iter().enumerate() {
        for inner in slices[at + 1..].iter().filter(|slice| slice["tid"] == outer["tid"]) {
            let (outer, inner) = (span(outer), span(inner));
            assert!(
                inner.0 >= outer.1 || (inner.0 >= outer.0 && inner.1 <= outer.1),
                "{outer:?} {inner:?}"
            );
        }
    }
}

#[test]
#[ignore = "needs duckdb"]
fn the_documented_query_runs_in_duckdb() {
    let manual = include_str!("../../../docs/command.md");
    let query = manual.split("```sql").nth(1).unwrap().split("```").next().unwrap();
    let scratch = two_runs();
    // A kill cut this index short.
    scratch.write(
        "runs/b/index.jsonl",
        scratch.read("runs/b/index.jsonl") + r#"{"kind":"pass","id":1,"na"#,
    );
    let rows =
        Ran::of(Command::new("duckdb").args(["-json", "-c", query]).current_dir(scratch.path("")))
            .expect(0, &[])
            .json();
    let summary = |row: &Value| {
        format!("{} {} {} {}", row["shader"], row["pass"], row["runs"], row["changed"])
            .replace('"', "")
    };
    let mut rows: Vec<_> = rows.as_array().unwrap().iter().map(summary).collect();
    rows.sort();
    assert_eq!(rows, ["blur dce 4 1", "blur fold 2 2", "copy dce 4 0", "copy fold 2 0"]);
}
