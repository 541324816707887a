//! [`Change`], one typed change to the settings, and the parser that turns a `NAME=value` into
//! changes.

use super::key::{Key, after_prefix};
use crate::catalog::{
    Catalog, DebugFlag, DumpLoc, DumpType, OptionInfo, OptionValue, SettingError, parse,
};
use shaderdump_format::filter::{PassPattern, ShaderPattern, split_list};
use shaderdump_format::text::same_name;
use shaderdump_format::text::units::{parse_integer, parse_size};
use std::ffi::{OsStr, OsString};
use std::mem::discriminant;
use std::path::{Path, PathBuf};

/// The prefix that replaces `OPT` for an option whose value comes from a saved failure.
pub const RECORDED_OPTION: &str = "RECORDED_OPT";

/// One assignment to one setting. A list such as `FLAGS=a,b` becomes one change for each flag.
/// `None` in place of a path or a limit unsets it.
#[derive(Clone, Debug)]
pub(crate) enum Change {
    Flag(DebugFlag, bool),
    /// Sets the location of one dump type that was named, as opposed to `all`.
    Dump(DumpType, DumpLoc),
    DumpAll(DumpLoc),
    Option(&'static OptionInfo, OsString),
    FailDumpPath(Option<PathBuf>),
    Dir(Option<PathBuf>),
    /// Names the run's folder exactly, whatever `Dir` and `PerProcess` say. Only a call can set
    /// this.
    OutputFolder(Option<PathBuf>),
    PerProcess(bool),
    Shaders(Vec<ShaderPattern>),
    Passes(Vec<PassPattern>),
    Skip(Vec<PassPattern>),
    PassLimit(Option<u64>),
    OverridePath(Option<PathBuf>),
    FunctionList(FunctionListMode),
    FunctionListPath(Option<PathBuf>),
    Config(Option<PathBuf>),
    Corpus(String),
    OutputName(String),
    RunId(String),
    MaxBytes(u64),
    AftermathVersion(u32),
    Help,
}

pub(crate) type ParsedChange = Result<Change, SettingError>;

impl Change {
    /// Parses the setting `name`, which has no registry prefix. Each item of a list gets a result
    /// of its own, so that a bad item does not affect the others. An empty value gives no changes.
    pub(crate) fn parse(catalog: &Catalog, name: &str, typed: &OsStr) -> Vec<ParsedChange> {
        let [option, recorded] = ["OPT", RECORDED_OPTION].map(|it| after_prefix(name.trim(), it));
        parse_value(catalog, typed, |value| match (option, recorded) {
            (Some(option), _) => Ok(vec![Self::option(catalog, option, value)]),
            (_, Some(option)) => Ok(vec![Self::recorded_option(catalog, option, value)]),
            _ => parse_key(catalog, Key::find(name)?, value),
        })
    }

    /// Like [`parse`](Self::parse), for a fixed setting whose key is already known.
    pub(super) fn parse_fixed(catalog: &Catalog, key: Key, typed: &OsStr) -> Vec<ParsedChange> {
        parse_value(catalog, typed, |value| parse_key(catalog, key, value))
    }

    pub(crate) fn option(catalog: &Catalog, name: &str, value: &OsStr) -> ParsedChange {
        let option = catalog.option(name)?;
        Ok(Self::Option(option, option.respell(value)?))
    }

    /// Like `option`, but refuses a path, since a saved failure may come from a stranger. The check
    /// is here and not in the command, because only the compiler knows which of its options are
    /// paths.
    fn recorded_option(catalog: &Catalog, name: &str, value: &OsStr) -> ParsedChange {
        if catalog.option(name)?.is_path {
            return Err(SettingError::bad_value("a path from a saved failure is not applied"));
        }
        Self::option(catalog, name, value)
    }

    /// Refuses a change that needs code which the build that `catalog` describes does not hold.
    pub(crate) fn check_in_build(self, catalog: &Catalog) -> ParsedChange {
        let for_failures = match &self {
            Self::Flag(flag, on) => {
                !on || [DebugFlag::FAIL_HISTORY, DebugFlag::FAIL_REUSE_FILES].contains(flag)
            }
            Self::FailDumpPath(_) | Self::Config(_) | Self::MaxBytes(_) | Self::Help => true,
            // GPU crash folders go to the run's folder when there is no `FAIL_DUMP_PATH`.
            Self::Dir(_) | Self::OutputFolder(_) | Self::PerProcess(_) => true,
            Self::RunId(_) | Self::AftermathVersion(_) => true,
            _ => false,
        };
        if catalog.is_full_build || for_failures {
            return Ok(self);
        }
        Err(SettingError::not_in_this_build(
            "this build holds failure capture only; use a debug build, or the feature `release`",
        ))
    }

