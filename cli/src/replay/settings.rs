//! The flags, options and skips that a replay restores.
//!
//! A failure that needs `OPT_ROUNDS=2` looks fixed without that option. So does one whose pass is
//! skipped by a `SKIP` that the user's shell has left over from other work. A try must therefore run
//! with the settings that were recorded. But the record may be a stranger's, and a path in it could
//! make the compiler overwrite a file or run a program. [`ReplaySettings::of`] sorts the settings:
//!
//! | Recorded | In a try |
//! |---|---|
//! | `OPT_ROUNDS=2`, `SKIP=dce`, the compiler's own flags | restored, in place of the user's variables |
//! | `DUMP=all`, `DIR=out`, most built-in flags | dropped, since they only choose what is written |
//! | `OPT_LINKER=/tmp/x` | withheld, until the user gives it with `--set` |
//!
//! A path need not have a slash, and only the compiler knows the types of its options. So a restored
//! option goes in under [`RECORDED_OPTION`], and the library ignores it there if its type is a path.
//!
//! Setting a variable does not prove that it took effect: the command may be a script that sets its
//! own. So [`ReplaySettings::deviations`] compares what was asked for with what the run recorded, and
//! a try with any deviation never counts as fixed.

use crate::process::{Environment, PassSelector, SHARED_PREFIX, list, parse_prefix};
use shaderdump::DebugFlag;
use shaderdump::internal::settings::RECORDED_OPTION;
use shaderdump_format::filter::{ShaderPattern, split_list};
use shaderdump_format::text::{MASK, excerpt, same_name, shell_word};
use shaderdump_store::Shader;
use std::collections::BTreeMap;

/// The start of the key of each of the compiler's own options.
const OPTION: &str = "OPT_";
/// The settings, other than options, that can change what a compile does.
const COMPILE_KEYS: [&str; 7] = [
    "FLAGS",
    "SKIP",
    "PASS_LIMIT",
    "CONFIG",
    "OVERRIDE_PATH",
    "FUNCTION_LIST",
    "FUNCTION_LIST_PATH",
];

/// A key such as `OPT_ROUNDS`, and its value.
pub type Setting = (String, String);

