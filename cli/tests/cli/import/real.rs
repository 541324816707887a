//! What real compilers print. Each test cuts the log up in its own simple way, and compares.

use super::{NIR_LOG, import, log_of, shaders, steps, text_after, with_llvm_ir};
use crate::shared;
use crate::support::Scratch;
use regex::Regex;
use shaderdump_format::index::Outcome;
use shaderdump_store::text_ir::TextIr;
use shaderdump_store::{Shader, Status, Step, StepKind};
use std::collections::{BTreeMap, BTreeSet};

const LLC: &str = "llc-19 -mcpu=gfx1100 gpu.ll";
const MLIR_OPT: &str = "mlir-opt-19 $IN/loops.mlir -o /dev/null --mlir-print-ir-after-all --pass-pipeline='builtin.module(\
    func.func(cse),symbol-dce,func.func(cse,canonicalize),lower-affine,convert-scf-to-cf,func.func(cse),convert-func-to-llvm)'";

/// For the line of each match of `heading`, the text up to the next one, with no blank lines around it.
fn sections(log: &str, heading: &str) -> BTreeMap<usize, String> {
    let headings = Vec::from_iter(Regex::new(&format!("(?m){heading}")).unwrap().find_iter(log));
    let (mut sections, mut line, mut counted) = (BTreeMap::new(), 1, 0);
    for (at, found) in headings.iter().enumerate() {
        line += log[counted..found.start()].matches('\n').count();
        counted = found.start();
        let end = headings.get(at + 1).map_or(log.len(), |next| next.start());
        sections.insert(line, log[found.end()..end].trim_matches('\n').to_owned());
    }
    sections
}

fn line_of(step: &Step) -> usize {
    step.location.as_ref().unwrap().rsplit(':').next().unwrap().parse().unwrap()
}

/// The pass of each heading, by its line. A pass of the module comes after its steps in the functions.
fn passes_by_line(shaders: &[Shader]) -> BTreeMap<usize, (&Shader, &Step)> {
    let mut all =
        Vec::from_iter(shaders.iter().flat_map(|it| it.passes().map(move |pass| (it, pass))));
    all.sort_by_key(|(_, pass)| pass.position);
    all.into_iter().map(|(shader, pass)| (line_of(pass), (shader, pass))).collect()
}

/// Imports `log`, and checks that the text of each pass is that of its section, of which there are `least` or more.
#[track_caller]
fn has_each_text(
    scratch: &Scratch,
    log: &str,
    mut expected: BTreeMap<usize, String>,
    least: usize,
) {
    import(scratch, "run", log).expect(0, &[]);
    let shaders = shaders(scratch, "run");
    let passes = passes_by_line(&shaders);
    expected.retain(|_, text| !text.is_empty());
    assert!(expected.len() >= least, "{} sections", expected.len());
    for (line, text) in expected {
        let (shader, pass) = passes.get(&line).unwrap_or_else(|| panic!("no pass at line {line}"));
        assert_eq!(text_after(shader, pass), text + "\n", "{} at line {line}", pass.title());
    }
    for shader in &shaders {
        assert_eq!(shader.status, Status::Ok);
        assert!(
            shader.steps.iter().all(|step| step.kind != StepKind::Message),
            "IR was taken for a message"
        );
    }
}

const LLVM_HEADING: &str = r"^[;#]? ?\*\*\* IR .*? \*\*\*:?(?:\nPrinting <null> Function)?";

#[test]
#[ignore = "needs clang and LLVM 19"]
fn each_pass_of_opt_and_llc_has_the_text_of_the_log() {
    let scratch = with_llvm_ir();
    for (command, least) in [("opt-19 -O2 raw.ll -o /dev/null", 250), (LLC, 250)] {
        for (option, least) in [("-print-after-all", least), ("-print-changed", 50)] {
            let log = log_of(&scratch, &format!("{command} {option}"));
            let mut expected = sections(&log, LLVM_HEADING);
            if log.starts_with("*** IR Dump At Start") {
                expected.remove(&1);
            }
            has_each_text(&scratch, &log, expected, least);
        }
    }
    let parts = shaders(&scratch, "run").remove(0).parts;
    assert_eq!(Vec::from_iter(parts.iter().map(|part| &*part.name)), ["fill", "pick"]);
}

