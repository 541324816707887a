//! The methods of [`Registry`] that read and change its settings. A call takes precedence over
//! every variable, and applies to the shaders that begin after it.

use super::Registry;
use crate::catalog::{DebugFlag, DumpLoc, DumpType, OptionInfo, Options, SettingError, parse};
use crate::gate::{FAILURES, FULL};
use crate::os::KeptError;
use crate::settings::{self, Change, Settings};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

impl Registry {
    /// Calls `read` on the settings. Returns the default if nothing is on, or if this is not a full
    /// build.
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
            let change = change(parse::absolute(path).ok());
            self.apply(Vec::from_iter(change.check_in_build(&self.catalog)));
        }
    }

    /// Sets any setting as a variable would: `set("DUMP", "all")`, `set("OPT_UNROLL", "4")`. If a
    /// list has a bad item, the error names the first one, and the good items still take effect.
    #[inline(always)]
    pub fn set(&self, name: &str, value: impl AsRef<OsStr>) -> Result<(), SettingError> {
        if FAILURES { self.set_by_name(name, value.as_ref()) } else { Err(SettingError::STRIPPED) }
    }

    #[cold]
    fn set_by_name(&self, name: &str, value: &OsStr) -> Result<(), SettingError> {
        let _error = KeptError::new();
        let parsed = Change::parse(&self.catalog, name, value);
        self.apply(parsed.iter().flatten().cloned().collect());
        parsed.into_iter().find_map(Result::err).map_or(Ok(()), Err)
    }

    /// Whether the flag is on. Unlike [`Shader::flag`](crate::Shader::flag), this ignores the
    /// settings file's `[shader]` sections.
    #[inline(always)]
    pub fn flag(&self, flag: impl Into<DebugFlag>) -> bool {
        self.read(|settings| settings.flag(flag.into()))
    }

    /// Switches a flag on or off.
    #[inline(always)]
    pub fn set_flag(&self, flag: impl Into<DebugFlag>, on: bool) {
        if FAILURES {
            self.apply(Vec::from_iter(Change::Flag(flag.into(), on).check_in_build(&self.catalog)));
        }
    }

    /// Returns the locations of a dump type, from both `DUMP` and the flags.
    #[inline(always)]
    pub fn dump_location(&self, ty: impl Into<DumpType>) -> DumpLoc {
        self.read(|settings| settings.location(ty.into()))
    }

    /// Sends a dump type to `location`. An empty location switches the type off.
    #[inline(always)]
    pub fn set_dump_location(&self, ty: impl Into<DumpType>, location: DumpLoc) {
        self.write(|| Change::Dump(ty.into(), location));
    }

    /// Returns the options. Unlike [`Shader::options`](crate::Shader::options), this ignores the
    /// settings file's `[shader]` sections.
    #[inline(always)]
    pub fn options<T: Options>(&self) -> T {
        let mut options = T::default();
        self.read(|settings| options.update(&settings.options));
        options
    }

    /// Returns the value of the option `name` as text, for C, which has no struct of options.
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
        self.apply(vec![Change::option(&self.catalog, name, value.as_ref())?]);
        Ok(())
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

    /// Finds a flag by its name. Letter case, `-` and `_` are ignored.
    #[inline(always)]
    pub fn find_flag(&self, name: &str) -> Result<DebugFlag, SettingError> {
        if FULL { self.catalog.flag(name) } else { Err(SettingError::STRIPPED) }
    }

    /// Finds a dump type by its name. Letter case, `-` and `_` are ignored.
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
        if !FAILURES {
            return None;
        }
        let _error = KeptError::new();
        self.setup().layers.common.base_folder()
    }

    /// Sets `DIR`. An empty path restores the default.
    #[inline(always)]
    pub fn set_base_folder(&self, folder: impl AsRef<Path>) {
        self.write_path(folder.as_ref(), Change::Dir);
    }

    /// Returns the folder that holds this run's index and shader folders. The call creates the
    /// folder, because its name is not known before that. Returns `None` in a program on the deny
    /// list, or if no folder can be written.
    #[inline(always)]
    pub fn output_folder(&self) -> Option<PathBuf> {
        if !FULL {
            return None;
        }
        let _error = KeptError::new();
        Some(self.context().run(&self.setup())?.folder.clone())
    }

    /// Uses exactly this folder for the run, whatever `DIR` and `PER_PROCESS` say. An empty path
    /// restores the default.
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

    /// The value of `CORPUS`, which labels the run's statistics. It is empty if unset.
    #[inline(always)]
    pub fn corpus(&self) -> String {
        self.read(|settings| settings.corpus.clone())
    }

    /// Sets `CORPUS`.
    #[inline(always)]
    pub fn set_corpus(&self, name: &str) {
        self.write(|| Change::Corpus(name.to_owned()));
    }

    /// The value of `OUTPUT_NAME`, which is the prefix of the shaders' folders. It is empty if
    /// unset.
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
