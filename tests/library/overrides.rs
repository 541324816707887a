//! Dump, edit, drop in the folder, run.

use crate::support::*;

fn overriding(file: &str, content: impl AsRef<[u8]>) -> Rig {
    let rig = Rig::new(&["OVERRIDE_PATH=@/edits"]);
    write(rig.path("edits").join(stem("a")).join(file), content);
    rig
}

#[test]
fn a_run_fed_back_unchanged_gives_the_same_output() {
    let (first, marked) = (Rig::new(&["DUMP=all"]), "\u{feff}x\r\n");
    compile_well(&first, "a");
    let expected = compile(&first, "marked", marked);
    let second = Rig::new(&[]);
    second.set_override_path(first.run());
    compile_well(&second, "a");
    assert_eq!(compile(&second, "marked", marked), expected);
    assert_eq!(begin(&second, "a").override_spirv("code"), Some(MODULE.to_vec()));
    assert_eq!(fields(&index(second.run(), "override"), &["name"]), ["input", "input", "code"]);
}

#[test]
fn an_edit_changes_that_shader_alone_and_each_use_is_announced() {
    for (file, content) in [
        ("0000-input.src", b"nop edit".to_vec()),
        ("input.src", "\u{feff}nop edit".into()),
        ("0042-input.src", utf16("nop edit", u16::to_le_bytes)),
    ] {
        let rig = overriding(file, content);
        for _ in 0..2 {
            assert_eq!(compile(&rig, "a", SOURCE).as_deref(), Ok("EDIT"));
            compile_well(&rig, "b");
        }
        let used = "input of a is replaced by";
        assert_notices(&rig.sink.notices(), &[used, "dumping to", used]);
        assert!(index(rig.run(), "override")[1]["path"].as_str().unwrap().ends_with(file));
    }
}

#[test]
fn an_artifact_is_matched_by_label_and_run() {
    let rig = overriding("0009-code@2.spv", word_bytes(&MODULE[..7]));
    let sh = begin(&rig, "a");
    assert_eq!(sh.override_spirv("other"), None);
    assert_eq!([(); 3].map(|()| sh.override_spirv("code")), [None, Some(MODULE[..7].into()), None]);
    let rig = overriding("0001-blob.dxil", [0, 10, 255]);
    assert_eq!(begin(&rig, "a").override_bytes("blob", "dxil"), Some(vec![0, 10, 255]));
}

#[test]
fn a_bad_override_is_refused_with_its_cause() {
    for (content, cause) in [
        (&word_bytes(&MODULE)[..39], "its 39 bytes are not whole 4-byte words"),
        (b"; SPIR-V", "lacks SPIR-V's magic number"),
        (b"", "lacks SPIR-V's magic number"),
    ] {
        let rig = overriding("0007-code.spv", content);
        assert_eq!(begin(&rig, "a").override_spirv("code"), None);
        assert_eq!(begin(&rig, "a").override_bytes("code", "spv"), None);
        assert_has(&rig.said(cause), "the original is used");
    }
    let rig = overriding("input.src", b"ok\ncaf\xe9");
    compile_well(&rig, "a");
    rig.said("line 2 is not UTF-8");
    write(rig.path("edits").join(stem("a")).join("0000-input.src"), "twin");
    compile_well(&rig, "a");
    rig.said("override the same artifact");
}

#[test]
fn a_loose_file_needs_its_shader_chosen() {
    let rig = Rig::new(&["OVERRIDE_PATH=@/edits"]);
    write(rig.path("edits/0000-input.src"), "edit");
    compile_well(&rig, "a");
    assert_has(&rig.said("no override was found"), &stem("a"));
    rig.set("SHADERS", "a").unwrap();
    assert_eq!(compile(&rig, "a", SOURCE).as_deref(), Ok("EDIT"));
    compile_well(&rig, "b");
}

#[test]
fn the_flag_alone_looks_under_the_base_folder_and_a_failure_keeps_the_edit() {
    let rig = Rig::capturing(&["FLAGS=shader_override"]);
    write(rig.path("dumps/ShaderOverride").join(stem("a")).join("input.src"), "bad");
    assert_eq!(compile(&rig, "a", SOURCE), Err("cannot parse bad".into()));
    let saved = ["original-input.src", "input.src", "attachment-override-input.src"];
    assert_eq!(saved.map(|file| read(rig.failure().0.join(file))), [SOURCE, "bad", "bad"]);
}
