//! Failure capture, when no shader fails.

use crate::timing::{Mode, race};
use crate::{by_hand, vello, verdict};

pub fn report() {
    let path = ("FAIL_DUMP_PATH", "{}");
    let [plain, capture, reuse, history, trusting] = [
        Mode::new(&[]),
        Mode::new(&[path]),
        Mode::new(&[path, ("FLAGS", "fail_reuse_files")]),
        Mode::new(&[path, ("FLAGS", "fail_history")]),
        Mode::new(&[path, ("FLAGS", "fail_history,trust_progress")]),
    ];
    let shaders = vello::shaders();
    let ways = [&plain, &capture, &reuse, &history, &trusting].map(|mode| |s: &_| mode.compile(s));
    let [plain, capture, reuse, history, trusting] =
        race(&shaders, ways.each_ref().map(|way| way as &dyn Fn(&_)));
    let files = by_hand::Files::new();
    let [bare, new, kept] = race(
        &shaders,
        [&|s| by_hand::compile(s, |_| ()), &|s| files.compile_with_new(s), &|s| {
            files.compile_with_kept(s)
        }],
    );
    let each = |seconds: f64| seconds * 1e3 / shaders.len() as f64;
    let figure =
        |time: f64| format!("{:.3}x ({:.2} to {:.2} ms)", time / plain, each(plain), each(time));
    println!("{:58} {:>30}", "FAIL_DUMP_PATH set", figure(capture));
    println!("{:58} {:>30}", "and fail_history", figure(history));
    for (what, time, most) in
        [("and fail_history,trust_progress", trusting, 1.30), ("and fail_reuse_files", reuse, 1.04)]
    {
        let target = format!("at most {most:.2}x the plain compile");
        verdict(what, figure(time), &target, time / plain <= most);
    }
    for (what, time) in [("two new files", new), ("two files kept open", kept)] {
        let figure = format!("{:.3}x ({:.2} to {:.2} ms)", time / bare, each(bare), each(time));
        println!("{:58} {figure:>30}", format!("(the bare system calls, {what})"));
    }
}
