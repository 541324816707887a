//! The folder `shared` beside the checkout, which holds real shaders and captures that are not ours
//! to copy. CONTRIBUTING.md says where they come from. Tests of several packages include this file.

use std::io::Write;
use std::path::{Path, PathBuf};

pub fn path(name: &str) -> PathBuf {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let checkout = package.ancestors().find(|folder| folder.join("crates").is_dir()).unwrap();
    checkout.join("../shared").join(name)
}

/// Whether one of these folders is missing. If so, the running test is reported as skipped, and
/// must return.
pub fn lacks(folders: &[&str]) -> bool {
    let Some(missing) = folders.iter().find(|folder| !path(folder).is_dir()) else { return false };
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    // The test runner would hide the output of `eprintln!`, since the test passes.
    let notice = format!("SKIPPED {test}: ../shared/{missing} is missing\n");
    std::io::stderr().write_all(notice.as_bytes()).unwrap();
    true
}
