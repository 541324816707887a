use crate::workbench::{EXAMPLE_SHADERS, Workbench, names};
use serde_json::Value;
use std::fs;
use std::process::Command;

fn failures(bench: &Workbench) -> Vec<Value> {
    let read =
        |name: &String| fs::read(bench.path(&format!("failed/{name}/failure.json"))).unwrap();
    names(&bench.path("failed"))
        .iter()
        .map(|name| serde_json::from_slice(&read(name)).unwrap())
        .collect()
}

#[test]
fn the_compiler_dumps_its_passes_and_saves_failures_of_each_stage() {
    let bench = Workbench::new();
    let ran = bench.compile(&[EXAMPLE_SHADERS], &["DUMP=all", "FAIL_DUMP_PATH=failed"]);
    assert_eq!((ran.code, ran.outputs.len()), (Some(1), 3));
    for said in ["3 compiled, 3 failed", "dumping to ", "failing shaders go to ", "(saved in "] {
        assert!(ran.stderr.contains(said), "{}", ran.stderr);
    }
    let failures = failures(&bench);
    let summary: Vec<_> = failures
        .iter()
        .map(|f| (f["name"].as_str().unwrap(), f["stage"].as_str().unwrap()))
        .collect();
    assert_eq!(
        summary,
        [
            ("broken/read_only.wgsl", "validate"),
            ("broken/typo.wgsl", "parse"),
            ("broken/unresolved.wgsl", "emit")
        ]
    );
    assert_eq!(failures[1]["at_offset"], "line 5, column 12");
    assert!(failures[0]["errors"].as_array().unwrap().len() > 1, "the sources are saved");

    let lighting =
        names(&ran.dumps).into_iter().find(|name| name.starts_with("lighting.wgsl-")).unwrap();
    let files = names(&ran.dumps.join(lighting)).join(" ");
    for label in [
        "0000-input.wgsl",
        "-strip-debug.spv",
        "-cse.spv",
        "-dce.spv",
        "-dce@2.spv",
        "-dead-globals.spv",
        "-code.spv",
    ] {
        assert!(files.contains(label), "{label} in {files}");
    }
}

#[test]
fn broken_spirv_is_saved_byte_for_byte_with_its_opcode() {
    let bench = Workbench::new();
    let good = bench.compile(&[&format!("{EXAMPLE_SHADERS}/lighting.wgsl")], &[]).outputs["lighting.wgsl.spv"].clone();
    // The first instruction is OpCapability; a word count of zero breaks it.
    let mut broken = good.clone();
    broken[22] = 0;
    let inputs = [
        ("a_empty", vec![]),
        ("b_magic", b"not spir-v, though long enough..".to_vec()),
        ("c_newline", vec![10, 0, 0, 0]),
        ("d_opcode", broken),
    ];
    inputs.iter().for_each(|(name, bytes)| bench.write(&format!("in/{name}.spv"), bytes));
    bench.write("in/good.spv", good);
    let ran = bench.compile(&["in"], &["FAIL_DUMP_PATH=failed"]);
    assert_eq!(Vec::from_iter(ran.outputs.keys()), ["good.spv.spv"], "{}", ran.stderr);
    let saved = names(&bench.path("failed"))
        .into_iter()
        .map(|name| fs::read(bench.path(&format!("failed/{name}/input.spv"))).unwrap());
    assert!(saved.eq(inputs.into_iter().map(|(_, bytes)| bytes)));
    let last = &failures(&bench)[3];
    assert_eq!((&last["offset"], &last["at_offset"]), (&20.into(), &"OpCapability".into()));
}

