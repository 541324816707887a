//! What the report makes of SPIR-V: matched ids, graphs, definitions and source lines.

use super::*;
use crate::shared;
use crate::spirv::peers::optimised;
use crate::spirv::support::{SAMPLES, modules, tool};
use regex::Regex;
use shaderdump::{Registry, opt_pass};
use shaderdump_format::spirv::words;
use shaderdump_store::Listing;
use std::collections::BTreeSet;

/// Compiles GLSL, after which each of `passes` is one of spirv-opt's.
fn optimise(scratch: &Scratch, registry: &Registry, source: &str, flags: &str, passes: &[&str]) {
    scratch.write("s.frag", source);
    let [glsl, path] = ["s.frag", "s.spv"].map(|name| scratch.path(name));
    tool(&format!("glslang {flags} -o"), &[&path, &glsl]).unwrap();
    let mut module = words(&std::fs::read(&path).unwrap());
    let sh = shader!(in registry, "s", spirv(&module));
    let pipeline = sh.passes(Printer::spirv(Vec::<u32>::clone));
    for name in passes {
        opt_pass!(pipeline, name, ir = &mut module, {
            let bytes = optimised(scratch, &format!("--{name}"), &path).unwrap();
            std::fs::write(&path, &bytes).unwrap();
            std::mem::replace(ir, words(&bytes)) != *ir
        });
    }
    sh.finish();
}

pub fn optimised_run(body: &str, flags: &str, passes: &[&str]) -> Scratch {
    run_with_functions("", body, flags, passes)
}

fn run_with_functions(functions: &str, body: &str, flags: &str, passes: &[&str]) -> Scratch {
    let scratch = Scratch::new();
    let head =
        "#version 450\nlayout(location = 0) in float x;\nlayout(location = 0) out float y;\n";
    let source = format!("{head}{functions}void main() {{\n{body}}}\n");
    optimise(&scratch, &scratch.registry("run", &[]), &source, flags, passes);
    scratch
}

pub const BRANCHY: &str = "float sum = 0.0;
for (int i = 0; i < 8; i++) {
    if (x > 2.0) { sum += x; } else { sum -= 1.0; }
}
y = sum;
if (false) { y = 7.0; }
";
pub const PASSES: &[&str] = &["ssa-rewrite", "compact-ids", "eliminate-dead-branches"];

#[test]
#[ignore = "needs spirv-cfg and the shared data"]
fn the_edges_of_every_sample_are_those_of_spirv_cfg() {
    if shared::lacks(&[SAMPLES]) {
        return;
    }
    let scratch = Scratch::new();
    let (registry, paths) = (scratch.registry("run", &[]), modules(SAMPLES));
    for path in &paths {
        let module = words(&std::fs::read(path).unwrap());
        shader!(in &registry, path.to_str().unwrap(), spirv(&module)).finish();
    }
    report(&scratch, &["run"]).expect(0, &[]);
    let (data, mut edges) = (data(&scratch), 0);
    let arrow = Regex::new(r"(?m)^(\d+) -> (\d+)(?: \[style=(\w+)\])?").unwrap();
    for row in data["shaders"].as_array().unwrap() {
        let path = PathBuf::from(row["name"].as_str().unwrap());
        let dot = String::from_utf8(tool("spirv-cfg", &[&path]).unwrap()).unwrap();
        let style =
            |found: &regex::Captures<'_>| found.get(3).map_or("", |it| it.as_str()).to_owned();
        let theirs =
            arrow.captures_iter(&dot).map(|it| format!("%{} %{} {}", &it[1], &it[2], style(&it)));

        let lines = Vec::from_iter(row["detail"]["texts"][0]["lines"].as_str().unwrap().lines());
        let mut ours = BTreeSet::new();
        for function in row["detail"]["anatomies"]["0"]["functions"].as_array().unwrap() {
            let blocks = function["blocks"].as_array().unwrap();
            let at = |index: &Value| index.as_u64().unwrap() as usize;
            let label =
                |block: &Value| lines[at(&block["lines"][0])].split_whitespace().next().unwrap();
            for block in blocks {
                let branches = block["edges"].as_array().unwrap().iter().map(|edge| (&edge[0], ""));
                let hints = [(&block["merge"], "dashed"), (&block["continue_target"], "dotted")];
                for (target, style) in branches.chain(hints).filter(|(to, _)| !to.is_null()) {
                    ours.insert(format!("{} {} {style}", label(block), label(&blocks[at(target)])));
                }
            }
        }
        assert_eq!(ours, theirs.collect(), "{path:?}");
        edges += ours.len();
    }
    assert_eq!(names(&data).len(), paths.len());
    assert!(edges > 1000, "{edges}");
}

