//! `shaderdump report`: the file, and the page in a browser.

mod comparing;
mod finding;
mod input;
mod places;
mod spirv_views;
mod steps;

use crate::browser::{drive, global_names};
use crate::support::{Ran, Scratch, compile};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::ZlibDecoder;
use serde_json::{Value, json};
use shaderdump::{Printer, pass, shader, spirv, text};
use std::path::PathBuf;

const HOSTILE: &str = "</script><script>alert(1)</script><!--<img src=x> #&=%\u{1b}[31m";
const PIPELINE: &[(&str, &str, &str)] = &[
    ("fold", "add 1 2", "const 3"),
    ("idle", "absent", ""),
    ("idle", "absent", ""),
    ("dce", "dead\n", ""),
    ("fold", "const 3", "const 4\nnop"),
];

fn filler(lines: usize) -> String {
    (0..lines).map(|line| format!("mov r{line} 0\n")).collect()
}

fn small_run() -> Scratch {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &["FLAGS=shader_quality_metrics"]);
    let source = format!("{}%1 = add 1 2\ndead\nret\n", filler(20));
    compile(&registry, "blur", &source, PIPELINE);
    compile(&registry, "copy", &source, PIPELINE);
    compile(&registry, "typo", "first\né = ! 2\n", PIPELINE);
    scratch
}

fn report(scratch: &Scratch, arguments: &[&str]) -> Ran {
    scratch.shaderdump(&[&["report", "-o", "page.html"], arguments].concat())
}

/// The page's data, with each shader unpacked under `detail`.
pub fn data(scratch: &Scratch) -> Value {
    let page = scratch.read("page.html");
    let json = page.split_once("id=\"data\">").unwrap().1.split_once("</script>").unwrap().0;
    let mut data: Value = serde_json::from_str(json).unwrap();
    let packs = Vec::from_iter(
        page.split_once("<div id=\"packed\"").unwrap().1.split("<template>").skip(1),
    );
    for row in data["shaders"].as_array_mut().unwrap() {
        if let Some(place) = row["packed"].as_u64() {
            let packed = packs[place as usize].split_once('<').unwrap().0;
            let bytes = BASE64_STANDARD.decode(packed).unwrap();
            let json = std::io::read_to_string(ZlibDecoder::new(&bytes[..])).unwrap();
            row["detail"] = serde_json::from_str(&json).unwrap();
        }
    }
    data
}

fn names(data: &Value) -> Vec<&str> {
    data["shaders"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect()
}

/// The first entry of `folder` whose name holds `part`.
fn entry(folder: PathBuf, part: &str) -> PathBuf {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.file_name().unwrap().to_string_lossy().contains(part)).min().unwrap()
}

/// A pass that failed after one that did not, a broken module, and a crash.
fn failure_folder() -> Scratch {
    let scratch = Scratch::new();
    let setting = format!("FAIL_DUMP_PATH={}", scratch.path("failures").display());
    let registry = scratch.registry("run", &[&setting, "FLAGS=fail_history"]);
    let sh = shader!(in &registry, "late", text("src", "a\n"));
    let (passes, mut module) = (sh.passes(Printer::display("ir")), "a\n".to_owned());
    pass!(passes, "grow", ir = &mut module, ir.push_str("b\n"));
    _ = pass!(passes, "spill", ir = &mut module, {
        ir.push_str("half done\n");
        Err::<(), _>("out of registers")
    });
    let words = [0x0723_0203, 0x0001_0000, 0, 1, 0, 0x0002_0011, 1, 0];
    shader!(in &registry, "module", spirv(&words)).fail_at(28, "bad word count");

    // Copies of a live compile's files are what a crash leaves: nobody holds their lock.
    let live = shader!(in &registry, "crash", text("src", "boom\n"));
    let stage = live.stage("schedule");
    let left = [".stage", ".src"].map(|extension| {
        let path = entry(scratch.path("failures"), extension);
        (std::fs::read(&path).unwrap(), path)
    });
    stage.end();
    live.finish();
    for (bytes, path) in left {
        std::fs::write(path, bytes).unwrap();
    }
    scratch
}

