//! Find across a shader's dumps, and the search for shaders.

use super::spirv_views::{BRANCHY, PASSES, optimised_run};
use super::*;

/// `renumber` gives the `dot` the number 57, and gives its old number to the `neg`. Then `dce` removes it.
fn renumbering_run() -> Scratch {
    let scratch = Scratch::new();
    let listing = |[load, dot, neg]: [u32; 3]| {
        format!(
            "%{load} = load\n%{dot} = dot %{load} %{load}\n%{neg} = neg %{load}\nstore %{neg}\n"
        )
    };
    let (old, new) = (listing([80, 82, 90]), listing([56, 57, 82]));
    let pipeline = [("renumber", &*old, &*new), ("dce", "%57 = dot %56 %56\n", "")];
    compile(&scratch.registry("run", &[]), "s", &old, &pipeline);
    scratch
}

#[test]
#[ignore = "needs chromium"]
fn find_follows_an_instruction_through_a_renumbering_and_copy_has_the_true_ids() {
    let script = r##"
        const hits = () => all(".line:has(.hit)").map((line) => line.textContent);
        const chips = () => texts("#sightings a").filter((chip) => !/is in (input|code)/.test(chip));
        await press("f");
        await type("%82 = dot");
        same(chips(), ["is in parsed", "renumbered in renumber:1, to “%57 = dot”", "disappears in dce:1"]);
        same(hits(), ["%82 = dot %80 %80", "%82 = dot %80 %80"]);
        same((await linesOfPane(1))[1], "%57 = dot %56 %56");
        await press("j");
        same(hits(), ["%57 = dot %56 %56"]);

        // Here `%82` is the `neg`, which was `%90`.
        await press("f");
        await type("%82 =");
        await press("Escape");
        await press("k");
        same(hits(), ["%90 = neg %80", "%90 = neg %80"]);
        same(chips().slice(0, 2), ["is in parsed, as “%90 =”", "renumbered in renumber:1, to “%82 =”"]);

        await press("m");
        await press("f");
        await type("%82 = dot");
        same([chips(), hits()], [["is in parsed", "disappears in renumber:1"], ["%82 = dot %80 %80"]]);
    "##;
    browse(&renumbering_run(), "run", "#shader=s&pass=renumber:1", script);
}

#[test]
#[ignore = "needs chromium, glslang and spirv-opt"]
fn find_follows_an_instruction_of_spirv() {
    let script = r##"
        await press("f");
        await type("OpFSub");
        const seen = one(".line.found").textContent.match(/%\d+ = OpFSub/)[0];
        await type(seen);
        same([texts("#found"), all("#sightings .bad")], [["1 of 2"], []]);
        const [, renumbered] = one("#sightings .dim.chip").textContent.match(/compact-ids:1, to “(.*)”/);
        const copied = (await linesOfPane(1)).join("\n");
        same([copied.includes(renumbered), copied.includes(seen)], [true, false]);
    "##;
    browse(&optimised_run(BRANCHY, "-V", PASSES), "run", "#shader=s&pass=compact-ids:1", script);
}

#[test]
#[ignore = "needs chromium"]
fn a_chip_goes_to_the_line_that_came_or_went() {
    let scratch = Scratch::new();
    let far: String = (0..9).map(|n| format!("old {n}\n{}", filler(40))).collect();
    let source = format!("load 0\n{far}load 1\n{far}phi\n{far}");
    let grown = source.replace("old", "new");
    let mixed = source.replace("load 1\n", "").replace("phi\n", "").replace("old 8", "select");
    let pipeline = [("grow", "old", "new"), ("mix", &*grown, &*mixed)];
    compile(&scratch.registry("run", &[]), "s", &source, &pipeline);
    let script = r##"
        for (const [text, chip, found] of [["phi", ".bad", ".removed"], ["load", ".dim", ".removed"], ["select", ".good", ".added"]]) {
            await visit("#shader=s&pass=grow:1");
            await press("f");
            await type(text);
            for (const _ of ["from another step", "from the same step"]) {
                await wheel(".code", 1e6);
                await click(`#sightings a${chip}`);
                holds("#step-title", "mix:1");
                same(all(`.line.found${found}`).filter(inSight).map((line) => line.textContent.split(" ")[0]), [text]);
            }
        }
    "##;
    browse(&scratch, "run", "#shader=s", script);
}

#[test]
#[ignore = "needs chromium"]
fn find_doubts_a_pass_as_grep_does() {
    let scratch = Scratch::new();
    compile(&scratch.registry("run", &["FLAGS=trust_progress"]), "s", "add 1 2\ndead\n", PIPELINE);
    let events =
        scratch.shaderdump(&["grep", "dead", "-r", "run", "--json"]).json()["events"].take();
    assert_eq!(events[2]["unseen"], json!(["idle:1", "idle:2"]));
    let script = r##"
        await press("f");
        await type("dead");
        same(texts("#sightings .bad"), ["disappears in dce:1 or earlier"]);
    "##;
    browse(&scratch, "run", "#shader=s", script);
}

#[test]
#[ignore = "needs chromium"]
fn the_search_takes_globs() {
    let scratch = Scratch::new();
    let registry = scratch.registry("run", &[]);
    for name in ["bloom_up.frag", "post/bloom.comp", "no-bloom.frag", "a(1).frag.spv"] {
        compile(&registry, name, "ret\n", &[]);
    }
    let script = r##"
        await press("/");
        for (const [glob, names] of [
            ["bloom*", ["bloom_up.frag", "post/bloom.comp"]],
            ["*.FRAG", ["bloom_up.frag", "no-bloom.frag"]],
            ["bloom-??.* ok", ["bloom_up.frag"]],
            ["post/*", ["post/bloom.comp"]],
            ["a(1)*", ["a(1).frag.spv"]],
            ["[*", []],
        ]) {
            await type(glob);
            same(all("#shaders a").map(({ title }) => title), names);
        }
    "##;
    browse(&scratch, "run", "", script);
}
