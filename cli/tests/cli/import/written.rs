//! Logs that are written out here, for what a real compiler does only now and then.

use super::{import, import_any, shaders, steps};
use crate::support::{Ran, Scratch, compile};
use shaderdump_cli::import::{PrintedPasses, import_log};
use shaderdump_store::Status;
use std::process::Stdio;

fn function(name: &str, value: u32) -> String {
    format!("define i32 @{name}() {{\n  ret i32 {value}\n}}\n")
}

/// Each item is `pass f=1` for a pass of one function, or `pass f=1 g=2` for a pass of the module.
fn llvm(prints: &str) -> String {
    let print = |item: &str| {
        let (pass, rest) = item.split_once(' ').unwrap();
        let values = Vec::from_iter(rest.split(' ').map(|it| it.split_once('=').unwrap()));
        let functions = Vec::from_iter(
            values.iter().map(|(name, value)| function(name, value.parse().unwrap())),
        );
        match values[..] {
            [(name, _)] => format!("; *** IR Dump After {pass} on {name} ***\n{}", functions[0]),
            _ => format!(
                "; *** IR Dump After {pass} on [module] ***\n; ModuleID = 'm.ll'\n\n{}",
                functions.join("\n")
            ),
        }
    };
    prints.split(", ").map(print).collect()
}

/// Each item is the name of a pass, or `pass:HASH:VALUE` for one that made progress.
pub fn nir(items: &str) -> String {
    let print = |item: &str| match Vec::from_iter(item.split(':'))[..] {
        [pass, hash, value] => format!(
            "{pass}\nshader: MESA_SHADER_VERTEX\nsource_blake3: {{0x0000000{hash}, 0x00000000}}\ndecl_function main ()\n\n\
             impl main {{\n    block b0:\n    32  %0 = load_const ({value})\n}}\n\n"
        ),
        _ => format!("{item}\n"),
    };
    items.split(' ').map(print).collect()
}

const SPIRV_OPT: &str = "; IR before pass fold\nOpNop\nOpFunctionEnd\n\n; IR before pass dce\nOpKill\nOpFunctionEnd\n\n";

#[test]
fn a_pass_gets_only_the_blame_that_the_log_proves() {
    let scratch = Scratch::new();
    import(
        &scratch,
        "a",
        llvm("first f=1 g=1, cse f=2, ipo f=3 g=1, sroa f=3, sroa g=2, dce f=3 g=2"),
    )
    .expect(0, &[]);
    assert_eq!(
        steps(&scratch, "a"),
        "first:1=done passes-on-functions:1 ipo:1=changed passes-on-functions:2 before-dce dce:1=unchanged \
         first:1@f=done cse:1@f=changed ipo:1@f=changed sroa:1@f=unchanged first:1@g=done sroa:1@g=changed"
    );
    let found = scratch.shaderdump(&["grep", "-r", "a", "ret i32 3"]).expect(0, &["ipo:1@f"]);
    assert_eq!(found.stderr, "");
    scratch
        .shaderdump(&["log", "-r", "a", "m.ll"])
        .expect(0, &["together with what was not dumped: passes-on-functions:1"]);
}

#[test]
fn diff_follows_the_order_of_the_log_and_not_that_of_the_names() {
    let scratch = Scratch::new();
    import(&scratch, "a", llvm("first a=1 z=1, fold z=2, inline a=2, dce a=2 z=2")).expect(0, &[]);
    import(&scratch, "b", llvm("first a=1 z=1, fold z=3, inline a=3, dce a=3 z=3")).expect(0, &[]);
    scratch.shaderdump(&["diff", "a", "b"]).expect(
        1,
        &[
            "first differs at fold:1@z, or just before it\n",
            "also differs at inline:1@a, before-dce",
        ],
    );
}

#[test]
fn what_lies_beyond_the_end_of_a_log_is_no_difference() {
    let scratch = Scratch::new();
    let whole = llvm("fold f=1, dce f=2, fold g=1");
    import_any(&scratch, "whole", &whole).expect(0, &[]);
    for end in ["; *** IR Dump After dce", "  ret i32 2", "2\n}"] {
        import_any(&scratch, "cut", &whole[..whole.find(end).unwrap()]).expect(0, &[]);
        scratch.shaderdump(&["diff", "whole", "cut"]).expect(2, &["Cannot tell"]);
    }
    assert_eq!(shaders(&scratch, "cut")[0].status, Status::Unfinished);
    import(
        &scratch,
        "ended",
        format!("{SPIRV_OPT}; IR after last pass\nOpLine\nOpFunctionEnd\n\n"),
    )
    .expect(0, &[]);
    import(&scratch, "shorter", SPIRV_OPT.replace("before pass dce", "after last pass"))
        .expect(0, &[]);
    scratch
        .shaderdump(&["diff", "ended", "shorter"])
        .expect(1, &["at dce:1, which only run A has"]);
    scratch.shaderdump(&["stats", "whole", "ended", "--gate"]).expect(2, &["cannot tell"]);
}

