//! What a release stored must open in every later one. Never regenerate these fixtures.

use crate::planted::example;
use crate::support::Scratch;

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

#[test]
fn format_1_opens_whole() {
    let (scratch, run, failures) =
        (Scratch::new(), format!("{FORMAT_1}/run"), format!("{FORMAT_1}/failures"));
    scratch
        .shaderdump(&["list", &run])
        .expect(0, &["2 shaders, 1 failed", "parse: invalid digit found in string"]);
    scratch.shaderdump(&["log", "good", "-r", &run]).expect(0, &["+++ fold:2", "+    42,"]);
    scratch.shaderdump(&["show", "good", "-r", &run]).expect(0, &["add r0, 42"]);
    scratch
        .shaderdump(&["list", &failures])
        .expect(0, &["1 in parse: invalid digit", "1 crashed in explode:1"]);
    scratch.shaderdump(&["show", "bad", "-r", &failures]).expect(0, &["1 + two"]);
    scratch.shaderdump(&["crash", &format!("{FORMAT_1}/crashes")]).expect(
        0,
        &["did not finish simulate (#2, frame 0, shader slow.wgsl)", "compute-0.full.spv"],
    );

    let registry = shaderdump::Registry::new("TEST").without_environment();
    let sink = shaderdump::MemorySink::default();
    registry.set_sink(sink.clone());
    registry.set("CONFIG", format!("{FORMAT_1}/settings.txt")).unwrap();
    let sh = shaderdump::shader!(in registry, "blur", shaderdump::text("src", ""));
    assert!(
        sh.wants(shaderdump::DumpType::ISA_TEXT) && sh.flag(shaderdump::DebugFlag::VERIFY_PROGRESS)
    );
    sh.finish();
    assert_eq!((registry.corpus().as_str(), sink.notices()), ("night run", vec![]));
}

#[test]
fn what_ca5b12c_stored_opens_whole() {
    let scratch = Scratch::new();
    let [run, failures, crashes] =
        ["run", "failures", "crashes"].map(|folder| format!("{FORMAT_1}-ca5b12c/{folder}"));
    scratch.shaderdump(&["list", &run]).expect(0, &["2 shaders, 1 failed", "fold:2: cannot fold"]);
    scratch.shaderdump(&["log", "fine.txt", "-r", &run]).expect(0, &["+++ inline:1", "+fine body"]);
    scratch
        .shaderdump(&["log", "fine.txt", "-r", &run, "--json"])
        .expect(0, &["before-first-pass"]);
    scratch.shaderdump(&["list", &failures]).expect(
        0,
        &[
            "4 failures, 2 crashed",
            "1 in lower: invalid IR: `undef` is used",
            "crashed in lower:1: signal 11\n  segv.txt (pid 2003",
            "1 crashed in one of (outside any stage), lower:1",
            "or just after it",
        ],
    );
    scratch
        .shaderdump(&["log", "poisoned.txt", "-r", &failures])
        .expect(0, &["history-0003-inline.ir", "+body poison", "FLAGS=fail_history"]);
    scratch.shaderdump(&["crash", &crashes]).expect(0, &["did not finish simulate (#2, frame 0"]);

    // `wide.txt` fails only with its recorded option, and `replaced.txt` only with its override.
    let compiler = example("faulty").display().to_string();
    for shader in ["wide.txt-e9454b004804b7e1", "replaced.txt-fa4463be0a4000e7"] {
        let folder = format!("{failures}/fail-{shader}");
        scratch.shaderdump(&["replay", &folder, "--", &compiler, "{}"]).expect(1, &["1 same"]);
    }
}
