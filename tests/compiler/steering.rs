//! One of Vello's shaders is isolated and altered from the environment alone, on 8 threads.

use crate::workbench::{Workbench, names};
use std::fs;

#[test]
fn one_shader_is_chosen_by_hash_and_has_one_run_of_one_pass_skipped() {
    let bench = Workbench::with_vello();
    let all = bench.compile(&["in"], &["DUMP=asm_text"]);
    assert_eq!((all.code, all.outputs.len()), (Some(0), 23), "{}", all.stderr);
    let hash = all.shader("coarse.wgsl")["hash"].as_str().unwrap().to_owned();
    let choice = format!("SHADERS={}", &hash[..8]);

    let chosen = bench.compile(&["in"], &["DUMP=pass_ir_bc", &choice]);
    assert_eq!(names(&chosen.dumps), [&format!("coarse.wgsl-{hash}"), "index.jsonl", "run.json"]);
    assert_eq!(chosen.differs_from(&all), [""; 0]);

    let skipping = bench.compile(&["in"], &["DUMP=asm_text", &choice, "SKIP=cse:1,dce:2"]);
    let skipped = skipping.lines("pass").into_iter().filter(|pass| pass["outcome"] == "skipped");
    let skipped: Vec<_> =
        skipped.map(|pass| format!("{}:{}", pass["name"].as_str().unwrap(), pass["run"])).collect();
    assert_eq!(skipped, ["cse:1", "dce:2"]);
    assert_eq!(skipping.differs_from(&all), ["coarse.wgsl.spv"]);
}

#[test]
fn a_section_sets_an_option_for_one_shader() {
    let bench = Workbench::with_vello();
    bench.write("settings.txt", "[shader binning.*]\nOPT_BOUNDS = unchecked\n");
    let ran = bench.compile(&["in"], &["CONFIG=settings.txt"]);
    assert_eq!(ran.differs_from(&bench.compile(&["in"], &[])), ["binning.wgsl.spv"]);
}

#[test]
fn an_edited_override_changes_just_that_output() {
    let bench = Workbench::with_vello();
    let first = bench.compile(&["in"], &["DUMP=asm_text,translated_ir_bc"]);
    let unchanged = bench.compile(&["in"], &[&format!("OVERRIDE_PATH={}", first.dumps.display())]);
    assert_eq!(
        (unchanged.differs_from(&first), unchanged.lines("override").len()),
        (vec![], 2 * 23)
    );

    let id = &first.shader("tile_alloc.wgsl")["id"];
    let dump = first
        .lines("dump")
        .into_iter()
        .find(|dump| dump["id"] == *id && dump["name"] == "translated")
        .unwrap();
    let file = dump["file"].as_str().unwrap();
    // LocalSize 256 1 1 becomes LocalSize 64 1 1.
    let local_size = |x: u32| [17, x, 1, 1].map(u32::to_le_bytes).concat();
    let mut module = fs::read(first.dumps.join(file)).unwrap();
    let at = module.windows(16).position(|words| words == local_size(256)).unwrap();
    module[at..at + 16].copy_from_slice(&local_size(64));
    bench.write(&format!("edits/{file}"), &module);
    let edited = bench.compile(&["in"], &["OVERRIDE_PATH=edits"]);
    assert_eq!(edited.differs_from(&first), ["tile_alloc.wgsl.spv"]);
    assert!(edited.outputs["tile_alloc.wgsl.spv"].windows(16).any(|words| words == local_size(64)));
    assert_eq!(edited.stderr.matches("translated of tile_alloc.wgsl is replaced by").count(), 1);
}