#[test]
fn a_log_that_is_cut_at_any_byte_never_gives_a_pass_a_wrong_text() {
    let logs = [
        // A module with no attributes may be whole after any of its functions.
        llvm("first f=1 g=1, cse f=2, ipo f=3 g=4").replace("() {", "() #0 {").replace("@g() #0 {\n  ret i32 1\n}\n", "@g() #0 {\n  ret i32 1\n}\n\nattributes #0 = { }\n") + "\nattributes #0 = { }\n",
        nir("a_b a_c:1:5 a_d a_e:1:6"),
        format!("{SPIRV_OPT}; IR after last pass\nOpLine\nOpFunctionEnd\n\n"),
        "### AFTER a:\nlet %1\n###\n### AFTER b:\nlet %2\nlet %3\n###\n".to_owned(),
        "// -----// IR Dump After A (a) //----- //\nmodule {\n  a\n}\n\n// -----// IR Dump After B (b) //----- //\nmodule {\n  b\n}\n".to_owned(),
    ];
    let scratch = Scratch::new();
    let dumps = |log: &str, folder: &str| {
        let writer = shaderdump_cli::import::RunWriter::start(&scratch.path(folder)).unwrap();
        import_log("a", log.as_bytes(), None, PrintedPasses::All, &writer).ok()?;
        writer.flush().unwrap();
        drop(writer);
        let all = shaders(&scratch, folder);
        let steps = all.iter().flat_map(|shader| &shader.steps);
        let dumps =
            Vec::from_iter(steps.filter_map(|step| Some((step.title(), step.printed()?.digest))));
        Some((all.len(), dumps))
    };
    for (number, log) in logs.iter().enumerate() {
        let (_, whole) = dumps(log, &format!("{number}")).unwrap();
        for end in 0..log.len() {
            let Some((count, found)) = dumps(&log[..end], &format!("{number}-{end}")) else {
                continue;
            };
            assert!(count == 1 && found.iter().all(|dump| whole.contains(dump)), "{}", &log[..end]);
        }
    }
}

#[test]
fn a_log_reads_alike_however_it_was_saved() {
    let scratch = Scratch::new();
    let log = nir("a_b a_c:1:5 a_d:1:6");
    import(&scratch, "plain", &log).expect(0, &["(nir): 1 shader, 3 passes, 2 dumps"]);
    let utf16 = Vec::from_iter(
        format!("\u{feff}{}", log.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes),
    );
    for saved in [
        log.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{log}").into_bytes(),
        String::from_iter(log.lines().map(|line| format!("\x1b[1;31m{line}\x1b[0m\r\r\n")))
            .into_bytes(),
        log.trim_end().into(),
        utf16,
    ] {
        import(&scratch, "saved", saved).expect(0, &["1 shader, 3 passes, 2 dumps"]);
        scratch.shaderdump(&["diff", "plain", "saved"]).expect(0, &["1 shader the same"]);
    }
    let mut piped = scratch.command(&["import", "-"]);
    Ran::of(piped.stdin(Stdio::from(std::fs::File::open(scratch.path("plain.log")).unwrap())))
        .expect(0, &["3 passes"]);
    scratch.shaderdump(&["show", "vertex*", "a_c"]).expect(0, &["load_const (5)"]);
}

#[test]
fn anything_else_gets_the_list_of_formats_and_leaves_no_run() {
    let scratch = Scratch::new();
    scratch.write("good.log", llvm("cse f=1"));
    for log in ["", "hello\n", "\0\u{1}\u{2}"] {
        import(&scratch, "bad", log).expect(
            2,
            &["cannot import bad.log", "\n  spirv-opt  spirv-opt --print-all\n", "\n  igc "],
        );
    }
    scratch.shaderdump(&["import", "good.log", "bad.log", "--dir", "bad"]).expect(2, &[]);
    scratch.shaderdump(&["import", ".", "--dir", "bad"]).expect(2, &["These are the formats"]);
    scratch
        .shaderdump(&["import", "good.log", "--format", "nir", "--dir", "bad"])
        .expect(2, &["no IR in the format nir"]);
    assert_eq!(scratch.path("bad").read_dir().unwrap().count(), 0);
    import(&scratch, "two", nir("a_b:1:5") + &llvm("cse f=1"))
        .expect(2, &["nir and llvm; choose one with --format"]);
    scratch
        .shaderdump(&["import", "two.log", "--format", "llvm", "--dir", "two"])
        .expect(0, &["1 pass, 1 dump"]);
}

