use crate::project::{Build, stdout};

/// Our variables and symbols, the host's names, and a dependency that only we use.
const TRACES: [&str; 10] = [
    "SHADERDUMP",
    "FAIL_DUMP_PATH",
    "MARKER_PREFIX",
    "marker",
    "marker optional pass",
    "marker_option",
    "marker counter",
    "marker draw",
    "shaderdump",
    "serde_json",
];

/// The size of `.text`, and the traces found.
fn inspect(features: &'static str) -> (u64, Vec<&'static str>) {
    let built = Build::release(features).bin("strip");
    assert_eq!(stdout(&built.run(&[], &[])), "Ok([3, 6])");
    let bytes = std::fs::read(&built.file).unwrap();
    // std has a module called `marker` of its own.
    let text = String::from_utf8_lossy(&bytes).replace("6marker", "").replace("..marker..", "");
    (built.text_size(), TRACES.into_iter().filter(|trace| text.contains(trace)).collect())
}

#[test]
#[ignore = "slow: builds the library again with other settings"]
fn a_release_build_holds_no_code_and_no_string_of_ours() {
    let plain = inspect("");
    assert_eq!(plain.1, [""; 0]);
    assert_eq!(inspect("instrumented"), plain);
    let (size, traces) = inspect("instrumented,shaderdump/release");
    assert_eq!(traces, TRACES);
    assert!(size > plain.0);
}
