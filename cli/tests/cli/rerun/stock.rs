//! Stock compilers, with a script around the C preprocessor for a compiler. `stock_real` has real ones.
#![cfg(unix)]

use super::{contents, haystack};
use crate::support::{Ran, Scratch};
use std::os::unix::process::ExitStatusExt;

/// It takes `-o FILE`, `--fast` and the options of `cc`. The words `boom` and `bad` set off its faults, and
/// under `--fast` it turns `right` into `wrong`.
const TOY: &str = r#"
[ "$1" = --version ] && { echo "toy 1.5"; exit; }
out=a.code; edit=; n=$#
while [ $n -gt 0 ]; do
    case $1 in -o) out=$2; shift; n=$((n - 1));; --fast) edit=s/right/wrong/;; *) set -- "$@" "$1";; esac
    shift; n=$((n - 1))
done
text=$(cc -E -P -undef -nostdinc -x c "$@") || exit 1
case $text in *main*) ;; *) echo "error: no entry point"; exit 1;; esac
[ -z "$FIXED" ] && case $text in
    *boom*) kill -SEGV $$;;
    *bad*) echo "warning: ${#text} bytes"; echo "error: cannot lower %${#text}"; exit 3;;
esac
echo "$text" | sed "$edit" > "$out""#;

/// A project in `src`, with `word` in a file that is included in turn, and only under `-DDEEP`.
fn project(word: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.script("toy", TOY);
    let main = format!("#include \"one.h\"\n#include <two.h>\n{}", haystack(&["main"]));
    scratch.write("src/fx/a.frag", main);
    scratch.write("src/lib/one.h", "#pragma once\n#include \"two.h\"\nlet one = 1;\n");
    scratch.write(
        "src/lib/two.h",
        "#ifndef TWO\n#define TWO\n#include \"one.h\"\n#include \"../deep.h\"\n#endif\n",
    );
    scratch.write("src/deep.h", format!("#ifdef DEEP\n{word};\n#endif\n"));
    scratch
}

const BUILD: &str = "./toy -Isrc/lib -DDEEP -DIDLE=2 src/fx/a.frag -o src/a.code";

fn names(scratch: &Scratch, folder: &str) -> String {
    shaderdump_format::files::names(&scratch.path(folder)).unwrap().join(" ")
}

fn arguments(ran: &Ran) -> String {
    let words = ran.json()["results"][0]["build"]["arguments"].take();
    serde_json::from_value::<Vec<String>>(words).unwrap().join(" ")
}

#[test]
fn a_build_ends_as_one_file_and_a_short_command_and_its_sources_are_untouched() {
    let scratch = project("bad");
    let before = contents(&scratch.path("src"));
    let said = [
        "exits with 3: error: cannot lower %",
        "taking src/fx/a.frag as the input, with 3 more files",
        "toy 1.5",
    ];
    scratch.typed(&format!("reduce -o small -- {BUILD}")).expect(0, &said);
    assert_eq!(contents(&scratch.path("src")), before);
    assert_eq!(names(&scratch, "small"), "a.frag reproduce.sh");
    assert_eq!(Vec::from_iter(scratch.read("small/a.frag").split_whitespace()), ["bad;", "main;"]);
    assert!(scratch.read("small/reproduce.sh").ends_with("/toy a.frag -o a.code\n"));
    std::fs::remove_dir_all(scratch.path("src")).unwrap();
    scratch
        .pasted("mv small moved; cd /; \"$OLDPWD\"/moved/reproduce.sh")
        .expect(3, &["cannot lower"]);
}

