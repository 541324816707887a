//! A toy compiler, two places to run it, and readers for what it leaves.

pub mod allocator;
mod compiler;
mod disk;
#[path = "../../../crates/format/tests/format/portable.rs"]
mod portable;
mod rig;
mod sandbox;

pub use compiler::*;
pub use disk::*;
pub use portable::assert_portable;
pub use rig::Rig;
pub use sandbox::{Sandbox, wait_until_ready};

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// There is one notice for each part, in this order, and no other.
#[track_caller]
pub fn assert_notices(notices: &[String], parts: &[&str]) {
    assert_eq!(notices.len(), parts.len(), "expected {parts:?}, got {notices:#?}");
    for (notice, part) in notices.iter().zip(parts) {
        assert_has(notice, part);
    }
}

#[track_caller]
pub fn only<T: std::fmt::Debug>(items: impl IntoIterator<Item = T>) -> T {
    let mut items = Vec::from_iter(items);
    assert_eq!(items.len(), 1, "expected one of {items:#?}");
    items.remove(0)
}

pub fn on_threads(count: usize, work: impl Fn(usize) + Sync) {
    let work = &work;
    std::thread::scope(|scope| (0..count).for_each(|n| drop(scope.spawn(move || work(n)))));
}

pub fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(to_bytes).collect()
}
