//! Measures a program from outside.
#![allow(unsafe_code)]

use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub peak_bytes: f64,
}

/// The fastest of five runs, so with warm caches.
#[allow(dead_code, reason = "each benchmark has its own copy of this module")]
pub fn measure(program: &str, arguments: &[&str]) -> Cost {
    let costs = (0..5).map(|_| measure_once(program, arguments));
    costs.min_by(|a, b| a.seconds.total_cmp(&b.seconds)).expect("five runs")
}

/// Exit codes 0 and 1 are fine.
pub fn measure_once(program: &str, arguments: &[&str]) -> Cost {
    let start = Instant::now();
    let child = Command::new(program).args(arguments).stdout(Stdio::piped()).spawn();
    let mut child = child.unwrap_or_else(|error| panic!("cannot start {program}: {error}"));
    // A pipe, since grep stops early when it writes to /dev/null.
    child.stdout.take().map(|mut output| std::io::copy(&mut output, &mut std::io::sink()));
    let peak_bytes = wait(child);
    Cost { seconds: start.elapsed().as_secs_f64(), peak_bytes }
}

#[cfg(target_os = "linux")]
fn wait(child: std::process::Child) -> f64 {
    // SAFETY: `rusage` is plain numbers, and both pointers are valid to write to.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed::<libc::rusage>());
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert!(libc::WIFEXITED(status) && libc::WEXITSTATUS(status) < 2, "the program failed");
    usage.ru_maxrss as f64 * 1024.0
}

#[cfg(not(target_os = "linux"))]
fn wait(mut child: std::process::Child) -> f64 {
    assert!(
        matches!(child.wait().ok().and_then(|status| status.code()), Some(0 | 1)),
        "the program failed"
    );
    f64::NAN
}