fn affects_compile(key: &str) -> bool {
    key.starts_with(OPTION) || COMPILE_KEYS.contains(&key)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

/// Parses the `KEY=VALUE` of `--set`.
pub fn parse_setting(typed: &str) -> Result<Setting, String> {
    let (key, value) = typed.split_once('=').ok_or("expected KEY=VALUE")?;
    let key = parse_prefix(&key.trim().replace('-', "_"))?.to_ascii_uppercase();
    let key = key.strip_prefix(&format!("{SHARED_PREFIX}_")).unwrap_or(&key);
    // A try needs `OVERRIDE_PATH` for the input and the recorded overrides.
    if key == "OVERRIDE_PATH" || !affects_compile(key) {
        return Err("the key is FLAGS, SKIP, PASS_LIMIT, OPT_<NAME>, CONFIG, FUNCTION_LIST or FUNCTION_LIST_PATH".into());
    }
    Ok((key.to_owned(), value.to_owned()))
}

/// How the settings of a try differed from those that it should have had.
#[derive(Clone, Default)]
pub struct Deviations {
    /// Settings that were not in force, because they were withheld or the compiler did not take them.
    pub missing: Vec<Setting>,
    /// Settings that the command gave itself.
    unexpected: Vec<Setting>,
}

impl Deviations {
    /// Says what differs, and what to do about that. `None` if nothing differs.
    pub fn describe(&self) -> Option<String> {
        let typed = |settings: &[Setting]| {
            let one = |(key, value): &Setting| format!("{key}={}", shell_word(&excerpt(value)));
            Vec::from_iter(settings.iter().map(one)).join(" and ")
        };
        if let Some((key, _)) = self.missing.first() {
            Some(format!(
                "it ran without {}, which is a path or a secret, or which the compiler did not take; give a value with --set, or drop the setting with --set {key}=",
                typed(&self.missing)
            ))
        } else if !self.unexpected.is_empty() {
            Some(format!(
                "it ran with {}, which is not as recorded; if that is meant, give it with --set",
                typed(&self.unexpected)
            ))
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Recorded,
    /// Recorded, but not safe to apply. The value is kept so that its absence can be reported.
    Withheld,
    /// Given with `--set`.
    User,
}

#[derive(Clone, PartialEq, Eq)]
struct SettingValue {
    text: String,
    source: Source,
}

/// The settings for the tries of one test case.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct ReplaySettings {
    /// The prefix of the compiler's own variables, if it is known.
    prefix: Option<String>,
    values: BTreeMap<String, SettingValue>,
    /// False for a plain file. That has no record, so the user's own variables hold.
    is_recorded: bool,
}

impl ReplaySettings {
    pub(super) fn of(failure: &Shader) -> Self {
        let (prefix, recorded) = match (failure.saved(), failure.in_flight()) {
            (Some(saved), _) => (saved.settings.prefix.clone(), saved.settings.values.clone()),
            (_, Some(compile)) => (compile.record.prefix.clone(), compile.record.settings.clone()),
            _ => Default::default(),
        };
        // Normally the record has what the settings file came to, so the file itself is not needed.
        let needs_config = failure.saved().is_some_and(|saved| saved.settings.lacks_file_sections);
        // Skips and `verify_each` applied only to the shaders that `SHADERS` chose.
        let chooses = |item: &&str| ShaderPattern::new(item).matches(&failure.name, failure.hash);
        let was_chosen =
            recorded.get("SHADERS").is_none_or(|all| split_list(all).iter().any(chooses));
        // Of the built-in flags, only this one decides how a failure shows.
        let is_restored = |flag: &&str| match flag.parse::<DebugFlag>() {
            Ok(built_in) if built_in == DebugFlag::VERIFY_EACH => was_chosen,
            Ok(_) => false,
            Err(_) => is_name(flag),
        };

        let mut values = BTreeMap::new();
        for (key, mut text) in recorded {
            let source = match key.as_str() {
                "FLAGS" => {
                    text = Vec::from_iter(text.split(',').filter(is_restored)).join(",");
                    Source::Recorded
                }
                "SKIP" | "PASS_LIMIT" if was_chosen => Source::Recorded,
                "CONFIG" if needs_config => Source::Withheld,
                "FUNCTION_LIST" if text == "read" => Source::Withheld,
                _ if !key.starts_with(OPTION) || !is_name(&key) => continue,
                _ if text == MASK => Source::Withheld,
                _ if text.contains(['/', '\\']) || text.starts_with('~') => Source::Withheld,
                _ => Source::Recorded,
            };
            // No variable can hold a NUL.
            if !text.is_empty() && !text.contains('\0') {
                values.insert(key, SettingValue { text, source });
            }
        }
        Self { prefix: parse_prefix(&prefix).ok(), values, is_recorded: true }
    }

    /// The settings for a plain file, which are the user's own variables.
    ///
    /// A variable such as `MYCC_FAIL_DUMP_PATH` would beat ours, and take the failure of every try out
    /// of the scratch folder. No other program has a variable with that ending, so its prefix is adopted.
    pub(super) fn of_environment() -> Self {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let prefixes =
            names.filter_map(|name| parse_prefix(name.strip_suffix("_FAIL_DUMP_PATH")?).ok());
        Self { prefix: prefixes.filter(|prefix| prefix != SHARED_PREFIX).min(), ..Self::default() }
    }

    /// Applies the user's `--prefix` and `--set`. An empty value takes a setting away. Flags are added
    /// to the recorded flags.
    pub fn amend(&mut self, prefix: Option<&str>, given: &[Setting]) {
        if let Some(prefix) = prefix {
            self.prefix = Some(prefix.to_owned());
        }
        for (key, text) in given {
            let text = match self.values.get(key) {
                Some(flags) if key == "FLAGS" && !text.is_empty() => {
                    format!("{},{text}", flags.text)
                }
                _ => text.clone(),
            };
            self.values.insert(key.clone(), SettingValue { text, source: Source::User });
        }
    }

    /// Whether the record has a value for `key`.
    pub fn has(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    /// Adopts the `prefix` that the compiler turned out to have, if the user has variables under it,
    /// since those would beat ours. Returns whether the prefix was adopted.
    pub(super) fn adopt_prefix(&mut self, prefix: &str) -> bool {
        let is_new = self.prefix.as_deref() != Some(prefix) && prefix != SHARED_PREFIX;
        let matters =
            is_new && parse_prefix(prefix).is_ok() && self.inherited().uses_prefix(prefix);
        if matters {
            self.prefix = Some(prefix.to_owned());
        }
        matters
    }

    fn inherited(&self) -> Environment {
        Environment::inherited(self.prefix.as_deref().unwrap_or(SHARED_PREFIX))
    }

    /// Those of the user's variables that change what a compile does.
    fn user_variables(&self) -> Vec<Setting> {
        self.inherited().variables_by_key().filter(|(key, _)| affects_compile(key)).collect()
    }

    /// The keys of the user's variables that a try ignores, because the record holds instead.
    pub fn ignored_keys(&self) -> Vec<String> {
        if !self.is_recorded {
            return Vec::new();
        }
        self.user_variables().into_iter().map(|(key, _)| key).collect()
    }

    /// The environment of our own process with these settings in force, and `skip` skipped as well.
    pub(super) fn environment(&self, skip: &[PassSelector]) -> Environment {
        let mut environment = self.inherited();
        for key in self.ignored_keys() {
            environment.remove(&key);
        }
        for (key, SettingValue { text, source }) in &self.values {
            match (source, key.strip_prefix(OPTION)) {
                (Source::Withheld, _) => {}
                (Source::Recorded, Some(name)) => {
                    environment.set_for_any_prefix(&format!("{RECORDED_OPTION}_{name}"), text)
                }
                _ => environment.set_for_any_prefix(key, text),
            }
        }
        if !skip.is_empty() {
            let mut all =
                Vec::from_iter(environment.settings().skip().iter().map(|it| it.to_string()));
            all.extend(skip.iter().map(PassSelector::spelt));
            environment.set_for_any_prefix("SKIP", list(all));
        }
        environment
    }

    /// Compares these settings with `in_force`, which is what a try's run recorded.
    pub(super) fn deviations(&self, in_force: &BTreeMap<String, String>) -> Deviations {
        let mut deviations = Deviations::default();
        for (key, SettingValue { text, source }) in &self.values {
            match in_force.get(key) {
                _ if text.is_empty() => {}
                flags_in_force if key == "FLAGS" => {
                    for flag in missing_flags(text, flags_in_force.map_or("", String::as_str)) {
                        deviations.missing.push((key.clone(), flag.to_owned()));
                    }
                }
                None if *source != Source::User || key.starts_with(OPTION) => {
                    deviations.missing.push((key.clone(), text.clone()));
                }
                Some(other) if *source == Source::Recorded && other != text => {
                    deviations.unexpected.push((key.clone(), other.clone()));
                }
                _ => {}
            }
        }
        // A pass that does not run cannot fail, so a skip that the command adds is a deviation too.
        // With a settings file, the skip may have come from that file.
        if self.is_recorded && !self.values.contains_key("CONFIG") {
            for key in ["SKIP", "PASS_LIMIT"] {
                if let Some(added) = in_force.get(key)
                    && !self.values.contains_key(key)
                {
                    deviations.unexpected.push((key.to_owned(), added.clone()));
                }
            }
        }
        deviations
    }

    /// The names and values of the variables that a user would type for the same compile.
    ///
    /// `skip` is skipped as well, and `extra` is added. A setting in `missing` had no effect on the
    /// tries, and is left out. `FLAGS` always stays, since its other flags did have an effect.
    pub fn typed(
        &self,
        skip: &[PassSelector],
        missing: &[Setting],
        extra: &[Setting],
    ) -> Vec<Setting> {
        let environment = self.environment(skip);
        let mut settings = BTreeMap::new();
        if !self.is_recorded {
            settings.extend(self.user_variables());
        }
        for (key, SettingValue { text, source }) in &self.values {
            let is_missing = key != "FLAGS" && missing.iter().any(|(other, _)| other == key);
            if *source != Source::Withheld && !is_missing {
                settings.insert(key.clone(), text.clone());
            }
        }
        if !skip.is_empty() {
            settings.insert("SKIP".to_owned(), list(environment.settings().skip()));
        }
        settings.extend(extra.iter().cloned());
        settings.retain(|_, text| !text.is_empty());
        settings.into_iter().map(|(key, text)| (environment.name(&key), text)).collect()
    }
}

/// The flags that `wanted` switches on by name, and that `in_force` lacks. Both are values of `FLAGS`.
fn missing_flags<'a>(wanted: &'a str, in_force: &str) -> Vec<&'a str> {
    let is_one_flag = |item: &str| is_name(item) && !item.starts_with('-') && item != "all";
    let is_switched_off =
        |flag: &str| wanted.split(',').any(|it| it.strip_prefix('-') == Some(flag));
    let is_in_force = |flag: &str| in_force.split_terminator(',').any(|on| same_name(on, flag));
    let is_missing =
        |flag: &&str| is_one_flag(flag) && !is_switched_off(flag) && !is_in_force(flag);
    wanted.split(',').filter(is_missing).collect()
}