#[test]
#[ignore = "needs chromium, glslang and spirv-opt"]
fn a_pass_that_only_renumbers_says_so_until_the_switch_is_off() {
    let script = r##"
        holds("#steps [aria-current=true]", "only ids changed");
        holds("#step-note", "Only ids changed");
        same(all(".line.added, .line.removed"), []);
        await press("m");
        check(all(".line.added").length > 5 && !one("#steps").textContent.includes("only ids"), "still matched");
        await click("#match-ids");
        await press("k");
        same(texts(".line.added").filter((line) => !line.includes("OpPhi")).length < 8, true);
    "##;
    browse(&optimised_run(BRANCHY, "-V", PASSES), "run", "#shader=s&pass=compact-ids:1", script);
}

#[test]
fn ids_of_a_text_ir_are_matched_and_its_indentation_stays() {
    let scratch = Scratch::new();
    let source = "f {\n  r1 = load\n  r2 = neg r1\n  ret r2\n}\n";
    let pipeline =
        [("rename", "r1", "r7"), ("swap", "r2 = neg r7\n  ret r2", "r3 = abs r7\n  ret r3")];
    compile(&scratch.registry("run", &[]), "s", source, &pipeline);
    let matched = |arguments: &[&str]| {
        report(&scratch, arguments).expect(0, &[]);
        let detail = data(&scratch)["shaders"][0]["detail"].take();
        let steps = detail["sides"][0]["steps"].as_array().unwrap();
        let step = steps.iter().find(|step| step["title"] == "rename:1").unwrap();
        let Value::Object(matched) = &step["change"]["matched"] else { return None };
        let is_as_before =
            matched["text"] == steps[step["since"].as_u64().unwrap() as usize]["text"];
        Some((detail["diffs"][matched["diff"].as_u64().unwrap() as usize].clone(), is_as_before))
    };
    assert_eq!(matched(&["run"]), None);
    assert_eq!(matched(&["run", "--ids", r"r\d+"]), Some((json!([]), true)));
    report(&scratch, &["run", "--ids", "("]).expect(2, &["--ids"]);
}

#[test]
#[ignore = "needs chromium, glslang and spirv-tools"]
fn the_graph_draws_true_edges_and_marks_changes_and_stays_put() {
    let scratch = optimised_run(BRANCHY, "-V", &PASSES[..1]);
    let dot = String::from_utf8(tool("spirv-cfg", &[&scratch.path("s.spv")]).unwrap()).unwrap();
    let arrow = Regex::new(r"(?m)^(\d+) -> (\d+);").unwrap();
    let edges =
        BTreeSet::from_iter(arrow.captures_iter(&dot).map(|it| format!("%{} %{}", &it[1], &it[2])));
    let script = r##"
        await press("g");
        same(all(".edge").map(({ dataset }) => `${dataset.from} ${dataset.to}`).sort(), edges);
        same(all(".edge.back").length, 1);
        const places = () => all(".block").map((block) => [block.getBoundingClientRect().x, block.getBoundingClientRect().y]);
        const at = (words) => all(".block").find((block) => block.textContent.includes(words));
        const [first, lowestOfLoop] = [places(), one(".edge.back").getBoundingClientRect().bottom];
        same(first.filter(([, y]) => y > lowestOfLoop).length, 3);
        check(at("Loop").matches(".changed") && !at("Return").matches(".changed"), "the wrong blocks are marked");
        await press("j");
        same([places(), all(".block.changed, .block.added, .block.removed")], [first, []]);
        await press("j");
        same([places(), all(".block.removed").length], [first, 1]);
        await press("n");
        await press("n");
        check(inSight(".block.removed[aria-current=true]"), "the block that went is not chosen");
        check(all(".line.removed").some((line) => line.textContent.includes("OpLabel") && inSight(line)), "nor are its lines shown");
        await click(at("Return"));
        holds(".line.found", `${at("Return").querySelector("b").textContent} = OpLabel`);
        await press("d");
        check(focused().matches(".code"), "the focus went with the graph");
        await press("o");
        same(focused().id, "overview");
    "##;
    let script = format!("const edges = {}; {script}", json!(edges));
    browse(&optimised_run(BRANCHY, "-V", PASSES), "run", "#shader=s&pass=ssa-rewrite:1", &script);
}