#[test]
fn the_cache_follows_the_options_and_steps_aside_for_dumps() {
    let (bench, blur) = (Workbench::new(), format!("{EXAMPLE_SHADERS}/blur.wgsl"));
    let compile = |settings| bench.compile(&["--cache", "cache", &blur], settings);
    let first = compile(&[]);
    assert_eq!(compile(&["OPT_BOUNDS=read-zero"]).differs_from(&first), ["blur.wgsl.spv"]);
    compile(&["OPT_BOUNDS=Clamp"]);
    assert_eq!(names(&bench.path("cache")).len(), 2);
    assert_eq!(compile(&["DUMP=isa_bc"]).lines("dump").len(), 1);
}

#[test]
fn the_function_list_marks_a_function() {
    let (bench, blur) = (Workbench::new(), format!("{EXAMPLE_SHADERS}/blur.wgsl"));
    let plain = bench.compile(&[&blur], &["FUNCTION_LIST=write", "FUNCTION_LIST_PATH=list.txt"]);
    let list = fs::read_to_string(bench.path("list.txt")).unwrap();
    bench.write("list.txt", list.replace("texel\n", "[force-inline]\ntexel\n[unsorted]\n"));
    let marked = bench.compile(&[&blur], &["FUNCTION_LIST=read", "FUNCTION_LIST_PATH=list.txt"]);
    assert_eq!(marked.differs_from(&plain), ["blur.wgsl.spv"]);
}

#[test]
fn the_minimal_example_dumps_and_saves_a_failure() {
    let bench = Workbench::new();
    let output = bench
        .example("minimal")
        .env("FAIL_DUMP_PATH", "failed")
        .env("SHADERDUMP_DUMP", "all:ods")
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("code (isa_text) ===\nadd r0, 42\n"));
    assert_eq!(failures(&bench)[0]["errors"][0], "invalid digit found in string");
}

#[test]
#[ignore = "needs spirv-val"]
fn every_module_after_every_pass_is_valid() {
    let bench = Workbench::with_vello();
    let ran = bench
        .compile(&["in", EXAMPLE_SHADERS], &["DUMP=pass_ir_bc,isa_bc", "FLAGS=verify_progress"]);
    assert_eq!(ran.outputs.len(), 26, "{}", ran.stderr);
    assert!(
        ran.lines("pass").iter().all(|pass| pass["outcome"] != "misreported"),
        "{}",
        ran.stderr
    );
    let lines = [ran.lines("pass"), ran.lines("dump")].concat();
    let files: Vec<_> = lines.iter().filter_map(|line| line["file"].as_str()).collect();
    assert!(files.len() > 26 * 4);
    for file in files {
        let output = Command::new("spirv-val").arg(ran.dumps.join(file)).output().unwrap();
        assert!(output.status.success(), "{file}: {output:?}");
    }
}

#[test]
fn a_string_option_keeps_one_entry_point() {
    let (bench, lighting) = (Workbench::new(), format!("{EXAMPLE_SHADERS}/lighting.wgsl"));
    let ran = bench.compile(&[&lighting], &["OPT_ENTRY_POINT=vertex", "DUMP=isa_bc"]);
    let code = String::from_utf8_lossy(&ran.outputs["lighting.wgsl.spv"]);
    assert!(code.contains("vertex") && !code.contains("fragment"));
    assert_eq!(ran.shader("lighting.wgsl")["corpus"], "lighting.wgsl");
}

#[test]
#[ignore = "needs spirv-dis"]
fn a_foreign_tool_writes_into_the_shaders_folder() {
    let paths = std::env::var_os("PATH").unwrap();
    let tool = std::env::split_paths(&paths)
        .map(|folder| folder.join("spirv-dis"))
        .find(|tool| tool.exists());
    let option = format!("OPT_DISASSEMBLER={}", tool.unwrap().display());
    let bench = Workbench::new();
    let ran =
        bench.compile(&[&format!("{EXAMPLE_SHADERS}/blur.wgsl")], &[&option, "DUMP=asm_text"]);
    let listing = ran.dumps.join(&names(&ran.dumps)[0]).join("tool-output.spvasm");
    assert!(fs::read_to_string(listing).unwrap().contains("OpEntryPoint GLCompute"));
}
