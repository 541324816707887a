//! One shader's functions, compiled side by side.

use crate::support::*;
use serde_json::json;
use shaderdump::{Printer, Shader, attach, check, message, metric, opt_pass, pass, text};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Barrier;

const FUNCTIONS: [&str; 4] = ["shade", "Shade", "blend", "a/b"];

/// Counts `value` down in runs of `dce`, as far as the settings let it.
fn optimize(sh: &Shader, mut value: usize) -> usize {
    let passes = sh.passes(Printer::display("ir"));
    for _ in 0..3 {
        opt_pass!(passes, "dce", ir = &mut value, *ir -= 1);
        std::thread::yield_now();
    }
    message!(sh, "down to {value}");
    value
}

fn files_below(folder: &Path) -> BTreeMap<String, String> {
    let read_all = |path: std::path::PathBuf| match path.is_dir() {
        true => Vec::from_iter(
            files_below(&path)
                .into_iter()
                .map(|(name, text)| (format!("{}/{name}", file_name(&path)), text)),
        ),
        false => vec![(file_name(&path), read(path))],
    };
    entries(folder).into_iter().flat_map(read_all).collect()
}

#[test]
fn a_hundred_races_on_four_threads_give_identical_folders() {
    let rig = Rig::new(&["DUMP=all"]);
    for _ in 0..100 {
        let (sh, start) = (begin(&rig, "a"), Barrier::new(4));
        on_threads(4, |n| {
            start.wait();
            let part = sh.part(FUNCTIONS[n]);
            optimize(&part, 10 * (n + 1));
            part.finish();
        });
        optimize(&sh, 5);
        sh.finish();
    }
    let compiles = Vec::from_iter(folders(rig.run()).iter().map(|folder| files_below(folder)));
    assert_eq!((compiles.len(), compiles[0].len()), (100, 1 + 5 * 4));
    assert!(compiles.iter().all(|files| *files == compiles[0]));
    assert_eq!(
        [&compiles[0]["part-blend/0002-dce@2.ir"], &compiles[0]["0001-dce.ir"]],
        ["28", "4"]
    );
    assert_eq!(compiles[0]["part-shade/0004-messages.txt"], "message: down to 7\n");
    let folded =
        std::collections::BTreeSet::from_iter(compiles[0].keys().map(|path| path.to_lowercase()));
    assert_eq!(folded.len(), compiles[0].len());
    assert_notices(&rig.sink.notices(), &["dumping to"]);
}

#[test]
fn skips_and_limits_hold_for_the_parts_that_they_name() {
    for (key, value, expected) in [
        ("SKIP", "dce:2@shade", [0, 1, 0]),
        ("SKIP", "dce:2", [1, 1, 1]),
        ("SKIP", "dce:2@", [1, 0, 0]),
        ("SKIP", "*@bl*", [0, 0, 3]),
        ("SKIP", "dce@*", [0, 3, 3]),
        ("PASS_LIMIT", "1", [2, 2, 2]),
    ] {
        let rig = Rig::new(&[]);
        rig.set(key, value).unwrap();
        let sh = begin(&rig, "a");
        let handles = [sh.clone(), sh.part("shade"), sh.part("blend")];
        assert_eq!(handles.map(|sh| optimize(&sh, 3)), expected, "{key}={value}");
    }
}

#[test]
fn a_pass_with_an_at_sign_can_be_named_in_and_out_of_a_part() {
    for (skip, expected) in
        [("x@y", [false, false]), ("x@y:1@f", [true, false]), ("x@z", [true, true])]
    {
        let rig = Rig::new(&[]);
        rig.set("SKIP", skip).unwrap();
        let sh = begin(&rig, "a");
        let runs =
            |sh: Shader| opt_pass!(sh.passes(Printer::debug("ir")), "x@y", ir = lent(()), true);
        assert_eq!([sh.clone(), sh.part("f")].map(runs), expected, "{skip}");
    }
}

#[test]
fn handles_with_one_name_are_one_part_and_finishing_one_ends_only_that() {
    let rig = Rig::capturing(&["DUMP=pass_ir", "FLAGS=shader_quality_metrics,trust_progress"]);
    rig.set("PASSES", "dce:4@f").unwrap();
    let sh = begin(&rig, "a");
    for (part, size) in [(sh.part("f"), 1), (sh.part("f"), 2), (sh.part("f").part("g"), 4)] {
        optimize(&part, 9);
        metric!(part, "size", size);
        part.finish();
    }
    assert_eq!((entries(rig.path("fails")).len(), index(rig.run(), "end").len()), (2, 0));
    sh.finish();
    assert_eq!(names(rig.path("fails")), [""; 0]);
    assert_eq!(
        Vec::from_iter(files_below(&rig.run().join(stem("a"))).into_keys()),
        ["part-f/0001-dce@4.ir"]
    );
    assert_eq!(
        fields(&index(rig.run(), "part"), &["name", "outcome"]),
        ["f done", "f done", "f/g done", "f left"]
    );
    assert_eq!(fields(&index(rig.run(), "metric"), &["value"]), ["6.0"]);
}

