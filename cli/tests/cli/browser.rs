//! Drives a page in headless Chromium.
//!
//! A test is a script that runs in the page and only reads it. To act, it sends a command of the
//! DevTools protocol here, and this passes it to the browser. So keys and clicks take the path that
//! a user's do, with hit testing, focus and default actions.

use crate::chromium::Browser;
use crate::support::Scratch;
use serde_json::json;

/// Opens `page` at `fragment` in a window of 1280 by 720, and runs `script` in it as the body of an
/// async function, with the helpers of `browser.js`. Panics on a failed check, a script error or a
/// request.
#[track_caller]
pub fn drive(scratch: &Scratch, page: &str, fragment: &str, script: &str) {
    let mut browser = Browser::start();
    let test = format!("browserTest(async (helpers) => {{ with (helpers) {{ {script} }} }})");
    let url = format!("file://{}{fragment}", scratch.path(page).display());
    browser.open(&url, &format!("{}{test}", include_str!("browser.js")));
    loop {
        let mut request = browser.next_request();
        if let Some(problems) = request["problems"].as_str() {
            return assert!(problems.is_empty(), "{problems}");
        }
        let params = request["params"].take();
        browser.call(request["method"].as_str().unwrap(), params);
        browser.call("Runtime.evaluate", json!({ "expression": "browserTest.resume()" }));
    }
}
