//! Failure capture, when no shader fails.

use crate::timing::{Mode, race};
use crate::{by_hand, vello, verdict};

pub fn report() {
    let path = ("FAIL_DUMP_PATH", "{}");
    let [plain, capture, reuse, history] = [
        Mode::new(&[]),
        Mode::new(&[path]),
        Mode::new(&[path, ("FLAGS", "fail_reuse_files")]),
        Mode::new(&[path, ("FLAGS", "fail_history")]),
    ];
    let shaders = vello::shaders();
    let [plain, capture, reuse, history] = race(
        &shaders,
        [&|s| plain.compile(s), &|s| capture.compile(s), &|s| reuse.compile(s), &|s| {
            history.compile(s)
        }],
    );
    let files = by_hand::Files::new();
    let [bare, new, kept] = race(
        &shaders,
        [&|s| by_hand::compile(s, |_| ()), &|s| files.compile_with_new(s), &|s| {
            files.compile_with_kept(s)
        }],
    );
    let each = |seconds: f64| seconds * 1e3 / shaders.len() as f64;
    for (what, time, most) in [
        ("FAIL_DUMP_PATH set", capture, 1.08),
        ("and fail_reuse_files", reuse, 1.03),
        ("and fail_history, keeping clones", history, 1.30),
    ] {
        let figure = format!("{:.3}x ({:.2} to {:.2} ms)", time / plain, each(plain), each(time));
        verdict(
            what,
            figure,
            &format!("at most {most:.2}x the plain compile"),
            time / plain <= most,
        );
    }
    for (what, time) in [("two new files", new), ("two files kept open", kept)] {
        let figure = format!("{:.3}x ({:.2} to {:.2} ms)", time / bare, each(bare), each(time));
        println!("{:58} {figure:>30}", format!("(the bare system calls, {what})"));
    }
}
