use super::{contents, haystack};
use crate::planted::example;
use crate::support::{Ran, Scratch};
use rspirv::spirv::Op;
use shaderdump_spirv::Module;

#[cfg(unix)]
#[test]
fn an_error_comes_down_to_its_cause_and_the_passes_that_it_needs() {
    let scratch = Scratch::new();
    scratch.fail("a.src", &haystack(&["call", "poison"]), "OPT_LANES=2");
    let before = contents(&scratch.path("fails"));
    let ran = scratch
        .typed("reduce fails -o min.src --json -- CC {}")
        .expect(0, &["a.src fails in fold:2"]);
    assert_eq!(
        Vec::from_iter(scratch.read("min.src").replace(';', " ").split_whitespace()),
        ["call", "poison"]
    );
    assert_eq!(contents(&scratch.path("fails")), before);
    let result = &ran.json()["results"][0];
    assert_eq!(
        (&result["optional_passes"], &result["needed_passes"]),
        (&5.into(), &serde_json::json!(["inline:1"]))
    );
    let command = result["command"].as_str().unwrap();
    assert!(
        command.starts_with("FAULTY_OPT_LANES=2 FAULTY_SKIP=trim,dce,fold:1,inline:2 /"),
        "{command}"
    );
    scratch.pasted(command).expect(1, &["cannot fold"]);
}

#[test]
fn it_does_not_drift_to_another_error_of_the_same_stage() {
    let scratch = Scratch::new();
    scratch.fail("a.src", &haystack(&["garbage", "unknown", "garbage"]), "");
    scratch
        .typed("reduce fails -o min.src -- CC {}")
        .expect(0, &["Reduced a.src from 83 lines", "to 1 line"]);
    assert_eq!(scratch.read("min.src"), "unknown;\n");
    scratch
        .typed("reduce fails -o any.src --match 'the word' -- CC FIXED=unknown {}")
        .expect(0, &[]);
    assert_eq!(scratch.read("any.src"), "garbage;\n");
}

#[cfg(unix)]
#[test]
fn a_segfault_is_reduced_and_does_not_turn_into_an_abort() {
    let scratch = Scratch::new();
    scratch.fail("a.src", &haystack(&["abort", "segv", "abort"]), "");
    let input = scratch.entry("fails", ".src-").replace(".stage", ".src");
    scratch
        .typed(&format!("reduce {input} -o min.src -- CC {{}}"))
        .expect(0, &["dies of signal 11 in lower:1", "FAULTY_SKIP=trim "]);
    assert_eq!(scratch.read("min.src"), "segv;\n");
}

#[test]
fn a_hang_is_reduced() {
    let scratch = Scratch::new();
    scratch.write("a.src", "let a = 1;\nhang;\nlet b = 2;\n");
    scratch.typed("run -t 2 --failures fails -- CC a.src").expect(124, &[]);
    scratch
        .typed("reduce fails -o min.src -t 1 -j 4 -- CC {}")
        .expect(0, &["times out in lower:1", "time-out of 1s"]);
    assert_eq!(scratch.read("min.src"), "hang;\n");
}

#[test]
fn an_invalid_module_is_reduced() {
    let wgsl = std::fs::read_to_string(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../examples/shaders/blur.wgsl"
    ))
    .unwrap();
    let scratch = Scratch::new();
    let compiler = example("compile").display().to_string();
    scratch.write("blur.wgsl", wgsl);
    scratch.shaderdump(&["run", "--", &compiler, "-o", ".", "blur.wgsl"]).expect(0, &[]);
    let mut bytes = std::fs::read(scratch.path("blur.wgsl.spv")).unwrap();
    let original = Module::read(&bytes);
    // No instruction has this opcode.
    let last = original.instructions.iter().rfind(|it| it.op() == Some(Op::FAdd)).unwrap();
    bytes[last.offset()..][..2].copy_from_slice(&0x3FFE_u16.to_le_bytes());
    scratch.write("bad.spv", bytes);
    scratch.shaderdump(&["run", "--failures", "fails", "--", &compiler, "bad.spv"]).expect(1, &[]);
    scratch
        .shaderdump(&["reduce", "fails", "-o", "min.spv", "--", &compiler, "{}"])
        .expect(0, &["from 205 instructions (3.1 KiB) to 3 instructions"]);
    Ran::of(std::process::Command::new(compiler).arg(scratch.path("min.spv")))
        .expect(1, &["unknown opcode (16382)"]);
}

#[test]
fn a_failure_that_is_gone_or_another_now_writes_nothing() {
    let scratch = Scratch::new();
    scratch.fail("a.src", "unknown garbage", "");
    scratch.write("min.src", "precious");
    let start = "reduce fails -o min.src -- CC";
    scratch
        .typed(&format!("{start} FIXED=unknown {{}}"))
        .expect(1, &["did not reproduce", "now: it fails in parse: a.src:1: the word `garbage`"]);
    scratch.typed(&format!("{start} FIXED=unknown,garbage {{}}")).expect(1, &["now: it compiles"]);
    assert_eq!(scratch.read("min.src"), "precious");
}

