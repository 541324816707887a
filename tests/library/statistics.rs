//! The tables of times, memory, counters and metrics.

use crate::support::*;
use shaderdump::{Printer, count, metric, pass, registry};
use std::path::Path;

/// The name and the first number of each row: its runs, or its value.
fn rows(path: &Path) -> String {
    let table = csv_rows(path);
    let key = table[0].iter().position(|t| ["scope", "counter", "metric"].contains(&t.as_str()));
    let cells = |row: &Vec<String>| row[key.unwrap()..][..2].join("=");
    table[1..].iter().map(cells).collect::<Vec<_>>().join(" ")
}

fn tables(run: &Path) -> Vec<String> {
    let mut tables = names(run);
    tables.retain(|name| name.ends_with(".txt") || name.ends_with(".csv"));
    tables
}

#[test]
fn each_flag_gives_its_table_as_text_and_csv_with_no_shutdown() {
    let sandbox = Sandbox::new(|_| {
        allocator::start_tracking();
        on_threads(2, |_| compile_well(registry(), "a"));
    });
    let stages = ["total=1 parse=1 optimize=1", "total=2 parse=2 optimize=2"];
    let passes = [
        "total=1 parse=1 optimize=1 optimize/lower=1 optimize/dce=3 optimize/fold=1",
        "total=2 parse=2 optimize=2 optimize/lower=2 optimize/dce=6 optimize/fold=2",
    ];
    for (flag, stem, [each, sum]) in [
        ("time_stats_sum", "time-stats", ["", stages[1]]),
        ("time_stats_per_shader", "time-stats", [stages[0], ""]),
        ("time_stats_coarse", "time-stats", stages),
        ("time_stats_per_pass", "time-stats", passes),
        ("mem_stats", "memory-stats", ["total=1", "total=2"]),
        ("mem_stats_detail", "memory-stats", passes),
        ("optimization_stats", "opt-stats", ["removed=2", "removed=4"]),
        ("shader_quality_metrics", "quality-metrics", ["instructions=2", "instructions=4"]),
    ] {
        let (flags, dir) = (format!("SHADERDUMP_FLAGS={flag}"), format!("SHADERDUMP_DIR={flag}"));
        let notices = sandbox.run("", &[&flags, &dir, "SHADERDUMP_CORPUS=old, \"new\""]);
        assert_notices(&notices, &["dumping to"]);
        let (run, mut expected_files) = (only(folders(sandbox.path("work").join(flag))), vec![]);
        for (suffix, expected) in [("-sum", sum.to_owned()), ("", format!("{each} {each}"))] {
            if expected.trim().is_empty() {
                continue;
            }
            let [csv, text] = ["csv", "txt"].map(|extension| format!("{stem}{suffix}.{extension}"));
            assert_eq!(rows(&run.join(&csv)), expected, "{flag}");
            assert_eq!(csv_rows(run.join(&csv))[1][0], "old, \"new\"");
            let words = read(run.join(&text)).split_whitespace().collect::<Vec<_>>().join(" ");
            assert_has(&words, "corpus old, \"new\"");
            assert_has(&words, &expected.rsplit([' ', '/']).next().unwrap().replace('=', " "));
            expected_files.extend([csv, text]);
        }
        assert_eq!(tables(&run), expected_files);
    }
}

#[test]
fn memory_counts_for_the_thread_that_allocates_and_not_for_printing() {
    let sandbox = Sandbox::new(|_| {
        allocator::start_tracking();
        on_threads(4, |thread| {
            let sh = begin(registry(), &thread.to_string());
            let passes = sh.passes(Printer::text("ir", |_: &()| "x".repeat(100_000)));
            let (stage, size) = (sh.stage("outer"), 1000 * (thread + 1));
            let allocate = || drop(std::hint::black_box(vec![1_u8; size]));
            pass!(passes, "inner", ir = lent(()), (0..3).for_each(|_| allocate()));
            stage.end();
            sh.finish();
        });
    });
    sandbox.run("", &["SHADERDUMP_FLAGS=mem_stats_detail,dump_after_passes", "SHADERDUMP_DIR=d"]);
    let table = csv_rows(only(folders(sandbox.path("work/d"))).join("memory-stats.csv"));
    assert_eq!(table[0][3..], ["scope", "runs", "allocations", "allocated_bytes", "peak_bytes"]);
    assert_eq!(table.len(), 1 + 4 * 3);
    for row in table[1..].iter().filter(|row| row[3] != "total") {
        let size = 1000 * (row[1].parse::<usize>().unwrap() + 1);
        assert_eq!(row[5..], [3, 3 * size, size].map(|n| n.to_string()), "{row:?}");
    }
}

