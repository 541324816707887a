//! `Shader::recover`, for a host that tries another way after an error.

use crate::support::*;
use shaderdump::{Printer, Registry, Shader, check, pass, registry};
use std::sync::Barrier;

fn fail_in(sh: &Shader, stage: &str) {
    _ = pass!(
        sh.passes(Printer::display("ir")),
        stage,
        ir = lent(stage.to_owned()),
        Err::<(), _>("no room")
    );
}

fn retry(registry: &Registry) {
    let sh = begin(registry, "a");
    fail_in(&sh, "simd32");
    sh.recover();
    sh.stage("simd16").end();
    sh.finish();
}

#[test]
fn a_retry_that_compiles_is_no_failure_and_the_attempt_stays_in_the_index() {
    for flags in ["FLAGS=off", "FLAGS=fail_history"] {
        let rig = Rig::capturing(&["DUMP=pass_ir", flags]);
        retry(&rig);
        assert_eq!(names(rig.path("fails")), [""; 0]);
        assert_eq!(fields(&index(rig.run(), "failure"), &["name", "text"]), ["simd32 no room"]);
        assert_eq!(index(rig.run(), "recovered").len(), 1);
        assert_eq!(fields(&index(rig.run(), "end"), &["outcome"]), ["done"]);
    }
}

#[test]
fn the_retry_is_covered_like_any_compile() {
    let rig = Rig::capturing(&["FLAGS=fail_history"]);
    let sh = begin(&rig, "a");
    fail_in(&sh, "ra");
    sh.recover();
    assert_eq!((sh.failure_folder(), folders(rig.path("fails"))), (None, vec![]));
    assert_eq!(in_flight(rig.path("fails")), [(SOURCE.to_owned(), String::new())]);
    assert_has(&read(entries(rig.path("fails")).pop().unwrap()), r#""earlier_failure":null"#);
    // The very same error again is the first one now.
    fail_in(&sh, "ra");
    drop(sh);
    let (folder, record) = rig.failure();
    assert_eq!(read(folder.join(record["history"][0].as_str().unwrap())), "ra");
    assert_eq!(fields(&[record], &["stage", "run", "later_errors"]), ["ra 2 []"]);
}

#[test]
fn a_shader_that_is_dropped_after_recovering_has_left_early() {
    let rig = Rig::capturing(&[]);
    let sh = begin(&rig, "a");
    fail_in(&sh, "ra");
    sh.recover();
    drop(sh);
    assert_eq!(rig.failure().1["kind"], "left_early");
}

#[test]
fn a_failure_that_another_compile_did_not_recover_from_stays_as_it_was() {
    for is_final_first in [true, false] {
        let rig = Rig::capturing(&[]);
        let (first, second) = (begin(&rig, "a"), begin(&rig, "a"));
        fail_in(&first, "simd32");
        fail_in(&second, "simd32");
        let recovering = if is_final_first { &second } else { &first };
        recovering.recover();
        recovering.finish();
        drop((first, second));
        let (folder, record) = rig.failure();
        assert_eq!(record["last_time"].is_null(), is_final_first);
        assert_eq!(read(folder.join("error.txt")).contains("last seen"), !is_final_first);
        retry(&rig);
        assert_eq!(rig.failure().1, record);
    }
}

#[test]
#[cfg_attr(
    windows,
    ignore = "Windows cannot move a folder while another process has a file of it open"
)]
fn threads_and_processes_that_recover_from_one_failure_leave_nothing() {
    let sandbox = Sandbox::new(|_| on_threads(3, |_| (0..40).for_each(|_| retry(registry()))));
    let start = |_| sandbox.command("", &["FAIL_DUMP_PATH=fails"]).spawn().unwrap();
    for child in [0, 1, 2].map(start) {
        assert_notices(
            &Sandbox::notices(&child.wait_with_output().unwrap()),
            &["failing shaders go"],
        );
    }
    assert_eq!(names(sandbox.path("work/fails")), [""; 0]);
}

#[test]
fn a_part_withdraws_only_its_own_errors() {
    for (recovering, standing) in [("f", "g"), ("g", "f")] {
        let rig = Rig::capturing(&[]);
        let sh = begin(&rig, "a");
        for name in ["f", "g"] {
            fail_in(&sh.part(name), &format!("in-{name}"));
        }
        sh.part(recovering).recover();
        sh.finish();
        let (folder, record) = rig.failure();
        assert_eq!(read(folder.join(record["ir"].as_str().unwrap())), format!("in-{standing}"));
        assert_eq!(fields(&[record], &["part", "later_errors"]), [format!("{standing} []")]);
        assert_eq!(names(&folder).len(), 4, "{:?}", names(&folder));
        assert!(!read(folder.join("error.txt")).contains("later:"));
    }
}

#[test]
fn parts_that_fail_and_recover_at_once_lose_no_error_and_keep_none() {
    for round in 0..60 {
        let rig = Rig::capturing(&[]);
        let (sh, start) = (begin(&rig, "a"), Barrier::new(4));
        let stubborn = round % 5;
        on_threads(4, |n| {
            let part = sh.part(&n.to_string());
            start.wait();
            _ = check!(part, "ra", Err::<(), _>("no room"));
            if n != stubborn {
                part.recover();
            }
            part.finish();
        });
        sh.finish();
        if stubborn < 4 {
            assert_eq!(
                fields(&[rig.failure().1], &["part", "later_errors"]),
                [format!("{stubborn} []")]
            );
        }
        assert_eq!(entries(rig.path("fails")).len(), usize::from(stubborn < 4));
    }
}

#[test]
fn what_the_verifier_found_and_what_has_ended_is_not_withdrawn() {
    let rig = Rig::capturing(&["FLAGS=verify_each"]);
    let sh = begin(&rig, "a");
    let verify = |value: &i32| if *value == 0 { Ok(()) } else { Err("not zero") };
    pass!(sh.passes(Printer::display("ir").verified_by(verify)), "bad", ir = lent(0), *ir = 1);
    sh.recover();
    sh.finish();
    assert_eq!(rig.failure().1["kind"], "invalid_ir");

    let rig = Rig::capturing(&[]);
    let sh = begin(&rig, "a");
    sh.fail("no");
    sh.finish();
    sh.recover();
    assert_eq!(rig.failure().1["kind"], "error");
}

#[test]
fn an_error_that_may_be_another_shaders_goes_only_with_the_attempt_that_met_it() {
    for fails_anew in [false, true] {
        let rig = Rig::capturing(&[]);
        let [other, sh] = ["other", "retrying"].map(|name| begin(&rig, name));
        Shader::current().fail("whose?");
        if fails_anew {
            fail_in(&sh, "simd32");
        }
        sh.recover();
        [sh, other].iter().for_each(Shader::finish);
        assert_eq!(folders(rig.path("fails")).len(), usize::from(fails_anew));
    }
}
