//! Drives a page in headless Chromium.
//!
//! A test is a script that runs in the page and only reads the document. To act, the script sends a
//! command of the DevTools protocol to [`drive`], which passes the command to the browser. So keys and
//! clicks take the path that a user's do, with hit testing, focus and default actions.
//!
//! To look at the pages, set `SCREENSHOTS` to a folder. Each test then leaves a picture of where it ended.

use crate::chromium::Browser;
use crate::support::Scratch;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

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
            save_screenshot(&mut browser);
            return assert!(problems.is_empty(), "{problems}");
        }
        let params = request["params"].take();
        browser.call(request["method"].as_str().unwrap(), params);
        browser.call("Runtime.evaluate", json!({ "expression": "browserTest.resume()" }));
    }
}

fn save_screenshot(browser: &mut Browser) {
    let Some(folder) = std::env::var_os("SCREENSHOTS") else { return };
    let test = std::thread::current().name().unwrap().replace("::", "-");
    let picture = browser.call("Page.captureScreenshot", json!({}));
    let png = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
    std::fs::write(std::path::Path::new(&folder).join(format!("{test}.png")), png).unwrap();
}

/// Returns the global names that the script of `page` has defined once the page has loaded.
pub fn global_names(scratch: &Scratch, page: &str) -> Vec<Value> {
    let new_properties = r#"{
        const before = new Set(Object.getOwnPropertyNames(window));
        const added = () => Object.getOwnPropertyNames(window).filter((name) => !before.has(name));
        addEventListener("load", () => tellDriver(JSON.stringify(added())));
    }"#;
    let mut browser = Browser::start();
    browser.open(&format!("file://{}", scratch.path(page).display()), new_properties);
    let properties = browser.next_request();
    // A global `const`, `let` or `class` is not a property of `window`.
    let lexical = browser.call("Runtime.globalLexicalScopeNames", json!({}));
    [&properties, &lexical["names"]].map(|names| names.as_array().unwrap().as_slice()).concat()
}
