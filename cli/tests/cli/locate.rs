//! `locate`, and the source lines of failures, on small inputs that are written out here.

use crate::spirv::Words;
use crate::support::{Ran, Scratch};
use rspirv::spirv::Op;
use serde_json::json;
use shaderdump::{shader, spirv, text};
use shaderdump_spirv::{Module, lines::line_at};
use std::io::{Cursor, Write};

pub fn locate(scratch: &Scratch, arguments: &str) -> Ran {
    scratch.shaderdump(&["locate"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
}

#[track_caller]
fn assert_source(scratch: &Scratch, arguments: &str, place: &str) {
    let ran = locate(scratch, arguments).expect(0, &[]);
    assert_eq!(ran.stdout.lines().next(), Some(place), "{}", ran.stdout);
}

fn map(file: &str, source: &str, mappings: &str) -> String {
    json!({ "version": 3, "file": file, "sources": [source], "names": [], "mappings": mappings })
        .to_string()
}

fn slang_map(file: &str, source: &str, mappings: &str) -> String {
    json!({ "version": 3, "file": file, "sources": [source], "mappings": mappings }).to_string()
}

fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = zip::write::SimpleFileOptions::default().compression_level(Some(1));
    for (name, bytes) in members {
        zip.start_file(*name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

impl Words {
    /// A module whose last instruction is on `line` of `file`, and that instruction's offset.
    fn at(generator: u32, file: &str, embedded: &str, line: u32) -> (Self, usize) {
        let mut module = Self::new(generator);
        module.op_with_text(Op::String, &[1], file);
        module.op_with_text(Op::Source, &[2, 450, 1], embedded);
        module.op(Op::Line, &[1, line, 0]);
        let offset = module.op(Op::Nop, &[]);
        (module, offset)
    }

    fn line(&self, offset: usize) -> Option<u32> {
        line_at(&Module::read(&self.bytes()), offset).unwrap().info.map(|info| info.line)
    }
}

#[test]
fn an_op_line_lasts_until_no_line_or_the_end_of_its_block() {
    let mut module = Words::new(0);
    module.op_with_text(Op::String, &[1], "a.wgsl");
    module.op_with_text(Op::Source, &[2, 450, 1], "one\ntw");
    module.op_with_text(Op::SourceContinued, &[], "o\nthree");
    let before = module.op(Op::Label, &[2]);
    module.op(Op::Line, &[1, 2, 99]);
    let covered = module.op(Op::IAdd, &[3, 4, 5, 6]);
    module.op(Op::NoLine, &[]);
    let cleared = module.op(Op::Nop, &[]);
    module.op(Op::Line, &[1, 3, 0]);
    let branch = module.op(Op::Branch, &[7]);
    let next_block = module.op(Op::Label, &[7]);
    let lines = [0, before, covered, covered + 19, cleared, branch, next_block];
    assert_eq!(
        lines.map(|at| module.line(at)),
        [None, None, Some(2), Some(2), None, Some(3), None]
    );

    let scratch = Scratch::new();
    scratch.write("a.spv", module.bytes());
    scratch.write("big.spv", module.0.iter().flat_map(|w| w.to_be_bytes()).collect::<Vec<_>>());
    locate(&scratch, &format!("a.spv --offset {covered:#X}"))
        .expect(0, &["a.wgsl:2:3\n    two\n", "OpIAdd", "by OpLine"]);
    assert_source(&scratch, &format!("big.spv --offset {branch}"), "a.wgsl:3");
    locate(&scratch, &format!("a.spv --offset {cleared}")).expect(1, &["no OpLine or DebugLine"]);
    let listing = scratch.shaderdump(&["show", "a.spv"]).stdout;
    let line = listing.lines().position(|line| line.contains("OpIAdd")).unwrap() + 1;
    assert_source(&scratch, &format!("a.spv --line {line}"), "a.wgsl:2:3");
}

#[test]
fn a_debug_line_names_constants_and_its_own_source() {
    let mut module = Words::new(0);
    module.op_with_text(Op::ExtInstImport, &[1], "NonSemantic.Shader.DebugInfo.100");
    module.op_with_text(Op::ExtInstImport, &[2], "GLSL.std.450");
    for (id, text) in [(3, "main.slang"), (4, "lib.slang"), (5, "first\nsec"), (6, "ond")] {
        module.op_with_text(Op::String, &[id], text);
    }
    module.op(Op::Constant, &[9, 10, 2]);
    module.op(Op::Constant, &[9, 11, 4]);
    module.op(Op::ExtInst, &[8, 20, 1, 35, 3]);
    module.op(Op::ExtInst, &[8, 21, 1, 35, 4, 5]);
    module.op(Op::ExtInst, &[8, 22, 1, 102, 6]);
    module.op(Op::ExtInst, &[8, 23, 1, 103, 21, 10, 10, 11, 11]);
    let other_set = module.op(Op::ExtInst, &[8, 24, 2, 104]);
    let cleared = module.op(Op::ExtInst, &[8, 25, 1, 104]);
    module.op(Op::ExtInst, &[8, 26, 1, 103, 20, 11, 11, 10, 10]);
    let last = module.op(Op::Return, &[]);
    let next_block = module.op(Op::Label, &[27]);
    assert_eq!([cleared, last, next_block].map(|at| module.line(at)), [None, Some(4), None]);

    let scratch = Scratch::new();
    scratch.write("a.spv", module.bytes());
    let source = &locate(&scratch, &format!("a.spv --offset {other_set} --json")).json()["source"];
    let expected = json!({ "file": "lib.slang", "line": 2, "column": 4, "text": "second", "via": "debug_line" });
    assert_eq!(*source, expected);
}

#[test]
fn embedded_directives_are_applied_once() {
    let scratch = Scratch::new();
    scratch.write("real.src", "1\n2\nthe third\n");
    let (module, offset) = Words::at(0, "gen.glsl", "#line 3 \"real.src\"\ncode\n", 2);
    scratch.write("plain.spv", module.bytes());
    locate(&scratch, &format!("plain.spv --offset {offset}"))
        .expect(0, &["real.src:3\n    the third"]);
    // glslang has already obeyed the directive.
    let (module, offset) = Words::at(8, "gen.glsl", "#line 1\nfirst\nsecond\nthird\n", 2);
    scratch.write("glslang.spv", module.bytes());
    locate(&scratch, &format!("glslang.spv --offset {offset}"))
        .expect(0, &["gen.glsl:2\n    second"]);
}

/// The step at which `locate` ends for a module by glslang, and the notes.
fn located(module: &Words, offset: usize) -> (serde_json::Value, String) {
    let scratch = Scratch::new();
    scratch.write("a.spv", module.bytes());
    let found = locate(&scratch, &format!("a.spv --offset {offset} --json")).expect(0, &[]).json();
    (found["source"].clone(), found["notes"].to_string())
}

/// A module by glslang whose last instruction is in a block, on `line` of `file`.
fn in_block(embedded: &str, file: &str, line: u32, column: u32) -> (serde_json::Value, String) {
    let mut module = Words::new(8);
    module.op_with_text(Op::String, &[1], "a.comp");
    module.op_with_text(Op::String, &[2], file);
    module.op_with_text(Op::Source, &[2, 450, 1], embedded);
    module.op(Op::Label, &[3]);
    module.op(Op::Line, &[2, line, column]);
    let offset = module.op(Op::Nop, &[]);
    located(&module, offset)
}

#[test]
fn every_version_of_the_debug_set_gives_lines() {
    for version in [100, 102, 7000] {
        let mut module = Words::new(8);
        module.op_with_text(
            Op::ExtInstImport,
            &[1],
            format!("NonSemantic.Shader.DebugInfo.{version}"),
        );
        module.op_with_text(Op::String, &[2], "a.comp");
        module.op_with_text(Op::String, &[3], "one\ntwo");
        module.op(Op::Constant, &[9, 4, 2]);
        module.op(Op::ExtInstWithForwardRefsKHR, &[8, 5, 1, 35, 2, 3]);
        module.op(Op::ExtInst, &[8, 6, 1, 103, 5, 4, 4, 4, 4]);
        let offset = module.op(Op::ExtInst, &[8, 7, 1, 999, 4]);
        assert_eq!(located(&module, offset).0["text"], "two", "{version}");
    }
}

#[test]
fn an_op_line_finds_its_text_in_the_opencl_debug_set() {
    let mut module = Words::new(14);
    module.op_with_text(Op::ExtInstImport, &[1], "OpenCL.DebugInfo.100");
    module.op_with_text(Op::String, &[2], "a.hlsl");
    module.op_with_text(Op::String, &[3], "one\ntwo");
    module.op(Op::Source, &[5, 600, 2]);
    module.op(Op::ExtInst, &[8, 4, 1, 35, 2, 3]);
    module.op(Op::Line, &[2, 2, 1]);
    let offset = module.op(Op::Nop, &[]);
    assert_eq!(located(&module, offset).0["text"], "two");
}

#[test]
fn line_default_leads_back_to_the_file_itself() {
    for reset in ["#line default", "#line"] {
        let text =
            format!("#line 200 \"b.h\"\nint f() {{ there; }}\n{reset}\nint g() {{ here; }}\n");
        let scratch = Scratch::new();
        scratch.write("a.slang", &text);
        assert_source(&scratch, "a.slang --line 2", "b.h:200");
        assert_source(&scratch, "a.slang --line 4", "a.slang:4");
        assert_eq!(in_block(&text, "a.comp", 4, 0).0["text"], "int g() { here; }");
        let (source, notes) = in_block(&text, "b.h", 200, 0);
        assert_eq!(source["text"], "int f() { there; }");
        assert!(notes.contains("the text is that of a.comp:2"), "{notes}");
    }
}

#[test]
fn source_string_0_is_the_file_itself_unless_slang_wrote_it() {
    let text = "#version 450\nlayout(binding = 0) buffer B { uint v; };\n#line 1 0\nvoid main() {\n  v++;\n}\n";
    let (source, notes) = in_block(text, "a.comp", 2, 0);
    assert_eq!((&source["file"], &source["text"]), (&json!("a.comp"), &json!("  v++;")));
    assert!(notes.contains("lines 2, 5 of a.comp; the text is that of line 5"), "{notes}");

    let scratch = Scratch::new();
    scratch.write("a.comp", text);
    assert_source(&scratch, "a.comp --line 5", "a.comp:2");
    let prelude = "450\nlayout(row_major) uniform;\nlayout(row_major) buffer;";
    scratch.write("slang.comp", text.replace("450", prelude));
    assert_source(&scratch, "slang.comp --line 7", "<source string 0>:2");
}

#[test]
fn a_number_that_two_statements_claim_gets_no_text() {
    let text = "float f() : SV_Target\n{\n  first;\n}\n#line 1\nvoid g()\n{\n  second;\n}\n";
    let (source, notes) = in_block(text, "a.comp", 3, 0);
    assert_eq!((&source["line"], &source["text"]), (&json!(3), &json!(null)));
    assert!(notes.contains("lines 3, 8 of a.comp; which one is meant is unknown"), "{notes}");
    let (source, _) = in_block(&text.replace("#line 1", "#line 1 4"), "a.comp", 3, 0);
    assert_eq!(source["file"], "<source string 0 or 4>");
    assert!(in_block(text, "a.comp", 50, 0).1.contains("has no line 50"));
}

#[test]
fn a_column_past_the_end_of_its_line_gets_a_note() {
    for text in ["one\ntwo\n", "#line 2\ntwo\n"] {
        assert!(!in_block(text, "a.comp", 2, 3).1.contains("past the end"));
        let (source, notes) = in_block(text, "a.comp", 2, 14);
        assert_eq!(source["column"], 3);
        assert!(notes.contains("column 14 lies past the end of a.comp:2"), "{notes}");
    }
    let scratch = Scratch::new();
    scratch.write("a.txt", "a\n");
    scratch.write("s", "two\n");
    scratch.write("a.map", map("a.txt", "s", "AAAS"));
    locate(&scratch, "a.txt --line 1")
        .expect(0, &["s:1:3\n", "column 10 lies past the end of s:1"]);
}

#[test]
fn a_number_in_a_map_may_be_padded_with_zeros() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "a\n");
    for zeros in [1, 8, 2000] {
        scratch.write("a.map", map("a.txt", "s", &format!("AAk{}AA", "g".repeat(zeros))));
        assert_source(&scratch, "a.txt --line 1", "s:3:1");
    }
}

#[test]
fn a_module_cut_anywhere_is_an_error() {
    let mut module = Words::new(0);
    module.op_with_text(Op::EntryPoint, &[5, 2], "main");
    module.op_with_text(Op::String, &[1], "a");
    module.op(Op::Function, &[3, 2, 0, 4]);
    module.op(Op::Line, &[1, 1, 1]);
    module.op(Op::FunctionEnd, &[]);
    let (scratch, bytes) = (Scratch::new(), module.bytes());
    // A bare header is a whole module, if an empty one.
    for length in (0..bytes.len()).filter(|length| *length != 20) {
        scratch.write("cut.spv", &bytes[..length]);
        locate(&scratch, "cut.spv --offset 0").expect(2, &["cut.spv", "is cut"]);
    }
    scratch.write("whole.spv", &bytes);
    locate(&scratch, "whole.spv --offset 0x1000").expect(2, &["offset 4096 is past the end"]);
    module.0.push(0);
    scratch.write("zero.spv", module.bytes());
    locate(&scratch, "zero.spv --offset 0").expect(2, &["word count of 0"]);
}

#[test]
fn offsets_in_text_count_the_bytes_of_the_file() {
    let scratch = Scratch::new();
    let text = "\u{feff}\u{e9}\r\n\u{e9}x\r\n";
    scratch.write("8.wgsl", text);
    scratch.write(
        "16.wgsl",
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    assert_source(&scratch, "8.wgsl --offset 9", "8.wgsl:2:2");
    assert_source(&scratch, "8.wgsl --offset 8", "8.wgsl:2:1");
    assert_source(&scratch, "8.wgsl --offset 6", "8.wgsl:1:2");
    assert_source(&scratch, "16.wgsl --offset 12", "16.wgsl:2:2");
    locate(&scratch, "8.wgsl --line 1").expect(0, &["looked for 8.wgsl.map, 8.map"]);
    locate(&scratch, "8.wgsl --line 3").expect(2, &["8.wgsl", "it has 2 lines"]);
    scratch.write("a.dxil", b"DXBC\0\0\x01");
    locate(&scratch, "a.dxil --line 1").expect(2, &["neither SPIR-V, a zip nor text"]);
}

/// Two lines of prelude, three that are mapped, and the end of the function.
const EMITTED: &str = "prelude\nprelude\nfirst\nsecond\nthird\n}\n\n";

#[test]
fn slang_maps_chain_and_a_missing_one_is_named() {
    let scratch = Scratch::new();
    scratch.write("fragment-0.glsl", EMITTED);
    scratch.write("fragment-0.map", slang_map("", "ab12-obfuscated", "AACA;A;AADA"));
    locate(&scratch, "fragment-0.glsl --line 4")
        .expect(1, &["ab12-obfuscated.map is missing", "looked for ab12-obfuscated.map"]);

    scratch.write("ab12-obfuscated.map", slang_map("ab12-obfuscated", "a.slang", "AAAA;AACE"));
    scratch.write("a.slang", "top\n  \x1b[2Jbottom\n");
    locate(&scratch, "fragment-0.glsl --line 4")
        .expect(0, &["a.slang:2:3\n    \\u{1b}[2Jbottom", "guessed shift of 2"]);
    assert_source(&scratch, "fragment-0.glsl --line 4 --shift 1", "a.slang:1:1");
    locate(&scratch, "fragment-0.glsl --line 1").expect(1, &["line 1 of fragment-0.glsl is not"]);
    locate(&scratch, "fragment-0.glsl --line 4 --shift 2 --dialect standard")
        .expect(1, &["not mapped"]);

    // An editor that trims the end of the file does not move the guess.
    scratch.write("fragment-0.glsl", EMITTED.trim_end().replace('\n', "\r\n"));
    assert_source(&scratch, "fragment-0.glsl --line 5", "a.slang:1:1");

    let (module, offset) = Words::at(8, "gone.glsl", "", 5);
    scratch.write("fragment-0.spv", module.bytes());
    let at = format!("fragment-0.spv --offset {offset}");
    locate(&scratch, &at).expect(1, &["without gone.glsl, the shift"]);
    assert_source(&scratch, &format!("{at} --shift 2"), "a.slang:1:1");
}

#[test]
fn a_zip_of_several_shaders_gives_each_its_own_map() {
    let (scratch, other) = (Scratch::new(), EMITTED.replace("first", "other"));
    let maps = ["a.slang", "b.slang"].map(|source| slang_map("", source, "AAAA;A;A"));
    let members = [
        ("children/0/0.glsl", EMITTED.as_bytes()),
        ("children/0/associated/0/0.map", maps[0].as_bytes()),
        ("children/1/1.glsl", other.as_bytes()),
        ("children/1/associated/0/0.map", maps[1].as_bytes()),
    ];
    scratch.write("x.zip", zip(&members));
    scratch.write("copy.glsl", &other);
    scratch.write("edited.glsl", EMITTED.to_uppercase());
    locate(&scratch, "x.zip --line 3").expect(2, &["--member", "children/1/1.glsl"]);
    assert_source(&scratch, "x.zip --line 3 --member 0.glsl", "a.slang:1:1");
    assert_source(&scratch, "copy.glsl --line 3 --map x.zip", "b.slang:1:1");
    locate(&scratch, "edited.glsl --line 3 --map x.zip").expect(2, &["could be the map"]);
    scratch.write("one.zip", zip(&members[..2]));
    locate(&scratch, "edited.glsl --line 3 --map one.zip").expect(0, &["a text that differs"]);
}

#[test]
fn standard_maps_chain_in_any_order_and_count_utf16_columns() {
    let scratch = Scratch::new();
    scratch.write("out.txt", "\u{1f600}ab\n");
    scratch.write("maps/one.json", map("old-name.txt", "mid.txt", "AAAA,GACA"));
    let mut last: serde_json::Value = map("mid.txt", "a.src", "AAAA;AAAE").parse().unwrap();
    last["sourceRoot"] = json!("src/");
    last["sourcesContent"] = json!(["\u{1f600}x"]);
    scratch.write("maps/two.json", last.to_string());
    for maps in
        ["--map maps/one.json --map maps/two.json", "--map maps/two.json --map maps/one.json"]
    {
        assert_source(&scratch, &format!("out.txt --offset 4 {maps}"), "src/a.src:1:1");
        assert_source(&scratch, &format!("out.txt --offset 5 {maps}"), "src/a.src:1:2");
    }
    scratch.write("same.txt", "a\n");
    scratch.write("same.txt.map", map("same.txt", "src/same.txt", "AAEA"));
    assert_source(&scratch, "same.txt --line 1", "src/same.txt:3:1");
}

#[test]
fn a_bad_map_is_named_with_its_fault() {
    let scratch = Scratch::new();
    scratch.write("a.txt", "a\n");
    for (text, fault) in [
        (map("", "s", "AAAA")[..20].to_owned(), "EOF"),
        ("7".to_owned(), "expected a source map"),
        (map("", "s", "AAAA").replace(":3", ":2"), "version 2"),
        (r#"{"version":3,"sources":[]}"#.to_owned(), "either `mappings` or `sections`"),
        (map("", "s", "AAAA;A!AA"), "line 2 of `mappings`: '!' is no base 64 digit"),
        (map("", "s", "AA"), "2 fields"),
        (map("", "s", "AAAg"), "cut short"),
        (map("", "s", "ACAA"), "no source number 1"),
        (map("", "s", "AADA"), "-1 is out of range"),
        (map("", "s", "ggggggggggggggggB"), "more than 32 bits"),
        ("PK\x03\x04 and no more".to_owned(), "Zip"),
    ] {
        scratch.write("a.map", text);
        locate(&scratch, "a.txt --line 1").expect(2, &["source map a.map", fault]);
    }
    locate(&scratch, "a.txt --line 1 --map gone.map").expect(2, &["cannot read gone.map"]);
}

#[test]
fn loops_long_chains_and_zip_bombs_are_refused() {
    let scratch = Scratch::new();
    scratch.write("a", "a\n");
    scratch.write("a.map", map("a", "b", "AAAA"));
    scratch.write("b.map", map("b", "a", "AAAA"));
    locate(&scratch, "a --line 1").expect(2, &["form a loop"]);

    scratch.write("0", "a\n");
    for link in 0..20 {
        let (file, source) = (link.to_string(), (link + 1).to_string());
        scratch.write(&format!("{link}.map"), map(&file, &source, "AAAA"));
    }
    locate(&scratch, "0 --line 1").expect(2, &["limit of 16 maps"]);

    let mut bomb = zip(&[("0.glsl", &vec![b' '; (64 << 20) + 1])]);
    scratch.write("bomb.zip", &bomb);
    locate(&scratch, "bomb.zip --line 1").expect(2, &["bomb.zip", "over the limit"]);
    let directory = bomb.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    bomb[directory + 24..][..4].copy_from_slice(&9_u32.to_le_bytes());
    scratch.write("liar.zip", &bomb);
    locate(&scratch, "liar.zip --line 1").expect(2, &["liar.zip", "over the limit"]);
}

/// Saves a failure at `offset`, and gives what `list` and `show` print for it.
fn fail(
    scratch: &Scratch,
    words: &[u32],
    offset: usize,
    attached: &[(&str, &str, &str)],
) -> [Ran; 2] {
    let registry = scratch.registry("run", &[]);
    registry.set("FAIL_DUMP_PATH", scratch.path("failed").to_str().unwrap()).unwrap();
    let sh = shader!(in &registry, "bad", spirv(words));
    for (label, extension, content) in attached {
        sh.attach(label, text(extension, content));
    }
    sh.fail_at(offset, "unsupported");
    [&["list", "failed"][..], &["show", "bad", "--run", "failed"]]
        .map(|arguments| scratch.shaderdump(arguments).expect(0, &["unsupported"]))
}

#[test]
fn a_failure_shows_its_source_through_attached_maps() {
    let scratch = Scratch::new();
    let (mut module, offset) = Words::at(8, "gen.glsl", EMITTED, 5);
    // Damage further on does not hide the line.
    module.0.push(9 << 16);
    let emit = slang_map("", "ab12-obfuscated", "AACA;A;AADA");
    let obfuscated = slang_map("ab12-obfuscated", "dir/a.slang", "AACA");
    let attached =
        [("emit", "map", &*emit), ("names", "map", &*obfuscated), ("a", "slang", "x\nguilty()")];
    for ran in fail(&scratch, &module.0, offset, &attached) {
        ran.expect(0, &["dir/a.slang:2:1", "guilty()", "guessed"]);
    }
    let shown = scratch.shaderdump(&["show", "bad", "--run", "failed", "--json"]).json();
    assert_eq!(shown["source"]["text"], "guilty()");
}

#[test]
fn a_failure_without_lines_is_quiet_but_a_bad_map_is_not() {
    let mut module = Words::new(0);
    let offset = module.op(Op::Nop, &[]);
    for ran in fail(&Scratch::new(), &module.0, offset, &[]) {
        assert!(!ran.stdout.contains("source") && ran.stderr.is_empty(), "{ran:?}");
    }
    for ran in fail(&Scratch::new(), &module.0, offset, &[("emit", "map", "{")]) {
        ran.expect(0, &["warning: cannot use the source map", "attachment-emit.map"]);
    }
}

#[test]
fn only_locate_opens_a_file_that_a_module_names() {
    for name in ["private.txt", "../../private.txt", "ABSOLUTE"] {
        let scratch = Scratch::new();
        scratch.write("private.txt", "not for the list\n");
        let name = name.replace("ABSOLUTE", scratch.path("private.txt").to_str().unwrap());
        let (module, offset) = Words::at(0, &name, "", 1);
        for ran in fail(&scratch, &module.0, offset, &[]) {
            assert!(!ran.expect(0, &["private.txt:1"]).stdout.contains("not for the list"));
        }
        scratch.write("a/b/c.spv", module.bytes());
        locate(&scratch, &format!("a/b/c.spv --offset {offset}")).expect(0, &["not for the list"]);
    }
}

/// `directives` begin at line 3. Four statements follow them.
fn around(directives: &str) -> String {
    format!("#version 450\nvoid main() {{\n{directives}\na();\nb();\nc();\nd();\n}}\n")
}

/// What `locate` says of an instruction to which glslang gave this line.
fn compiled(source: &str, line: u32) -> String {
    let (scratch, (module, offset)) = (Scratch::new(), Words::at(8, "k.comp", source, line));
    scratch.write("k.spv", module.bytes());
    let ran = locate(&scratch, &format!("k.spv --offset {offset}")).expect(0, &[]);
    ran.stdout + &ran.stderr
}

#[test]
fn a_literal_condition_decides_whether_a_line_directive_counts() {
    for (directives, line) in [
        ("#if 0\n#line 3\n#endif", 6),
        ("# if 0 // off\n#ifdef A\n#else\n#line 3\n#endif\n#endif", 9),
        ("#if 1\n#else\n#line 3\n#endif", 7),
        ("#if 0\n#line 3\n#elif 1\n#line 30\n#else\n#line 3\n#endif", 33),
        ("#line 20\n#if 0\n#line 21\nx();\nx();\n#endif", 25),
        ("#ifdef A\n#line 3\n#endif\n#line 40", 40),
    ] {
        let said = compiled(&around(directives), line);
        assert!(said.contains("    a();") && !said.contains("uncertain"), "{directives}\n{said}");
    }
}

#[test]
fn a_line_directive_under_an_unknown_condition_is_uncertain() {
    let source = around("#ifdef A\n#line 3\n#endif");
    let said = compiled(&source, 6);
    assert!(said.contains("uncertain") && !said.contains("();"), "{said}");
    let said = compiled(&source, 4);
    assert!(said.contains("uncertain") && said.contains("a();"), "{said}");

    let scratch = Scratch::new();
    scratch.write("k.comp", around("#ifdef A\n#line 30\nx();\n#else\ny();\n#endif"));
    for (line, place, is_uncertain) in [(5, 30, false), (7, 7, false), (9, 34, true)] {
        let ran = locate(&scratch, &format!("k.comp --line {line}")).expect(0, &[]);
        assert!(ran.stdout.starts_with(&format!("k.comp:{place}\n")), "{}", ran.stdout);
        assert_eq!((ran.stdout + &ran.stderr).contains("uncertain"), is_uncertain, "{line}");
    }
}
