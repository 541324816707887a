//! Drives a page in headless Chromium: `CHROMIUM`, or else `chromium` on the `PATH`.

use crate::support::{Ran, Scratch};
use std::process::Command;

const FLAGS: &[&str] = &[
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1440,900",
    "--virtual-time-budget=60000",
    "--dump-dom",
];

#[cfg(unix)]
fn is_root(scratch: &Scratch) -> bool {
    std::os::unix::fs::MetadataExt::uid(&scratch.path("").metadata().unwrap()) == 0
}

#[cfg(not(unix))]
fn is_root(_: &Scratch) -> bool {
    false
}

/// Opens a copy of `page` at `fragment`, and runs `script` in it as the body of an async function,
/// with the helpers of `browser.js`. Panics on a failed check, a script error or a request.
#[track_caller]
pub fn drive(scratch: &Scratch, page: &str, fragment: &str, script: &str) {
    let harness = format!("<script>{}</script><title>", include_str!("browser.js"));
    let script = script.replace("</", "<\\/");
    let test = format!(
        "<script>browserTest(async (helpers) => {{ with (helpers) {{ {script} }} }})</script>"
    );
    scratch.write("driven.html", scratch.read(page).replacen("<title>", &harness, 1) + &test);

    let profile = tempfile::tempdir().unwrap();
    let mut command = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    command.args(FLAGS).arg(format!("--user-data-dir={}", profile.path().display()));
    // As root it does not start otherwise.
    command.args(is_root(scratch).then_some("--no-sandbox"));
    command.arg(format!("file://{}{fragment}", scratch.path("driven.html").display()));
    let ran = Ran::of(&mut command);
    let verdict = ran.stdout.split_once("<pre id=\"verdict\">");
    let verdict = verdict.and_then(|(_, rest)| Some(rest.split_once("</pre>")?.0));
    let verdict = verdict.unwrap_or_else(|| panic!("the script did not end:\n{}", ran.stderr));
    assert!(verdict == "passed", "{verdict}");
}
