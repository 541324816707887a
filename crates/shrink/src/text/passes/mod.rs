//! The ways to make a text smaller. Each module proposes one kind of edit.

pub mod blocks;
pub mod conditionals;
pub mod declarations;
pub mod expressions;
pub mod nesting;
pub mod runs;
pub mod statements;
pub mod trivia;
pub mod values;

mod slots;
