//! What can be learnt of a stock compiler from outside: a compiler that has no shaderdump in it.
//!
//! Such a compiler leaves no record, so all that we have is its command line, the files that the command
//! names, and how its process ended. For `glslang -V -Ilib lighting.comp -o /game/out.spv`:
//!
//! - `arguments` finds that `lighting.comp` is the input, `lib` a folder of includes, and `out.spv` the
//!   output.
//! - `includes` finds the files that the input reads, and can paste them into it.
//! - A [`Build`] holds those arguments and files, with every path relative to one folder. It can be
//!   written anywhere and run there, so no try touches the user's own files.
//! - `diagnostics` finds the errors in what the compiler prints.
//! - `saved` stores a build that failed as an ordinary failure, and reads it again.
//!
//! All of this goes by conventions that shader compilers share, and so is a guess. `reduce` never relies on
//! a guess: it keeps a build only once that very build has been seen to fail.

// Each group imports only from the groups below it.
mod saved;

mod inlining;
mod script_folder;

mod build;

mod arguments;
mod diagnostics;
mod includes;
mod variables;

pub use arguments::{Argument, Role, is_program};
pub use build::{Build, NoInput, TypedBuild};
pub use diagnostics::{errors_in, is_about_a_missing_file, last_line};
pub use includes::{Include, includes_of};
pub use saved::{FailedCommand, SavedBuild};
pub use script_folder::script_folder;