#[test]
#[ignore = "needs chromium, glslang and spirv-opt"]
fn a_graph_of_a_thousand_blocks_has_no_overlap_and_leads_to_its_change() {
    let choice = |n| format!("if (x > {n}.0) {{ if (y < 1.0) y += x; }} else {{ y *= x; }}\n");
    let body: String = (0..200).map(choice).collect();
    let scratch = optimised_run(&format!("{body}if (false) {{ y = 7.0; }}\n"), "-V", &PASSES[2..]);
    let script = r##"
        const cells = new Set(all(".block").map((block) => `${block.offsetLeft} ${block.offsetTop}`));
        same([all(".block").length, cells.size], [1003, 1003]);
        check(inSight(".block.changed"), "it does not open at the change");
        await wheel("#canvas", -1e6);
        await press("n");
        check(inSight(".block.changed[aria-current=true]"), "the next change is out of sight");
        await press("0");
        check(one("#canvas").scrollHeight <= one("#canvas").clientHeight + 1, "it does not fit");
        await press("0");
        check(inSight(".block.changed[aria-current=true]"), "the place is lost");
    "##;
    browse(&scratch, "run", "#shader=s&view=graph", script);
}

#[test]
#[ignore = "needs chromium"]
fn a_click_on_an_id_goes_to_its_definition_and_marks_its_uses() {
    let scratch = Scratch::new();
    let source =
        format!("%1 = load\n%10 = load\n{}%2 = add %1 %1\nold %1 %10\nsay \"%1\"\n", filler(200));
    compile(&scratch.registry("run", &[]), "s", &source, &[("fold", "old", "new")]);
    let script = r##"
        await click(".line.added .t-id");
        same([texts(".line.found"), inSight(".found .definition")], [["%1 = load"], true]);
        holds("#id-bar", "%1 is defined on line 1, and used on 2 lines");
        await click("#next-use");
        same(texts(".line.found"), ["%2 = add %1 %1"]);
        same(texts(".use"), Array(6).fill("%1"));
        await press("b");
        same([texts(".line.found"), inSight(".line.found")], [["new %1 %10"], true]);
        await press("Escape");
        same(all(".use, #id-bar"), []);
    "##;
    browse(&scratch, "run", "#shader=s&pass=fold:1", script);
}

#[test]
#[ignore = "needs glslang and spirv-opt"]
fn source_lines_are_those_that_locate_finds() {
    let renumbered = "y = x;\n#line 500\ny *= 2.0;\n#line 5\ny += 3.0;\n";
    for (body, flags) in [(BRANCHY, "-V -g"), (BRANCHY, "-V -gVS"), (renumbered, "-V -g")] {
        let scratch = optimised_run(body, flags, &[]);
        report(&scratch, &["run"]).expect(0, &[]);
        let detail = data(&scratch)["shaders"][0]["detail"].take();
        let listing = Listing::of("s.spv", &std::fs::read(scratch.path("s.spv")).unwrap());
        let origins = detail["anatomies"]["0"]["origins"].as_array().unwrap();
        let stores = listing.text.lines().enumerate().filter(|(_, line)| line.contains("OpStore"));
        let stores = Vec::from_iter(stores.map(|(at, _)| at));
        assert!(stores.len() >= 3);
        for at in stores {
            let origin =
                origins.iter().rfind(|origin| origin[0].as_u64().unwrap() <= at as u64).unwrap();
            let ours = &detail["source_lines"][origin[1].as_u64().unwrap() as usize];
            let offset = listing.offsets[at].to_string();
            let trail =
                scratch.shaderdump(&["locate", "s.spv", "--offset", &offset, "--json"]).json();
            let step = &trail["steps"][0];
            let text = json!(step["text"].as_str().map(str::trim));
            assert_eq!((&ours["line"], &ours["text"]), (&step["line"], &text), "{flags}");
        }
    }
}

#[test]
#[ignore = "needs chromium, glslang and spirv-opt"]
fn a_line_shows_its_source_and_find_tells_where_text_appears_and_disappears() {
    let script = r##"
        await press("f");
        await type("opphi");
        same(texts("#sightings a"), ["appears in ssa-rewrite:1"]);
        await type("OpBranchConditional");
        same(texts("#sightings a"), ["is in input", "3 → 2 in eliminate-dead-branches:1"]);
        await type("OpConstantFalse");
        same(texts("#sightings a"), ["is in input", "disappears in eliminate-dead-const:1"]);
        await click("#sightings .bad");
        holds("#step-title", "eliminate-dead-const:1");
        await press("f");
        await type("OpFSub");
        await click(".line.found");
        holds("#source-bar", "s.frag:7if (x > 2.0) { sum += x; } else { sum -= 1.0; }");
        check(all("[data-remark]").some(({ dataset }) => dataset.remark.startsWith("s.frag:7  if (x")), "no remark");
    "##;
    let passes = [PASSES, &["eliminate-dead-const"]].concat();
    browse(&optimised_run(BRANCHY, "-V -g", &passes), "run", "#shader=s", script);
}

