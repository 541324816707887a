//! Reading and setting a registry's settings in code. A call is stronger than any variable, and
//! holds for the shaders that begin after it.

use super::Registry;
use crate::catalog::{DebugFlag, DumpLoc, DumpType, OptionInfo, Options, SettingError, parse};
use crate::gate::{FAILURES, FULL};
use crate::os::KeptError;
use crate::settings::{self, Change, Settings};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

impl Registry {
    /// Reads from the settings, or gives the default where nothing is on or the build lacks them.
    #[inline(always)]
    fn read<T: Default>(&self, read: impl FnOnce(&Settings) -> T) -> T {
        if !(FULL && self.is_on()) {
            return T::default();
        }
        let _error = KeptError::new();
        read(&self.setup().layers.common)
    }

    #[inline(always)]
    fn write(&self, change: impl FnOnce() -> Change) {
        if FULL {
            self.apply(vec![change()]);
        }
    }

    #[inline(always)]
    fn write_path(&self, path: &Path, change: fn(Option<PathBuf>) -> Change) {
        if FAILURES {
            let _error = KeptError::new();
            self.apply(Vec::from_iter(
                change(parse::absolute(path).ok()).in_build_of(&self.catalog),
            ));
        }
    }

    /// Sets any setting as a variable would: `set("DUMP", "all")`, `set("OPT_UNROLL", "4")`.
    /// The good items of a list take effect even if the error names a bad one.
    #[inline(always)]
    pub fn set(&self, name: &str, value: impl AsRef<OsStr>) -> Result<(), SettingError> {
        if FAILURES { self.set_by_name(name, value.as_ref()) } else { Err(SettingError::STRIPPED) }
    }

    #[cold]
    fn set_by_name(&self, name: &str, value: &OsStr) -> Result<(), SettingError> {
        let _error = KeptError::new();
        let parsed = Change::parse(&self.catalog, name, value);
        self.apply(parsed.iter().flatten().cloned().collect());
        parsed.into_iter().try_for_each(|change| change.map(drop))
    }

    /// Whether the flag is on. [`Shader::flag`](crate::Shader::flag) also heeds `[shader]` sections.
    #[inline(always)]
    pub fn flag(&self, flag: impl Into<DebugFlag>) -> bool {
        self.read(|settings| settings.flag(flag.into()))
    }

    /// Switches a flag on or off.
    #[inline(always)]
    pub fn set_flag(&self, flag: impl Into<DebugFlag>, on: bool) {
        if FAILURES {
            self.apply(Vec::from_iter(Change::Flag(flag.into(), on).in_build_of(&self.catalog)));
        }
    }

    /// Where a dump type goes, by `DUMP` and by the flags.
    #[inline(always)]
    pub fn dump_location(&self, ty: impl Into<DumpType>) -> DumpLoc {
        self.read(|settings| settings.location(ty.into()))
    }

    /// Sends a dump type to `location`; an empty one switches it off.
    #[inline(always)]
    pub fn set_dump_location(&self, ty: impl Into<DumpType>, location: DumpLoc) {
        self.write(|| Change::Dump(ty.into(), location));
    }

    /// The options. [`Shader::options`](crate::Shader::options) also heeds `[shader]` sections.
    #[inline(always)]
    pub fn options<T: Options>(&self) -> T {
        let mut options = T::default();
        self.read(|settings| options.update(&settings.options));
        options
    }

    #[cfg(feature = "capi")]
    pub(crate) fn spelled_option(&self, name: &str) -> Result<std::ffi::OsString, SettingError> {
        if !FULL {
            return Err(SettingError::STRIPPED);
        }
        let option = self.catalog.option(name)?;
        let value = self.setup().layers.common.options.0.get(option.name()).cloned();
        Ok(value.unwrap_or_else(|| option.default_spelling()))
    }

    /// Sets an option by its name, from text.
    #[inline(always)]
    pub fn set_option(&self, name: &str, value: impl AsRef<OsStr>) -> Result<(), SettingError> {
        if !FULL {
            return Err(SettingError::STRIPPED);
        }
        let _error = KeptError::new();
        Change::option(&self.catalog, name, value.as_ref()).map(|change| self.apply(vec![change]))
    }

