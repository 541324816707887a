//! Real logs in which the pass that is printed is not the one that changed the text.

use super::{import, import_any, log_of, shaders, steps, with_llvm_ir};
use crate::support::Scratch;
use shaderdump_store::Status;

const CALLS: &str = "define internal i32 @callee(ptr %p) noinline {\n %v = load i32, ptr %p\n ret i32 %v\n}\n\
    define i32 @caller(ptr %q) {\n %r = call i32 @callee(ptr %q)\n %s = add i32 %r, 0\n ret i32 %s\n}\n";
const UNNAMED: &str = "define i32 @0(i32 %x) {\n ret i32 %x\n}\ndefine i32 @1(i32 %x) {\n %y = add i32 %x, 0\n ret i32 %y\n}\n";
const MLIR: &str = "func.func private @g(%a: i32) -> i32 {\n %x = arith.muli %a, %a : i32\n return %x : i32\n}\n\
    func.func @f() -> i32 {\n %a = arith.constant 3 : i32\n %r = func.call @g(%a) : (i32) -> i32\n return %r : i32\n}\n";
const OPT: &str = "opt-19 -disable-output in";
const MLIR_OPT: &str = "mlir-opt-19 -o out --mlir-disable-threading --mlir-print-ir-after-all in";

/// A folder with `source` as the file `in`, and the log of each command imported under its name.
fn imported(source: &str, commands: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("in", source);
    for (name, command) in commands {
        import(&scratch, name, log_of(&scratch, command)).expect(0, &[]);
    }
    scratch
}

#[track_caller]
fn has_steps(scratch: &Scratch, name: &str, expected: &[&str]) {
    let steps = steps(scratch, name);
    assert!(expected.iter().all(|piece| steps.contains(piece)), "{steps}");
}

#[test]
#[ignore = "needs LLVM 19"]
fn what_a_pass_does_to_the_callers_is_not_put_down_to_their_next_pass() {
    let opt = format!("{OPT} -passes='function(no-op-function),cgscc(no-op-cgscc,argpromotion)'");
    let logs = [
        ("all", &*format!("{opt} -print-after-all")),
        ("changed", &format!("{opt} -print-changed")),
    ];
    let scratch = imported(CALLS, &logs);
    has_steps(&scratch, "all", &["passes-on-callees:1@caller NoOpCGSCCPass:1@caller=done"]);
    has_steps(
        &scratch,
        "changed",
        &["passes-on-callees:1@caller NoOpCGSCCPass:1@caller=unchanged"],
    );
    scratch
        .shaderdump(&["show", "-r", "changed", "in", "NoOpCGSCCPass:1@caller"])
        .expect(2, &["was not dumped"]);
}

#[test]
#[ignore = "needs MLIR 19"]
fn neither_inlining_nor_the_numbers_of_the_generic_form_are_put_down_to_a_pass() {
    let pipeline = "--pass-pipeline='builtin.module(func.func(cse),symbol-dce,func.func(cse))'";
    let inline = format!("{MLIR_OPT} --inline");
    let scope = format!("{inline} --mlir-print-ir-module-scope");
    let changes = format!("{inline} --mlir-print-ir-after-change --mlir-print-ir-before=inline");
    let generic = format!("{MLIR_OPT} {pipeline} --mlir-print-op-generic");
    let scratch = imported(
        MLIR,
        &[("inline", &inline), ("scope", &scope), ("changes", &changes), ("generic", &generic)],
    );
    has_steps(&scratch, "inline", &["enclosing-pass:1@f canonicalize:2@f=done"]);
    has_steps(&scratch, "scope", &["enclosing-pass:1 canonicalize:3=done"]);
    has_steps(&scratch, "changes", &["enclosing-pass:1@f"]);
    has_steps(&scratch, "generic", &["cse:2@f=unchanged", "cse:2@g=unchanged"]);
    assert!(!steps(&scratch, "generic").contains("=changed"));
}

#[test]
#[ignore = "needs LLVM 19"]
fn slot_indexes_are_no_change_and_functions_with_no_name_are_not_taken_for_one() {
    let llc = "llc-19 -mtriple=x86_64 -print-after-all -o out in";
    let scratch = imported(CALLS, &[("llc", llc)]);
    has_steps(
        &scratch,
        "llc",
        &["slotindexes:1@caller=unchanged", "greedy:1@caller=", "isel:1@caller=done"],
    );
    let opt = format!("{OPT} -passes=dce,instsimplify");
    let (all, changed) = (format!("{opt} -print-after-all"), format!("{opt} -print-changed"));
    let scratch = imported(UNNAMED, &[("llc", llc), ("all", &all), ("changed", &changed)]);
    has_steps(&scratch, "llc", &["x86-isel:2@unnamed-functions=done"]);
    let parts = shaders(&scratch, "changed").remove(0).parts;
    assert_eq!(Vec::from_iter(parts.iter().map(|part| &*part.name)), ["0", "1"]);
}

