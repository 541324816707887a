//! Choosing shaders and passes, skipping passes, and the notices when a choice comes to nothing.

use crate::support::*;

#[test]
fn every_selector_combines_with_every_location() {
    let (folder, name) = (stem("fx/blur.src"), "fx/blur.src");
    let hash = &folder[folder.len() - 16..];
    let range = format!("{}0-{}f", &hash[..3], &hash[..3]);
    let prefix = format!("0x{}", hash[..6].to_uppercase());
    for selector in [name, "BLUR.src", "none, *b?ur*", hash, &prefix, &range, &folder] {
        for location in ["file", "ods", "file+ods"] {
            let (shaders, dump) =
                (format!("SHADERS={selector}"), format!("DUMP=pass_ir:{location}"));
            let rig = Rig::new(&[&shaders, &dump, "PASSES=dce:2,F*"]);
            assert_eq!(compile(&rig, "other", "nop 1+1").as_deref(), Ok("2"));
            compile_well(&rig, name);
            let shader_folders = folders(rig.path("dumps")).into_iter().flat_map(folders);
            let files: Vec<_> = shader_folders.flat_map(names).collect();
            let expected = ["0001-dce@2.ir", "0002-fold.ir"];
            assert_eq!(files, expected[..2 * usize::from(location != "ods")], "{selector}");
            let blocks =
                ["dce:2 (pass_ir_text) ===\n1+1 RET\n", "fold (pass_ir_text) ===\n2 RET\n"];
            assert_notices(&rig.sink.dumps(), &blocks[..2 * usize::from(location != "file")]);
        }
    }
}

#[test]
fn skips_and_limits_act_on_the_optional_passes_of_chosen_shaders() {
    for (setting, code, notice) in [
        ("SKIP=dce", "NOP NOP 2 RET", "SKIP=dce skips passes, first dce:1 of a"),
        ("SKIP=DCE:2", "NOP 2 RET", "first dce:2 of a"),
        ("SKIP=fold:1,none", "1+1 RET", "first fold:1 of a"),
        ("SKIP=lower", CODE, "cannot skip lower, which is not an optional pass"),
        ("PASS_LIMIT=0", "NOP NOP 1+1 RET", "PASS_LIMIT=0 skips passes, first dce:1"),
        ("PASS_LIMIT=1", "NOP 1+1 RET", "first dce:2"),
        ("PASS_LIMIT=3", "1+1 RET", "first fold:1"),
    ] {
        let rig = Rig::new(&[setting, "SHADERS=a"]);
        on_threads(8, |_| {
            assert_eq!(compile(&rig, "a", SOURCE).as_deref(), Ok(code), "{setting}");
            compile_well(&rig, "b");
        });
        rig.said(notice);
        assert!(!rig.path("dumps").exists());
    }
}

#[test]
fn a_skipped_pass_is_indexed() {
    let rig = Rig::new(&["SKIP=dce", "DUMP=pass_ir"]);
    assert!(compile(&rig, "a", SOURCE).is_ok());
    let outcomes = fields(&index(rig.run(), "pass"), &["name", "outcome"]);
    assert_eq!(outcomes, ["lower done", "dce skipped", "fold changed"]);
}

#[test]
fn a_setting_that_comes_to_nothing_is_explained_once() {
    for (settings, notice) in [
        (&[][..], "nothing is dumped, as no dump type is on; try TOY_DUMP=all"),
        (
            &["DUMP=all", "SHADERS=blru"],
            "SHADERS=blru matched no shader so far; did you mean `blur`?",
        ),
        (&["DUMP=all", "PASSES=flod"], "PASSES=flod matched no pass so far; did you mean `fold`?"),
        (&["SKIP=dce:9"], "SKIP=dce:9 matched no pass"),
        (&["DUMP=isa", "PASSES=dce"], "PASSES does nothing"),
        (&["DUMP=pass_ir_bc"], "print as pass_ir_text, which DUMP lacks"),
        (&["FLAGS=fail_history"], "does nothing without FAIL_DUMP_PATH"),
    ] {
        let rig = Rig::new(settings);
        (0..2).for_each(|_| compile_well(&rig, "blur"));
        rig.said(notice);
    }
}

#[test]
fn a_host_that_marks_its_end_gets_the_verdict_then() {
    let rig = Rig::new(&["DUMP=isa_text:ods", "SHADERS=last,absent"]);
    let run = rig.begin_run();
    compile_well(&rig, "first");
    compile_well(&rig, "last");
    assert_notices(&rig.sink.notices(), &[]);
    drop(run);
    assert_notices(&rig.sink.notices(), &["SHADERS=absent matched no shader;"]);

    let rig = Rig::new(&["DUMP=all"]);
    drop(rig.begin_run());
    assert_notices(&rig.sink.notices(), &["no shader was compiled"]);
}

#[test]
fn the_folder_of_a_shader_named_in_hex_digits_is_no_range_of_hashes() {
    let rig = Rig::new(&["SKIP=fold", &format!("SHADERS={}", stem("0"))]);
    assert_eq!(compile(&rig, "0", SOURCE).as_deref(), Ok("1+1 RET"));
    compile_well(&rig, "other");
}