#[test]
fn a_flaky_failure_is_said_at_the_start_and_still_reduced() {
    let scratch = Scratch::new();
    scratch.write("count", ".");
    scratch.fail("a.src", &haystack(&["lucky"]), "--counter count");
    scratch
        .typed("reduce fails -o min.src -j 1 -- CC --counter count {}")
        .expect(0, &["flaky: it showed in 5 of 10 runs"]);
    assert_eq!(scratch.read("min.src"), "lucky;\n");
}

#[test]
fn of_many_failures_the_smallest_of_each_group_is_reduced() {
    let scratch = Scratch::new();
    scratch.fail("large.src", &haystack(&["call", "poison", "x"]), "");
    scratch.fail("small.src", &haystack(&["call", "poison"]), "");
    scratch.fail("other.src", &haystack(&["garbage"]), "");
    scratch
        .typed("reduce fails -o out -- CC {}")
        .expect(0, &["the smallest of each group: 2 of 3 failures"]);
    let names = Vec::from_iter(contents(&scratch.path("out")).into_keys());
    assert_eq!(names, ["out/1-small.src", "out/2-other.src"].map(|name| scratch.path(name)));
    scratch
        .typed("reduce fails -o out -- CC FIXED=poison {}")
        .expect(1, &["small.src did not reproduce", "Reduced other.src"]);
    scratch.write("edits/parsed.ir", "dangling");
    scratch.fail("edited.src", "fine", "OVERRIDE_PATH=edits SHADERS=edited.src FLAGS=verify_each");
    scratch
        .typed("reduce fails -o out -- CC {}")
        .expect(2, &["cannot reduce edited.src", "Reduced other.src", "1 of 3 could not"]);
    scratch
        .typed("reduce fails -o small.src -- CC {}")
        .expect(2, &["small.src is a file, and the results need a folder"]);
}

#[cfg(unix)]
#[test]
fn without_a_placeholder_each_try_goes_in_as_an_override() {
    let scratch = Scratch::new();
    scratch.fail("a.src", &haystack(&["unknown"]), "");
    scratch.write("twin.src", "unknown");
    scratch
        .typed("reduce fails -o min.src -- CC twin.src a.src")
        .expect(2, &["does not take its input from an override"]);
    let ran = scratch
        .typed("reduce fails -o min.src --json -- CC --overrides twin.src a.src")
        .expect(0, &[]);
    assert_eq!(scratch.read("min.src"), "unknown;\n");
    scratch
        .pasted(ran.json()["results"][0]["command"].as_str().unwrap())
        .expect(1, &["a.src:1: the word"]);
}

#[cfg(unix)]
#[test]
fn a_script_judges_any_file_and_one_that_ignores_it_is_refused() {
    let scratch = Scratch::new();
    scratch.write("a.bin", [&[0; 300][..], b"needle", &[1; 300]].concat());
    scratch.script("has.sh", "grep -qa needle \"$1\"");
    scratch
        .typed("reduce a.bin -o min.bin --test has.sh")
        .expect(0, &["from 606 B to 6 B", "./has.sh min.bin"]);
    assert_eq!(scratch.read("min.bin"), "needle");
    scratch
        .typed("reduce a.bin -o min.bin --test true")
        .expect(2, &["the test accepts an empty file too"]);
    scratch.script("never.sh", "echo not today; exit 3");
    scratch
        .typed("reduce a.bin -o min.bin --test never.sh")
        .expect(1, &["the test exits with 3", "not today"]);
    scratch
        .typed("reduce a.bin -o min.bin -- false {}")
        .expect(2, &["in the same way on an empty input"]);
    scratch.typed("reduce a.bin -o min.bin").expect(2, &["required"]);
}

#[cfg(unix)]
#[test]
fn utf16_stays_utf16() {
    let utf16 = |text: &str| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes))
    };
    let scratch = Scratch::new();
    scratch.write("a.hlsl", utf16(&haystack(&["needle"]).replace('\n', "\r\n")));
    scratch.script("has.sh", "tr -d '\\0' < \"$1\" | grep -qa needle");
    scratch.typed("reduce a.hlsl -o min.hlsl --test has.sh").expect(0, &["to 1 line"]);
    assert_eq!(std::fs::read(scratch.path("min.hlsl")).unwrap(), utf16("needle;\n"));
}

#[test]
fn a_plain_file_is_reduced_under_the_users_own_settings_and_never_written_over() {
    let scratch = Scratch::new();
    scratch.fail("a.src", &haystack(&["wide"]), "OPT_LANES=8");
    scratch.typed("reduce a.src -o min.src -- CC {}").expect(1, &["now: it compiles"]);
    Ran::of(scratch.prepared("reduce a.src -o min.src -- CC {}").env("SHADERDUMP_OPT_LANES", "8"))
        .expect(0, &["\n  SHADERDUMP_OPT_LANES=8 "]);
    assert_eq!(scratch.read("min.src"), "wide;\n");
    scratch.typed("reduce a.src -o ./a.src -- CC {}").expect(2, &["would lose the original"]);
    let saved = scratch.entry("fails", "fail-");
    scratch
        .typed(&format!("reduce fails -o {saved}/input.src -- CC {{}}"))
        .expect(2, &["would lose the original"]);
    scratch
        .typed("reduce fails -o no/such/min.src -- CC {}")
        .expect(2, &["there is no folder no/such"]);
}