#[test]
#[ignore = "needs LLVM 19"]
fn other_ways_to_print_give_no_false_verdict() {
    let log = |passes: &str, option: &str| format!("{OPT} -passes={passes} {option}");
    let scratch = imported(
        CALLS,
        &[
            ("dce", &log("dce", "-print-before-all")),
            ("simplify", &log("instsimplify", "-print-before-all")),
            ("functions", &log("instsimplify", "-print-after-all")),
            ("modules", &log("instsimplify", "-print-after-all -print-module-scope")),
        ],
    );
    has_steps(&scratch, "dce", &["before-DCEPass@caller DCEPass:1@caller=done"]);
    scratch.typed("diff dce simplify").expect(2, &["Cannot tell"]);
    scratch.typed("diff functions modules").expect(2, &["only one has: the whole module after"]);
    import(&scratch, "diffs", log_of(&scratch, &log("instsimplify", "-print-changed=diff")))
        .expect(2, &["use a plain -print-changed"]);

    // By itself, `caller` lacks the declaration of `callee`.
    let check =
        |run: &str| scratch.typed(&format!("check {run} -- opt-19 -passes=verify -disable-output"));
    check("functions").expect(2, &["no pass printed the whole module"]);
    check("modules").expect(0, &["accepts them all"]);
    scratch.typed("stats functions").expect(0, &["a log holds no times"]);
}

#[test]
#[ignore = "needs LLVM 19"]
fn a_loop_that_is_cut_short_differs_in_nothing() {
    let source = "define i32 @f(i32 %n, i32 %k) {\nentry:\n br label %head\nhead:\n %i = phi i32 [0, %entry], [%j, %head]\n \
        %step = mul i32 %k, 7\n %j = add i32 %i, %step\n %c = icmp slt i32 %j, %n\n br i1 %c, label %head, label %end\nend:\n ret i32 %j\n}\n";
    let command = format!("{OPT} -passes='loop-mssa(licm)' -print-after-all");
    let scratch = imported(source, &[("whole", &command)]);
    has_steps(&scratch, "whole", &["LICMPass:1@f=changed"]);
    let log = log_of(&scratch, &command);
    let start = log.find("; Preheader").unwrap();
    for (end, _) in log[..log.len() - 1].match_indices('\n').filter(|(at, _)| *at > start) {
        import(&scratch, "cut", &log[..=end]).expect(0, &["unfinished"]);
        scratch.typed("diff whole cut").expect(2, &["Cannot tell"]);
    }
}

#[test]
#[ignore = "needs LLVM 19"]
fn a_crash_shows_the_function_that_it_was_in_and_a_string_is_no_crash() {
    let good = "@text = constant [19 x i8] c\"Segmentation fault\\00\"\ndefine i32 @good(i32 %x) {\n ret i32 %x\n}\n";
    let llc = [("llc", "llc-19 -mtriple=x86_64 -print-after-all in -o - >&2")];
    assert_eq!(shaders(&imported(good, &llc), "llc")[0].status, Status::Ok);
    let bad = "define i32 @bad() {\n %a = call i32 @llvm.amdgcn.workitem.id.x()\n ret i32 %a\n}\n";
    let scratch = imported(&format!("{good}{bad}"), &llc);
    assert_eq!(shaders(&scratch, "llc")[0].status, Status::Crashed);
    scratch.typed("show -r llc in").expect(0, &["define i32 @bad"]);
}

#[test]
#[ignore = "needs slangc"]
fn the_entry_points_of_slang_pair_by_their_names() {
    let entry = |name: &str| {
        format!("[shader(\"compute\")] [numthreads(1,1,1)] void {name}() {{ b[0] = 1; }}\n")
    };
    let source = format!("RWStructuredBuffer<int> b;\n{}{}", entry("one"), entry("two"));
    let slangc =
        |entries: &str| format!("cp in s.slang && slangc s.slang -target hlsl -dump-ir {entries}");
    let scratch = imported(
        &source,
        &[("both", &slangc("-entry one -entry two")), ("second", &slangc("-entry two"))],
    );
    let mut names = Vec::from_iter(shaders(&scratch, "both").into_iter().map(|it| it.name));
    names.sort();
    assert_eq!(names, ["both", "one", "two"]);
    scratch.typed("diff both second").expect(1, &["1 in one run only"]);
}

