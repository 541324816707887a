//! What the stored data means: listings and their differences, two runs compared, searches, groups
//! of failures, totals and crashes.

pub mod changes;
pub mod comparison;
mod compiles;
pub mod crash;
pub mod diff;
mod differ;
pub mod facts;
mod findings;
pub mod groups;
pub mod inventory;
pub mod judgement;
pub mod ladder;
mod listing;
mod pairing;
mod passes;
pub mod search;
pub mod shown;
mod text_ids;
pub mod timeline;
pub mod totals;
pub mod validity;

pub use compiles::compare;
pub use differ::Differ;
pub use findings::{Difference, Gap, Reason};
pub use listing::{IdStyle, Listing};
pub use pairing::{Pair, pair_shaders};