#[test]
fn a_failure_names_its_part_and_holds_nothing_of_the_others() {
    let rig = Rig::capturing(&["FLAGS=fail_history"]);
    let sh = begin(&rig, "a");
    pass!(sh.passes(Printer::display("ir")), "inline", ir = lent(0), true);
    let (busy, broken) = (sh.part("busy"), sh.part("broken"));
    attach!(broken, "notes", text("txt", "mine"));
    let compile = || {
        optimize(&broken, 3);
        pass!(broken.passes(Printer::display("ir")), "lower", ir = lent(0), {
            *ir = 7;
            Err::<(), _>("no")?
        });
        Ok::<(), &str>(())
    };
    _ = check!(sh, "functions", {
        let result = compile();
        on_threads(1, |_| _ = optimize(&busy, 13));
        result
    });
    let (folder, record) = rig.failure();
    assert_eq!(
        fields(std::slice::from_ref(&record), &["stage", "run", "part"]),
        ["lower 1 broken"]
    );
    let passes = fields(record["passes"].as_array().unwrap(), &["name", "part"]);
    assert_eq!(passes, ["inline null", "dce broken", "dce broken", "dce broken", "lower broken"]);
    assert_eq!(
        ["ir-at-failure.ir", "history-0002-dce@2@broken.ir", "attachment-notes@1@broken.txt"]
            .map(|f| read(folder.join(f))),
        ["7", "1", "mine"]
    );
    assert!(names(&folder).iter().all(|name| !name.contains("busy")));
    assert_has(&read(folder.join("error.txt")), "dce:3@broken");
}

#[test]
fn a_crash_names_the_passes_of_every_thread() {
    let rig = Rig::capturing(&[]);
    let (sh, inside) = (begin(&rig, "a"), Barrier::new(2));
    on_threads(2, |n| {
        pass!(sh.part(["f", "g"][n]).passes(Printer::debug("ir")), "dce", ir = lent(()), {
            inside.wait();
            let stage = read(entries(rig.path("fails")).pop().unwrap());
            inside.wait();
            let mut open = Vec::from_iter(stage.lines().skip(1).take(3).map(str::trim_end));
            open.sort();
            assert_eq!(open, ["", "dce:1@f", "dce:1@g"]);
        });
    });
}

#[test]
fn a_part_takes_overrides_from_its_own_folder() {
    let rig = Rig::new(&["OVERRIDE_PATH=@/edits"]);
    write(rig.path("edits").join(stem("a")).join("part-f/0003-code.asm"), "edited");
    let sh = begin(&rig, "a");
    let found = [sh.clone(), sh.part("g"), sh.part("f")].map(|sh| sh.override_text("code", "asm"));
    assert_eq!(found, [None, None, Some("edited".to_owned())]);
}

#[test]
fn threads_without_parts_are_reported() {
    let rig = Rig::capturing(&["DUMP=pass_ir"]);
    let sh = begin(&rig, "a");
    on_threads(4, |_| _ = optimize(&sh, 3));
    sh.fail("no");
    assert_has(&rig.said("depend on timing"), "sh.part(name)");
    assert_eq!((index(rig.run(), "race").len(), &rig.failure().1["raced"]), (1, &json!(true)));
}

#[test]
fn a_shader_that_is_handed_from_thread_to_thread_is_no_race() {
    let rig = Rig::new(&["DUMP=pass_ir"]);
    let sh = begin(&rig, "a");
    let passes = sh.passes(Printer::display("ir"));
    pass!(passes, "dce", ir = lent(1), true);
    pass!(passes, "on a large stack", ir = lent(1), on_threads(1, |_| _ = optimize(&sh, 3)));
    sh.finish();
    assert_notices(&rig.sink.notices(), &["dumping to"]);
}

#[test]
fn a_pass_that_was_left_is_not_blamed_once_its_thread_has_gone_on() {
    let rig = Rig::capturing(&[]);
    let sh = begin(&rig, "a");
    drop(sh.part("f").passes(Printer::debug("ir")).begin("attempt", &()));
    optimize(&sh.part("g"), 3);
    sh.fail("undefined symbol");
    assert_eq!(fields(&[rig.failure().1], &["stage", "part", "ir"]), [" null null"]);
}

#[test]
fn a_part_that_outlives_its_shader_keeps_the_input_on_disk_while_it_works() {
    let rig = Rig::capturing(&[]);
    let sh = begin(&rig, "a");
    let (passes, files) =
        (sh.part("f").passes(Printer::debug("ir")), || entries(rig.path("fails")));
    let mut open = None;
    std::thread::scope(|scope| _ = scope.spawn(|| open = Some(passes.begin("early", &()))));
    sh.finish();
    assert_eq!(files().len(), 2);
    open.unwrap().abandon();
    assert_eq!(files().len(), 0);
    pass!(passes, "late", ir = lent(()), assert_has(&read(&files()[1]), "\nlate:1@f\n"));
    assert_eq!(files().len(), 0);
}
