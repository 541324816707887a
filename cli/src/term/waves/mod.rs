//! Waves as text for people.

mod listing;
mod pc;
mod summary;
mod wave;

pub use pc::pc_text;
pub use summary::write_summary;
pub use wave::{RegisterView, write_wave};
