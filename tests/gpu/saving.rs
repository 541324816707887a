use crate::rig::{OPTIONS, Rig, names, read, record};
use serde_json::json;
use shaderdump::bytes;
use shaderdump::gpu::{Progress, ShaderId};
use std::time::Duration;

#[test]
fn a_dump_and_a_loss_on_different_threads_share_a_folder() {
    let rig = Rig::new(OPTIONS);
    let [blur, _unused] = ["blur", "sky"]
        .map(|name| rig.tracker.add_shader(name, "fragment-0", bytes("spv", name.as_bytes())));
    rig.tracker.describe("level", 3);
    rig.tracker.add_debug_info(0xa << 64 | 0xb, b"early");
    let (done, stuck) =
        (rig.tracker.marker("shadows", &[]), rig.tracker.marker("blur pass", &[blur, ShaderId(5)]));
    std::thread::scope(|scope| {
        scope.spawn(|| rig.tracker.add_crash_dump("nv-gpudmp", b"raw"));
        scope.spawn(|| {
            rig.tracker
                .device_lost("timed out", Progress::default().finished(done).unfinished(stuck))
        });
    });
    rig.tracker.add_debug_info(1, b"late");

    let (folder, crash) = rig.crash();
    let dump = format!("viewer-{}-1.nv-gpudmp", std::process::id());
    let debug_info = [
        "shader-0000000000000000-0000000000000001.nvdbg",
        "shader-000000000000000a-000000000000000b.nvdbg",
    ];
    assert_eq!(
        names(&folder),
        ["crash.json", "crash.txt", debug_info[0], debug_info[1], "shaders", &dump]
    );
    assert_eq!(
        (&crash["reason"], &crash["description"], read(&folder, &crash["dump"])),
        (&json!("timed out"), &json!({"level": "3"}), "raw".into())
    );
    assert_eq!(
        [&crash["last_finished"]["name"], &crash["first_unfinished"]["name"]],
        ["shadows", "blur pass"]
    );
    let shaders = crash["shaders"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(shaders.iter().map(|shader| &shader["name"])),
        [&json!("blur"), &json!(null)]
    );
    assert_eq!(read(&folder, &shaders[0]["files"][0]), "blur");
    assert!(
        read(&folder, &json!("crash.txt"))
            .contains("first unfinished: blur pass (#2, frame 0, shader blur")
    );
    rig.said_once("a GPU crash is saved in");
}

#[test]
fn each_loss_gets_a_folder_up_to_a_limit_and_old_markers_read_expired() {
    let rig = Rig::new(OPTIONS.frames(1));
    let old = rig.tracker.marker("old", &[]);
    rig.tracker.next_frame();
    rig.tracker.marker("new", &[]);
    let saved = (0..70).filter(|_| {
        rig.tracker.device_lost("again", Progress::default().unfinished(old)).folder().is_some()
    });
    assert_eq!((saved.count(), rig.crashes().len()), (64, 64));
    assert!(read(&rig.crashes()[0], &json!("crash.txt")).contains("first unfinished: #1 (expired"));
    rig.said_once("only the first 64");
}

#[test]
fn without_a_failure_folder_a_crash_goes_to_the_process_folder() {
    let rig = Rig::new(OPTIONS);
    rig.registry.set("FAIL_DUMP_PATH", "off").unwrap();
    rig.registry.set_base_folder(&rig.root);
    let shader = rig.tracker.add_shader("../../up", "../x", bytes("spv", b"code"));
    rig.tracker.marker("draw", &[shader]);
    let crash = rig.tracker.device_lost("lost", Progress::default());
    crash.add_file("../crash.json", b"not the record");
    let folder = crash.folder().unwrap();
    assert_eq!(folder.parent(), rig.registry.output_folder().as_deref());
    assert_eq!(
        (&record(folder)["shaders"][0]["involvement"], names(folder).len(), names(&rig.root).len()),
        (&json!("recent"), 4, 1)
    );
}

#[test]
fn a_decoder_that_fails_panics_or_hangs_loses_nothing() {
    type Decoder = fn() -> Result<Vec<u8>, &'static str>;
    let hang: Decoder = || loop {
        std::thread::park();
    };
    let patient = Duration::from_secs(600);
    let cases: [(Decoder, _, _); 3] = [
        (|| Err("bad header"), patient, "bad header"),
        (|| panic!("oops"), patient, "it panicked: oops"),
        (hang, Duration::from_millis(20), "it took more than 20ms"),
    ];
    for (decoder, timeout, cause) in cases {
        let rig = Rig::new(OPTIONS.decoder_timeout(timeout));
        assert!(!rig.tracker.add_crash_dump("dmp", b"raw").decode(decoder));
        let (folder, crash) = rig.crash();
        assert_eq!(
            (read(&folder, &crash["dump"]), &crash["notes"]),
            ("raw".into(), &json!([format!("decoding the dump failed: {cause}")]))
        );
    }
}

#[test]
fn a_decoder_that_kills_the_process_loses_nothing() {
    let rig = Rig::after_death(|rig| {
        rig.tracker.marker("draw", &[rig.tracker.add_shader("blur", "x", bytes("spv", b"code"))]);
        rig.tracker
            .add_crash_dump("dmp", b"raw")
            .decode(|| -> Result<_, String> { std::process::abort() });
    });
    let (folder, crash) = rig.crash();
    assert_eq!(
        [read(&folder, &crash["dump"]), read(&folder, &crash["shaders"][0]["files"][0])],
        ["raw", "code"]
    );
    assert_eq!(crash["notes"], json!(["decoding the dump began and did not return"]));
}
