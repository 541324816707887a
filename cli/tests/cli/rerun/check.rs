#![cfg(unix)]

use crate::support::{Ran, Scratch, compile};

/// It rejects any dump that holds `bad`, and notes each that it is asked about.
const CHECKER: &str = "-- sh -c 'cksum < {} >> asked; ! grep -n bad {}'";

fn checked(source: &str, pipeline: &[(&str, &str, &str)], settings: &[&str]) -> (Scratch, Ran) {
    let scratch = Scratch::new();
    compile(&scratch.registry("run", settings), "a", source, pipeline);
    let ran = scratch.typed(&format!("check run {CHECKER}"));
    (scratch, ran)
}

#[test]
fn the_last_pass_that_turns_the_ir_invalid_is_named() {
    let pipeline =
        [("open", "x", "bad"), ("close", "bad", "y"), ("open", "y", "z bad"), ("dce", "z", "")];
    let (scratch, ran) = checked("x", &pipeline, &[]);
    let ran = ran.expect(1, &["open:2 made a invalid\n  1:z bad\n", "To blame: open:2 (1 shader)"]);
    assert!(!ran.stdout.contains("open:1"));
    let json = scratch.typed(&format!("check run --json {CHECKER}")).json();
    assert_eq!(
        (&json["verdict"], &json["findings"][0]["step"]),
        (&"invalid".into(), &"open:2".into())
    );
    checked("x", &pipeline[..2], &[])
        .1
        .expect(1, &["open:1 made a invalid", "valid again after close:1"]);
}

#[test]
fn each_distinct_dump_is_checked_once_and_none_is_changed() {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &[]);
    for name in ["a", "b", "c"] {
        compile(&registry, name, "x", &[("there", "x", "y"), ("back", "y", "x")]);
    }
    drop(registry);
    scratch
        .typed(&format!("check run {CHECKER}"))
        .expect(0, &["9 .ir dumps, 2 of them distinct", "accepts them all"]);
    assert_eq!(scratch.read("asked").lines().count(), 2);
    let before = super::contents(&scratch.path("run"));
    scratch.typed("check run -- rm").expect(0, &[]);
    assert_eq!(super::contents(&scratch.path("run")), before);
}

#[test]
fn an_ir_that_was_never_valid_blames_no_pass() {
    let (scratch, ran) = checked("bad x", &[("fold", "x", "y")], &[]);
    assert!(
        !ran.expect(2, &["a is invalid already in its first dump, parsed"])
            .stdout
            .contains("fold:1")
    );
    let allowing = format!("check run --allow-gaps {CHECKER}");
    scratch.typed(&allowing).expect(2, &["the checker accepts no .ir dump at all"]);
    checked("bad x", &[("fold", "bad", "y")], &[])
        .0
        .typed(&allowing)
        .expect(0, &["invalid already"]);
    checked("x", &[("fold", "x", "bad")], &["DUMP=-all,pass_ir"])
        .1
        .expect(2, &["first dump, fold:1", "dump_before_passes"]);
    checked("x", &[("fold", "x", "bad")], &["DUMP=-all,pass_ir", "FLAGS=dump_before_passes"])
        .1
        .expect(1, &["fold:1 made"]);
}

#[test]
fn a_pass_that_left_no_dump_shares_the_blame_or_leaves_a_gap() {
    let pipeline = [("fold", "x", "bad x"), ("dce", "x", "y"), ("last", "y", "z")];
    checked("x", &pipeline, &["PASSES=dce"]).1.expect(
        1,
        &[
            "dce:1, or a step before it, made",
            "also ran: fold:1\n",
            "To blame: dce:1 or a step before it",
        ],
    );
    checked("x", &pipeline[1..], &["PASSES=dce"])
        .1
        .expect(2, &["last:1 of a came after the last dump"]);
}

#[test]
fn a_checker_that_crashes_or_a_dump_that_is_gone_gives_no_verdict() {
    let (scratch, _) = checked("x", &[("fold", "x", "y")], &[]);
    scratch
        .typed("check run -- sh -c 'grep -q x {} || kill -ABRT $$'")
        .expect(2, &["fold:1 of a: the checker dies of signal 6"]);
    scratch
        .typed("check run -- sh -c 'no-such-checker {}'")
        .expect(2, &["the checker exits with 127"]);
    scratch.typed("check run -- no-such-checker").expect(2, &["cannot run no-such-checker"]);
    scratch
        .typed("check run --ext spv -- true")
        .expect(2, &["there is no .spv dump; passes print ir"]);
    std::fs::remove_file(scratch.path(&scratch.entry(&scratch.entry("run", "a-"), "fold")))
        .unwrap();
    scratch.typed("check run -- true").expect(2, &["Not checked: fold:1 of a: cannot read"]);
}

#[test]
fn what_verify_each_saves_shows_the_required_pass_and_its_change() {
    let scratch = Scratch::new();
    scratch.fail("a.src", " dangling", "FLAGS=verify_each");
    let ran = scratch
        .typed("log a.src --run fails")
        .expect(0, &["+use undef", "failed in lower:1: invalid IR: `undef` is used"]);
    assert!(!ran.stdout.contains("- dangling"), "{}", ran.stdout);
    scratch
        .typed("check fails -- sh -c '! grep undef {}'")
        .expect(1, &["lower:1 made a.src invalid"]);
    scratch.typed("clean fails --all").expect(0, &[]);
    assert!(
        super::contents(&scratch.path(""))
            .keys()
            .all(|path| !path.starts_with(scratch.path("fails")))
    );
}
