//! The flags, options and skips that held for a failure.
//!
//! They replace the user's own, which a shell may have left over from other work. Settings that only
//! choose what is written are dropped. A path is withheld, since the compiler might write there or
//! run it. Which options are paths only the compiler knows, so they go to it marked as recorded.

use crate::process::PassSelector;
use crate::process::{Environment, SHARED_PREFIX, list, parse_prefix};
use shaderdump::DebugFlag;
use shaderdump::internal::settings::RECORDED_OPTION;
use shaderdump_format::filter::{ShaderPattern, split_list};
use shaderdump_format::text::{excerpt, same_name, shell_word};
use shaderdump_store::Shader;
use std::collections::BTreeMap;

const OPTION: &str = "OPT_";
/// The settings, other than options, that can change what a compile does.
const STEERING: [&str; 7] = [
    "FLAGS",
    "SKIP",
    "PASS_LIMIT",
    "CONFIG",
    "OVERRIDE_PATH",
    "FUNCTION_LIST",
    "FUNCTION_LIST_PATH",
];
/// The built-in flags that decide how a failure shows.
const KEPT_FLAGS: [DebugFlag; 2] = [DebugFlag::VERIFY_EACH, DebugFlag::FAIL_REUSE_FILES];

/// A key such as `OPT_ROUNDS`, and its value.
pub type Setting = (String, String);

/// `KEY=VALUE`, as the user types it.
pub fn parse_setting(typed: &str) -> Result<Setting, String> {
    let (key, value) = typed.split_once('=').ok_or("expected KEY=VALUE")?;
    let key = parse_prefix(&key.trim().replace('-', "_"))?.to_ascii_uppercase();
    let key = key.strip_prefix(&format!("{SHARED_PREFIX}_")).unwrap_or(&key);
    let is_ours = key == "OVERRIDE_PATH";
    if is_ours || !(key.starts_with(OPTION) || STEERING.contains(&key)) {
        return Err("the key is FLAGS, SKIP, PASS_LIMIT, OPT_<NAME>, CONFIG, FUNCTION_LIST or FUNCTION_LIST_PATH".into());
    }
    Ok((key.to_owned(), value.to_owned()))
}

/// How the settings of a run differ from those that it should have had.
#[derive(Clone, Default)]
pub struct Deviations {
    /// They are paths, or the compiler does not know them.
    pub missing: Vec<Setting>,
    /// The command has set these itself.
    pub others: Vec<Setting>,
}

impl Deviations {
    /// What differs, and what to do about it. `None` if nothing does.
    pub fn words(&self) -> Option<String> {
        let typed = |settings: &[Setting]| {
            let one = |(key, value): &Setting| format!("{key}={}", shell_word(&excerpt(value)));
            Vec::from_iter(settings.iter().map(one)).join(" and ")
        };
        let missing = self.missing.first().map(|(key, _)| {
            format!(
                "it ran without {}, which is a path or which the compiler did not take; give a path with --set, or drop the setting with --set {key}=",
                typed(&self.missing)
            )
        });
        let others = (!self.others.is_empty()).then(|| {
            format!(
                "it ran with {}, which is not as recorded; if that is meant, give it with --set",
                typed(&self.others)
            )
        });
        missing.or(others)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Recorded,
    Withheld,
    User,
}

#[derive(Clone, Default)]
pub struct ReplaySettings {
    /// The compiler's own.
    prefix: Option<String>,
    settings: BTreeMap<String, (String, Source)>,
    /// False for a plain file, for which the user's own variables hold.
    is_recorded: bool,
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
}

impl ReplaySettings {
    pub fn of(shader: &Shader) -> Self {
        let lacks_sections = shader.saved().is_some_and(|saved| saved.settings.lacks_file_sections);
        let (prefix, recorded) = match (shader.saved(), shader.in_flight()) {
            (Some(saved), _) => (saved.settings.prefix.clone(), saved.settings.values.clone()),
            (_, Some(compile)) => (compile.record.prefix.clone(), compile.record.settings.clone()),
            _ => Default::default(),
        };
        let chooses = |item: &&str| ShaderPattern::new(item).matches(&shader.name, shader.hash);
        let is_chosen =
            recorded.get("SHADERS").is_none_or(|all| split_list(all).iter().any(chooses));
        let matters = |flag: &&str| match flag.parse::<DebugFlag>() {
            Ok(built_in) => {
                KEPT_FLAGS.contains(&built_in) && (is_chosen || built_in != DebugFlag::VERIFY_EACH)
            }
            Err(_) => is_name(flag),
        };
        let held = recorded.iter().filter_map(|(key, value)| {
            let setting = match key.as_str() {
                "FLAGS" => {
                    (Vec::from_iter(value.split(',').filter(matters)).join(","), Source::Recorded)
                }
                "SKIP" | "PASS_LIMIT" if is_chosen => (value.clone(), Source::Recorded),
                "CONFIG" if lacks_sections => (value.clone(), Source::Withheld),
                "FUNCTION_LIST" if value == "read" => (value.clone(), Source::Withheld),
                _ if !key.starts_with(OPTION) || !is_name(key) => return None,
                _ if value.contains(['/', '\\']) || value.starts_with('~') => {
                    (value.clone(), Source::Withheld)
                }
                _ => (value.clone(), Source::Recorded),
            };
            (!setting.0.is_empty() && !setting.0.contains('\0')).then(|| (key.clone(), setting))
        });
        Self { prefix: parse_prefix(&prefix).ok(), settings: held.collect(), is_recorded: true }
    }

