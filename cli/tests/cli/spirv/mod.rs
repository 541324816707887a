//! Listings of SPIR-V, and diffs that ignore ids.

mod commands;
#[path = "../../../../crates/store/tests/text_ids/support.rs"]
mod diffs;
mod listing;
mod matching;
pub mod peers;
#[path = "../../../../crates/spirv/tests/spirv/support.rs"]
pub mod support;

pub use support::Words;

use diffs::{ID, changed_lines, changes};
use shaderdump_spirv::Module;

/// The same module with its ids shuffled over a wider range.
fn renumbered(bytes: &[u8], random: &mut fastrand::Rng) -> Words {
    let module = Module::read(bytes);
    let mut words = module.words.clone();
    words[3] = 2 * module.header.unwrap().bound;
    let mut numbers = Vec::from_iter(0..words[3]);
    random.shuffle(&mut numbers[1..]);
    for (word, id) in module.instructions.iter().flat_map(|instruction| instruction.ids()) {
        words[word] = numbers[id.0 as usize];
    }
    Words(words)
}