    /// Every flag, built in or declared. Empty in a stripped build.
    #[inline(always)]
    pub fn list_flags(&self) -> Vec<DebugFlag> {
        if FULL { self.catalog.flags.iter().copied().collect() } else { Vec::new() }
    }

    /// Every dump type, built in or declared. Empty in a stripped build.
    #[inline(always)]
    pub fn list_dump_types(&self) -> Vec<DumpType> {
        if FULL { self.catalog.dump_types.iter().copied().collect() } else { Vec::new() }
    }

    /// Every option. Empty in a stripped build.
    #[inline(always)]
    pub fn list_options(&self) -> Vec<OptionInfo> {
        if FULL { self.catalog.options.iter().copied().collect() } else { Vec::new() }
    }

    /// The flag of this name, in any letter case, with `-` or `_`.
    #[inline(always)]
    pub fn find_flag(&self, name: &str) -> Result<DebugFlag, SettingError> {
        if FULL { self.catalog.flag(name) } else { Err(SettingError::STRIPPED) }
    }

    /// The dump type of this name, in any letter case, with `-` or `_`.
    #[inline(always)]
    pub fn find_dump_type(&self, name: &str) -> Result<DumpType, SettingError> {
        if FULL { self.catalog.dump_type(name) } else { Err(SettingError::STRIPPED) }
    }

    /// What `FLAGS=help` prints: every setting, flag, dump type and option. Empty in a stripped build.
    #[inline(always)]
    pub fn help(&self) -> String {
        if FULL { settings::help(&self.catalog, self.prefixes.own()) } else { String::new() }
    }

    /// The folder under which runs are made: `DIR`, or one in the user's cache folder.
    #[inline(always)]
    pub fn base_folder(&self) -> Option<PathBuf> {
        let _error = FAILURES.then(KeptError::new)?;
        self.setup().layers.common.base_folder()
    }

    /// Sets `DIR`. An empty path restores the default.
    #[inline(always)]
    pub fn set_base_folder(&self, folder: impl AsRef<Path>) {
        self.write_path(folder.as_ref(), Change::Dir);
    }

    /// The folder that holds this run's index and shader folders. Asking creates it, since only
    /// then is its name known. `None` on the deny list, and where no folder can be written.
    #[inline(always)]
    pub fn output_folder(&self) -> Option<PathBuf> {
        let _error = FULL.then(KeptError::new)?;
        Some(self.context().run(&self.setup())?.folder.clone())
    }

    /// Makes exactly this folder the run's, whatever `DIR` and `PER_PROCESS` say. An empty path
    /// undoes that.
    #[inline(always)]
    pub fn set_output_folder(&self, folder: impl AsRef<Path>) {
        self.write_path(folder.as_ref(), Change::OutputFolder);
    }

    /// The folder of overrides, by `OVERRIDE_PATH` or the flag `SHADER_OVERRIDE`.
    #[inline(always)]
    pub fn override_path(&self) -> Option<PathBuf> {
        self.read(Settings::override_path)
    }

    /// Sets `OVERRIDE_PATH`. An empty path unsets it.
    #[inline(always)]
    pub fn set_override_path(&self, folder: impl AsRef<Path>) {
        self.write_path(folder.as_ref(), Change::OverridePath);
    }

    /// The label of the run's statistics; empty if there is none.
    #[inline(always)]
    pub fn corpus(&self) -> String {
        self.read(|settings| settings.corpus.clone())
    }

    /// Sets `CORPUS`.
    #[inline(always)]
    pub fn set_corpus(&self, name: &str) {
        self.write(|| Change::Corpus(name.to_owned()));
    }

    /// The prefix of shader folders; empty if there is none.
    #[inline(always)]
    pub fn output_name(&self) -> String {
        self.read(|settings| settings.output_name.clone())
    }

    /// Sets `OUTPUT_NAME`.
    #[inline(always)]
    pub fn set_output_name(&self, name: &str) {
        self.write(|| Change::OutputName(name.to_owned()));
    }
}