#[test]
fn failures_come_first_and_each_text_is_stored_once() {
    let scratch = small_run();
    report(&scratch, &["run"]).expect(0, &["wrote page.html", "3 shaders, 1 failed"]);
    let (page, data) = (scratch.read("page.html"), data(&scratch));
    assert_eq!(names(&data), ["typo", "blur", "copy"]);
    assert_eq!(
        data["shaders"][0]["detail"]["sides"][0]["marks"],
        json!([{"step": 0, "line": 1, "column": 4, "is_definition": false}])
    );
    assert_eq!(data["notices"], json!([]));
    // In the input and in the IR, for all its passes.
    assert_eq!(data["shaders"][1]["detail"].to_string().matches("mov r7 0").count(), 2);
    assert!(page.contains("default-src 'none'") && !page.contains("://"));
}

#[test]
fn shaders_are_chosen_as_in_the_setting() {
    let scratch = small_run();
    report(&scratch, &["run", "--shaders", "b*,typo"]).expect(0, &["chose 2 of 3 shaders"]);
    assert_eq!(names(&data(&scratch)), ["typo", "blur"]);
    report(&scratch, &["run", "--shaders", "blurr"]).expect(2, &["did you mean `blur`"]);
}

#[test]
fn trouble_names_its_cause_and_keeps_the_old_page() {
    let scratch = small_run();
    scratch.write("page.html", "old");
    scratch.write("empty/other.txt", "");
    report(&scratch, &["empty"]).expect(2, &["there is no run in empty"]);
    report(&scratch, &["run", "--max-size", "1KB"]).expect(2, &["from 256 KiB to 500 MiB"]);
    scratch
        .shaderdump(&["report", "run", "-o", "no/a.html"])
        .expect(2, &["cannot write no/a.html"]);
    scratch.shaderdump(&["report", "run", "-o", "empty"]).expect(2, &["not a regular file"]);
    assert_eq!(scratch.read("page.html"), "old");
}

#[test]
fn the_size_is_bounded_with_failures_served_first() {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &[]);
    for n in 0..40 {
        compile(&registry, &format!("s{n}"), &format!("<{n}>\n{}", filler(2000)), PIPELINE);
    }
    compile(&registry, "z", &format!("{}the last line!\n", filler(4000)), PIPELINE);
    let ran = report(&scratch, &["run", "--max-size", "256KiB"])
        .expect(0, &["Left out to stay within 256 KiB", "--shaders", "--max-size"]);
    let (page, data) = (scratch.read("page.html"), data(&scratch));
    assert!((240 << 10..=256 << 10).contains(&page.len()), "{}", page.len());
    assert!(data["shaders"][0]["detail"].to_string().contains("the last line!"));
    assert_eq!(names(&data).len(), 41);
    assert!(ran.stderr.contains(data["notices"][0].as_str().unwrap()));
}

fn damaged_run() -> Scratch {
    let scratch = small_run();
    std::fs::remove_file(entry(entry(scratch.path("run"), "blur-"), "fold")).unwrap();
    scratch.write("outside.src", "not for the page");
    let typo = entry(scratch.path("run"), "typo-");
    let input = format!("{}/0000-input.src", typo.file_name().unwrap().display());
    let index = scratch.read("run/index.jsonl").replace(&input, "../outside.src");
    scratch.write("run/index.jsonl", index);
    scratch
}

#[test]
fn a_missing_or_refused_dump_is_a_note() {
    let scratch = damaged_run();
    report(&scratch, &["run"]).expect(0, &["2 dumps could not be read"]);
    let page = data(&scratch).to_string();
    assert!(page.contains("leads outside") && page.contains("0002-fold.ir"));
    assert!(!page.contains("not for the page"));
}

#[test]
fn a_failure_folder_stands_in_for_a_run() {
    let scratch = failure_folder();
    let ran = report(&scratch, &["failures"]).expect(0, &["3 shaders, 3 failed"]);
    assert_eq!(ran.stderr, "");
    assert_eq!(names(&data(&scratch)), ["crash", "late", "module"]);
    let one = entry(scratch.path("failures"), "fail-late");
    report(&scratch, &[one.to_str().unwrap()]).expect(0, &["1 shader, 1 failed"]);
}