#[test]
fn paths_may_be_absolute_or_in_a_response_file_as_windows_saves_it() {
    let scratch = project("boom");
    let src = scratch.path("src").display().to_string();
    scratch.write("src/fx/a b.frag", format!("\u{feff}#include \"{src}/lib/one.h\"\r\nmain;\r\n"));
    let list =
        format!("\u{feff}-DDEEP\r\n\"{src}/fx/a b.frag\"\r\n-o {src}/a.code -MD -MF {src}/a.d\r\n");
    scratch
        .write("build/flags.rsp", Vec::from_iter(list.encode_utf16().flat_map(u16::to_le_bytes)));
    let before = contents(&scratch.path("src"));
    let mut command = scratch.prepared("reduce --json -o small -- ../toy @flags.rsp");
    let ran = Ran::of(command.current_dir(scratch.path("build"))).expect(0, &["dies of signal 11"]);
    assert_eq!(arguments(&ran), "a b.frag -o a.code");
    assert_eq!(contents(&scratch.path("src")), before);
    std::fs::remove_dir_all(src).unwrap();
    scratch.pasted("build/small/reproduce.sh; exit").expect(139, &[]);
}

#[test]
fn a_file_that_a_macro_names_is_copied_and_reduced() {
    let scratch = project("bad");
    scratch.write("src/fx/a.frag", "#include PART\nmain;\n");
    scratch.write("src/fx/wood.h", haystack(&["bad"]));
    scratch
        .typed(r#"reduce -o small -- ./toy '-DPART="wood.h"' src/fx/a.frag"#)
        .expect(0, &["It needs 2 files"]);
    assert_eq!(scratch.read("small/wood.h").trim(), "bad;");
    scratch.pasted("rm -r src; small/reproduce.sh").expect(3, &[]);
}

#[test]
fn a_file_and_a_placeholder_take_a_stock_compiler_too() {
    let scratch = project("bad");
    for command in [
        "./toy -Isrc/lib -DDEEP {}",
        "sh -c './toy -DDEEP {} -o /dev/null'",
        "sh -c './toy -DDEEP \"$0\"' {}",
    ] {
        scratch.write("src/lib/b.txt", "#include \"one.h\"\nmain;\n");
        let ran = scratch
            .typed(&format!("reduce src/lib/b.txt --json -o min.txt -- {command}"))
            .expect(0, &[]);
        assert_eq!(
            Vec::from_iter(scratch.read("min.txt").split_whitespace()).last(),
            Some(&"main;")
        );
        scratch
            .pasted(ran.json()["results"][0]["command"].as_str().unwrap())
            .expect(3, &["cannot lower"]);
        assert!(!names(&scratch, "").contains("min.txt.files"));
    }
}

#[test]
fn a_checker_judges_the_output_and_a_front_end_each_input() {
    let scratch = project("right");
    scratch.script("same", r#"[ "$(grep -c wrong "$1")" = 0 ] || grep -q wrong "$2""#);
    let check = "reduce --json -o small --check './same {} \"{input}\"' --valid 'grep -q v1_7 {}'";
    let ran = scratch.typed(&format!("{check} -- ./toy --fast -Isrc/lib -DDEEP src/fx/a.frag"));
    assert_eq!(
        arguments(&ran.expect(0, &["a.code as the output", "the checker exits with 1"])),
        "--fast a.frag"
    );
    let small = scratch.read("small/a.frag");
    assert!(small.contains("right") && small.contains("v1_7") && small.len() < 30, "{small}");
    scratch.pasted("rm -r src same; mv small moved; moved/reproduce.sh").expect(1, &[]);
    scratch.pasted("sed -i.old s/right/left/ moved/a.frag; moved/reproduce.sh").expect(0, &[]);
}

#[test]
fn the_script_has_the_variables_and_the_folder_that_it_needs_and_no_others() {
    let scratch = project("right");
    scratch.write("pattern", "wrong\n");
    let check = r#"--check '! { [ "$STRICT" = "a b" ] && grep $MORE -qf pattern {}; }'"#;
    let line = format!("reduce -o small {check} -- env API_TOKEN=hunter2 {BUILD} --fast");
    let ran =
        Ran::of(scratch.prepared(&line).env("STRICT", "a b").env("IDLE", "1").env("MORE", "-i"))
            .expect(0, &["reproduce.sh needs"]);
    let script = scratch.read("small/reproduce.sh");
    assert!(script.contains("export MORE=-i\n"), "{script}");
    assert!(
        !script.contains("IDLE") && !format!("{script}{}", ran.stdout).contains("hunter2"),
        "{script}"
    );
    scratch
        .pasted("small/reproduce.sh; cp -r small copy; cd /; \"$OLDPWD\"/copy/reproduce.sh")
        .expect(1, &[]);
    scratch.pasted("echo main > copy/a.frag; copy/reproduce.sh").expect(0, &[]);
}

#[test]
fn a_path_within_an_option_is_not_written_to_and_a_link_is_followed_as_the_compiler_does() {
    let scratch = project("bad");
    scratch.write("mine.d", "mine");
    scratch.write("src/fx/a.frag", "#include \"linked/two.h\"\nmain;\n");
    scratch.write("src/fx/deep.h", "another file of that name");
    std::os::unix::fs::symlink("../lib", scratch.path("src/fx/linked")).unwrap();
    let build = format!("./toy -DDEEP -Wp,-MD,{} src/fx/a.frag", scratch.path("mine.d").display());
    scratch.typed(&format!("reduce -o small -- {build}")).expect(0, &["cannot lower"]);
    assert_eq!(scratch.read("mine.d"), "mine");
}

#[test]
fn a_try_that_lacks_anything_of_the_failures_proves_no_fix() {
    let scratch = project("bad");
    scratch.write("a.frag", "#if N == 2\nmain bad\n#endif\n#define NAME(x) #x\n#ifdef PART\n#include NAME(part)\n#endif\n");
    scratch.write("b.txt", "main");
    scratch.write("part", "");
    for (at, (saved, replayed, answer)) in [
        ("env MODE=1 ./toy -DN=2 a.frag", "--recorded-arguments -- ./toy", "lacks MODE=1"),
        ("./toy -DN=2 a.frag b.txt", "-- ./toy -DN=2 {} -DM -imacros /dev/null", "lacks b.txt"),
        ("./toy -DN=2 a.frag", "-- ./toy -DN=2 -UN -DN=1 {} -include b.txt", "lacks -DN=2"),
        (
            "./toy -DN=2 -DPART a.frag",
            "--recorded-arguments -- ./toy",
            "a file that it needs was not saved",
        ),
    ]
    .into_iter()
    .enumerate()
    {
        scratch.typed(&format!("run -q --failures fails{at} -- {saved}")).expect(3, &[]);
        Ran::of(scratch.prepared(&format!("replay fails{at} {replayed}")).env("FIXED", "1"))
            .expect(1, &["not compiled", answer]);
    }
}

#[test]
fn what_is_not_worth_reducing_gets_a_clear_answer() {
    let scratch = project("fine");
    scratch.write("src/lost.frag", "main;\n#include \"lost.h\"\n");
    scratch.write("src/loop.frag", "#include \"loop.h\"\n");
    scratch.write("src/loop.h", "#include \"loop.frag\"\n");
    scratch.write("one.sl", "bad main");
    scratch.write("two.sl", "bad main");
    scratch.write(
        "many/all.frag",
        String::from_iter((0..10_000).map(|n| format!("#include \"{n}.h\"\n"))),
    );
    (0..10_000).for_each(|n| scratch.write(&format!("many/{n}.h"), ""));
    for (line, code, answer) in [
        (format!("-- {BUILD}"), 1, "now: the command exits with 0"),
        (format!("--check true -- {BUILD}"), 1, "the checker accepts the output"),
        (format!("--check false -- {BUILD}"), 2, "the checker refused every output"),
        (format!("--check no-such-checker -- {BUILD}"), 2, "the checker cannot be run"),
        ("--check true -- ./toy one.sl".into(), 2, "nothing for --check to judge"),
        ("--valid false -- ./toy one.sl".into(), 2, "--valid must accept the original"),
        (
            "-- ./toy -Isrc/lib src/lost.frag".into(),
            2,
            "src/lost.frag:2 needs lost.h, which is not beside it, nor in src/lib",
        ),
        (
            "-- ./toy src/loop.frag".into(),
            2,
            "src/loop.frag includes src/loop.h includes src/loop.frag",
        ),
        ("-- ./toy many/all.frag".into(), 2, "more than 10000 files"),
        ("-- ./toy one.sl two.sl".into(), 2, "any of one.sl, two.sl could be the command's input"),
        ("-- ./toy absent.frag".into(), 2, "there is no file absent.frag"),
        ("-- ./toy -v".into(), 2, "no argument of the command is a file"),
        ("-- ./toy --no-such-option one.sl".into(), 2, "in the same way on an empty input"),
        ("-- no-such-compiler one.sl".into(), 2, "cannot run no-such-compiler"),
    ] {
        scratch.typed(&format!("reduce -o small {line}")).expect(code, &[answer]);
    }
    scratch.typed("reduce -o . -- ./toy one.sl").expect(2, &["would lose the original"]);
    assert_eq!(scratch.read("one.sl"), "bad main");
}

#[test]
fn a_launcher_changes_nothing_that_the_build_sees() {
    for word in ["fine", "bad", "boom"] {
        let scratch = project(word);
        let mut plain = std::process::Command::new(scratch.path("toy"));
        let plain =
            plain.args(BUILD.split(' ').skip(1)).current_dir(scratch.path("")).output().unwrap();
        let launched =
            scratch.prepared(&format!("run --quiet --dir out -- {BUILD}")).output().unwrap();
        assert_eq!(launched, plain);
        assert_eq!(plain.status.signal(), (word == "boom").then_some(libc::SIGSEGV));
        assert_eq!(scratch.path("out").exists(), word != "fine");
        scratch.typed("run --quiet -- no-such-compiler").expect(127, &[]);
    }
}

#[test]
fn a_saved_build_is_listed_replayed_and_reduced_without_its_sources() {
    let scratch = project("bad");
    for more in ["", "", "-DOTHER"] {
        scratch.typed(&format!("run --quiet --failures fails -- {BUILD} {more}")).expect(3, &[]);
    }
    scratch.typed("run --failures fails -- false").expect(1, &[]);
    scratch.pasted("rm -r src; mv fails moved").expect(0, &[]);
    scratch
        .typed("list moved")
        .expect(0, &["2 in toy: exits with 3: error: cannot lower %", "src/fx/a.frag"]);
    let typed = "./toy -I/elsewhere -DDEEP -DIDLE=2 -DOTHER {} -o b.code";
    for (fixed, line, code, answer) in [
        ("", "--recorded-arguments -- ./toy", 1, "2 same"),
        ("1", "--recorded-arguments -- ./toy", 0, "2 fixed"),
        ("", &format!("-- {typed}"), 1, "2 same"),
        ("1", &format!("-- {typed}"), 1, "1 not compiled, 1 fixed"),
        ("1", "--recorded-arguments -- ./toy -DMORE", 1, "the command adds -DMORE"),
        ("1", "--recorded-arguments -- ./toy -I/elsewhere", 1, "the command adds -I/elsewhere"),
        ("", "-- ./toy -DIDLE=2 {} -o b.code", 1, "the command lacks -DDEEP"),
        ("", "-- ./toy", 1, "--recorded-arguments, if you trust these: -Isrc/lib -DDEEP"),
        ("", "--recorded-arguments -- true", 1, "exits with 0, but writes no a.code"),
        ("", "--any-arguments -- true {}", 1, "exits with 0 whatever its input is"),
    ] {
        Ran::of(scratch.prepared(&format!("replay moved {line}")).env("FIXED", fixed))
            .expect(code, &[answer]);
    }
    scratch.typed("reduce moved -o small --recorded-arguments -- ./toy").expect(0, &[]);
    scratch.pasted("small/reproduce.sh").expect(3, &["cannot lower"]);
    scratch.typed("clean moved --all").expect(0, &[]);
    assert_eq!(names(&scratch, "moved"), "");
}

#[test]
fn a_strangers_record_reaches_nothing_outside_its_folder() {
    let scratch = project("bad");
    scratch.typed(&format!("run --failures fails -- {BUILD}")).expect(3, &["--recorded-arguments"]);
    let record = format!("{}/failure.json", scratch.entry("fails", "fail-"));
    let (original, victim) = (scratch.read(&record), scratch.path("victim").display().to_string());
    scratch.write("victim", "mine");
    for (from, to, answer) in [
        ("\"a.code\"", format!("\"{victim}\""), "1 fixed"),
        ("\"-DIDLE=2\"", format!("\"-Wp,-MD,{victim}\""), "outside its sources"),
        ("\"-DIDLE=2\"", format!("\"-include\", \"{victim}\""), "outside its sources"),
        ("\"-DIDLE=2\"", format!("\"-L{victim}\""), "outside its sources"),
        ("\"-DIDLE=2\"", "\"@src/deep.h\"".to_owned(), "outside its sources"),
        ("\"src/deep.h\":", "\"../victim\":".to_owned(), "1 not compiled"),
    ] {
        scratch.write(&record, original.replace(from, &to));
        let ran = Ran::of(
            scratch.prepared("replay fails --recorded-arguments -- ./toy").env("FIXED", "1"),
        );
        assert!(ran.stdout.contains(answer) && scratch.read("victim") == "mine", "{to}: {ran:?}");
    }
}

#[test]
fn a_variable_that_the_failure_inherited_must_be_there_for_a_fix() {
    let scratch = project("bad");
    let with = |variables: &[(&str, &str)], line: &str| {
        Ran::of(scratch.prepared(line).envs(variables.iter().copied()))
    };
    let save = format!("run -q --failures fails -- {BUILD}");
    with(&[("TOY_DEBUG", "hunter2"), ("TOY_IDLE", "1"), ("MAKELEVEL", "1")], &save).expect(3, &[]);
    with(&[("TOY_DEBUG", "hunter2"), ("MAKELEVEL", "1")], &save).expect(3, &[]);
    assert!(
        !scratch
            .read(&format!("{}/failure.json", scratch.entry("fails", "fail-")))
            .contains("hunter2")
    );
    let replay = "replay fails --recorded-arguments -- ./toy";
    with(&[("FIXED", "1")], replay).expect(1, &["lacks $TOY_DEBUG, which"]);
    with(&[("FIXED", "1"), ("TOY_DEBUG", "0")], replay).expect(1, &["lacks $TOY_DEBUG, which"]);
    with(&[("FIXED", "1"), ("TOY_DEBUG", "hunter2")], replay).expect(0, &["1 failure: 1 fixed"]);
    with(&[("TOY_DEBUG", "-I/other")], &save).expect(3, &[]);
    with(&[("FIXED", "1"), ("TOY_DEBUG", "hunter2")], replay).expect(1, &["lacks $TOY_DEBUG"]);
}

#[test]
fn neither_a_script_nor_a_command_that_is_refused_writes_in_the_users_folder() {
    let scratch = Scratch::new();
    scratch.write("a.frag", haystack(&["main", "bad"]));
    scratch.write("a.code", "mine");
    scratch.write("toy.conf", "");
    scratch.script("toy", TOY);
    scratch.script("needy", "cat toy.conf || exit 1; echo > a.code; exit 3");
    scratch.typed("reduce a.frag -o min.frag -- ./needy {}").expect(2, &["lacks a file"]);
    scratch
        .typed("reduce a.frag -o min.frag -- sh -c 'O=$PWD/a.code; cat toy.conf 2>&1 >| log; ./toy {} -o $O'")
        .expect(0, &["cannot lower"]);
    assert_eq!((&*scratch.read("a.code"), scratch.path("log").exists()), ("mine", false));
}

#[test]
fn a_launcher_that_cannot_write_its_folders_saves_the_failure_elsewhere() {
    let scratch = project("bad");
    scratch.write("temp/file", "");
    let line = format!("run -q --dir temp/file/dumps -- {BUILD}");
    Ran::of(scratch.prepared(&line).env("TMPDIR", scratch.path("temp")))
        .expect(3, &["the failure is saved in"]);
    assert!(contents(&scratch.path("temp")).keys().any(|it| it.ends_with("failure.json")));
    Ran::of(scratch.prepared(&line).env("TMPDIR", scratch.path("temp/file")))
        .expect(3, &["the failure is not saved"]);
}