/// `eliminate-dead-branches` changes `main` and `last`, and leaves `calm` alone.
fn three_functions() -> Scratch {
    let functions = "void calm() { if (x > 1.0) y = 2.0; }
        void last() { if (false) { y = sin(x); } y += 1.0; }\n";
    let body = "calm(); last(); if (false) { y = 7.0; }\n";
    run_with_functions(functions, body, "-V", &["compact-ids", "eliminate-dead-branches"])
}

const SHOWN_FUNCTION: &str = r##"const shown = () => one("#function").value.split(" ")[0];"##;
const AT_THE_GRAPH: &str = "#shader=s&pass=eliminate-dead-branches:1&view=graph";

#[test]
#[ignore = "needs chromium, glslang and spirv-opt"]
fn the_next_change_in_the_graph_may_be_in_another_function() {
    let script = r##"
        const visited = [];
        for (const key of "nnnnnnnpppppp") {
            await press(key);
            check(inSight(".block[aria-current=true]:is(.changed, .removed)"), "no change is chosen");
            if (visited.at(-1) !== shown()) visited.push(shown());
        }
        same(visited, ["main", "last", "main"]);
    "##;
    browse(&three_functions(), "run", AT_THE_GRAPH, &format!("{SHOWN_FUNCTION}{script}"));
}

#[test]
#[ignore = "needs chromium, glslang and spirv-opt"]
fn find_in_the_graph_has_the_removed_lines_and_goes_to_their_block() {
    let script = r##"
        await press("f");
        await type(" Sin ");
        same([texts("#found"), shown()], [["1 of 1"], "last"]);
        check(inSight(".line.removed.found .hit"), "the line is out of sight");
        check(inSight(".block.removed[aria-current=true]"), "its block is not chosen");
        await press("Escape");
        await press("k");
        await click("#sightings .bad");
        same([shown(), inSight(".line.removed.found .hit")], ["last", true]);
    "##;
    browse(&three_functions(), "run", AT_THE_GRAPH, &format!("{SHOWN_FUNCTION}{script}"));
}

#[test]
#[ignore = "needs chromium, glslang and spirv-opt"]
fn a_copied_link_has_the_function_and_the_switches() {
    let link = format!("{AT_THE_GRAPH}&match=off&function=calm");
    let make_link = r##"
        await press("m");
        await click("#zoom-out");
        await press("Tab", "shift");
        await press("ArrowDown");
        same([shown(), location.hash], ["calm", link]);
        await press("k");
        await press("j");
        same([shown(), location.hash], ["calm", link]);
    "##;
    let scratch = three_functions();
    browse(
        &scratch,
        "run",
        AT_THE_GRAPH,
        &format!("const link = '{link}';{SHOWN_FUNCTION}{make_link}"),
    );
    let open_link = r##"same([shown(), one("#match-ids").ariaPressed], ["calm", "false"]);"##;
    browse(&scratch, "run", &link, &format!("{SHOWN_FUNCTION}{open_link}"));
}

#[test]
#[ignore = "needs chromium, glslang and spirv-opt"]
fn no_label_of_an_edge_covers_another() {
    let body = "for (int i = 0; i < 8; i++) {
            if (x > 2.0) break;
            if (x > 1.0) { if (y > 1.0) continue; y += x; } else { y -= 1.0; }
            switch (i) { case 1: continue; case 2: y *= 2.0; break; default: y *= 3.0; }
            if (false) { y = 7.0; }
        }
        do { y += 1.0; } while (y < x);\n";
    let passes = ["ssa-rewrite", "eliminate-dead-branches", "merge-blocks"];
    let script = r##"
        for (const pass of ["ssa-rewrite", "eliminate-dead-branches", "merge-blocks"]) {
            await visit(`#shader=s&pass=${pass}:1&view=graph`);
            const labels = all(".edge text").map((label) => [label.textContent, label.getBoundingClientRect()]);
            check(labels.length > 10, "too few labels");
            for (const [index, [text, a]] of labels.entries()) {
                const covers = ([, b]) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
                same(labels.slice(0, index).filter(covers).map(([other]) => `${text} covers ${other}`), []);
            }
        }
    "##;
    browse(&optimised_run(body, "-V", &passes), "run", "", script);
}
