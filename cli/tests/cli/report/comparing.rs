//! `report A B`.

use super::*;

const METRICS: &str = "FLAGS=shader_quality_metrics";

/// B skips `dce`, which hurts `hurt0` to `hurt4`. It also breaks, mends and lacks one shader each.
fn two_runs(settings: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    for (folder, skip) in [("a", None), ("b", Some("SKIP=dce"))] {
        let registry = scratch.registry(folder, &[settings, skip.as_slice()].concat());
        for n in 0..5 {
            let source = format!("{}add 1 2\n{}ret\n", filler(20), "dead\n".repeat(n + 4));
            compile(&registry, &format!("hurt{n}"), &source, PIPELINE);
        }
        compile(&registry, "calm", "add 1 2\n", PIPELINE);
        let [in_a, in_b] = [skip.map_or("!\n", |_| "ret\n"), skip.map_or("nop\n", |_| "nop !\n")];
        compile(&registry, "mended", in_a, PIPELINE);
        compile(&registry, "broken", in_b, PIPELINE);
        if skip.is_none() {
            compile(&registry, "gone", "add 1 2\ndead\n", PIPELINE);
        }
    }
    scratch
}

#[track_caller]
fn browse_both(scratch: &Scratch, fragment: &str, script: &str) {
    report(scratch, &["a", "b"]).expect(0, &[]);
    drive(scratch, "page.html", fragment, script);
}

#[test]
fn the_worst_shaders_lead_and_the_summary_is_that_of_stats() {
    let scratch = two_runs(&[METRICS]);
    report(&scratch, &["a", "b"]).expect(0, &["9 shaders, 1 failed in B"]);
    let data = data(&scratch);
    let rows = data["shaders"].as_array().unwrap().iter();
    let words = Vec::from_iter(rows.map(|row| row["standing"]["words"].as_str().unwrap()));
    assert_eq!(names(&data)[..4], ["broken", "gone", "mended", "hurt4"]);
    assert_eq!(words[..4], ["newly failing", "missing", "fixed", "hurt"]);
    assert_eq!((words[8], &data["shaders"][3]["standing"]["from"]), ("same", &json!("dce:1")));
    let stats = scratch.shaderdump(&["stats", "a", "b", "--markdown"]).stdout;
    let headings = stats.lines().filter_map(|line| line.strip_prefix("### "));
    let cards = data["summary"].as_array().unwrap().iter().map(|card| &card["title"]);
    assert_eq!(Vec::from_iter(cards), Vec::from_iter(headings));

    report(&scratch, &["a", "b", "--shaders", "hurt1,calm"]).expect(0, &["chose 2 of 9 shaders"]);
    assert!(super::data(&scratch)["summary"].to_string().contains("0 helped, 1 hurt"));
    report(&scratch, &["a", "b", "--higher-is-better", "lines"]).expect(0, &[]);
    assert_eq!(super::data(&scratch)["shaders"][3]["standing"]["words"], "helped");
    report(&scratch, &["a", "nowhere"]).expect(2, &["nowhere"]);
}

#[test]
fn an_edited_shader_has_one_cause_everywhere_without_dumps() {
    let scratch = Scratch::new();
    for (folder, source) in [("a", "add 1 2\n"), ("b", "add 1 2\nret\n")] {
        let settings = ["DUMP=off", "FLAGS=shader_quality_metrics,pass_digests"];
        compile(&scratch.registry(folder, &settings), "blur", source, PIPELINE);
    }
    report(&scratch, &["a", "b"]).expect(0, &[]);
    assert_eq!(data(&scratch)["shaders"][0]["standing"]["from"], "input");
    let stats = scratch.shaderdump(&["stats", "a", "b", "--json"]).json();
    assert_eq!(stats["quality"]["lines"]["causes"][0]["pass"], "input");
    scratch.shaderdump(&["diff", "a", "b"]).expect(1, &["first differs at input"]);
}

