//! [`Settings`], the values that result from applying every layer, and the questions that the rest
//! of the library asks of them.

use super::change::{Change, FunctionListMode};
use super::key::Key;
use crate::catalog::{Catalog, DebugFlag, DumpLoc, DumpType, OptionValues};
use crate::machine;
use shaderdump_format::filter::{PassPattern, ShaderPattern, join_list};
use shaderdump_format::hash::Hash;
use shaderdump_format::names;
use shaderdump_format::text::{MASK, looks_secret};
use std::collections::BTreeMap;
use std::path::PathBuf;

const DEFAULT_MAX_BYTES: u64 = 4 << 30;

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// The flags that are on, by name.
    flags: BTreeMap<&'static str, DebugFlag>,
    /// The locations of the types that `DUMP` names. An empty location means that the type was
    /// switched off.
    named_dumps: BTreeMap<&'static str, DumpLoc>,
    /// The location of every other type, from `DUMP=all`.
    other_dumps: DumpLoc,
    pub(crate) options: OptionValues,
    pub(crate) fail_dump_path: Option<PathBuf>,
    pub(crate) dir: Option<PathBuf>,
    /// The run's exact folder, from `Registry::set_output_folder`.
    pub(crate) output_folder: Option<PathBuf>,
    /// Whether `PER_PROCESS` is off.
    pub(crate) shared_folder: bool,
    pub(crate) shaders: Vec<ShaderPattern>,
    pub(crate) passes: Vec<PassPattern>,
    pub(crate) skip: Vec<PassPattern>,
    pub(crate) pass_limit: Option<u64>,
    override_path: Option<PathBuf>,
    pub(crate) function_list: FunctionListMode,
    function_list_path: Option<PathBuf>,
    pub(crate) config: Option<PathBuf>,
    pub(crate) corpus: String,
    pub(crate) output_name: String,
    pub(crate) run_id: Option<String>,
    pub(crate) aftermath_version: Option<u32>,
    max_bytes: Option<u64>,
}

impl Settings {
    pub(super) fn apply(&mut self, change: &Change) {
        match change.clone() {
            Change::Flag(flag, true) => _ = self.flags.insert(flag.name(), flag),
            Change::Flag(flag, false) => _ = self.flags.remove(flag.name()),
            Change::Dump(ty, location) => _ = self.named_dumps.insert(ty.name(), location),
            Change::DumpAll(location) => {
                self.named_dumps.clear();
                self.other_dumps = location;
            }
            Change::Option(option, value) => _ = self.options.0.insert(option.name(), value),
            Change::FailDumpPath(path) => self.fail_dump_path = path,
            Change::Dir(path) => self.dir = path,
            Change::OutputFolder(path) => self.output_folder = path,
            Change::PerProcess(on) => self.shared_folder = !on,
            Change::Shaders(patterns) => self.shaders = patterns,
            Change::Passes(patterns) => self.passes = patterns,
            Change::Skip(patterns) => self.skip = patterns,
            Change::PassLimit(limit) => self.pass_limit = limit,
            Change::OverridePath(path) => self.override_path = path,
            Change::FunctionList(mode) => self.function_list = mode,
            Change::FunctionListPath(path) => self.function_list_path = path,
            Change::Config(path) => self.config = path,
            Change::Corpus(name) => self.corpus = name,
            Change::OutputName(name) => self.output_name = name,
            Change::RunId(id) => self.run_id = Some(id),
            Change::MaxBytes(bytes) => self.max_bytes = Some(bytes),
            Change::AftermathVersion(version) => self.aftermath_version = Some(version),
            Change::Help => {}
        }
    }

    /// Switches off everything that writes, for a program on the deny list.
    pub(super) fn deny(&mut self) {
        self.flags.retain(|_, flag| !flag.causes_dumps());
        self.apply(&Change::DumpAll(DumpLoc::empty()));
        self.fail_dump_path = None;
        if self.function_list == FunctionListMode::Write {
            self.function_list = FunctionListMode::Off;
        }
    }

