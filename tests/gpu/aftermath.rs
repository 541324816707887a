//! Against a C test double. NVIDIA's own library has never been run here.

use crate::rig::{OPTIONS, Rig, read};
use libloading::Library;
use serde_json::json;
use shaderdump::bytes;
use shaderdump::gpu::aftermath::{Aftermath, AftermathOptions, DumpStatus, MarkerForm};
use shaderdump::gpu::{MarkerId, Progress};
use std::time::Duration;

struct Double(Library);

impl Double {
    fn enable(
        rig: &Rig,
        defines: &[&str],
        form: MarkerForm,
        timeout: Duration,
    ) -> (Self, Aftermath) {
        let path = rig.double("aftermath", defines);
        // SAFETY: the library is our own, built with this marker form.
        let (library, options) = unsafe {
            (Library::new(&path).unwrap(), AftermathOptions::default().marker_form(form))
        };
        (Self(library), Aftermath::enable(&rig.tracker, options.library(&path).timeout(timeout)))
    }

    fn crash(&self, at: MarkerId) {
        // SAFETY: this is the function's type.
        unsafe { self.0.get::<extern "C" fn(u64)>(b"double_crash") }.unwrap()(at.0);
    }

    fn is_enabled(&self) -> bool {
        // SAFETY: this is the function's type.
        let is_enabled = unsafe { self.0.get::<extern "C" fn() -> u32>(b"double_is_enabled") };
        is_enabled.unwrap()() != 0
    }
}

const PATIENT: Duration = Duration::from_secs(600);

#[test]
fn all_callbacks_and_lookups_are_answered() {
    let forms = [
        (&[][..], MarkerForm::ResolveFunction, "marker=blur pass;"),
        (&["OLD_MARKERS"], MarkerForm::OutParameters, "marker=blur pass;"),
        (&[], MarkerForm::Unknown, ""),
    ];
    for (defines, form, marker_text) in forms {
        let rig = Rig::new(OPTIONS);
        let shader = rig.tracker.add_shader("blur", "fragment-0", bytes("spv", b"stripped"));
        rig.tracker.add_full_binary(shader, bytes("spv", b"full"));
        rig.tracker.describe("level", "cave");
        let (double, aftermath) = Double::enable(&rig, defines, form, PATIENT);
        double.crash(rig.tracker.marker("blur pass", &[]));
        rig.tracker.device_lost("lost", Progress::default());
        assert_eq!(aftermath.wait(), DumpStatus::Finished);

        let (folder, crash) = rig.crash();
        let dump = format!("viewer-{}-1.nv-gpudmp", std::process::id());
        let raw = read(&folder, &json!(dump));
        assert!(
            raw.starts_with("1=viewer;2=1.2;10000=command line: ")
                && raw.ends_with(&format!(";10001=level: cave;{marker_text}")),
            "{raw}"
        );
        assert_eq!(
            read(&folder, &json!(format!("{dump}.json"))),
            r#"["found", "debug info", "stripped", "full"]"#
        );
        assert_eq!(
            read(&folder, &json!("shader-00000000000000ab-000000000000000a.nvdbg")),
            "debug info"
        );
        assert_eq!(
            (&crash["shaders"][0]["involvement"], &crash["notes"]),
            (&json!("named"), &json!([]))
        );
        assert!(double.is_enabled());
        drop(aftermath);
        assert!(!double.is_enabled());
    }
}

#[test]
fn a_stale_marker_reaches_the_dump_as_expired_and_a_failing_decoder_is_noted() {
    let rig = Rig::new(OPTIONS.frames(1));
    let (double, aftermath) =
        Double::enable(&rig, &["BAD_DECODER"], MarkerForm::ResolveFunction, PATIENT);
    let stale = rig.tracker.marker("old", &[]);
    rig.tracker.next_frame();
    rig.tracker.marker("new", &[]);
    double.crash(stale);
    aftermath.wait();
    let (folder, crash) = rig.crash();
    assert!(read(&folder, &crash["dump"]).ends_with("marker=expired marker #1;"));
    assert_eq!(
        crash["notes"],
        json!(["decoding the dump failed: a parameter is invalid (0xbad00004)"])
    );
}

#[test]
fn the_report_is_written_when_no_dump_comes() {
    let rig = Rig::new(OPTIONS);
    let (double, aftermath) =
        Double::enable(&rig, &["NO_DUMP"], MarkerForm::Unknown, Duration::from_millis(60));
    double.crash(MarkerId(0));
    assert_eq!(aftermath.wait(), DumpStatus::TimedOut);
    assert_eq!(
        rig.crash().1["notes"],
        json!(["waiting for Aftermath's dump failed: none came in 60ms"])
    );
}

#[test]
fn without_a_fitting_library_it_says_so_and_goes_on() {
    let rig = Rig::new(OPTIONS);
    let (absent, other) = (rig.root.join("absent.so"), rig.double("vulkan", &[]));
    let unknown = rig.double("aftermath", &["VERSION=0x300"]);
    let options = AftermathOptions::default();
    let cases = [
        (options.library(&absent), "set NSIGHT_AFTERMATH_SDK"),
        (options.library(&other), "lacks GFSDK_Aftermath_Enable"),
        (options.library(&unknown).api_version(0x20f), "set SHADERDUMP_AFTERMATH_VERSION"),
    ];
    for (options, cause) in cases {
        let aftermath = Aftermath::enable(&rig.tracker, options);
        assert_eq!((aftermath.is_enabled(), aftermath.wait()), (false, DumpStatus::Disabled));
        rig.said_once(cause);
    }
}

#[test]
fn known_versions_are_tried_and_a_setting_gives_any_other() {
    for (version, setting) in [("0x21b", ""), ("0x20f", "0x999"), ("0x300", "0x300")] {
        let rig = Rig::new(OPTIONS);
        rig.registry.set("AFTERMATH_VERSION", setting).unwrap();
        let library = rig.double("aftermath", &[&format!("VERSION={version}")]);
        let options = AftermathOptions::default().library(&library).api_version(0x217);
        assert!(Aftermath::enable(&rig.tracker, options).is_enabled(), "{version}");
    }
}
