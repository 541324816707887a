//! The flag `fail_history`.

use crate::support::*;
use shaderdump::{DumpType, Printer, Shader, check, pass};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// Counts up from 0 in `steps` passes, with one that changes nothing after each.
fn count_up<P: shaderdump::Print<u32>>(sh: &Shader, printer: Printer<P>, steps: u32) {
    let (passes, mut value) = (sh.passes(printer), 0);
    for _ in 0..steps {
        pass!(passes, "grow", ir = &mut value, *ir += 1);
        pass!(passes, "idle", ir = &mut value, false);
    }
}

fn history(rig: &Rig) -> Vec<String> {
    let (folder, record) = rig.failure();
    let files = record["history"].as_array().unwrap().iter();
    files.map(|file| read(folder.join(file.as_str().unwrap()))).collect()
}

#[test]
fn history_keeps_printed_bytes_or_clones_that_print_only_on_failure() {
    let (exact, trusting) = ("FLAGS=fail_history", "FLAGS=fail_history,trust_progress");
    for (flags, clones, early_prints) in
        [(exact, false, 12), (trusting, false, 4), (exact, true, 0)]
    {
        let (rig, prints) = (Rig::capturing(&[flags]), Arc::new(Mutex::new(0)));
        let (sh, counter) = (begin(&rig, "a"), prints.clone());
        let printer = Printer::text("ir", move |value: &u32| {
            *counter.lock().unwrap() += 1;
            value.to_string()
        });
        if clones {
            count_up(&sh, printer.keeping_clones(), 3)
        } else {
            count_up(&sh, printer, 3)
        }
        assert_eq!(*prints.lock().unwrap(), early_prints);
        sh.fail("no");
        assert_eq!(history(&rig), ["0", "1", "2", "3"]);
        let files = &rig.failure().1["history"];
        assert_eq!(
            [&files[0], &files[3]],
            ["history-0000-before-grow.ir", "history-0003-grow@3.ir"]
        );
    }
}

#[test]
fn a_long_history_keeps_its_end_and_says_so() {
    let rig = Rig::capturing(&["FLAGS=fail_history"]);
    count_up(&begin(&rig, "a"), Printer::display("ir"), 300);
    assert_eq!(history(&rig), Vec::from_iter((45..=300).map(|n| n.to_string())));
    assert_has(&read(rig.failure().0.join("error.txt")), "the first 45 dumps did not fit");
}

#[test]
fn asking_for_history_after_a_failure_was_saved_adds_it() {
    let rig = Rig::capturing(&[]);
    for (flag, expected) in [("-fail_history", 0), ("fail_history", 3), ("-fail_history", 3)] {
        rig.set("FLAGS", flag).unwrap();
        count_up(&begin(&rig, "a"), Printer::display("ir"), 2);
        assert_eq!(history(&rig), ["0", "1", "2"][..expected]);
    }
}

#[test]
fn a_failure_in_the_first_pass_has_the_ir_before_it() {
    let rig = Rig::capturing(&["FLAGS=fail_history"]);
    let passes = begin(&rig, "a").passes(Printer::display("ir"));
    let spoil = |ir: &mut &'static str| Err::<(), _>(std::mem::replace(ir, "spoilt"));
    assert!(pass!(passes, "lower", ir = lent("whole"), spoil(ir)).is_err());
    assert_eq!(history(&rig), ["whole"]);
    assert_eq!(read(rig.failure().0.join("ir-at-failure.ir")), "spoilt");
}

#[test]
fn a_failure_in_a_stage_has_the_last_ir_that_was_handed_over() {
    let rig = Rig::capturing(&["FLAGS=fail_history"]);
    let sh = begin(&rig, "a");
    sh.passes(Printer::display("ir")).dump(DumpType::TRANSLATED_IR_TEXT, "parsed", "as parsed");
    assert!(check!(sh, "validate", Err::<(), _>("no")).is_err());
    let (folder, record) = rig.failure();
    assert_eq!(record["ir"], "history-0000-parsed.ir");
    assert_eq!(read(folder.join("history-0000-parsed.ir")), "as parsed");
    assert_has(&read(folder.join("error.txt")), "the last that the compiler handed over");
}

static ALIVE: AtomicUsize = AtomicUsize::new(0);
static MOST_ALIVE: AtomicUsize = AtomicUsize::new(0);

/// 8 MiB that print as a few bytes, so that their size shows nowhere but in memory.
struct Large(Vec<u8>);

impl Clone for Large {
    fn clone(&self) -> Self {
        MOST_ALIVE.fetch_max(ALIVE.fetch_add(1, Relaxed) + 1, Relaxed);
        Self(self.0.clone())
    }
}

impl Drop for Large {
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, Relaxed);
    }
}

#[test]
fn clones_of_a_large_ir_stay_within_the_limit() {
    let sandbox = Sandbox::new(|role| {
        if role == "tracking" {
            allocator::start_tracking();
        }
        let (rig, mut ir) = (Rig::capturing(&["FLAGS=fail_history"]), Large(vec![0; 8 << 20]));
        let sh = begin(&rig, "a");
        let passes =
            sh.passes(Printer::text("ir", |ir: &Large| ir.0[0].to_string()).keeping_clones());
        for _ in 0..40 {
            pass!(passes, "grow", ir = &mut ir, ir.0[0] += 1);
        }
        sh.fail("no");
        let first = if role == "tracking" { 34 } else { 0 };
        assert_eq!(history(&rig), Vec::from_iter((first..=40).map(|n| n.to_string())));
        assert!((1..=8).contains(&MOST_ALIVE.load(Relaxed)), "{MOST_ALIVE:?} clones of 8 MiB");
    });
    sandbox.run("tracking", &[]);
    sandbox.run("plain", &[]);
}

#[test]
fn a_history_of_other_passes_or_options_gets_a_folder_of_its_own() {
    for (key, value) in [("SKIP", "grow"), ("OPT_UNROLL", "1"), ("FLAGS", "no_schedule")] {
        let rig = Rig::capturing(&[]);
        let fail = || {
            let sh = begin(&rig, "a");
            let passes = sh.passes(Printer::display("ir"));
            pass!(passes, "lower", ir = lent(1), true);
            shaderdump::opt_pass!(passes, "grow", ir = lent(2), true);
            sh.fail("no");
        };
        fail();
        rig.set("FLAGS", "fail_history").unwrap();
        rig.set(key, value).unwrap();
        (0..2).for_each(|_| fail());
        let has_history =
            |folder: std::path::PathBuf| folder.join("history-0001-lower.ir").exists();
        assert_eq!(
            Vec::from_iter(entries(rig.path("fails")).into_iter().map(has_history)),
            [false, true],
            "{key}"
        );
    }
}