    pub(crate) fn flag(&self, flag: DebugFlag) -> bool {
        self.flags.contains_key(flag.name())
    }

    /// Whether anything is asked for besides failure capture. If not, a pass need not check whether
    /// it is dumped or skipped.
    pub(crate) fn goes_beyond_failures(&self) -> bool {
        self.needs_real_compile() || !self.passes.is_empty()
    }

    /// Whether a flag is on that the compiler declared as causing dumps. The compiler or its tools
    /// may then write files of their own.
    pub(crate) fn has_own_dump_flag(&self) -> bool {
        self.flags.values().any(|flag| flag.causes_dumps() && !DebugFlag::BUILT_IN.contains(flag))
    }

    /// Returns the locations of `ty`, from both `DUMP` and the flags. A type that `DUMP` switches
    /// off by name stays off, whatever the flags say.
    pub(crate) fn location(&self, ty: DumpType) -> DumpLoc {
        let mut location = match self.named_dumps.get(ty.name()) {
            Some(named) if named.is_empty() => return *named,
            Some(named) => *named,
            None => self.other_dumps,
        };
        let flag = if ty.is_per_pass() { DebugFlag::DUMP_AFTER_PASSES } else { DebugFlag::DUMPS };
        if self.flag(flag) {
            location |= DumpLoc::FILE;
        }
        if !location.is_empty() && self.flag(DebugFlag::DUMP_TO_OUTPUTDEBUGSTRING) {
            location |= DumpLoc::ODS;
        }
        location
    }

    /// Returns the location that `DUMP` gives to `ty` by name, ignoring `all` and the flags.
    pub(crate) fn named_location(&self, ty: DumpType) -> Option<DumpLoc> {
        self.named_dumps.get(ty.name()).copied()
    }

    /// Returns the union of the locations of all dump types.
    pub(crate) fn used_locations(&self) -> DumpLoc {
        let by_flag = self.flag(DebugFlag::DUMPS) || self.flag(DebugFlag::DUMP_AFTER_PASSES);
        let start = if by_flag { self.other_dumps | DumpLoc::FILE } else { self.other_dumps };
        self.named_dumps.values().fold(start, |all, location| all | *location)
    }

    /// Whether `SHADERS` chooses this shader. An empty list chooses every shader.
    pub(crate) fn chooses(&self, name: &str, hash: Hash) -> bool {
        self.shaders.is_empty() || self.shaders.iter().any(|pattern| pattern.matches(name, hash))
    }

    pub(crate) fn base_folder(&self) -> Option<PathBuf> {
        self.dir.clone().or_else(machine::default_base)
    }

    fn under_base(&self, name: &str) -> PathBuf {
        self.base_folder().unwrap_or_else(machine::temp_fallback).join(name)
    }

    pub(crate) fn override_path(&self) -> Option<PathBuf> {
        if self.override_path.is_none() && self.flag(DebugFlag::SHADER_OVERRIDE) {
            return Some(self.under_base(names::DEFAULT_OVERRIDES));
        }
        self.override_path.clone()
    }

    pub(crate) fn function_list_path(&self) -> PathBuf {
        self.function_list_path
            .clone()
            .unwrap_or_else(|| self.under_base(names::DEFAULT_FUNCTION_LIST))
    }

    pub(crate) fn max_bytes(&self) -> u64 {
        self.max_bytes.unwrap_or(DEFAULT_MAX_BYTES)
    }

    /// Failures have a budget of their own, which `MAX_BYTES` can only raise.
    pub(crate) fn max_failure_bytes(&self) -> u64 {
        self.max_bytes().max(DEFAULT_MAX_BYTES)
    }

