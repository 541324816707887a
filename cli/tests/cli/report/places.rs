//! The reader keeps their place: in the history, in links, and in a listing.

use super::input::long_run;
use super::*;

#[test]
#[ignore = "needs chromium"]
fn back_returns_from_a_search_and_to_the_overview() {
    let script = r##"
        for (const open of [async () => { await press("/"); await type("copy"); await press("Enter"); }, () => press("J")]) {
            await open();
            await press("j");
            holds("#heading", "copy");
            await back();
            check(inSight("#overview"), "Back does not lead to the overview");
        }
        await visit("#shader=blur&pass=dce:1");
        await press("/");
        await type("typo");
        await press("Enter");
        await back();
        same(location.hash, "#shader=blur&pass=dce:1");
        await press("o");
        await back();
        holds("#step-title", "dce:1");
    "##;
    browse(&small_run(), "run", "", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_switches_are_in_the_address_and_stay_from_shader_to_shader() {
    let script = r##"
        const switches = () => ["#match-ids", "#expand"].map((id) => one(id).ariaPressed);
        await press("m");
        await press("e");
        same(location.hash, "#shader=blur&pass=fold:2&match=off&lines=all");
        await press("o");
        await click("#overview a[title=copy]");
        same([location.hash, switches()], ["#shader=copy&match=off&lines=all", ["false", "true"]]);
        await visit("#shader=blur");
        same(switches(), ["true", "false"]);
    "##;
    browse(&small_run(), "run", "#shader=blur&pass=fold:2", script);
}

const LINES_IN_SIGHT: &str = r#"
    const lines = () => all(".pane:last-child .line").filter(inSight).map((line) => line.textContent);"#;

#[test]
#[ignore = "needs chromium"]
fn matching_ids_keeps_the_line() {
    let scratch = Scratch::new();
    let listing = |first: usize| -> String {
        (0..300).map(|n| format!("%{} = op{n} %{}\n", first + n + 1, first + n)).collect()
    };
    let (old, new) = (listing(0), listing(1000));
    compile(&scratch.registry("run", &[]), "s", &old, &[("renumber", &old, &new)]);
    let script = r##"
        const opcodes = () => lines().map((line) => line.split(" ")[2]);
        await wheel(".code", 3000);
        check(opcodes().includes("op155"), "the wheel went elsewhere");
        for (const key of "mmi") {
            await press(key);
            check(opcodes().includes("op155"), `${key} lost the place`);
        }
    "##;
    browse(&scratch, "run", "#shader=s&pass=renumber:1", &format!("{LINES_IN_SIGHT}{script}"));
}

#[test]
#[ignore = "needs chromium"]
fn a_step_beside_the_input_keeps_the_line_of_the_ir() {
    let script = r##"
        await wheel(".pane:last-child .code", 20 * 340);
        const before = lines();
        check(before.includes("new 6"), "the wheel went elsewhere");
        // `dce` removes a line further up.
        await press("j");
        same([texts(".pane-title b"), lines()], [["input", "dce:1"], before]);
        await press("k");
        await press("k");
        same(lines(), before.map((line) => line.replace("new", "old")));
    "##;
    let fragment = "#shader=s&pass=fold:1&view=input";
    browse(&long_run(), "run", fragment, &format!("{LINES_IN_SIGHT}{script}"));
}

#[test]
#[ignore = "needs chromium"]
fn no_key_throws_where_it_has_nothing_to_act_on() {
    let script = r##"
        for (const fragment of ["#overview", "#shader=blur", "#overview", "#shader=typo", "#shader=gone"]) {
            await visit(fragment);
            for (const key of [..."+=-0npdigsmeu.bjk", "Escape"]) await press(key);
            same(all("#overview").length, /blur|typo/.test(fragment) ? 0 : 1);
        }
    "##;
    browse(&small_run(), "run", "", script);
}
