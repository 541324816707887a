//! What can be set: debug flags, dump types and typed options.

mod dump_loc;
mod dump_type;
mod error;
mod flag;
mod lookup;
mod option;
mod sets;
pub(crate) mod value;

pub use dump_loc::DumpLoc;
pub use dump_type::{DumpType, DumpTypes};
pub use error::{SettingError, SettingErrorKind};
pub use flag::{DebugFlag, DebugFlags};
pub(crate) use lookup::find;
pub use option::{OptionInfo, OptionValue, OptionValues, Options};
pub(crate) use sets::Catalog;