#[test]
fn a_step_pair_is_the_same_only_where_dumps_or_digests_show_it() {
    let likeness = |settings: &[&str]| {
        let scratch = two_runs(settings);
        report(&scratch, &["a", "b", "--shaders", "hurt0"]).expect(0, &[]);
        let detail = data(&scratch)["shaders"][0]["detail"].take();
        let title = |rung: &Value| {
            &detail["sides"][0]["steps"][rung["steps"][0].as_u64().unwrap() as usize]["title"]
        };
        let rungs = detail["rungs"].as_array().unwrap();
        ["fold:1", "idle:2", "dce:1"]
            .map(|pass| rungs.iter().find(|rung| title(rung) == pass).unwrap()["is_same"].as_bool())
    };
    assert_eq!(likeness(&[]), [Some(true), Some(true), Some(false)]);
    assert_eq!(
        likeness(&["DUMP=-all", "FLAGS=pass_digests"]),
        [Some(true), Some(true), Some(false)]
    );
    assert_eq!(likeness(&["DUMP=-all,translated_ir_text"]), [None; 3]);
}

#[test]
#[ignore = "needs chromium"]
fn the_summary_leads_to_both_pipelines_at_the_first_pass_that_differs() {
    let script = r##"
        same(texts(".card h2").slice(0, 3), ["Newly failing: 1 shader", "Missing: 1 shader", "Fixed: 1 shader"]);
        await wheel("#overview", one(".change-chart").offsetTop - 150);
        const heights = all(".columns span").map((bar) => bar.offsetHeight);
        same([heights.length, heights], [5, heights.toSorted((a, b) => b - a)]);
        check(heights[0] > 1.9 * heights[4], "the bars are not to scale");
        await click(".table td button");
        same(texts("#shaders .name"), ["hurt4", "hurt3", "hurt2", "hurt1", "hurt0"]);
        await click(".columns a");
        holds("#heading", "hurt4hurt from dce:1");
        same(texts("#steps [aria-current=true] > *"), ["dce:1", "≠", "dce:1"]);
        same(texts(".pane-title .grow"), ["A, after dce:1", "B, after fold:1"]);
        same(texts(".line.added"), Array(8).fill("dead"));
        holds("#figures", "23 → 31");
        await press("s");
        same([texts(".pane-title .grow"), all(".line.removed").length], [["A, after fold:1", "A, after dce:1"], 8]);
        await click("#side-b");
        holds("#step-title", "skipped");
        await press("s");
        await press("k");
        same([texts("#steps [aria-current=true] b"), all(".line.added").length], [["="], 0]);
    "##;
    browse_both(&two_runs(&[METRICS]), "", script);
}

#[test]
#[ignore = "needs chromium"]
fn a_shader_that_broke_or_is_missing_shows_what_there_is() {
    let script = r##"
        same(texts("#failure .chip"), ["B"]);
        same([texts(".line.removed"), texts(".line.fault mark")], [["nop"], ["!"]]);
        await press("J");
        holds("#heading", "gonemissing");
        same(all("#sides :enabled").map((button) => button.textContent), ["In A"]);
        holds("#panes", "CONST 4");
    "##;
    browse_both(&two_runs(&[METRICS]), "#shader=broken", script);
}

#[test]
#[ignore = "needs chromium"]
fn digests_alone_still_name_the_pass() {
    let script = r##"
        holds("#step-title", "dce:1");
        holds("#step-note", "By their digests the two differ");
    "##;
    browse_both(&two_runs(&["DUMP=-all", "FLAGS=pass_digests"]), "#shader=hurt0", script);
}

#[test]
fn with_ids_matched_the_page_shows_only_the_cast_that_changed() {
    let scratch = Scratch::new();
    for (folder, ir) in [
        ("a", "32    %1 = load a\n32    %2 = load b\n32    %3 = cast (T *)%1\nstore %3\n"),
        ("b", "32   %10 = load a\n32    %1 = load b\n32   %11 = cast (T *)%1\nstore %11\n"),
    ] {
        let registry = scratch.registry(folder, &[]);
        shader!(in registry, "s", text("nir", ir)).finish();
    }
    report(&scratch, &["a", "b"]).expect(0, &[]);
    let detail = &data(&scratch)["shaders"][0]["detail"];
    let texts = detail["texts"].as_array().unwrap();
    assert_eq!(texts.last().unwrap()["added"], "32    %3 = cast (T *)%2\n", "{detail}");
}

