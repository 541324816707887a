//! How the report answers keys, the mouse and a change of the window's size.

use super::*;
use shaderdump::Registry;

/// One shader, whose pass `fold` changes a line in every 50, and the last far to the right.
pub fn long_run() -> Scratch {
    let scratch = Scratch::new();
    let changes: String = (0..10).map(|n| format!("{}old {n}\n", filler(49))).collect();
    let source = format!("{changes}{}{}old\n{}", filler(60), "x ".repeat(495), filler(60));
    let pipeline = [("fold", "old", "new"), ("dce", "new 3\n", "")];
    compile(&scratch.registry("run", &[]), "s", &source, &pipeline);
    scratch
}

fn fail(registry: &Registry, name: &str, source: &str, error: &str) {
    let sh = shader!(in registry, name, text("spvasm", source));
    _ = shaderdump::check!(sh, "parse", Err::<(), _>(error));
}

#[test]
#[ignore = "needs chromium"]
fn find_takes_keys_and_its_count_survives_a_step() {
    let script = r##"
        await press("f");
        await type("new");
        same([focused().value, texts("#found")], ["new", ["1 of 11"]]);
        await press("Enter");
        same([texts("#found"), texts(".line.found")], [["2 of 11"], ["new 1"]]);
        await press("Enter", "shift");
        await press("Enter", "shift");
        same([texts("#found"), inSight(".line.found .hit")], [["11 of 11"], true]);
        await press("Escape");
        await press("j");
        same(texts("#found"), ["21 found"]);
        await press("f");
        await press("Enter");
        same(texts("#found"), ["1 of 21"]);
    "##;
    browse(&long_run(), "run", "#shader=s&pass=fold:1", script);
}

#[test]
#[ignore = "needs chromium"]
fn tab_reaches_every_control_and_enter_keeps_the_focus() {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &[]);
    for n in 0..100 {
        compile(&registry, &format!("s{n:02}"), "add 1 2\ndead\n", PIPELINE);
    }
    let script = r##"
        await click("#steps [aria-current=true]");
        check(focused().matches("#steps a"), "a click loses the focus");
        await press("ArrowDown");
        await press("Enter");
        same(texts("#steps .folded"), []);
        await press("Enter");
        holds("#step-title", "idle:1");
        check(focused().matches("#steps [aria-current=true]"), "Enter loses the focus");
        await visit("#shader=s00&pass=dce:1");
        const stops = await tabStops();
        same(all("button:enabled, input, .code").filter((control) => !stops.includes(control)).length, 0);
        same(stops.filter((stop) => stop.matches(".item")).map((stop) => stop.title), ["s00", "dce:1"]);
        await press("/");
        await press("Tab");
        await press("End");
        await press("Enter");
        holds("#heading", "s99");
        same([focused().title, inSight(focused())], ["s99", true]);
    "##;
    browse(&scratch, "run", "#shader=s00&pass=fold:1", script);
}

#[test]
#[ignore = "needs chromium"]
fn a_selection_survives_a_scroll_and_is_copied_whole() {
    let script = r##"
        const line = (number) => `.line[data-number="${number}"] > span`;
        await click(line(3), undefined, 3);
        const selected = String(getSelection());
        same(selected.trim(), "mov r2 0");
        await wheel(".code", 6000);
        same(String(getSelection()).trim(), "mov r2 0");
        await click(line(310), "shift");
        let copied;
        addEventListener("copy", (event) => (copied = event.clipboardData.getData("text/plain")));
        await press("c", "ctrl");
        same(copied.split("\n").slice(0, 307), (await linesOfPane(0)).slice(2, 309));
        check(all(".line").length < 200, "too many rows are drawn");
    "##;
    browse(&long_run(), "run", "#shader=s&pass=fold:1&view=input", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_next_change_is_the_next_from_here() {
    let script = r##"
        const shown = () => all(".line.removed").filter(inSight).map((line) => line.textContent);
        await press("e");
        await wheel(".code", 20 * 270);
        await press("n");
        same(shown(), ["old 6"]);
        await wheel(".code", -20 * 170);
        await press("p");
        same(shown(), ["old 2"]);
        await wheel(".code", 1e6);
        const end = one(".code").scrollTop;
        await press("n");
        same(one(".code").scrollTop, end);
    "##;
    browse(&long_run(), "run", "#shader=s&pass=fold:1", script);
}

#[test]
#[ignore = "needs chromium"]
fn both_panes_scroll_sideways_and_to_a_far_change() {
    let script = r##"
        const lefts = () => all(".code").map((pane) => pane.scrollLeft);
        await wheel(".code", 0, 300);
        same(lefts(), [300, 300]);
        for (let change = 0; change < 10; change++) await press("n");
        same(all(".line mark").slice(-1).map(inSight), [true]);
        same(lefts()[0], lefts()[1]);
        await press("p");
        same(lefts(), [0, 0]);
    "##;
    browse(&long_run(), "run", "#shader=s&pass=fold:1", script);
}

#[test]
#[ignore = "needs chromium"]
fn a_far_mark_is_in_sight() {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &[]);
    for column in [990, 5000] {
        let source = format!("{}{}! y\n", filler(90), "x ".repeat(column / 2));
        compile(&registry, &format!("at{column}"), &source, &[]);
    }
    let script = r##"
        same([texts(".fault mark"), inSight(".fault mark")], [["!"], true]);
        await visit("#shader=at5000");
        same([texts(".fault mark"), inSight(".fault mark")], [["!"], true]);
    "##;
    browse(&scratch, "run", "#shader=at990", script);
}

#[test]
#[ignore = "needs chromium"]
fn sidebars_fold_in_a_narrow_window() {
    let script = r##"
        await resize(640);
        same([".line.removed", ".line.added", "#expand", "#show-keys"].map(inSight), [true, true, true, true]);
        same(all("#shaders, #steps"), []);
        await click("#sidebar-buttons button:last-child");
        await click("#steps [title='dce:1']");
        holds("#step-title", "dce:1");
        same([all("#steps"), focused().textContent], [[], "Pipeline"]);
        await press("/");
        await type("typo");
        await press("Enter");
        same([all("#shaders"), inSight(".fault mark")], [[], true]);
    "##;
    browse(&small_run(), "run", "#shader=blur&pass=fold:2", script);
}

#[test]
#[ignore = "needs chromium"]
fn long_names_keep_their_ends() {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &[]);
    let flat = format!("{}variant7", "a_very_long_name_".repeat(6));
    for name in ["slang/deferredmultisampling/mrt.frag.spv", &flat] {
        compile(&registry, name, "ret\n", &[]);
    }
    let script = r##"
        function shows(selector, part) {
            const walker = document.createTreeWalker(one(selector), NodeFilter.SHOW_TEXT);
            while (walker.nextNode()) {
                const [node, range] = [walker.currentNode, new Range()];
                if (!node.data.includes(part)) continue;
                range.setStart(node, node.data.indexOf(part));
                range.setEnd(node, node.data.indexOf(part) + part.length);
                const { right, top, height } = range.getBoundingClientRect();
                if (document.elementFromPoint(right - 2, top + height / 2) === node.parentNode) return true;
            }
            return false;
        }
        for (const part of ["slang", "mrt.frag.spv", "variant7"]) {
            for (const place of ["#shaders", "#overview"]) check(shows(place, part), `${place} hides ${part}`);
        }
    "##;
    browse(&scratch, "run", "", script);
}

