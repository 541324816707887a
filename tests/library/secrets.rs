//! Values that look secret are in no file that the library writes.

use crate::support::*;
use shaderdump::{Options, Registry};
use std::path::Path;

#[derive(Options)]
struct Service {
    /// Opens the remote cache.
    #[allow(dead_code)]
    cache_token: String,
}

fn all_text(folder: &Path) -> String {
    let text_of =
        |path: &std::path::PathBuf| if path.is_dir() { all_text(path) } else { read(path) };
    entries(folder).iter().map(text_of).collect()
}

#[test]
fn runs_failures_and_crashes_hold_no_secret_of_the_command_line_or_the_options() {
    let sandbox = Sandbox::new(|_| {
        static DUMPS: Registry = Registry::new("TOY").with_options::<Service>();
        compile_badly(&DUMPS, "a");
        std::mem::forget(begin(&DUMPS, "crashes"));
    });
    let variables =
        ["FAIL_DUMP_PATH=fails", "TOY_DIR=dumps", "TOY_DUMP=all", "TOY_OPT_CACHE_TOKEN=hunter2"];
    let arguments = ["--", "--accessToken", "hunter2", "-AUTH_PASSWORD=hunter2", "-O2"];
    Sandbox::run_command(sandbox.command("", &variables).args(arguments));
    let text = all_text(&sandbox.path("work"));
    assert!(!text.contains("hunter2"), "{text}");
    // The run and the crash have the command line once, and the failure has it three times.
    assert_eq!(text.matches("--accessToken").count(), 5, "{text}");
    assert_has(&text, r#""--accessToken","***","-AUTH_PASSWORD=***","-O2""#);
}