#[test]
#[ignore = "needs clang and LLVM 19"]
fn no_pass_is_called_changed_or_unchanged_against_the_word_of_print_changed() {
    let scratch = with_llvm_ir();
    let [all, changed] = ["-print-after-all", "-print-changed"]
        .map(|option| log_of(&scratch, &format!("opt-19 -O2 raw.ll -o /dev/null {option}")));
    let truths = changed.lines().filter(|line| line.starts_with("*** IR Dump After"));
    let truths = Vec::from_iter(truths.map(|line| !line.contains("omitted because no change")));
    import(&scratch, "run", &all).expect(0, &[]);
    let shaders = shaders(&scratch, "run");
    let (passes, mut undecided) = (passes_by_line(&shaders), 0);
    assert_eq!(passes.len(), truths.len());
    for ((_, pass), has_changed) in passes.values().zip(&truths) {
        match pass.outcome.unwrap() {
            Outcome::Done => undecided += 1,
            outcome => assert_eq!(outcome == Outcome::Changed, *has_changed, "{}", pass.title()),
        }
    }
    assert!(undecided * 10 < truths.len(), "{undecided} of {}", truths.len());
}

#[test]
#[ignore = "needs clang and LLVM 19"]
fn diff_of_two_llc_logs_names_the_first_pass_that_differs() {
    let scratch = with_llvm_ir();
    let log = |option: &str| log_of(&scratch, &format!("{LLC} -print-after-all {option}"));
    import(&scratch, "a", log("")).expect(0, &[]);
    import(&scratch, "same", log("")).expect(0, &[]);
    scratch.shaderdump(&["diff", "a", "same"]).expect(0, &["1 shader the same"]);
    for (option, first) in [
        ("-enable-misched=0", "at machine-scheduler:1@pick, or just before it\n"),
        ("-disable-machine-cse", "at machine-cse:1@pick, which only run A has"),
        ("-disable-lsr", "at loop-reduce:1@pick, which only run A has"),
    ] {
        import(&scratch, "b", log(option)).expect(0, &[]);
        let ran = scratch.shaderdump(&["diff", "a", "b"]).expect(1, &[first]);
        assert!(!ran.stdout.contains("not compared"), "{}", ran.stdout);
    }
}

#[test]
#[ignore = "needs clang and LLVM 19"]
fn a_real_crash_of_llvm_is_a_crashed_compile() {
    let scratch = with_llvm_ir();
    let opt = "opt-19 -passes='function(sroa,trigger-crash-function)' -print-after-all raw.ll -o /dev/null";
    import(&scratch, "opt", log_of(&scratch, opt)).expect(0, &["1 crashed"]);
    scratch
        .shaderdump(&["log", "-r", "opt", "*"])
        .expect(0, &["crashed in trigger-crash-function:1@pick", "Stack dump:"]);
    scratch.shaderdump(&["show", "-r", "opt", "*"]).expect(0, &["define ", "@pick("]);
    scratch.write(
        "bad.ll",
        "define i32 @f() {\n%a = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()\nret i32 %a\n}\n",
    );
    import(&scratch, "llc", log_of(&scratch, "llc-19 -mtriple=x86_64 -print-after-all bad.ll"))
        .expect(0, &[]);
    scratch
        .shaderdump(&["list", "llc"])
        .expect(0, &["crashed", "Instruction Selection:1@f", "LLVM ERROR: Cannot select"]);
}

/// The edges of each function in `text`, by the labels of their blocks.
fn edges(name: &str, text: &str) -> BTreeMap<String, BTreeSet<[String; 2]>> {
    let functions = TextIr::of(name, text).unwrap().functions(text);
    let of_function = |function: &shaderdump_store::text_ir::Function| {
        let blocks = function.blocks.iter();
        let pairs = blocks.flat_map(|from| {
            from.edges.iter().map(|(to, _)| [from.label, function.blocks[*to].label])
        });
        (function.name.to_owned(), pairs.map(|pair| pair.map(str::to_owned)).collect())
    };
    functions.iter().map(of_function).collect()
}

