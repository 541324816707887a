use crate::rig::{OPTIONS, Rig};
use shaderdump::gpu::StoredShader;
use shaderdump::{attach, bytes, shader, text};
use std::fs;

fn products(shader: &StoredShader) -> Vec<&str> {
    shader.products().map(|(name, _)| name).collect()
}

#[test]
fn a_shader_is_fed_from_its_handle_and_found_by_hash_and_name() {
    let Rig { tracker, registry, .. } = &Rig::new(OPTIONS);
    // The tracker alone must be enough to make shaders keep their inputs.
    registry.set("FAIL_DUMP_PATH", "off").unwrap();
    let sh = shader!(in registry, "cube", text("slang", "source"));
    attach!(sh, "fragment-0", bytes("map", b"{}"));
    sh.finish();
    let id = tracker.add_compiled(&sh, "fragment-0", bytes("spv", b"stripped"));
    tracker.add_full_binary(id, bytes("spv", b"full"));
    tracker.add_product(id, "fragment-0", bytes("dxil", b"dxil"));
    tracker.add_hash(id, 0xfeed);
    tracker.add_debug_name(id, "0123abcd");

    let found = tracker.shader_by_hash(id.0).unwrap();
    assert_eq!(
        products(&found),
        [
            "fragment-0.spv",
            "input.slang",
            "fragment-0.map",
            "fragment-0.full.spv",
            "fragment-0.dxil"
        ]
    );
    assert_eq!(
        (found.name(), found.binary(), found.full_binary()),
        ("cube", &b"stripped"[..], Some(&b"full"[..]))
    );
    let others = [
        tracker.shader_by_hash(0xfeed),
        tracker.shader_by_debug_name("0123abcd"),
        tracker.shader_by_debug_name("cube"),
    ];
    assert_eq!(others.map(|shader| shader.map(|shader| shader.id())), [Some(id); 3]);
    assert!(tracker.shader_by_hash(1).is_none() && tracker.shader_by_debug_name("other").is_none());
}

#[test]
fn a_folder_of_products_is_loaded() {
    let rig = Rig::new(OPTIONS);
    fs::create_dir_all(rig.root.join("in/sky")).unwrap();
    let files = "fragment-0.dxbc fragment-0.dxil fragment-0.map fragment-0.spv fragment-0.full.spv 1f2e-obfuscated.map \
                 README.txt sky/cube.vert.spv sky/cube.vert.spv.map shader-0000000000000001-00000000000000ff.nvdbg";
    files
        .split_whitespace()
        .for_each(|name| fs::write(rig.root.join("in").join(name), name).unwrap());
    assert_eq!(rig.tracker.load_shaders(rig.root.join("in")).unwrap(), 2);
    let fragment = rig.tracker.shader_by_debug_name("fragment-0").unwrap();
    assert_eq!(
        products(&fragment),
        [
            "fragment-0.spv",
            "fragment-0.dxbc",
            "fragment-0.dxil",
            "fragment-0.full.spv",
            "fragment-0.map",
            "1f2e-obfuscated.map"
        ]
    );
    assert_eq!(fragment.full_binary(), Some(&b"fragment-0.full.spv"[..]));
    assert_eq!(
        products(&rig.tracker.shader_by_debug_name("sky/cube.vert").unwrap()),
        ["cube.vert.spv", "cube.vert.spv.map"]
    );
    assert!(rig.tracker.debug_info(1 << 64 | 0xff).is_some());
    assert!(
        rig.tracker
            .load_shaders(rig.root.join("absent"))
            .unwrap_err()
            .to_string()
            .contains("absent")
    );
}

#[test]
fn the_oldest_make_room_at_the_memory_limit() {
    let rig = Rig::new(OPTIONS.memory_limit(35_000));
    let ids = [0, 1, 2, 3, 4].map(|n| rig.tracker.add_shader("s", "s", bytes("spv", &[n; 10_000])));
    let held = || ids.map(|id| rig.tracker.shader_by_hash(id.0).is_some());
    assert_eq!(held(), [false, false, true, true, true]);
    rig.tracker.add_debug_info(7, &[0; 40_000]);
    assert_eq!((held(), rig.tracker.debug_info(7)), ([false, false, true, true, true], None));
    rig.said_once("the shader database is full");
}
