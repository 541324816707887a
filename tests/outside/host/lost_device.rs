//! Saves a GPU crash where the host says, which a build with failure capture alone must heed too.

use shaderdump::gpu::{CrashTracker, Progress, TrackerOptions};

fn main() {
    shaderdump::registry().set_base_folder("chosen");
    let tracker = CrashTracker::start(shaderdump::registry(), TrackerOptions::new("viewer", "1"));
    tracker.device_lost("the fence timed out", Progress::default());
    println!(
        "{}",
        shaderdump::registry().base_folder().is_some_and(|base| base.ends_with("chosen"))
    );
}
