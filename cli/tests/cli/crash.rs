use crate::browser;
use crate::support::{Scratch, compile};
use shaderdump::gpu::{CrashTracker, Progress, TrackerOptions};
use shaderdump::{bytes, text};

const DECODED: &str = r#"[{"Device info": {"Device state": "Error_DMA_PageFault"}},
    {"Shader infos": [{"Shader hash": 18446744073709551557}]}]"#;

/// Saves a crash under `failed`, or without that in the run's folder. Gives its folder.
fn crash(scratch: &Scratch, failed: bool) -> String {
    let path = format!(
        "FAIL_DUMP_PATH={}",
        if failed { scratch.path("failed") } else { "".into() }.display()
    );
    let registry = Box::leak(Box::new(scratch.registry("run", &[&path])));
    let tracker = CrashTracker::start(registry, TrackerOptions::new("viewer", "1.2"));
    let blur = tracker.add_shader(
        "</script>blur\u{1b}[2J",
        "fragment-0",
        bytes("spv", &crate::browsing::real_spirv()),
    );
    tracker.add_product(blur, "input", text("wgsl", "fn main() { loop {} }\n"));
    let markers = [
        tracker.marker("shadows", &[]),
        tracker.marker("blur pass", &[blur]),
        tracker.marker("tonemap", &[]),
    ];
    tracker.add_crash_dump("nv-gpudmp", b"raw").decode(|| Ok::<_, String>(DECODED.into()));
    let crash = tracker.device_lost(
        "the fence timed out",
        Progress::default().finished(markers[0]).unfinished(markers[1]),
    );
    crash.folder().unwrap().display().to_string()
}

#[test]
fn a_crash_is_explained() {
    let scratch = Scratch::new();
    let folder = crash(&scratch, true);
    let said = [
        r"The GPU did not finish blur pass (#2, frame 0, shader </script>blur\u{1b}[2J).",
        "last finished:    shadows (#1",
        "the fence timed out",
        "Shader hash: 0xffffffffffffffc5",
        "fragment-0.spv' --offset N",
    ];
    for place in [&folder, "failed"] {
        scratch.shaderdump(&["crash", place]).expect(0, &said);
    }
    let json = scratch.shaderdump(&["crash", "failed", "--json"]).json();
    assert_eq!(
        (&json["first_unfinished"]["name"], &json["shaders"][0]["involvement"]),
        (&"blur pass".into(), &"unfinished".into())
    );
    scratch.shaderdump(&["list", "failed"]).expect(0, &["GPU crash", "did not finish blur pass"]);
    scratch.shaderdump(&["crash"]).expect(2, &["there is no GPU crash"]);
}

#[test]
fn a_crash_in_a_run_is_found_and_mentioned_beside_its_shaders() {
    let scratch = Scratch::new();
    crash(&scratch, false);
    scratch.shaderdump(&["crash", "."]).expect(0, &["did not finish blur pass"]);
    scratch.shaderdump(&["report", "run"]).expect(0, &["the GPU crash"]);
    compile(&scratch.registry("run", &[]), "blur", "ret\n", &[]);
    scratch
        .shaderdump(&["report", "run"])
        .expect(0, &["1 shader", "A GPU device was lost. The GPU did not finish blur pass"]);
}

#[test]
#[ignore = "needs chromium"]
fn a_lost_device_leads_the_page_of_its_job() {
    let scratch = Scratch::new();
    compile(&scratch.registry("run", &[]), "blur", "ret\n", &[("fold", "ret", "nop")]);
    crash(&scratch, false);
    scratch.shaderdump(&["report", "run/run.json"]).expect(0, &["1 shader"]);
    let script = r##"
        holds("#notices .trouble", "A GPU device was lost. The GPU did not finish blur pass");
        holds("#overview .card", "shaderdump report run/crash-viewer-");
        await press("J");
        check(inSight("#notices .trouble") && inSight("#heading"), "the loss stays in sight");
    "##;
    browser::drive(&scratch, "report.html", "", script);
}

#[test]
fn clean_removes_a_crash_and_spares_the_notes_in_it() {
    let scratch = Scratch::new();
    let folder = crash(&scratch, true);
    scratch.write(&format!("{folder}/notes.txt"), "mine");
    scratch.shaderdump(&["clean", "failed", "--all"]).expect(0, &["GPU crash"]);
    let left: Vec<_> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(left, ["notes.txt"]);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_shows_the_markers_and_the_shader() {
    let scratch = Scratch::new();
    scratch.shaderdump(&["report", &crash(&scratch, true), "-o", "crash.html"]).expect(0, &[]);
    let script = r##"
        holds("#what", "the fence timed out");
        holds("#what", "0xffffffffffffffc5");
        same(texts(".marker .chip"), ["last finished", "unfinished", "recorded"]);
        holds("#files", "</script>blur");
        holds("#listing", "loop {}");
        await press("k");
        holds("#listing", "OpCapability Shader");
    "##;
    browser::drive(&scratch, "crash.html", "", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_pages_listing_scrolls_and_has_find_and_fits_a_narrow_window() {
    let scratch = Scratch::new();
    scratch.shaderdump(&["report", &crash(&scratch, true), "-o", "crash.html"]).expect(0, &[]);
    let script = r##"
        await press("k");
        await press("ArrowDown");
        holds(".pane-title", "fragment-0.spv");
        await until(() => one(".code").scrollTop > 0);
        await click(".code");
        const top = one(".code").scrollTop;
        await press("ArrowDown");
        await until(() => one(".code").scrollTop > top);
        await press("f");
        await type("opcapability shader");
        same([texts("#found"), inSight(".line .hit")], [["1 of 1"], true]);
        await press("Escape");
        await press("j");
        same(texts("#found"), ["none"]);
        await resize(640);
        check(one(".code").clientWidth > 600 && inSight("#find") && inSight("#show-keys"), "too wide");
    "##;
    browser::drive(&scratch, "crash.html", "", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_leads_with_the_sentence_of_crash_and_says_whose_each_file_is() {
    let scratch = Scratch::new();
    let registry = Box::leak(Box::new(scratch.saving("run", "failed", &[])));
    let tracker = CrashTracker::start(registry, TrackerOptions::new("viewer", "1.2"));
    let mut progress = Progress::default().unfinished(tracker.marker("frame", &[]));
    for name in ["sky", "water"] {
        let shader = tracker.add_shader(name, "code", text("isa", name));
        tracker.add_product(shader, "input", text("wgsl", &format!("// of {name}\n")));
        progress = progress.unfinished(tracker.marker(format!("draw {name}"), &[shader]));
    }
    tracker.device_lost("the fence timed out", progress);
    let said =
        scratch.shaderdump(&["crash", "failed"]).expect(0, &["not finish draw water"]).stdout;
    scratch.shaderdump(&["report", "failed", "-o", "crash.html"]).expect(0, &[]);
    let script = r##"
        same(one("#what h3").nextElementSibling.textContent, sentence);
        holds(".pane-title", "water, input.wgsl");
        same(texts(".line"), ["// of water"]);
        await click("#files a:nth-of-type(2)");
        holds(".pane-title", "sky, input.wgsl");
        same(texts(".line"), ["// of sky"]);
    "##;
    let sentence = serde_json::json!(said.lines().nth(1).unwrap());
    browser::drive(&scratch, "crash.html", "", &format!("const sentence = {sentence}; {script}"));
}