    /// Whether a `[shader]` section may hold this change. A section cannot change a setting that
    /// the whole process shares.
    pub(super) fn is_allowed_in_section(&self) -> bool {
        use Change::*;
        matches!(
            self,
            Flag(..) | Dump(..) | DumpAll(_) | Option(..) | Passes(_) | Skip(_) | PassLimit(_)
        ) || matches!(self, OverridePath(_) | FailDumpPath(_) | Corpus(_) | OutputName(_))
    }

    /// Whether applying `self` overwrites everything that `earlier` set.
    pub(super) fn replaces(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Flag(a, _), Self::Flag(b, _)) => a == b,
            (Self::Dump(a, _), Self::Dump(b, _)) => a == b,
            (Self::Option(a, _), Self::Option(b, _)) => a.name() == b.name(),
            _ => discriminant(self) == discriminant(earlier),
        }
    }
}

/// Unquotes `typed`, parses it with `parse_items` unless it is empty, and refuses any change that
/// the build does not hold.
fn parse_value(
    catalog: &Catalog,
    typed: &OsStr,
    parse_items: impl FnOnce(&OsStr) -> Result<Vec<ParsedChange>, SettingError>,
) -> Vec<ParsedChange> {
    let value = typed.to_str().map_or(typed, |text| OsStr::new(parse::unquote(text)));
    if value.is_empty() {
        return Vec::new();
    }
    let changes = parse_items(value).unwrap_or_else(|error| vec![Err(error)]);
    changes.into_iter().map(|change| change?.check_in_build(catalog)).collect()
}

fn parse_key(
    catalog: &Catalog,
    key: Key,
    value: &OsStr,
) -> Result<Vec<ParsedChange>, SettingError> {
    let path = || match value.to_str() {
        Some(text) if parse::is_off(text) => Ok(None),
        _ => parse::absolute(Path::new(value)).map(Some),
    };
    let text = || parse::utf8(value);
    Ok(match key {
        Key::FailDumpPath => vec![path().map(Change::FailDumpPath)],
        Key::Dir => vec![path().map(Change::Dir)],
        Key::OverridePath => vec![path().map(Change::OverridePath)],
        Key::FunctionListPath => vec![path().map(Change::FunctionListPath)],
        Key::Config => vec![path().map(Change::Config)],
        Key::Flags => words(text()?).iter().flat_map(|word| flags(catalog, word)).collect(),
        Key::Dump => dumps(catalog, text()?),
        Key::Shaders => {
            let patterns = patterns(text()?).into_iter().map(ShaderPattern::new);
            vec![Ok(Change::Shaders(patterns.collect()))]
        }
        Key::Passes => pass_patterns(text()?, Change::Passes),
        Key::Skip => pass_patterns(text()?, Change::Skip),
        Key::PerProcess => vec![parse::on_or_off(text()?).map(Change::PerProcess)],
        Key::PassLimit => vec![pass_limit(text()?).map(Change::PassLimit)],
        Key::MaxBytes => vec![size(text()?).map(Change::MaxBytes)],
        Key::AftermathVersion => vec![u32::parse(value).map(Change::AftermathVersion)],
        Key::FunctionList => vec![function_list_mode(text()?).map(Change::FunctionList)],
        Key::Corpus => vec![Ok(Change::Corpus(text()?.to_owned()))],
        Key::RunId => vec![Ok(Change::RunId(text()?.to_owned()))],
        Key::OutputName => vec![Ok(Change::OutputName(text()?.to_owned()))],
    })
}