    /// Whether skips, overrides or the function list are in use. These can change a compile in ways
    /// that the cache key does not show.
    pub(crate) fn steers(&self) -> bool {
        !self.skip.is_empty()
            || self.pass_limit.is_some()
            || self.override_path.is_some()
            || self.flag(DebugFlag::SHADER_OVERRIDE)
            || self.function_list != FunctionListMode::Off
    }

    /// Whether the user would miss a dump, a statistic or a skip if the host took a shader from its
    /// cache.
    pub(crate) fn needs_real_compile(&self) -> bool {
        let dumps_by_flag =
            |flag: &DebugFlag| flag.causes_dumps() && *flag != DebugFlag::FAIL_HISTORY;
        self.steers() || !self.used_locations().is_empty() || self.flags.values().any(dumps_by_flag)
    }

    /// Hashes the flags and options that change the generated code and are not at their defaults.
    /// Returns `0` if there are none.
    pub(crate) fn cache_key(&self, catalog: &Catalog) -> u64 {
        let flags = self.flags.values().filter(|flag| flag.changes_code());
        let mut parts: Vec<Vec<u8>> =
            flags.map(|flag| format!("flag {flag}").into_bytes()).collect();
        for option in catalog.options.iter().filter(|option| option.changes_code()) {
            let value = self.options.0.get(option.name());
            if let Some(value) = value.filter(|value| **value != option.default_spelling()) {
                parts.push(
                    [b"option ", option.name().as_bytes(), b"=", value.as_encoded_bytes()].concat(),
                );
            }
        }
        // Sorted, the key does not depend on the order in which the options were declared.
        parts.sort();
        parts.iter().fold(Hash(0), |hash, part| hash.and(part)).0
    }

    /// Like [`Self::describe`], for a record. The value of an option that looks secret is masked.
    pub(crate) fn recorded(&self) -> BTreeMap<String, String> {
        let mut settings = self.describe();
        for (key, value) in &mut settings {
            if looks_secret(key) {
                MASK.clone_into(value);
            }
        }
        settings
    }

    /// Returns every setting that is not at its default, by its key and as a user would type it.
    pub(crate) fn describe(&self) -> BTreeMap<String, String> {
        fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
            items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
        }
        let path = |path: &Option<PathBuf>| list(path.iter().map(|path| path.display()));
        let all = (!self.other_dumps.is_empty()).then_some((&"all", &self.other_dumps));
        let dumps = all.into_iter().chain(&self.named_dumps);
        let value = |key: Key| match key {
            Key::FailDumpPath => path(&self.fail_dump_path),
            Key::Dump => list(dumps.clone().map(|(name, location)| format!("{name}:{location}"))),
            Key::Flags => list(self.flags.keys()),
            Key::Dir => path(&self.dir),
            Key::PerProcess => list(self.shared_folder.then_some("off")),
            Key::Shaders => join_list(&self.shaders),
            Key::Passes => join_list(&self.passes),
            Key::Skip => join_list(&self.skip),
            Key::PassLimit => list(self.pass_limit),
            Key::OverridePath => path(&self.override_path),
            Key::FunctionList => match self.function_list {
                FunctionListMode::Off => String::new(),
                mode => format!("{mode:?}").to_lowercase(),
            },
            Key::FunctionListPath => path(&self.function_list_path),
            Key::Config => path(&self.config),
            Key::Corpus => self.corpus.clone(),
            Key::OutputName => self.output_name.clone(),
            Key::RunId => list(&self.run_id),
            Key::MaxBytes => list(self.max_bytes),
            Key::AftermathVersion => list(self.aftermath_version.map(|it| format!("{it:#x}"))),
        };
        let options = self.options.0.iter().map(|(name, value)| {
            (format!("OPT_{}", name.to_ascii_uppercase()), value.to_string_lossy().into_owned())
        });
        let keys = Key::ALL.iter().map(|&key| (key.name().to_owned(), value(key)));
        keys.filter(|(_, value)| !value.is_empty()).chain(options).collect()
    }
}