#[cfg(unix)]
#[test]
fn an_interrupt_leaves_the_best_so_far_and_no_scratch_files() {
    let scratch = Scratch::new();
    let source = haystack(&["unknown"]);
    scratch.fail("a.src", &source, "");
    // Once a smaller result is on disk, the next try interrupts the command that started it.
    let smaller = format!("[ -s min.src ] && [ $(wc -c < min.src) -lt {} ]", source.len());
    scratch.script("cc.sh", &format!("{smaller} && kill -INT $PPID && sleep 60; exec CC \"$1\""));
    scratch
        .typed("reduce fails -o min.src -- ./cc.sh {}")
        .expect(130, &["the best so far is in min.src"]);
    let best = scratch.read("min.src");
    assert!(best.contains("unknown") && best.len() < source.len(), "{best}");
    let names = shaderdump_format::files::names(&scratch.path("")).unwrap();
    assert_eq!(names, ["a.src", "cc.sh", "fails", "min.src"]);
}

#[cfg(unix)]
#[test]
fn variables_under_the_compilers_own_prefix_are_taken_up() {
    let scratch = Scratch::new();
    scratch.write("a.src", haystack(&["call", "poison"]));
    for (variable, value) in [("FAULTY_FAIL_DUMP_PATH", "mine"), ("FAULTY_CORPUS", "any")] {
        let mut command = scratch.prepared("reduce a.src -o min.src -- CC {}");
        Ran::of(command.env("FAULTY_SKIP", "inline:1").env(variable, value)).expect(
            0,
            &[
                "It fails in fold:2. Of 4 other optional passes, it needs inline:2.",
                "FAULTY_SKIP=inline:1,trim,",
            ],
        );
    }
    assert!(!scratch.path("mine").exists());
    let ran =
        scratch.typed("reduce a.src -o min.src -- env FAULTY_SKIP=inline:1 FAULTY_CORPUS=x CC {}");
    assert!(!ran.expect(0, &["the command sets SKIP itself"]).stdout.contains("it needs"));
}

#[cfg(unix)]
#[test]
fn the_printed_command_works_as_printed_or_is_warned_of() {
    let scratch = Scratch::new();
    scratch.fail("a.src", &haystack(&["unknown"]), "");
    let ran = scratch
        .typed(r#"reduce fails -o "my min's.src" --json -- sh -c "cd /; CC {}""#)
        .expect(0, &[]);
    assert!(!ran.stderr.contains("rename"), "{}", ran.stderr);
    scratch
        .pasted(ran.json()["results"][0]["command"].as_str().unwrap())
        .expect(1, &["the word `unknown`"]);
    scratch.script("cc.sh", "case $1 in *.src) exec CC \"$1\";; esac");
    scratch
        .typed("reduce fails -o min.txt -- ./cc.sh {}")
        .expect(0, &["fails as a.src, but not under the name min.txt"]);
    for precious in ["cc.sh", "a.src"] {
        scratch
            .typed(&format!("reduce fails -o {precious} -- ./cc.sh {{}}"))
            .expect(2, &["would lose the original"]);
    }
}

#[cfg(unix)]
#[test]
fn a_module_stays_defined_under_a_script_even_with_no_validator() {
    let source = "@group(0) @binding(0) var<storage, read_write> data: array<u32>;
        @compute @workgroup_size(1) fn main() { for (var i = 0u; i < data[1]; i++) { data[0] += i; } }";
    let shader = naga::front::wgsl::parse_str(source).unwrap();
    let info = naga::valid::Validator::new(Default::default(), Default::default())
        .validate(&shader)
        .unwrap();
    let options = naga::back::spv::Options { force_loop_bounding: false, ..Default::default() };
    let words = naga::back::spv::write_vec(&shader, &info, &options, None).unwrap();
    let scratch = Scratch::new();
    scratch.write("a.spv", Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())));
    // It looks for an `OpLoopMerge` and an `OpULessThan`.
    scratch.script("loops.sh", "PATH=/usr/bin:/bin; [ $(od -An -v -tx4 \"$1\" | grep -Eo '000400f6|000500b0' | wc -l) = 2 ]");
    for (option, is_defined) in [("", true), ("--allow-undefined", false)] {
        let mut command =
            scratch.prepared(&format!("reduce a.spv -o min.spv --test loops.sh {option}"));
        Ran::of(command.env("PATH", "")).expect(0, &[]);
        let result = std::fs::read(scratch.path("min.spv")).unwrap();
        let found = shaderdump_spirv::UndefinedBehaviour::of(&result);
        let has_loop = shaderdump_spirv::Module::read(&result).instructions.len() > 10;
        assert_eq!(found.certain().is_empty() && has_loop, is_defined, "{found:?}");
    }
}