#[test]
fn other_output_becomes_messages_errors_and_crashes() {
    let scratch = Scratch::new();
    let assert = "opt: fold.cpp:7: fold: Assertion `ok' failed.\n";
    let (first, second) = (llvm("cse f=1"), llvm("dce f=2"));
    for (log, said) in [
        (format!("hello\n{first}remark: <b>\x07\n{second}"), "1 shader\n"),
        (format!("{first}error: no registers\n{second}"), "after cse:1@f: error: no registers"),
        (format!("{first}{assert}"), "after cse:1@f: fold.cpp:7: fold: Assertion `ok' failed."),
        (format!("{first}{}{assert}", &second[..second.len() - 5]), "1 shader, 1 crashed"),
        (format!("{first}Segmentation fault (core dumped)\n{second}"), "2 shaders, 1 crashed"),
        (format!("{SPIRV_OPT}Aborted\n"), "dce:1: Aborted"),
        (
            format!("{SPIRV_OPT}error: line 0: bad id\n{SPIRV_OPT}"),
            "2 shaders, 1 failed, 1 unfinished",
        ),
        (nir("a_b:1:5 a_c a_d") + assert, "a_d:1: fold.cpp:7"),
        (nir("a_b:1:5") + "error: no sound card\n", "1 shader\n"),
    ] {
        import(&scratch, "a", &log).expect(0, &[]);
        scratch.shaderdump(&["list", "a"]).expect(0, &[said]);
    }
    import(&scratch, "a", format!("hello\n{first}remark: \x07\n{second}{assert}")).expect(0, &[]);
    let log = scratch
        .shaderdump(&["log", "-r", "a", "a"])
        .expect(0, &["message  hello  at a.log:1", "remark: ", assert.trim()]);
    assert!(!log.stdout.contains('\x07'));
    scratch
        .shaderdump(&["show", "-r", "a", "a"])
        .expect(0, &["ret i32 2", "crashed after dce:1@f"]);
    import(&scratch, "b", format!("{first}{second}")).expect(0, &[]);
    scratch.shaderdump(&["stats", "b", "a", "--gate"]).expect(1, &["crash"]);
}

#[test]
fn mesas_validator_gives_the_last_ir_of_a_crash() {
    let scratch = Scratch::new();
    let invalid =
        nir("a_c:1:6").replace("a_c\n", "a_c\nNIR validation failed after a_c\n1 errors:\n");
    import(&scratch, "a", nir("a_b:1:5") + &invalid).expect(0, &["1 shader, 1 crashed"]);
    scratch
        .shaderdump(&["show", "-r", "a", "*"])
        .expect(0, &["(6)", "crashed after a_c:1: NIR validation failed"]);
}

#[test]
fn nir_goes_to_a_shader_only_where_the_log_says_which() {
    let scratch = Scratch::new();
    let log = nir("a_a:1:5 a_b a_c:1:6 a_lost a_a:2:5 a_d:1:7 a_a:1:5") + &nir("x_y:1:8")[4..];
    import(&scratch, "a", log).expect(0, &["3 shaders"]);
    let titles = |shader: &shaderdump_store::Shader| {
        String::from_iter(shader.passes().map(|it| it.title() + " "))
    };
    let found = Vec::from_iter(shaders(&scratch, "a").iter().map(titles));
    assert_eq!(found, ["a_a:1 a_b:1 a_c:1 a_d:1 ", "a_a:1 unnamed-pass:1 ", "a_a:1 "]);
    scratch
        .shaderdump(&["log", "-r", "a", "vertex-00000002"])
        .expect(0, &["does not say on which: a_lost"]);
    // Mesa's own shaders have no hash.
    import(&scratch, "b", nir("a_a:0:5 a_b:0:6")).expect(0, &[]);
    assert_eq!(steps(&scratch, "b"), "a_a:1=done passes-on-namesakes:1 a_b:1=done");
}