#[test]
#[ignore = "needs clang, LLVM and MLIR 19, and slangc"]
fn a_pass_that_is_printed_by_name_gets_no_blame_for_the_others() {
    let scratch = with_llvm_ir();
    scratch.write("in", MLIR);
    let opt = "opt-19 -O2 raw.ll -disable-output";
    for (name, command) in [
        ("one", &*format!("{opt} -print-after=instcombine")),
        ("two", &format!("{opt} -print-after=sroa,instcombine,licm")),
        ("once", &format!("{opt} -print-after=lower-expect,gvn")),
        ("apart", &format!("{opt} -print-before=lower-expect -print-after=gvn")),
        ("module", &format!("{opt} -print-after=gvn -print-module-scope")),
        ("llc", "llc-19 -mtriple=x86_64 raw.ll -o out -print-after=finalize-isel,greedy"),
        (
            "mlir",
            "mlir-opt-19 in -o out --cse --convert-arith-to-llvm --cse --mlir-print-ir-after=cse",
        ),
        ("slang", "slangc $IN/shade.slang -target spirv -o a.spv -dump-ir-after simplifyIR"),
    ] {
        import_any(&scratch, name, log_of(&scratch, command)).expect(0, &["give --all-passes"]);
        let steps = steps(&scratch, name);
        assert!(
            steps.contains("unprinted-passes") && !steps.contains("=changed"),
            "{name}: {steps}"
        );
    }
    let both = format!("{opt} -print-before=instcombine -print-after=instcombine");
    import_any(&scratch, "both", log_of(&scratch, &both)).expect(0, &[]);
    has_steps(&scratch, "both", &["=changed", "=unchanged"]);
    assert!(!steps(&scratch, "both").contains("=done"));
}

