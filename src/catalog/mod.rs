//! The things that a user can set by name: debug flags, dump types and typed options. A [`Catalog`]
//! lists those that one registry knows. Their values are kept in `settings`.

mod dump_type;
mod flag;
mod option;
pub(crate) mod parse;

pub use dump_type::{DumpLoc, DumpType, DumpTypes};
pub use flag::{DebugFlag, DebugFlags};
pub use option::{OptionInfo, OptionValue, OptionValues, Options};
pub use parse::{SettingError, SettingErrorKind};

use parse::find;

/// The built-in set and seven of the host's. The limit is fixed because a registry is built in a
/// `const` context, where a `Vec` cannot grow.
const MAX_SETS: usize = 8;

/// Up to `MAX_SETS` slices of declarations, which are read as one list.
#[derive(Clone, Copy)]
pub(crate) struct Sets<T: 'static> {
    sets: [&'static [T]; MAX_SETS],
    count: usize,
}

impl<T> Sets<T> {
    const fn new(first: &'static [T]) -> Self {
        let mut sets: [&'static [T]; MAX_SETS] = [&[]; MAX_SETS];
        sets[0] = first;
        Self { sets, count: 1 }
    }

    pub(crate) const fn push(&mut self, set: &'static [T]) {
        assert!(self.count < MAX_SETS, "a registry takes at most seven sets of one kind");
        self.sets[self.count] = set;
        self.count += 1;
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &'static T> + Clone + use<T> {
        self.sets.into_iter().flatten()
    }
}

/// The flags, dump types and options that one registry knows.
#[derive(Clone, Copy)]
pub(crate) struct Catalog {
    pub(crate) flags: Sets<DebugFlag>,
    pub(crate) dump_types: Sets<DumpType>,
    pub(crate) options: Sets<OptionInfo>,
    /// Whether the build holds more than failure capture. This is `FULL`, except in the
    /// `shaderdump` command, which reads settings on behalf of another program.
    pub(crate) is_full_build: bool,
}

impl Catalog {
    pub(crate) const BUILT_IN: Self = Self {
        flags: Sets::new(DebugFlag::BUILT_IN),
        dump_types: Sets::new(DumpType::BUILT_IN),
        options: Sets::new(&[]),
        is_full_build: crate::gate::FULL,
    };

    pub(crate) fn flag(&self, name: &str) -> Result<DebugFlag, SettingError> {
        find("flag", name, self.flags.iter(), |flag| flag.name()).copied()
    }

    pub(crate) fn dump_type(&self, name: &str) -> Result<DumpType, SettingError> {
        find("dump type", name, self.dump_types.iter(), |ty| ty.name()).copied()
    }

    pub(crate) fn option(&self, name: &str) -> Result<&'static OptionInfo, SettingError> {
        find("option", name, self.options.iter(), |option| option.name())
    }
}
