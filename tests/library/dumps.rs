//! What is dumped, in which order, and what the index says of it.

use crate::support::*;
use shaderdump::{
    DumpType, Printer, Shader, dump, message, opt_pass, pass, shader, spirv, text, warning,
};
use std::fs;

#[test]
fn every_step_has_its_file_and_its_index_line() {
    let rig = Rig::new(&["DUMP=all"]);
    compile_well(&rig, "a");
    let (run, folder) = (rig.run(), rig.run().join(stem("a")));
    assert_eq!(names(&folder), ALL_DUMPS);
    let texts = [SOURCE, SOURCE, "NOP NOP 1+1 RET", "NOP 1+1 RET", "1+1 RET", CODE, CODE];
    assert_eq!(Vec::from_iter(entries(&folder)[..7].iter().map(read)), texts);
    assert_eq!(fs::read(folder.join(ALL_DUMPS[7])).unwrap(), word_bytes(&MODULE));

    let passes = index(&run, "pass");
    let expected = [
        "lower 1 null done 1 15",
        "dce 1 true changed 1 11",
        "dce 2 true changed 1 7",
        "dce 3 true unchanged 1 null",
        "fold 1 true changed 1 5",
    ];
    assert_eq!(
        fields(&passes, &["name", "run", "optional", "outcome", "depth", "bytes"]),
        expected
    );
    assert_eq!(read(run.join(passes[2]["file"].as_str().unwrap())), "1+1 RET");
    assert!(passes.iter().all(|pass| pass["ns"].is_u64() && pass["start_ns"].is_u64()));
    assert_eq!(fields(&index(&run, "stage"), &["name", "depth"]), ["parse 0", "optimize 0"]);
    // The third is only the hash of the IR before the first pass.
    let types = ["asm_text", "translated_ir_text", "null", "isa_text", "isa_bc"];
    assert_eq!(fields(&index(&run, "dump"), &["dump_type"]), types);
    assert_eq!(fields(&index(&run, "end"), &["id", "outcome"]), ["1 done"]);
    // Overrides and settings files name shaders by hash, so it must not change.
    assert_eq!(fields(&index(&run, "shader"), &["id", "name", "hash"]), ["1 a fb99e3fc6cda6e6a"]);
}

#[test]
fn sorting_by_name_gives_pass_order_past_the_padding() {
    let rig = Rig::new(&["DUMP=pass_ir"]);
    let (sh, mut value) = (begin(&rig, "a"), 0);
    let passes = sh.passes(Printer::display("ir"));
    for number in 0..10_005 {
        pass!(passes, ["z", "a"][number % 2], ir = &mut value, *ir += 1);
    }
    let dumped = entries(sh.folder().unwrap()).into_iter().map(|file| read(file).parse().unwrap());
    assert!((1..=10_005).eq(dumped.collect::<Vec<i32>>()));
}

#[test]
fn no_compile_overwrites_another() {
    let rig = Rig::new(&["DUMP=all"]);
    on_threads(8, |_| compile_well(&rig, "a"));
    assert_eq!(compile(&rig, "a", "other").as_deref(), Ok("OTHER"));
    let (same, other): (Vec<_>, Vec<_>) =
        folders(rig.run()).into_iter().partition(|f| file_name(f).starts_with(&stem("a")));
    assert_eq!(Vec::from_iter(same.iter().map(names)), [ALL_DUMPS; 8]);
    assert_eq!(read(only(other).join("0000-input.src")), "other");
}

#[test]
fn a_variant_enters_the_hash() {
    let rig = Rig::new(&["DUMP=asm_bc"]);
    for width in [8, 16] {
        shader!(in *rig, "a", spirv(&MODULE), variant = format_args!("simd{width}")).finish();
    }
    let shaders = index(rig.run(), "shader");
    assert_eq!(fields(&shaders, &["variant"]), ["simd8", "simd16"]);
    assert_ne!(shaders[0]["hash"], shaders[1]["hash"]);
    assert_eq!(Vec::from_iter(folders(rig.run()).iter().map(names)), [["0000-input.spv"]; 2]);
}

#[test]
fn a_pass_that_does_not_say_is_judged_by_what_it_prints() {
    // The last run prints what the first did, but it undid a pass, whether that was dumped or not.
    let expected = ["reset done", "reset unchanged", "grow done", "reset done"];
    for filter in ["*", "reset"] {
        let rig = Rig::new(&["DUMP=pass_ir", &format!("PASSES={filter}")]);
        let (sh, mut value) = (begin(&rig, "a"), 5);
        for (name, result) in [("reset", 0), ("reset", 0), ("grow", 1), ("reset", 0)] {
            pass!(sh.passes(Printer::display("ir")), name, ir = &mut value, *ir = result);
        }
        assert_eq!(fields(&index(rig.run(), "pass"), &["name", "outcome"]), expected, "{filter}");
    }
}

