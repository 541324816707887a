//! More threads, and more shaders.

use crate::timing::{Mode, race};
use crate::{vello, verdict};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

const ALL_ON: &[(&str, &str)] = &[
    ("FAIL_DUMP_PATH", "{}/failures"),
    ("DIR", "{}"),
    ("DUMP", "pass_ir_bc"),
    ("MAX_BYTES", "off"),
];

pub fn threads() {
    let mut shaders = vello::shaders();
    // Longest first, so that neither thread is left alone with a long one.
    shaders.sort_by_key(|(_, wgsl)| std::cmp::Reverse(wgsl.len()));
    let on = |mode: &Mode, threads: usize| {
        let next = AtomicUsize::new(0);
        let work = || {
            std::iter::from_fn(|| shaders.get(next.fetch_add(1, Relaxed)))
                .for_each(|shader| mode.compile(shader))
        };
        std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    };
    let (plain, all_on) = (Mode::new(&[]), Mode::new(ALL_ON));
    let times = race(
        &[()],
        [&|()| on(&plain, 1), &|()| on(&plain, 2), &|()| on(&all_on, 1), &|()| on(&all_on, 2)],
    );
    let (theirs, ours) = (times[0] / times[1], times[2] / times[3]);
    let figure = format!("{:.2} ({ours:.2}x against {theirs:.2}x)", ours / theirs);
    verdict(
        "2 threads, failures and every pass on",
        figure,
        "at least 0.9 of the plain speed-up",
        ours / theirs >= 0.9,
    );
}

/// Prints the seconds for each shader, and the peak memory in kB.
pub fn compile_many(count: u32) {
    let (name, wgsl) =
        vello::shaders().into_iter().min_by_key(|(_, wgsl)| wgsl.len()).expect("a shader");
    let (mode, start) = (Mode::new(&[ALL_ON, &[("PASSES", "renumber")]].concat()), Instant::now());
    (0..count).for_each(|number| mode.compile(&(name, format!("{wgsl}// {number}\n"))));
    let (seconds, status) = (
        start.elapsed().as_secs_f64(),
        std::fs::read_to_string("/proc/self/status").expect("Linux"),
    );
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    println!("{} {}", seconds / f64::from(count), peak.expect("the peak"));
}

pub fn report() {
    let [small, large] = ["10000", "100000"].map(|count| {
        let output = Command::new(std::env::current_exe().expect("this program"))
            .args(["--shaders", count])
            .output();
        let text = String::from_utf8(output.expect("a child").stdout).expect("text");
        Vec::from_iter(
            text.split_whitespace().map(|number| number.parse::<f64>().expect("a number")),
        )
    });
    for (at, what, scale, unit) in [(0, "time for each", 1e3, "ms"), (1, "peak memory", 1e-3, "MB")]
    {
        let ratio = large[at] / small[at];
        let figure =
            format!("{ratio:.2}x ({:.2} to {:.2} {unit})", small[at] * scale, large[at] * scale);
        verdict(
            &format!("100,000 shaders against 10,000: {what}"),
            figure,
            "the same, within a tenth",
            ratio <= 1.1,
        );
    }
}