#[test]
fn a_loop_is_a_piece_of_its_function() {
    let scratch = Scratch::new();
    let block = |value: u32| format!("body:\n  store i32 {value}\n");
    let whole = |pass: &str, value| {
        format!("*** IR Dump After P ({pass}) ***\ndefine void @f() {{\n{}}}\n", block(value))
    };
    let piece =
        |pass: &str, value| format!("*** IR Dump After P ({pass}) ***\n; Loop:\n{}", block(value));
    let start = [whole("lcssa", 1), piece("licm", 1), piece("lsr", 2), whole("cse", 2)].concat();
    import(&scratch, "a", start).expect(0, &[]);
    assert_eq!(
        steps(&scratch, "a"),
        "lcssa:1@f=done licm:1@f=unchanged lsr:1@f=changed cse:1@f=done"
    );
    scratch.shaderdump(&["log", "-r", "a", "a"]).expect(0, &["+++ lsr:1@f", "not dumped: lsr:1@f"]);
    let found =
        scratch.shaderdump(&["grep", "-r", "a", "i32 2"]).expect(0, &["appears", "lsr:1@f"]);
    assert!(!found.stdout.contains("cse"), "{}", found.stdout);
}

#[test]
fn functions_of_one_name_are_never_blamed_for_each_other() {
    let scratch = Scratch::new();
    let print = |pass: &str, text: &str| {
        format!("// -----// IR Dump After P ({pass}) //----- //\n{text}\n")
    };
    let inner = |name: &str| {
        format!("  gpu.module @{name} {{\n    gpu.func @main() {{\n      {name}\n    }}\n  }}\n")
    };
    let log = print("a", &format!("module {{\n{}{}}}\n", inner("x"), inner("y")))
        + &print("b", "gpu.func @main() {\n  x\n}\n");
    import(&scratch, "a", log).expect(0, &[]);
    assert!(steps(&scratch, "a").contains("passes-on-namesakes:2@main b:1@main=done"));
}

#[cfg(unix)]
#[test]
fn a_link_in_a_folder_of_igc_is_not_followed() {
    let scratch = Scratch::new();
    scratch.write("dumps/secret", "key");
    std::os::unix::fs::symlink("secret", scratch.path("dumps/OCL_asm0123456789abcdef.asm"))
        .unwrap();
    scratch.shaderdump(&["import", "dumps"]).expect(2, &["is a link"]);
}

#[test]
fn white_space_can_be_ignored_and_idle_passes_are_folded() {
    let scratch = Scratch::new();
    let idle = [("cse", "x", "y"); 6];
    compile(
        &scratch.registry("a", &[]),
        "s",
        "a\nb\n",
        &[&idle[..], &[("nest", "b", "  b\nc")]].concat(),
    );
    compile(
        &scratch.registry("b", &[]),
        "s",
        "a\nb\n",
        &[&idle[..], &[("nest", "b", "\tb \n c")]].concat(),
    );
    scratch.shaderdump(&["log", "-r", "a", "s"]).expect(0, &["-b\n+  b\n+c\n"]);
    scratch.shaderdump(&["log", "-w", "-r", "a", "s"]).expect(0, &[" b\n+c\n"]);
    scratch.shaderdump(&["diff", "a", "b"]).expect(1, &["at nest:1"]);
    scratch.shaderdump(&["diff", "-w", "a", "b"]).expect(0, &["1 shader the same"]);
    let fold = "\n         6 unchanged: cse:1, cse:2, cse:3, cse:4 and 2 more\npass     nest:1";
    scratch.shaderdump(&["log", "--short", "-r", "a", "s"]).expect(0, &[fold]);
}

#[test]
fn an_unknown_pass_on_the_call_graph_may_have_changed_any_function() {
    let scratch = Scratch::new();
    for (pass, expected) in [("OwnPass", "=done"), ("InlinerPass", "=changed")] {
        let on_scc = format!("; *** IR Dump After {pass} on (g) ***\n{}", function("g", 1));
        import(&scratch, pass, [llvm("a f=1, a g=1"), on_scc, llvm("b f=2")].concat())
            .expect(0, &[]);
        assert!(steps(&scratch, pass).contains(&format!("b:1@f{expected}")), "{pass}");
    }
}

#[test]
fn a_short_log_has_every_pass_only_if_the_user_says_so() {
    let (scratch, short) = (Scratch::new(), llvm("a f=1, b f=2, c f=2"));
    import_any(&scratch, "short", &short).expect(0, &["give --all-passes"]);
    scratch
        .typed("grep -r short 'i32 2'")
        .expect(0, &["b:1@f (or in what was not dumped: unprinted-passes"]);
    scratch.typed("log -r short short --short").expect(0, &["1 believed unchanged: c:1"]);
    assert!(steps(&scratch, "short").contains("b:1@f=done"));
    let rest = String::from_iter((0..28).map(|number| llvm(&format!("p{number} f=2"))));
    import_any(&scratch, "chosen", format!("{short}{rest}")).expect(0, &["give --all-passes"]);
    assert!(!steps(&scratch, "chosen").contains("=changed"));
    import_any(&scratch, "long", format!("{short}{rest}{}", llvm("verify f=2"))).expect(0, &[]);
    import(&scratch, "said", &short).expect(0, &[]);
    for name in ["long", "said"] {
        assert!(
            steps(&scratch, name).starts_with("a:1@f=done b:1@f=changed c:1@f=unchanged"),
            "{name}"
        );
    }
}