#[test]
fn the_ir_before_a_pass_is_dumped_unless_the_last_dump_shows_it() {
    let rig = Rig::new(&["DUMP=pass_ir", "PASSES=dce", "FLAGS=dump_before_passes"]);
    compile_well(&rig, "a");
    let files = entries(rig.run().join(stem("a")));
    assert_eq!(file_name(&files[0]), "0001-before-dce.ir");
    assert_eq!(
        Vec::from_iter(files.iter().map(read)),
        ["NOP NOP 1+1 RET", "NOP 1+1 RET", "1+1 RET"]
    );
}

#[test]
fn nothing_is_printed_that_is_not_wanted() {
    let rig = Rig::new(&["DUMP=pass_ir", "PASSES=quiet", "FLAGS=trust_progress"]);
    let calls = std::cell::Cell::new(0);
    let counted = || calls.replace(calls.get() + 1).to_string();
    let sh = begin(&rig, "a");
    let passes = sh.passes(Printer::text("ir", |_: &()| counted()));
    opt_pass!(passes, "quiet", ir = lent(()), false);
    opt_pass!(passes, "other", ir = lent(()), true);
    dump!(sh, DumpType::ISA_TEXT, &counted(), text("asm", &counted()));
    shaderdump::attach!(sh, "options", text("txt", &counted()));
    shaderdump::metric!(sh, &counted(), 1);
    message!(sh, "{}", counted());
    assert_eq!(calls.get(), 0);
    opt_pass!(passes, "quiet", ir = lent(()), true);
    assert_eq!(calls.get(), 1);
}

#[test]
fn a_note_stands_in_for_a_printer_that_fails() {
    let rig = Rig::new(&["DUMP=pass_ir,isa_text", "FLAGS=trust_progress"]);
    let (sh, mut value) = (begin(&rig, "a"), 0);
    let passes = sh.passes(Printer::text("ir", |value: &i32| match value {
        1 => panic!("no ink"),
        2 => Err("no paper"),
        _ => {
            dump!(Shader::current(), DumpType::ISA_TEXT, "inner", text("asm", "from the printer"));
            Ok("printed".to_owned())
        }
    }));
    for _ in 0..3 {
        pass!(passes, "p", ir = &mut value, *ir += 1);
    }
    assert_eq!(value, 3);
    let folder = sh.folder().unwrap();
    let files = ["0001-p.ir.note.txt", "0002-p@2.ir.note.txt", "0003-inner.asm", "0004-p@3.ir"];
    assert_eq!(names(&folder), files);
    for (file, part) in files.iter().zip(["no ink", "no paper", "from the printer", "printed"]) {
        assert_has(&read(folder.join(file)), part);
    }
    rig.said("could not be printed");
}

#[test]
fn a_printer_that_dumps_itself_comes_to_an_end() {
    fn print(_: &()) -> String {
        Shader::current().passes(Printer::text("ir", print)).dump(DumpType::OPT_IR_TEXT, "x", &());
        "printed".to_owned()
    }
    let rig = Rig::new(&["DUMP=opt_ir"]);
    let sh = begin(&rig, "a");
    print(&());
    assert_has(&rig.said("could not be printed"), "it calls itself");
    assert_eq!(read(entries(sh.folder().unwrap()).last().unwrap()), "printed");
}

#[test]
fn messages_and_warnings_name_their_stage() {
    let rig = Rig::new(&["DUMP=dbg_msg_text:file+ods"]);
    let sh = begin(&rig, "a");
    message!(sh, "spilled {}", 3);
    let stage = sh.stage("emit");
    warning!(sh, "slow path");
    // A crash from here on would not lose it.
    assert_eq!(fields(&index(rig.run(), "warning"), &["name", "text"]), ["emit slow path"]);
    stage.end();
    sh.finish();
    let file = rig.run().join(stem("a")).join("0001-messages.txt");
    assert_eq!(read(file), "message: spilled 3\nwarning in emit: slow path\n");
    assert_notices(&rig.sink.dumps(), &["message (dbg_msg_text) ===\nspilled 3\n", "slow path"]);
}

#[test]
fn the_current_shader_follows_the_thread_and_its_stages() {
    let rig = Rig::new(&["CORPUS=on"]);
    let current = || format!("{:?}", Shader::current());
    let [none, a, b] = ["None", "Some(\"a\")", "Some(\"b\")"].map(|x| format!("Shader({x})"));
    let (outer, inner) = (begin(&rig, "a"), begin(&rig, "b"));
    assert_eq!(current(), b);
    on_threads(1, |_| {
        assert_eq!(current(), none);
        let stage = outer.stage("elsewhere");
        assert_eq!(current(), a);
        stage.end();
        assert_eq!(current(), none);
    });
    inner.finish();
    assert_eq!(current(), a);
    outer.finish();
    assert_eq!(current(), none);
}