#[test]
fn a_hostile_name_adds_no_markup() {
    let scratch = Scratch::new();
    compile(&scratch.registry("run", &[]), HOSTILE, HOSTILE, &[]);
    let mut record: Value = serde_json::from_str(&scratch.read("run/run.json")).unwrap();
    record["host"]["exe"] = HOSTILE.into();
    scratch.write("run/run.json", record.to_string());
    report(&scratch, &["run"]).expect(0, &[]);
    let page = scratch.read("page.html");
    assert_eq!(
        ["<script", "</script", "<!--", "<img"].map(|s| page.matches(s).count()),
        [2, 2, 0, 0]
    );
}

#[track_caller]
pub fn browse(scratch: &Scratch, folder: &str, fragment: &str, script: &str) {
    report(scratch, &[folder]).expect(0, &[]);
    drive(scratch, "page.html", fragment, script);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_defines_no_global_name() {
    let scratch = small_run();
    report(&scratch, &["run"]).expect(0, &[]);
    assert_eq!(global_names(&scratch, "page.html"), [""; 0]);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_searches_and_shows_failures_and_themes() {
    let script = r##"
        same(texts("#shaders .name"), ["typo", "blur", "copy"]);
        holds("#overview", "unexpected `!`");
        check(texts(".bar-name").includes("fold"), "the chart lacks a pass");
        await press("/");
        await type("BLU");
        same(texts("#shaders .name"), ["blur"]);
        await type("parse unexpected");
        await press("Enter");
        holds("#failure", "Failed in parse at line 2, column 5");
        same([texts(".line.fault"), texts(".line.fault mark")], [["é = ! 2"], ["!"]]);

        const background = () => getComputedStyle(document.body).backgroundColor;
        const first = background();
        await press("t");
        check(background() !== first, "the theme stayed");
        await click("#theme");
        same(background(), first);
        await press("?");
        holds("#keys", "Next step");
    "##;
    browse(&small_run(), "run", "", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_follows_links_and_keys_and_folds() {
    let script = r##"
        same(texts(".line.removed"), ["%1 = const 3"]);
        same(texts(".line.added"), ["%1 = const 4", "nop"]);
        same(texts(".line mark"), ["3", "4"]);
        same(texts(".line.added .t-id"), ["%1"]);
        same(texts("#timeline [aria-current=true]"), ["fold:2"]);
        same(texts(".line.fold"), ["16 unchanged lines", "16 unchanged lines"]);
        await click(".line.fold");
        same([all(".line.fold").length, texts(".line")[0]], [0, "mov r0 0"]);

        await press("k");
        same([location.hash, texts(".line.removed")], ["#shader=blur&pass=dce:1", ["dead"]]);
        await press("k");
        holds("#step-title", "fold:1");
        await click("#steps .folded");
        await press("j");
        holds("#step-title", "idle:1");
        same(texts(".pane-title b"), ["input", "fold:1"]);
        await visit("#shader=copy&pass=dce:1");
        holds("#steps .folded", "2 unchanged");
        await press("u");
        check(texts("#steps .name").includes("idle:2"), "still folded");
        holds("#figures", "lines");
        await press("i");
        same(texts(".pane-title b"), ["input", "dce:1"]);
        await press("K");
        holds("#heading", "blur");
        await click("#steps a:last-child");
        holds("#panes", "CONST 4");
        await visit("#shader=gone");
        holds("#notices", "no shader “gone”");
    "##;
    browse(&small_run(), "run", "#shader=blur&pass=fold:2", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_nests_stages_and_pairs_alike_lines() {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &[]);
    let sh = shader!(in &registry, "only", text("ir", "load a\n%2 = mul x y\n"));
    let (passes, mut module) = (sh.passes(Printer::display("ir")), "load a\n%2 = mul x y\n");
    let (outer, inner) = (sh.stage("optimize"), sh.stage("loop"));
    pass!(passes, "cse", ir = &mut module, *ir = "%2 = mul x x\n");
    shaderdump::warning!(sh, "gave up");
    inner.end();
    outer.end();
    sh.stage("emit").end();
    sh.finish();
    let script = r##"
        same(texts("#steps .name"), ["input", "optimize", "loop", "cse:1", "emit"]);
        same(texts(".line"), ["load a", "%2 = mul x y", "", "%2 = mul x x"]);
        same(texts(".line mark"), ["y", "x"]);
        holds("#figures .warn", "gave up");
    "##;
    browse(&scratch, "run", "", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_rebuilds_every_dump_exactly() {
    let scratch = Scratch::new();
    let source: String = (0..300_u32).map(|n| format!("{}\n", n * n % 23)).collect();
    let edits =
        [("a", "1\n", ""), ("b", "2", "3\n2\n"), ("c", "\n\n", "\n"), ("d", "3\n", "4\n4\n")];
    compile(&scratch.registry("run", &[]), "s", &source, &edits);
    let (mut module, mut script) = (source, String::new());
    for (name, from, to) in edits {
        module = module.replace(from, to);
        let lines = json!(module.lines().collect::<Vec<_>>());
        script += &format!("await visit('#shader=s&pass={name}:1');");
        script += &format!("same(await linesOfPane(1), {lines});");
    }
    browse(&scratch, "run", "", &script);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_keeps_hostile_names_as_text() {
    let scratch = Scratch::new();
    let (registry, source) = (scratch.registry("run", &[]), "</script><img src=x>\n");
    compile(&registry, HOSTILE, source, &[(HOSTILE, "img", "iframe")]);
    compile(&registry, HOSTILE, "again\n", &[]);
    let script = r##"
        const shown = [];
        for (const row of [1, 2]) {
            await click(`#shaders a:nth-child(${row})`);
            holds("#heading h2", "</script><script>alert(1)</script><!--<img src=x> #&=%\\u{1b}[31m");
            same(document.querySelectorAll("img, iframe").length, 0);
            shown.push(texts(".line").at(-1));
        }
        same(shown.sort(), ["</script><iframe src=x>", "AGAIN"]);
    "##;
    browse(&scratch, "run", "", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_shows_saved_failures_and_crashes() {
    let script = r##"
        holds("#failure", "out of registers");
        same([texts(".pane-title b"), texts(".line.added")], [["grow:1", "spill:1"], ["half done"]]);
        await press("J");
        holds("#panes", "OpCapability Shader");
        holds(".line.fault", "broken at byte 28");
        await visit("#shader=crash");
        for (const words of ["Crashed ", " in schedule"]) holds("#failure", words);
        same(texts(".line"), ["boom"]);
    "##;
    browse(&failure_folder(), "failures", "#shader=late", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_says_in_place_what_is_missing() {
    let script = r##"
        holds("#notices", "2 dumps could not be read");
        holds(".pane .note", "0002-fold.ir");
        await press("j");
        holds("#step-note", "passes with no dump here: fold:1");
    "##;
    browse(&damaged_run(), "run", "#shader=blur&pass=fold:1", script);
}

#[test]
#[ignore = "needs chromium"]
fn a_large_run_keeps_the_document_small() {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &["DUMP=pass_ir_text,translated_ir_text"]);
    let mut pipeline = vec![("idle", "absent", ""); 19];
    pipeline.push(("fold", "7 0", "7 1"));
    for n in 0..10_000 {
        compile(&registry, &format!("s{n:04}"), &format!("{n} 0\n"), &pipeline);
    }
    compile(&registry, "long", &filler(20_000), &pipeline);
    report(&scratch, &["run", "--max-size", "4MiB"]).expect(0, &["10001 shaders", "Left out"]);
    let script = r##"
        const isSmall = () => check(document.querySelectorAll(":not(template)").length < 3000, "a large document");
        holds("#notices", "Left out to stay within 4 MiB");
        isSmall();
        await press("e");
        await wheel(".code", 1e6);
        same(texts(".line").filter((line) => line === "mov r19999 0").length, 2);
        isSmall();
        await press("f");
        await type("r12345 ");
        same([texts(".line.found"), texts("#found")], [["mov r12345 0"], ["1 of 2"]]);
        await wheel("#shaders", 1e6);
        await click("#shaders a:last-child");
        holds("#heading", "s9999");
        holds("#step-note", "--shaders");
        await press("Escape");
        await press("o");
        isSmall();
    "##;
    drive(&scratch, "page.html", "#shader=long", script);
}
