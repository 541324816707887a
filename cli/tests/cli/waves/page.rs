//! The pages, in a browser.

use super::*;
use crate::browser::{drive, global_names};
use serde_json::json;

#[test]
fn the_page_keeps_a_captures_text_as_text() {
    let scratch = holding(TEXT.replace("s_endpgm", "</script><img src=x>"));
    scratch.shaderdump(&["waves", "a", "-o", "a.html"]).expect(0, &["wrote a.html", "3 waves"]);
    let page = scratch.read("a.html");
    assert!(page.contains(r"\u003cimg src=x>") && !page.contains("<img"));
}

#[test]
#[ignore = "needs chromium"]
fn views_switch_and_the_selection_outlasts_a_capture() {
    let scratch = two_captures();
    scratch.shaderdump(&["waves", "a", "b", "-o", "a.html"]).expect(0, &[]);
    let script = r##"
        holds("#heading", "wave2memory violation");
        same(texts("#tree .branch .chip"), ["1", "2"]);
        holds("#listing .pc", "s_branch");
        await press("j");
        holds("#listing .pc", "bf8c3f70s_waitcnt vmcnt(0)2 waves");
        holds("#registers", "3 of 32 active");
        for (const [view, lanes] of [["float", ["1.5", "NaN"]], ["uint", ["1069547520", "4294967295"]], ["int", ["1069547520", "-1"]]]) {
            await click(`#v0 [data-view=${view}]`);
            same(texts("#v0 .words span").slice(0, 2), lanes);
        }
        holds("#v1", "00000007 in all lanes");
        await press("]");
        holds("#heading", "wave0haltedstuck");
        same(texts("#v0 .words span")[1], "-1");
        await visit("#capture=1&wave=se0.sa1.wgp2.simd0.wave1");
        holds("#registers", "only from a halted wave");
        await click("#captures button:last-child");
        holds("#absence", "wave1 has gone");
        await press("u");
        same(texts("#tree .branch .clip"), ["se0.sa1.wgp2"]);
        await press("/");
        await type("stuck");
        same(texts("#tree .leaf .clip"), ["se0.sa1.wgp2.simd0.wave0"]);
        await visit("#wave=nothing");
        holds("#absence", "has no wave nothing");
    "##;
    drive(&scratch, "a.html", "#capture=1", script);
}

