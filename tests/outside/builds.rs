use crate::project::{Build, Built, stdout};

const EVERYTHING_ON: &[(&str, &str)] = &[
    ("FAIL_DUMP_PATH", "failures"),
    ("SHADERDUMP_DIR", "dumps"),
    ("SHADERDUMP_PER_PROCESS", "off"),
    ("SHADERDUMP_FLAGS", "dumps,dump_after_passes,fail_history"),
];

fn run_call_sites(build: Build, expected: &str) -> (Built, String) {
    let built = build.bin("call_sites");
    let output = built.run(&[], EVERYTHING_ON);
    assert_eq!(stdout(&output), expected);
    (built, String::from_utf8(output.stderr).unwrap())
}

fn assert_failure_saved(built: &Built) {
    let folder = built.find("failures", "", "");
    assert!(folder.starts_with("failures/fail-bad-"), "{folder}");
    assert_eq!(
        built.list(&folder),
        [
            "error.txt",
            "failure.json",
            "history-0000-before-lower.ir",
            "input.spv",
            "ir-at-failure.ir"
        ]
    );
    assert_eq!(built.read(&format!("{folder}/ir-at-failure.ir")), "[2, 0]\n");
}

fn assert_everything(build: Build, configuration: &str) {
    let (built, _) =
        run_call_sites(build, &format!("handle=8 flag=true configuration={configuration}"));
    assert_failure_saved(&built);
    let good = built.find("dumps", "good-", "");
    assert_eq!(
        built.list(&good),
        ["0000-input.spv", "0001-lower.ir", "0002-dce.ir", "0003-dce@2.ir", "0004-code.spv"]
    );
    let shapes = built.find("dumps", "shape-1-", "");
    assert_eq!(built.read(&built.find(&shapes, "", "-scan-ab.ir")), "ab");
    assert_eq!(built.read(&built.find(&shapes, "", "-intern.ir")), "w");
}

fn assert_nothing(build: Build) {
    let (built, stderr) = run_call_sites(build, "handle=0 flag=false configuration=");
    assert_eq!(stderr, "");
    assert_eq!(built.list("."), ["Cargo.lock", "Cargo.toml", "call_sites"]);
}

#[test]
fn a_debug_build_has_everything() {
    assert_everything(Build::DEBUG, "debug");
}

#[test]
#[ignore = "slow: builds the library again with other settings"]
fn a_release_build_has_nothing() {
    assert_nothing(Build::release(""));
}

#[test]
#[ignore = "slow: builds the library again with other settings"]
fn release_failures_has_failure_capture_only() {
    let build = Build::release("shaderdump/release-failures");
    let (built, stderr) =
        run_call_sites(build, "handle=8 flag=false configuration=release-failures");
    assert_failure_saved(&built);
    assert_eq!(built.list("dumps"), [""; 0]);
    assert!(stderr.contains("SHADERDUMP_FLAGS: this build holds failure capture only"), "{stderr}");
}

#[test]
#[ignore = "slow: builds the library again with other settings"]
fn release_failures_heeds_the_base_folder() {
    let built = Build::release("shaderdump/release-failures").bin("lost_device");
    assert_eq!(stdout(&built.run(&[], &[])), "true");
    built.find(&built.find("chosen", "lost_device_", ""), "crash-viewer-", "");
}

#[test]
#[ignore = "slow: builds the library again with other settings"]
fn the_release_feature_has_everything() {
    assert_everything(Build::release("shaderdump/release"), "release");
}

#[test]
#[ignore = "slow: builds the library again with other settings"]
fn the_veto_beats_debug_assertions_and_features() {
    assert_nothing(Build {
        features: "shaderdump/release",
        rustflags: "--cfg shaderdump_off",
        ..Build::DEBUG
    });
}

#[test]
#[ignore = "slow: builds the library again with other settings"]
fn a_profile_override_strips_a_debug_host() {
    assert_nothing(Build { profile: "quiet", ..Build::DEBUG });
}

#[test]
#[ignore = "slow: builds the library again with other settings"]
fn a_panic_that_aborts_leaves_the_input_and_the_pass() {
    let built = Build { profile: "aborting", ..Build::DEBUG }.bin("aborting");
    assert_eq!(built.run(&[], &[("FAIL_DUMP_PATH", "bare")]).status.code(), None);
    assert_eq!(built.read(&built.find("bare", "running-doomed-", ".wgsl")), "the input");
    let stage = built.read(&built.find("bare", "running-doomed-", ".stage"));
    assert_eq!(stage.lines().nth(1), Some("explode:1"));

    assert_eq!(built.run(&["hook"], &[("FAIL_DUMP_PATH", "hooked")]).status.code(), None);
    let folder = built.find("hooked", "", "");
    assert_eq!(built.read(&format!("{folder}/input.wgsl")), "the input");
    let error = built.read(&format!("{folder}/error.txt"));
    for expected in ["explode (pass, run 1)", "panicked: the IR is not empty", "aborting.rs:"] {
        assert!(error.contains(expected), "{error}");
    }
}