/// Splits the list in `FLAGS` or `DUMP` into items. Names contain no spaces, so spaces and
/// semicolons separate items just as commas do. A space next to `:`, `=`, `+` or `|` is dropped.
fn words(list: &str) -> Vec<String> {
    let mut list = list.split_whitespace().collect::<Vec<_>>().join(" ");
    for joiner in [":", "=", "+", "|"] {
        list = list.replace(&format!(" {joiner}"), joiner).replace(&format!("{joiner} "), joiner);
    }
    let words = list.split([',', ';', ' ']).map(parse::unquote);
    words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// Splits `-name`, `name`, `name:setting` or `name=setting` into the name and the setting. A bare
/// switch such as `off` applies to `all`.
fn name_and_setting(word: &str) -> (&str, &str) {
    match word.strip_prefix('-') {
        Some(name) => (name, "off"),
        None => word.split_once([':', '=']).unwrap_or_else(|| match parse::switch(word) {
            Some(_) => ("all", word),
            None => (word, "on"),
        }),
    }
}

fn flags(catalog: &Catalog, word: &str) -> Vec<ParsedChange> {
    let (name, setting) = name_and_setting(word);
    let Some(on) = parse::switch(setting) else {
        return vec![Err(parse::expected(&format!("on or off for `{name}`"), setting))];
    };
    if same_name(name, "help") {
        return vec![Ok(Change::Help)];
    }
    if !same_name(name, "all") {
        return vec![catalog.flag(name).map(|flag| Change::Flag(flag, on))];
    }
    // `all` must not change the generated code. Nor does it switch on the flags that give up a
    // guarantee for speed.
    let needs_naming = |flag: &DebugFlag| {
        flag.changes_code()
            || [DebugFlag::FAIL_REUSE_FILES, DebugFlag::TRUST_PROGRESS].contains(flag)
    };
    let affected = catalog.flags.iter().filter(|flag| !(on && needs_naming(flag)));
    affected.map(|flag| Ok(Change::Flag(*flag, on))).collect()
}

fn dumps(catalog: &Catalog, list: &str) -> Vec<ParsedChange> {
    let mut words = words(list).into_iter().peekable();
    let mut changes = Vec::new();
    while let Some(mut word) = words.next() {
        // `pass_ir_text:file,ods` reads as one type with two locations.
        let is_location = |next: &String| same_name(next, "ods") || same_name(next, "file");
        while let Some(location) = words.next_if(|next| word.contains(':') && is_location(next)) {
            word = format!("{word}+{location}");
        }
        let (name, setting) = name_and_setting(&word);
        match setting.parse() {
            Ok(location) => changes.extend(dump_types(catalog, name, location)),
            Err(error) => changes.push(Err(error)),
        }
    }
    changes
}

fn dump_types(catalog: &Catalog, name: &str, location: DumpLoc) -> Vec<ParsedChange> {
    if same_name(name, "all") {
        return vec![Ok(Change::DumpAll(location))];
    }
    if same_name(name, "help") {
        return vec![Ok(Change::Help)];
    }
    let error = match catalog.dump_type(name) {
        Ok(ty) => return vec![Ok(Change::Dump(ty, location))],
        Err(error) => error,
    };
    // A name without its suffix, such as `pass_ir`, stands for every type that has one.
    let forms = ["text", "bc", "csv"].map(|form| catalog.dump_type(&format!("{name}_{form}")));
    let found: Vec<_> =
        forms.into_iter().flatten().map(|ty| Ok(Change::Dump(ty, location))).collect();
    if found.is_empty() { vec![Err(error)] } else { found }
}

fn patterns(list: &str) -> Vec<&str> {
    if parse::is_off(list) { Vec::new() } else { split_list(list) }
}

/// Parses a list of passes. If every item is bad, there is no change, so an earlier list stays in
/// force.
fn pass_patterns(list: &str, change: fn(Vec<PassPattern>) -> Change) -> Vec<ParsedChange> {
    let (mut good, mut results) = (Vec::new(), Vec::new());
    for pattern in patterns(list) {
        match PassPattern::parse(pattern) {
            Ok(pattern) => good.push(pattern),
            Err(message) => results.push(Err(SettingError::bad_value(message))),
        }
    }
    if results.is_empty() || !good.is_empty() {
        results.push(Ok(change(good)));
    }
    results
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum FunctionListMode {
    #[default]
    Off,
    Read,
    Write,
}

/// Parses `PASS_LIMIT`. `None` means that there is no limit.
fn pass_limit(text: &str) -> Result<Option<u64>, SettingError> {
    let bad_value = || parse::expected("a count from 0, or off", text);
    match parse_integer(text) {
        // LLVM's `-opt-bisect-limit` also takes -1 for no limit.
        Some(-1) => Ok(None),
        Some(count) => count.try_into().map(Some).map_err(|_| bad_value()),
        None if parse::is_off(text) => Ok(None),
        None => Err(bad_value()),
    }
}

fn size(text: &str) -> Result<u64, SettingError> {
    match parse_size(text) {
        Some(bytes) => Ok(bytes),
        None if parse::is_off(text) => Ok(u64::MAX),
        None => Err(parse::expected("a size such as 64MB or 4GiB, or off", text)),
    }
}

fn function_list_mode(text: &str) -> Result<FunctionListMode, SettingError> {
    match text.to_ascii_lowercase().as_str() {
        "read" => Ok(FunctionListMode::Read),
        "write" => Ok(FunctionListMode::Write),
        _ if parse::is_off(text) => Ok(FunctionListMode::Off),
        _ => Err(parse::expected("read, write or off", text)),
    }
}