#[test]
fn a_last_pass_of_one_log_is_a_difference_only_if_the_other_is_said_to_have_all() {
    let scratch = Scratch::new();
    for (name, passes) in
        [("short", "a f=1, b f=1"), ("long", "a f=1, b f=1, c f=2"), ("other", "a f=3, b f=3")]
    {
        import(&scratch, &format!("{name}/log"), llvm(passes)).expect(0, &[]);
        import_any(&scratch, &format!("{name}-any/log"), llvm(passes)).expect(0, &[]);
    }
    scratch.typed("diff short/log long/log").expect(1, &["at c:1@f, which only run B has"]);
    scratch.typed("diff short-any/log long-any/log").expect(2, &["imported with --all-passes"]);
    scratch.typed("diff short/log other/log").expect(1, &["at a:1@f", "not compared: input"]);
    import(&scratch, "none", "LLVM ERROR: Cannot select: t1\n")
        .expect(2, &["before its first print", "Cannot select"]);
}

#[test]
fn a_log_that_is_short_because_it_crashed_is_compared_with_a_whole_one() {
    let scratch = Scratch::new();
    let rest = String::from_iter((0..30).map(|number| llvm(&format!("p{number} f=2"))));
    import_any(&scratch, "good/log", llvm("verify f=1, a f=1, b f=2") + &rest).expect(0, &[]);
    let crashed = llvm("verify f=1, a f=3") + "Segmentation fault\n";
    import_any(&scratch, "bad/log", &crashed).expect(0, &["1 crashed"]);
    scratch.typed("diff good/log bad/log").expect(1, &["first differs at a:1@f"]);
    import_any(&scratch, "other/log", llvm("verify f=1").replace("After", "Before") + &crashed)
        .expect(0, &[]);
    scratch.typed("diff good/log other/log").expect(1, &["not printed alike"]);
}

#[test]
fn only_a_print_before_a_pass_shows_that_a_change_is_its_own() {
    let scratch = Scratch::new();
    let before = |passes: &str| llvm(passes).replace("After", "Before");
    for (name, value) in [("a", 2), ("b", 3)] {
        let after = llvm(&format!("inner f={value}"));
        import(&scratch, &format!("{name}/log"), llvm("first f=1") + &after).expect(0, &[]);
        let both = [before("first f=1"), llvm("first f=1"), before("inner f=1"), after].concat();
        import(&scratch, &format!("{name}-both/log"), both).expect(0, &[]);
    }
    for (suffix, is_hedged) in [("", true), ("-both", false)] {
        let [a, b] = ["a", "b"].map(|name| format!("{name}{suffix}/log"));
        for line in [format!("grep 3$ -r {b}"), format!("diff {a} {b}"), format!("log log -r {b}")]
        {
            let said = scratch.typed(&line).stdout;
            assert!(said.contains("inner:1@f"), "{line}: {said}");
            assert_eq!(said.contains("or just before it"), is_hedged, "{line}: {said}");
        }
    }
}

#[test]
fn what_a_log_does_not_print_is_neither_the_same_nor_checked() {
    let scratch = Scratch::new();
    let log = llvm("first f=1 g=1, break f=7, mend f=2, last f=2 g=1");
    for name in ["a/log", "b/log"] {
        import_any(&scratch, name, &log).expect(0, &[]);
    }
    scratch.typed("diff a/log b/log").expect(2, &["any passes that were not chosen"]);
    import(&scratch, "all/log", &log).expect(0, &[]);
    scratch
        .typed("check all/log -- true")
        .expect(2, &["break:1@f, mend:1@f of", "-print-module-scope"]);
    let found = scratch.typed("grep \"i32 2\" -r all/log").stdout;
    assert!(found.lines().next().unwrap().contains("appears in mend:1@f"), "{found}");

    import(&scratch, "moved/log", log.replace("'m.ll'", "'./m.ll'")).expect(0, &[]);
    scratch.typed("diff all/log moved/log").expect(0, &["1 shader the same"]);
}