/// The outcome of each run of `pass`, as the run `name` has it.
fn outcomes(scratch: &Scratch, name: &str, pass: &str) -> Vec<String> {
    let steps = steps(scratch, name);
    let runs = steps.split(' ').filter(|step| step.starts_with(pass));
    runs.map(|step| step.rsplit('=').next().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs clang and LLVM 19"]
fn a_loop_that_is_printed_before_and_after_a_pass_has_the_outcome_of_print_changed() {
    let scratch = with_llvm_ir();
    let opt = "opt-19 -O2 raw.ll -disable-output";
    let truth = log_of(&scratch, &format!("{opt} -print-changed"));
    import(&scratch, "truth", truth).expect(0, &[]);
    let both = log_of(&scratch, &format!("{opt} -print-before=licm -print-after=licm"));
    import_any(&scratch, "both", both).expect(0, &[]);
    let found = outcomes(&scratch, "both", "LICM");
    let count = |all: &[String]| all.iter().filter(|it| *it == "unchanged").count();
    assert!(found.contains(&"changed".to_owned()) && !found.contains(&"done".to_owned()));
    assert_eq!(count(&found), count(&outcomes(&scratch, "truth", "LICM")));
    import_any(&scratch, "before", log_of(&scratch, &format!("{opt} -print-before=licm")))
        .expect(0, &[]);
}

#[test]
#[ignore = "needs LLVM 19"]
fn passes_on_functions_that_are_filtered_out_are_not_put_down_to_the_printed_ones() {
    let simplify = format!(
        "{OPT} -passes='no-op-module,function(instsimplify),globaldce' -print-module-scope"
    );
    let promote = format!(
        "{OPT} -passes='no-op-module,cgscc(inline,argpromotion)' -filter-print-funcs=caller"
    );
    let scratch = imported(
        CALLS,
        &[
            ("whole", &format!("{simplify} -print-after-all")),
            ("filtered", &format!("{simplify} -print-after-all -filter-print-funcs=callee")),
            ("callers", &format!("{promote} -print-after-all")),
        ],
    );
    has_steps(
        &scratch,
        "whole",
        &[
            "InstSimplifyPass:2=changed",
            "InstSimplifyPass:1@callee=unchanged",
            "GlobalDCEPass:1=unchanged",
        ],
    );
    has_steps(&scratch, "filtered", &["GlobalDCEPass:1=done", "unprinted-passes:1@caller"]);
    has_steps(&scratch, "callers", &["passes-on-callees:1@caller InlinerPass:1@caller=done"]);
}

#[test]
#[ignore = "needs MLIR 19"]
fn an_error_is_not_put_down_to_the_last_pass_that_was_printed_by_name() {
    let scratch = Scratch::new();
    scratch.write("in", "func.func @f() {\n %t = \"own.op\"() : () -> tensor<4xf32>\n return\n}\n");
    let command = "mlir-opt-19 in --allow-unregistered-dialect --cse --one-shot-bufferize --mlir-print-ir-before=cse";
    import_any(&scratch, "a", log_of(&scratch, command)).expect(0, &["1 failed"]);
    scratch.typed("list a").expect(0, &["cse-or-later"]);
}

#[test]
#[ignore = "needs LLVM 19"]
fn what_llvm_does_without_printing_it_is_not_put_down_to_the_next_pass() {
    let passes = "-passes='no-op-module,cgscc(inline),globaldce,no-op-module' -print-module-scope";
    let scratch = imported(
        &CALLS.replace("noinline ", ""),
        &[("erased", &format!("{OPT} {passes} -print-after-all"))],
    );
    has_steps(&scratch, "erased", &["passes-on-callees:1 GlobalDCEPass:1=done"]);

    let stores = "store volatile i32 1, ptr %p\nstore volatile i32 2, ptr %p\n".repeat(4);
    let twins = ["a", "b"].map(|name| {
        format!("define void @{name}(ptr %p) minsize nounwind {{\n{stores}ret void\n}}\n")
    });
    let scratch = imported(
        &twins.concat(),
        &[("outlined", "llc-19 -mtriple=aarch64 in -o out -print-after-all")],
    );
    scratch.typed("grep -r outlined 'TCRETURN.*OUTLINED'").expect(0, &["passes-on-module"]);
}

#[test]
#[ignore = "needs clang, LLVM and MLIR 19"]
fn two_logs_of_one_compile_never_differ_however_they_are_printed() {
    let scratch = with_llvm_ir();
    scratch.write("in", MLIR);
    let llvm = ["-print-after-all", "-print-after-all -print-before-all", "-print-changed"];
    let more =
        ["-print-before-all", "-print-changed=quiet", "-print-after-all -print-module-scope"];
    let mlir = ["", "ir-before-all", "ir-after-change", "op-generic", "debuginfo"];
    let mlir =
        mlir.map(|it| if it.is_empty() { String::new() } else { format!("--mlir-print-{it}") });
    for (command, ways) in [
        ("opt-19 -O2 raw.ll -disable-output", [&llvm[..], &more].concat()),
        ("llc-19 -mtriple=amdgcn -mcpu=gfx1100 gpu.ll -o out", llvm.to_vec()),
        (
            &format!("{MLIR_OPT} --cse --inline --symbol-dce"),
            mlir.iter().map(String::as_str).collect(),
        ),
    ] {
        for (run, way) in ways.iter().enumerate() {
            scratch.write("one.log", log_of(&scratch, &format!("{command} {way}")));
            scratch.typed(&format!("import one.log --all-passes --dir run{run}")).expect(0, &[]);
            for (earlier, its_way) in ways[..run].iter().enumerate() {
                let ran = scratch.typed(&format!("diff run{earlier} run{run}"));
                assert!(ran.stdout.contains(" 0 different"), "{its_way} | {way}: {ran:?}");
            }
        }
    }
    let llc = "llc-19 -mtriple=x86_64 raw.ll -o out -print-changed";
    let opt = "opt-19 -O2 raw.ll -disable-output";
    let scope = format!(
        "{MLIR_OPT} --mlir-print-ir-module-scope --pass-pipeline='builtin.module(func.func(cse),inline)'"
    );
    for [a, b] in [
        [format!("{opt} -print-after-all"), format!("{opt} -print-after=instcombine")],
        [format!("{opt} -print-after=sroa,gvn"), format!("{opt} -print-after=gvn")],
        [format!("{opt} -print-after=sroa"), format!("{opt} -print-after=gvn")],
        [format!("{opt} -print-after=sroa,gvn"), format!("{opt} -print-after=sroa,licm,dse")],
        [format!("{llc} -filter-print-funcs=scale"), llc.to_owned()],
        [format!("{scope} --mlir-print-ir-after-change"), scope.clone()],
    ] {
        for (run, command) in [("a", &a), ("b", &b)] {
            scratch.write("one.log", log_of(&scratch, command));
            scratch.typed(&format!("import one.log --dir {run}")).expect(0, &[]);
        }
        let ran = scratch.typed("diff a b");
        assert!(ran.stdout.contains(" 0 different"), "{a} | {b}: {ran:?}");
    }
    has_steps(
        &imported(CALLS, &[("llc", &llc.replace("raw.ll", "in"))]),
        "llc",
        &["unprinted-passes:1@caller x86-isel"],
    );
    let both = log_of(&scratch, &format!("{MLIR_OPT} --inline --mlir-print-ir-before-all"));
    import(&scratch, "both", both).expect(0, &[]);
    assert_eq!(outcomes(&scratch, "both", "inline:"), ["done"]);
}

#[test]
#[ignore = "needs LLVM 19"]
fn a_change_to_metadata_alone_is_not_denied_nor_put_down_to_the_next_module_pass() {
    let source = "define void @f(i1 %c) {\n br i1 %c, label %a, label %a, !prof !0\na:\n ret void\n}\n\
        !0 = !{!\"branch_weights\", i32 1, i32 9}\n";
    let command = format!("{OPT} -passes='no-op-module,function(dce),globaldce' -print-after-all");
    let scratch = imported(source, &[("same", &command)]);
    has_steps(&scratch, "same", &["GlobalDCEPass:1=unchanged"]);
    scratch
        .typed("log -r same in --short")
        .expect(0, &["1 believed unchanged: DCEPass:1", "metadata are not printed"]);
    let open_end = command.replace(",globaldce", "");
    let changes = open_end
        .replace("-print-after-all", "-print-changed -print-module-scope")
        .replace("(dce)", "(simplifycfg,dce)");
    let llc = |option: &str| format!("llc-19 -mtriple=x86_64 in -o out {option}");
    for (command, code) in [
        (command.clone(), 0),
        (open_end, 2),
        (changes, 0),
        (llc("-print-after-all"), 0),
        (llc("-print-changed"), 2),
    ] {
        for run in ["a", "b"] {
            import(&scratch, run, log_of(&scratch, &command)).expect(0, &[]);
        }
        let said = scratch.typed("diff a b").expect(code, &[]).stdout;
        assert_eq!(said.contains("attribute groups, metadata and data"), code == 2);
    }
    // No pass of LLVM's own does only this.
    let log = log_of(&scratch, &command);
    let (start, end) = log.rsplit_once("i32 9").unwrap();
    import(&scratch, "edited", format!("{start}i32 8{end}")).expect(0, &[]);
    has_steps(&scratch, "edited", &["passes-on-functions:1 GlobalDCEPass:1=done"]);
}

#[test]
#[ignore = "needs MLIR 19"]
fn no_option_of_mlirs_printer_makes_a_difference_and_an_operand_does() {
    let scratch = Scratch::new();
    let constant = "func.func @table() -> tensor<4xi8> {\n%t = arith.constant dense<[1, 2, 3, 4]> : tensor<4xi8>\nreturn %t : tensor<4xi8>\n}\n";
    let source = [include_str!("inputs/loops.mlir"), constant].concat();
    let imported = |run: &str, source: &str, option: &str| {
        scratch.write("in", source);
        scratch.write(
            "one.log",
            log_of(&scratch, &format!("{MLIR_OPT} --symbol-dce --convert-scf-to-cf {option}")),
        );
        scratch.typed(&format!("import one.log --all-passes --dir {run}")).expect(0, &[]);
    };
    imported("plain", &source, "");
    for option in [
        "print-unique-ssa-ids",
        "print-value-users",
        "print-local-scope",
        "print-skip-regions",
        "print-debuginfo --mlir-pretty-debuginfo",
        "elide-elementsattrs-if-larger=2",
        "print-elementsattrs-with-hex-if-larger=2",
    ] {
        imported("other", &source, &format!("--mlir-{option}"));
        let ran = scratch.typed("diff plain other");
        assert!(ran.stdout.contains("not printed alike"), "{option}: {ran:?}");
    }
    for (old, new) in [("%so_far, %x", "%x, %so_far"), ("d0 * 3", "d0 * 4"), ("3, 4]", "3, 5]")] {
        imported("edited", &source.replace(old, new), "");
        scratch.typed("diff plain edited").expect(1, &["1 different"]);
    }
}