#[test]
#[ignore = "needs chromium"]
fn an_error_that_mentions_an_id_marks_its_definition_as_a_guess() {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &[]);
    let source = format!("OpName %14\n%140 = OpA\n{}%14 = OpB %140\n", filler(200));
    fail(&registry, "early", &source, "cannot lower %14.");
    let typed = shader!(in &registry, "typed", text("ir", "32x4 %14 = load\nstore %14\n"));
    _ = shaderdump::check!(typed, "parse", Err::<(), _>("cannot lower %14"));
    drop(typed);
    fail(&registry, "unknown", &source, "cannot lower %1");
    let sh = shader!(in &registry, "late", text("spvasm", &source));
    let (passes, mut module) = (sh.passes(Printer::display("ir")), source.clone());
    pass!(passes, "renumber", ir = &mut module, *ir = ir.replace("%14 =", "%15 ="));
    pass!(passes, "grow", ir = &mut module, ir.insert_str(0, "%14 = OpC\n"));
    _ = shaderdump::check!(sh, "emit", Err::<(), _>("cannot emit %14"));
    drop(passes);
    drop(sh);
    let script = r##"
        await visit("#shader=late");
        same(texts(".guess"), ["%14 = OpC"]);
        await visit("#shader=late&pass=grow:1");
        same(texts(".guess"), ["%14 = OpC"]);
        await visit("#shader=typed");
        same([texts(".guess"), texts(".guess mark")], [["32x4 %14 = load"], ["%14"]]);
        await click(".line:last-child .t-id");
        holds("#id-bar", "%14 is defined on line 1, and used on 1 line");
        await visit("#shader=unknown");
        same(all(".guess, .fault, #step-note p"), []);
        await visit("#shader=early");
        same([texts(".guess"), texts(".guess mark"), all(".fault")], [["%14 = OpB %140"], ["%14"], []]);
        holds("#step-note", "a guess: it is where this dump defines %14,");
        check(inSight(".guess mark"), "the definition is out of sight");
    "##;
    browse(&scratch, "run", "", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_overview_has_the_groups_of_list_and_opens_their_members() {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &[]);
    for n in 0..3 {
        fail(&registry, &format!("id{n}"), &filler(9 - n), &format!("bad id %{n}"));
    }
    for letter in 'g'..='z' {
        fail(&registry, &format!("lone-{letter}"), "ret\n", &format!("no {letter}"));
    }
    let listed = scratch.shaderdump(&["list", "run", "--json"]).json();
    let groups = listed["run_groups"].as_array().unwrap();
    let errors = Value::from_iter(groups.iter().map(|group| group["error"].clone()));
    let script = r##"
        await click("#overview .group summary");
        same(texts(".group .name"), ["id2", "id1", "id0"]);
        await click("#overview .group summary");
        await click("#more-groups");
        same(texts(".group .error"), errors);
        await click("#overview .group summary");
        await press("Tab");
        await press("ArrowDown");
        await press("Enter");
        holds("#heading", "id1");
        check(focused().matches("#steps a"), "the focus is lost");
    "##;
    browse(&scratch, "run", "", &format!("const errors = {errors}; {script}"));
}

#[test]
#[ignore = "needs chromium"]
fn a_group_counts_the_members_that_did_not_fit() {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &[]);
    for n in 0..300 {
        fail(&registry, &format!("s{n}"), "ret\n", &format!("bad id %{n} {}", "x".repeat(900)));
    }
    report(&scratch, &["run", "--max-size", "256KiB"]).expect(0, &["Left out"]);
    let script = r##"
        holds(".group summary", "300");
        await click(".group summary");
        holds(".group p", `${300 - listed} more shaders did not fit`);
    "##;
    let listed = names(&data(&scratch)).len();
    drive(&scratch, "page.html", "", &format!("const listed = {listed}; {script}"));
}