    /// An empty value takes the setting away. Flags are added to the recorded ones.
    pub fn amend(&mut self, prefix: Option<&str>, given: &[Setting]) {
        self.prefix = prefix.map(str::to_owned).or(self.prefix.take());
        for (key, value) in given {
            let value = match self.settings.get(key) {
                Some((flags, _)) if key == "FLAGS" && !value.is_empty() => {
                    format!("{flags},{value}")
                }
                _ => value.clone(),
            };
            self.settings.insert(key.clone(), (value, Source::User));
        }
    }

    fn inherited(&self) -> Environment {
        Environment::inherited(self.prefix.as_deref().unwrap_or(SHARED_PREFIX))
    }

    /// The user's variables that change what a compile does, by their keys.
    fn users_own(&self) -> Vec<Setting> {
        let steers =
            |(key, _): &Setting| key.starts_with(OPTION) || STEERING.contains(&key.as_str());
        self.inherited().variables_by_key().filter(steers).collect()
    }

    /// The keys of the user's variables that this takes the place of.
    pub fn overruled(&self) -> Vec<String> {
        self.users_own().into_iter().map(|(key, _)| key).filter(|_| self.is_recorded).collect()
    }

    /// Our own variables with these settings in force, and with `skip` skipped as well.
    pub(super) fn environment(&self, skip: &[PassSelector]) -> Environment {
        let mut environment = self.inherited();
        self.overruled().iter().for_each(|key| environment.remove(key));
        for (key, (value, source)) in &self.settings {
            match (source, key.strip_prefix(OPTION)) {
                (Source::Withheld, _) => {}
                (Source::Recorded, Some(name)) => {
                    environment.set_for_any_prefix(&format!("{RECORDED_OPTION}_{name}"), value)
                }
                _ => environment.set_for_any_prefix(key, value),
            }
        }
        if !skip.is_empty() {
            let own =
                environment.settings().skip().iter().map(ToString::to_string).collect::<Vec<_>>();
            environment.set_for_any_prefix(
                "SKIP",
                list(own.into_iter().chain(skip.iter().map(PassSelector::spelt))),
            );
        }
        environment
    }

    /// How `in_force`, which is what a run says of its own settings, differs from this.
    pub(super) fn deviations(&self, in_force: &BTreeMap<String, String>) -> Deviations {
        let flags =
            Vec::from_iter(in_force.get("FLAGS").into_iter().flat_map(|all| all.split(',')));
        let mut deviations = Deviations::default();
        for (key, (value, source)) in
            self.settings.iter().filter(|(_, (value, _))| !value.is_empty())
        {
            match (key.as_str(), in_force.get(key)) {
                ("FLAGS", _) => {
                    let is_off = |flag: &&str| flags.iter().all(|on| !same_name(on, flag));
                    let named = value
                        .split(',')
                        .filter(|flag| is_name(flag) && !flag.starts_with('-') && *flag != "all");
                    let missing = named.filter(|flag| {
                        !value.split(',').any(|it| it.strip_prefix('-') == Some(flag))
                    });
                    deviations
                        .missing
                        .extend(missing.filter(is_off).map(|flag| (key.clone(), flag.to_owned())));
                }
                (_, None) if *source != Source::User || key.starts_with(OPTION) => {
                    deviations.missing.push((key.clone(), value.clone()));
                }
                (_, Some(other)) if *source == Source::Recorded && other != value => {
                    deviations.others.push((key.clone(), other.clone()));
                }
                _ => {}
            }
        }
        // A pass that does not run cannot fail.
        let is_added = |key: &&str| {
            self.is_recorded
                && !self.settings.contains_key(*key)
                && !self.settings.contains_key("CONFIG")
        };
        let added = ["SKIP", "PASS_LIMIT"].into_iter().filter(is_added);
        deviations
            .others
            .extend(added.filter_map(|key| Some((key.to_owned(), in_force.get(key)?.clone()))));
        deviations
    }

    /// Takes up the prefix that the compiler turns out to have, if the user has variables under it.
    /// Those would beat ours. Gives whether that changes anything.
    pub(super) fn learn_prefix(&mut self, own: &str) -> bool {
        let is_new = self.prefix.as_deref() != Some(own) && own != SHARED_PREFIX;
        let matters = is_new && parse_prefix(own).is_ok() && self.inherited().uses_prefix(own);
        if matters {
            self.prefix = Some(own.to_owned());
        }
        matters
    }

    /// For a plain file. Only we have a variable that ends in `FAIL_DUMP_PATH`, so one gives its
    /// prefix away, and would otherwise take the failure of every try.
    pub fn of_environment() -> Self {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let prefixes =
            names.filter_map(|name| parse_prefix(name.strip_suffix("_FAIL_DUMP_PATH")?).ok());
        Self { prefix: prefixes.filter(|prefix| prefix != SHARED_PREFIX).min(), ..Self::default() }
    }

    /// The variables that the user would type for the same compile. `missing` are left out.
    pub fn typed(
        &self,
        skip: &[PassSelector],
        missing: &[Setting],
        more: &[Setting],
    ) -> Vec<Setting> {
        let environment = self.environment(skip);
        let is_applied = |key: &str, source: Source| {
            source != Source::Withheld
                && (key == "FLAGS" || missing.iter().all(|(other, _)| other != key))
        };
        let applied = self.settings.iter().filter(|(key, (_, source))| is_applied(key, *source));
        let mut settings =
            BTreeMap::from_iter(self.users_own().into_iter().filter(|_| !self.is_recorded));
        settings.extend(applied.map(|(key, (value, _))| (key.clone(), value.clone())));
        if !skip.is_empty() {
            settings.insert("SKIP".to_owned(), list(environment.settings().skip()));
        }
        settings.extend(more.iter().cloned());
        let set = settings.into_iter().filter(|(_, value)| !value.is_empty());
        set.map(|(key, value)| (environment.name(&key), value)).collect()
    }
}