#[test]
fn a_remainder_in_source_is_no_id() {
    for (extension, source) in [("wgsl", "b[i %N] = 1;\n"), ("src", "x = b[1]%N;\n")] {
        let scratch = Scratch::new();
        for (folder, divisor) in [("a", "2"), ("b", "3")] {
            let registry = scratch.registry(folder, &[]);
            shader!(in registry, "s", text(extension, &source.replace('N', divisor))).finish();
        }
        report(&scratch, &["a", "b"]).expect(0, &[]);
        let data = data(&scratch);
        assert_eq!(
            data["shaders"][0]["detail"]["rungs"][0]["change"].as_object().unwrap().len(),
            1
        );
        scratch.shaderdump(&["diff", "a", "b", "--ignore-ids"]).expect(1, &["input"]);
    }
}

#[test]
fn a_note_takes_the_place_of_a_module_that_is_too_long_to_list() {
    let scratch = Scratch::new();
    let mut module = vec![shaderdump_format::spirv::MAGIC, 0x1_0000, 0, 1, 0];
    module.resize(250_010, 1 << 16);
    for folder in ["a", "b"] {
        let registry = scratch.registry(folder, &[]);
        shader!(in registry, "s", shaderdump::spirv(&module)).finish();
    }
    report(&scratch, &["a", "b"]).expect(0, &["2 dumps"]);
    let note = data(&scratch)["shaders"][0]["detail"]["texts"][0]["note"].to_string();
    assert!(note.contains("has over 250000 lines"), "{note}");
}

/// B skips `dce`, which every shader needs. That hurts `s0` to `s2`, and `s2` most, in `lines`. It hurts
/// `other` only in `size`, and `calm` in nothing.
fn hurt_in_two_metrics() -> Scratch {
    let scratch = Scratch::new();
    for (folder, skip) in [("a", None), ("b", Some("SKIP=dce"))] {
        let registry = scratch.registry(folder, &[&[METRICS], skip.as_slice()].concat());
        let losses =
            [("calm", 0, 0), ("other", 0, 25), ("s0", 10, 0), ("s1", 20, 0), ("s2", 30, 1)];
        for (name, lines, size) in losses {
            let sh = shader!(in &registry, name, text("src", name));
            let (passes, mut module) = (sh.passes(Printer::display("ir")), "dead\n".to_owned());
            shaderdump::opt_pass!(passes, "dce", ir = &mut module, !std::mem::take(ir).is_empty());
            let is_hurt = u32::from(!module.is_empty());
            shaderdump::metric!(sh, "lines", 100 + is_hurt * lines);
            shaderdump::metric!(sh, "size", 100 + is_hurt * size);
            drop(passes);
            sh.finish();
        }
    }
    scratch
}

#[test]
fn the_most_hurt_shader_comes_first() {
    let scratch = hurt_in_two_metrics();
    report(&scratch, &["a", "b"]).expect(0, &[]);
    assert_eq!(names(&data(&scratch)), ["s2", "other", "s1", "s0", "calm"]);
}

#[test]
#[ignore = "needs chromium"]
fn a_row_under_hurt_from_lists_the_shaders_that_it_counts() {
    let script = r##"
        for (const [row, shaders] of [[0, ["s2", "s1", "s0"]], [1, ["other", "s2"]]]) {
            const button = all(".table td button")[row];
            if (!inSight(button)) await wheel("#overview", button.getBoundingClientRect().top - 300);
            await click(button);
            same([button.parentNode.nextSibling.textContent, texts("#shaders .name")], [`${shaders.length}`, shaders]);
        }
        await type("from:dce:1");
        same(texts("#matches"), ["5 found"]);
    "##;
    browse_both(&hurt_in_two_metrics(), "", script);
}