#[test]
#[ignore = "needs clang and LLVM 19"]
fn the_edges_of_llvm_ir_are_those_of_dot_cfg() {
    let scratch = with_llvm_ir();
    let node = Regex::new(r#"(Node\w+) \[shape.*label="\{%?([^:|}\\]+)"#).unwrap();
    let edge = Regex::new(r"(Node0x\w+)(?::s\d+)? -> (Node0x\w+)").unwrap();
    let mut count = 0;
    for passes in
        ["verify", "sroa,instnamer", "default<O2>", "default<O2>,lower-switch,structurizecfg"]
    {
        let line = format!(
            "opt-19 -passes='{passes}' -S raw.ll -o a.ll && opt-19 -passes=dot-cfg a.ll -o /dev/null"
        );
        log_of(&scratch, &line);
        let found = edges("dump.txt", &scratch.read("a.ll"));
        assert!(found.len() >= 2, "{passes}");
        for (function, found) in found {
            let dot = scratch.read(&format!(".{function}.dot"));
            let mut labels = Vec::from_iter(
                node.captures_iter(&dot).map(|it| (it[1].to_owned(), it[2].to_owned())),
            );
            // The text has no label for an entry block that has only a number.
            if labels[0].1.parse::<u32>().is_ok() {
                labels[0].1.clear();
            }
            let labels = BTreeMap::from_iter(labels);
            let expected =
                edge.captures_iter(&dot).map(|it| [1, 2].map(|group| labels[&it[group]].clone()));
            assert_eq!(found, expected.collect(), "{function} after {passes}");
            count += found.len();
        }
    }
    assert!(count > 100, "{count}");
}

/// Checks each dump's graph against the predecessors that the compiler prints. `list` has a block's label and those.
#[track_caller]
fn agrees_with_predecessors(shaders: &[Shader], extension: &str, list: &str, label: &str) -> usize {
    let (list, label, mut count) = (Regex::new(list).unwrap(), Regex::new(label).unwrap(), 0);
    for (shader, file) in shaders.iter().flat_map(|it| it.files().map(move |file| (it, file))) {
        let text = String::from_utf8(shader.read(file).unwrap()).unwrap();
        if file.extension() != extension {
            continue;
        }
        let mut expected = Vec::new();
        for found in list.captures_iter(&text) {
            expected.extend(
                label
                    .find_iter(&found[2])
                    .map(|from| [from.as_str(), &found[1]].map(str::to_owned)),
            );
        }
        let mut found = Vec::from_iter(edges(&file.path, &text).into_values().flatten());
        for [from, _] in found.iter_mut().filter(|[from, _]| from.is_empty()) {
            *from = "^bb0".to_owned();
        }
        expected.sort();
        found.sort();
        assert_eq!(found, expected, "{}", file.path);
        count += found.len();
    }
    count
}

#[test]
#[ignore = "needs clang and LLVM 19"]
fn the_edges_of_machine_ir_are_those_of_its_predecessors() {
    let scratch = with_llvm_ir();
    import(&scratch, "run", log_of(&scratch, &format!("{LLC} -print-after-all"))).expect(0, &[]);
    let list = r"(?m)^(?:\d+B\t)?(bb\.\d+).*\n\t?; predecessors: (.*)";
    assert!(agrees_with_predecessors(&shaders(&scratch, "run"), "mir", list, r"bb\.\d+") > 500);
}

#[test]
#[ignore = "needs mlir-opt-19"]
fn each_pass_of_mlir_opt_has_the_text_of_the_log_and_its_own_blame() {
    let scratch = Scratch::new();
    let log = log_of(&scratch, &format!("{MLIR_OPT} --mlir-disable-threading"));
    has_each_text(&scratch, &log, sections(&log, "^// -----// .*"), 12);
    let found = steps(&scratch, "run");
    // `symbol-dce` prints `@sum` with an alias, and that is no change.
    for expected in
        ["cse:1@sum=done cse:2@sum=unchanged canonicalize:1@sum=changed", "cse:3@square=unchanged"]
    {
        assert!(found.contains(expected), "{found}");
    }
    let list = r"(\^bb\d+).*// (?:\d+ )?preds?: (.*)";
    assert!(agrees_with_predecessors(&shaders(&scratch, "run"), "mlir", list, r"\^bb\d+") >= 16);
    let failing = "mlir-opt-19 $IN/loops.mlir --transform-interpreter --mlir-print-ir-after-all";
    import(&scratch, "bad", log_of(&scratch, failing)).expect(0, &["1 failed"]);
    scratch
        .shaderdump(&["list", "bad"])
        .expect(0, &["transform-interpreter:1", "could not find a nested named sequence"]);
}

const SLANGC: &str = "slangc $IN/shade.slang -target spirv -O0 -o a.spv";

#[test]
#[ignore = "needs slangc"]
fn each_pass_of_slangc_has_the_text_of_the_log() {
    let scratch = Scratch::new();
    let log = log_of(&scratch, &format!("{SLANGC} -dump-ir"));
    let mut expected = sections(&log, "^###.*");
    expected.remove(&1);
    has_each_text(&scratch, &log, expected, 60);
    let shader = shaders(&scratch, "run").into_iter().find(|it| it.name != "run").unwrap();
    let text = text_after(&shader, shader.passes().next().unwrap());
    let functions = TextIr::of("a.slangir", &text).unwrap().functions(&text);
    let conditions =
        functions.iter().flat_map(|it| &it.blocks).flat_map(|it| &it.edges).map(|(_, it)| *it);
    assert_eq!(conditions.collect::<Vec<_>>().join(","), ",true,false,true,false,,,,,default,1,,");
}

#[test]
#[ignore = "needs slangc and spirv-opt"]
fn each_pass_of_spirv_opt_has_the_text_under_the_next_heading() {
    let scratch = Scratch::new();
    let log = log_of(&scratch, &format!("{SLANGC} -g2 && spirv-opt -O --print-all a.spv -o b.spv"));
    let mut expected = sections(&log, "^; IR (?:before|after) .*");
    expected.remove(&1);
    has_each_text(&scratch, &log, expected, 40);
    let shader = shaders(&scratch, "run").remove(0);
    let names = log.lines().filter_map(|line| line.strip_prefix("; IR before pass "));
    assert!(shader.passes().map(|pass| &*pass.name).eq(names));
}

#[test]
#[ignore = "needs ocloc"]
fn each_pass_of_igc_has_the_text_of_its_file() {
    let scratch = Scratch::new();
    let ocloc = "IGC_DumpToCustomDir=dumps ocloc compile -file $IN/kernels.cl -device skl";
    log_of(&scratch, &format!("IGC_ShaderDumpEnableAll=1 {ocloc}"));
    scratch.shaderdump(&["import", "dumps", "--dir", "run"]).expect(0, &["(igc): 1 shader, "]);
    let shader = shaders(&scratch, "run").remove(0);
    let names = shaderdump_format::files::names(&scratch.path("dumps")).unwrap();
    let of_passes = Vec::from_iter(names.iter().filter(|name| name.contains("_after_")));
    assert!(of_passes.len() > 200 && shader.status == Status::Ok);
    let lines = |text: &str| {
        String::from_iter(text.lines().filter(|it| !it.is_empty()).flat_map(|it| [it, "\n"]))
    };
    for name in of_passes {
        let mut passes =
            Vec::from_iter(shader.passes().filter(|it| it.location.as_deref() == Some(name)));
        passes.sort_by_key(|pass| pass.position);
        // A pass of the call graph prints each function, and not the module.
        let own = passes.iter().position(|pass| pass.part.is_none()).unwrap_or(0);
        let found = String::from_iter(passes[own..].iter().map(|pass| text_after(&shader, pass)));
        let file = scratch.read(&format!("dumps/{name}")).replace("Printing <null> Function", "");
        assert_eq!(lines(&found), lines(file.splitn(4, '\n').nth(3).unwrap()), "{name}");
    }
    assert!(shader.passes().filter(|pass| pass.changed_nothing()).count() > 120);
    scratch.shaderdump(&["show", "-r", "run", "*", "input"]).expect(0, &["OpEntryPoint"]);
    scratch.shaderdump(&["show", "-r", "run", "*"]).expect(0, &["//.kernel raise"]);

    log_of(&scratch, &format!("rm -r dumps; IGC_ShaderDumpEnable=1 {ocloc}"));
    scratch.shaderdump(&["import", "dumps", "--dir", "less"]).expect(0, &[]);
    assert!(steps(&scratch, "less").contains(" optimized:1=changed codegen:1=changed "));
}

#[test]
fn each_pass_of_mesa_has_the_text_of_the_log_and_its_own_successors() {
    if shared::lacks(&["data/logs"]) {
        return;
    }
    let (scratch, log) = (Scratch::new(), std::fs::read_to_string(shared::path(NIR_LOG)).unwrap());
    has_each_text(&scratch, &log, sections(&log, r"^nir_\w+$"), 59);
    let shaders = shaders(&scratch, "run");
    assert_eq!(
        Vec::from_iter(shaders.iter().map(|it| &it.name)),
        ["compute-5a4f3af0", "fragment-6f5451d0"]
    );
    let (block, mut count) = (Regex::new(r"block (b\d+):|succs: (.*)|impl (.*) \{").unwrap(), 0);
    for (shader, file) in shaders.iter().flat_map(|it| it.files().map(move |file| (it, file))) {
        let text = String::from_utf8(shader.read(file).unwrap()).unwrap();
        let (mut expected, mut function, mut from) = (BTreeMap::<_, BTreeSet<_>>::new(), "", "");
        for found in block.captures_iter(&text) {
            let group = |number| found.get(number).map(|it| it.as_str());
            (from, function) = (group(1).unwrap_or(from), group(3).unwrap_or(function));
            let targets = group(2).unwrap_or_default().split_whitespace();
            expected
                .entry(function.to_owned())
                .or_default()
                .extend(targets.map(|to| [from, to].map(str::to_owned)));
        }
        count += expected.values().flatten().count();
        assert_eq!(edges(&file.path, &text), expected, "{}", file.path);
    }
    assert!(count > 600, "{count}");
}
