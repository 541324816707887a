//! Copies Vulkan's structures to JSON and back, by a table of their members.
//!
//! Some 400 structures can reach a driver's compiler, and each release of Vulkan adds more. So no code here knows any of
//! them. `table.txt` is made from the Vulkan registry, and has these lines:
//!
//! ```text
//! struct NAME[=STYPE] MEMBER[:TYPE]...    one with an sType also has a pNext; the type `u32` is left out
//! union NAME MEMBER[=SELECTION][:TYPE]...
//! extension NAME (DEPENDENCY | FEATURES[@CORE_VERSION])...
//! spirv CAPABILITY_OR_EXTENSION (VERSION | EXTENSION)[/FEATURES.FEATURE]...    any one of these enables it
//! ```
//!
//! A type is a scalar, `handle`, `text`, `opaque` for a pointer that cannot be followed, `T[4]`, `*T`, `*T[countMember]`
//! or `UNION<selectorMember>`. `?` marks a pointer that a driver may ignore, and that may therefore dangle.
//!
//! In JSON a structure is an object with Vulkan's names, which lacks the members that are zero. `pNext` is an array of
//! structures, each with the name of its type in `sType`. A handle is the create info of its object.

// Each group imports only from the groups below it.
mod restore;
mod save;

mod table;

pub(crate) use restore::{restore, restore_chain};
pub(crate) use save::{SavedObject, Saver, Sources};
pub(crate) use table::{lines_of, size_of_link};
