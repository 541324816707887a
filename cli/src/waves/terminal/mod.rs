//! Waves as text for people.

mod listing;
mod summary;
mod wave;

pub use summary::write_summary;
pub use wave::{View, write_wave};

use super::Address;

pub fn pc_text(pc: Option<Address>) -> String {
    pc.map_or_else(|| "unread".to_owned(), |pc| pc.to_string())
}