#[test]
fn a_missing_allocator_is_said_once_and_gives_no_table() {
    let rig = Rig::new(&["FLAGS=mem_stats"]);
    (0..2).for_each(|_| compile_well(&rig, "a"));
    rig.said("TrackingAllocator its #[global_allocator]");
    assert_eq!(tables(&rig.run()), [""; 0]);
}

#[test]
fn counters_add_up_metrics_replace_and_both_are_indexed() {
    let rig = Rig::new(&["DUMP=opt_stat_text", "CORPUS=games"]);
    let sh = begin(&rig, "a");
    for value in [1.5, f64::NAN, -4.0] {
        count!(sh, "spills", value);
        metric!(sh, "cycles", value);
    }
    sh.finish();
    assert_eq!(fields(&index(rig.run(), "counter"), &["name", "value"]), ["spills -2.5"]);
    assert_eq!(fields(&index(rig.run(), "metric"), &["name", "value"]), ["cycles -4.0"]);
    assert_eq!(only(index(rig.run(), "shader"))["corpus"], "games");
}

#[test]
fn sums_for_ods_come_at_the_end_or_else_in_a_file() {
    let settings = ["FLAGS=time_stats_sum", "DUMP=time_stats_csv:ods"];
    let (ending, endless) = (Rig::new(&settings), Rig::new(&settings));
    let run = ending.begin_run();
    for rig in [&ending, &endless, &ending, &endless] {
        compile_well(rig, "a");
    }
    drop(run);
    assert_notices(&ending.sink.dumps(), &["corpus,scope,runs,ns\n,total,2,"]);
    assert!(!ending.path("dumps").exists());
    assert_eq!(rows(&endless.run().join("time-stats-sum.csv")), "total=2 parse=2 optimize=2");
}

#[test]
fn each_run_keeps_its_own_sums_when_the_folder_moves() {
    let rig = Rig::new(&["FLAGS=optimization_stats"]);
    compile_well(&rig, "a");
    let straggler = begin(&rig, "b");
    rig.set_output_folder(rig.path("moved"));
    compile_well(&rig, "c");
    count!(straggler, "removed", 10);
    straggler.finish();
    compile_well(&rig, "d");
    assert_eq!(rows(&rig.run().join("opt-stats-sum.csv")), "removed=12");
    assert_eq!(rows(&rig.path("moved/opt-stats-sum.csv")), "removed=4");
}

#[test]
fn sums_stay_short_and_exact_when_each_shader_has_its_own_pass_names() {
    for has_end in [false, true] {
        let rig = Rig::new(&["FLAGS=time_stats_per_pass"]);
        let guard = has_end.then(|| rig.begin_run());
        for shader in 0..200 {
            let sh = begin(&rig, "a");
            for name in ["inline", "dce"].map(|pass| format!("{pass}-{shader}")) {
                pass!(sh.passes(Printer::debug("ir")), &name, ir = lent(()), ());
            }
            sh.finish();
        }
        let runs = || {
            let rows = csv_rows(rig.run().join("time-stats-sum.csv"));
            Vec::from_iter(rows[2..].iter().map(|row| row[2].parse::<u32>().unwrap()))
        };
        assert_eq!((runs().len(), runs().iter().sum()), (70, 400));
        drop(guard);
        assert_eq!(runs().len(), if has_end { 400 } else { 70 });
        assert_eq!(rig.sink.notices().iter().any(|notice| notice.contains("(others)")), !has_end);
    }
}