#[test]
#[ignore = "needs chromium"]
fn five_thousand_waves_stay_usable_and_the_page_says_what_it_lacks() {
    let vgprs = json!(vec![vec![4_000_000_000_u32; 64]; 10]);
    let (vgprs, opcodes) = (vgprs.to_string(), json!(vec![0xbf80_0000_u32; 3000]));
    let waves = (0..5000).map(|n| {
        let place = format!(r#""se":0,"sh":0,"cu":{},"simd_id":0,"wave_id":{}"#, n / 10, n % 10);
        let shader = if n == 7 { r#""PC":64"# } else { r#""PC":8000,"shader":"0""# };
        format!(r#"{{{place},{shader},"sgpr":[1],"vgpr":{vgprs}}}"#)
    });
    let waves = waves.collect::<Vec<_>>().join(",");
    let scratch =
        holding(format!(r#"{{"waves":[{waves}],"shaders":{{"0":{{"opcodes":{opcodes}}}}}}}"#));
    scratch.shaderdump(&["waves", "a", "-o", "a.html"]).expect(0, &["leaves out the registers"]);
    let script = r##"
        holds("#notices", "leaves out the registers");
        const [pc, pane] = ["#listing .pc", "#listing"].map((name) => one(name).getBoundingClientRect());
        check(pane.top < pc.top && pc.bottom < pane.bottom, "the PC is out of sight");
        await visit("#wave=se0.sa0.cu499.simd0.wave9");
        holds("#tree [aria-current=true]", "cu499.simd0.wave9");
        holds("#registers", "did not fit");
        check(all("#tree .item").length < 100 && all(".line").length < 100, "too many rows are drawn");
        await visit("#wave=se0.sa0.cu0.simd0.wave7");
        holds("#code-note", "no shader for this wave");
    "##;
    drive(&scratch, "a.html", "", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_crash_page_shows_the_groups() {
    let scratch = showing::crash_folder();
    scratch.shaderdump(&["report", "crash-1", "-o", "a.html"]).expect(0, &[]);
    let script = r##"
        holds("#waves", "3 waves at 2 PCs");
        same(texts("#waves code"), ["s_branch 65534", "s_waitcnt vmcnt(0)"]);
        holds("#waves p.bad", "memory violation at 0x80000000100c");
    "##;
    drive(&scratch, "a.html", "", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_wave_and_crash_pages_define_no_global_name() {
    let (captures, crash) = (two_captures(), showing::crash_folder());
    captures.shaderdump(&["waves", "a", "b", "-o", "a.html"]).expect(0, &[]);
    crash.shaderdump(&["report", "crash-1", "-o", "a.html"]).expect(0, &[]);
    assert_eq!(global_names(&captures, "a.html"), [""; 0]);
    assert_eq!(global_names(&crash, "a.html"), [""; 0]);
}

#[track_caller]
fn browse_two_captures(script: &str) {
    let scratch = two_captures();
    scratch.shaderdump(&["waves", "a", "b", "-o", "a.html"]).expect(0, &[]);
    drive(&scratch, "a.html", "#capture=1", script);
}

#[test]
#[ignore = "needs chromium"]
fn a_search_finds_the_waves_that_the_headline_counts() {
    let script = r##"
        await press("/");
        holds("#headline", "2 halted, 1 trapped or faulted");
        await type("halted");
        same(texts("#tree .leaf .small"), ["memory violation", "halted"]);
        for (const word of ["trapped", "faulted"]) {
            await type(word);
            same(texts("#tree .leaf .small"), ["memory violation"]);
        }
        await type("not halted");
        same(texts("#tree .leaf .small"), ["not halted"]);
        await type("violation");
        same(texts("#tree .leaf .small"), ["memory violation"]);
        await press("Escape");
        await press("f");
        await type("WAITCNT");
        same([texts("#found"), texts("#listing .hit")], [["1 of 1"], ["waitcnt"]]);
    "##;
    browse_two_captures(script);
}

#[test]
#[ignore = "needs chromium"]
fn keys_alone_choose_a_wave_and_a_capture() {
    let script = r##"
        await click("#captures button");
        await press("Tab");
        await press("Enter");
        same([focused().tagName, focused().title], ["BUTTON", "b"]);
        await press("[");
        await press("/");
        await press("Tab");
        await press("Tab");
        await press("End");
        await press("Enter");
        same(focused().ariaExpanded, "true");
        await press("ArrowDown");
        await press(" ");
        holds("#heading", "wave0");
        check(focused().matches(".leaf[aria-current=true]"), "the focus is lost");
    "##;
    browse_two_captures(script);
}

#[test]
#[ignore = "needs chromium"]
fn the_tree_folds_away_in_a_narrow_window() {
    let script = r##"
        await resize(640);
        same(["#registers", "#listing .pc", "#show-keys"].map(inSight), [true, true, true]);
        same(all("#tree"), []);
        await click("#sidebar-buttons button");
        await click("#tree [aria-expanded=false]");
        await click("#tree .leaf:last-child");
        holds("#heading", "wave1");
        same(all("#tree"), []);
    "##;
    browse_two_captures(script);
}

#[test]
#[ignore = "needs chromium"]
fn waves_that_have_gone_from_a_chip_that_may_be_off_come_with_the_hint() {
    let scratch = holding(TEXT);
    scratch.write("b", "No active waves! (or GFXOFF was not disabled)\n");
    scratch.shaderdump(&["waves", "a", "b", "--wave", HALTED]).expect(0, &["disable GFXOFF"]);
    scratch.shaderdump(&["waves", "a", "b", "-o", "a.html"]).expect(0, &["disable GFXOFF"]);
    let script = r##"
        await press("[");
        same(all("#absence"), []);
        await press("]");
        await press("j");
        holds("#absence", "has gone");
        holds("#absence", "disable GFXOFF");
    "##;
    drive(&scratch, "a.html", "", script);
}
