//! Finds settings that have no effect, and tells the user why.
//!
//! Some settings do nothing without another, such as `fail_history` without `FAIL_DUMP_PATH`. Those
//! are reported when the first shader begins.
//!
//! Others are filters that match nothing, such as `SKIP=dec` for `dce`. Only the end of a run can
//! prove that. A host that marks the end, with `begin_run`, gets the notice then. Any other host
//! gets it when the first shader ends, worded as "so far".

use super::tables::requested_tables;
use crate::catalog::{DebugFlag, DumpType};
use crate::gate::FULL;
use crate::os::locks::Mutex;
use crate::output::Reporter;
use crate::settings::{Layers, Settings};
use shaderdump_format::StepId;
use shaderdump_format::hash::Hash;
use shaderdump_format::names::shader_stem;
use shaderdump_format::text::nearest;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// How many names are kept for "did you mean".
const MAX_SEEN: usize = 256;

/// A setting that is expected to match something, with its pattern or folder.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Filter {
    Shaders(String),
    Section(String),
    Passes(String),
    Skip(String),
    Overrides(PathBuf),
}

/// Which filters have matched, and the names that they could have matched.
#[derive(Default)]
struct FilterMatches {
    /// True for a filter that has matched, or that has been reported.
    settled: BTreeMap<Filter, bool>,
    shaders: BTreeSet<String>,
    passes: BTreeSet<String>,
    /// The folder name of the latest shader, as an example in the notice about overrides.
    example_folder: String,
}

impl FilterMatches {
    fn observe(&mut self, filter: Filter, matched: bool) {
        *self.settled.entry(filter).or_default() |= matched;
    }

    /// The notice for a filter that matched nothing. `when` is empty, or " so far".
    fn unmatched_notice(&self, filter: &Filter, when: &str) -> String {
        match filter {
            Filter::Shaders(text) => {
                format!("SHADERS={text} matched no shader{when}; {}", hint(text, &self.shaders))
            }
            Filter::Section(text) => {
                format!("[shader {text}] matched no shader{when}; {}", hint(text, &self.shaders))
            }
            Filter::Passes(text) => {
                format!("PASSES={text} matched no pass{when}; {}", hint(text, &self.passes))
            }
            Filter::Skip(text) => {
                format!("SKIP={text} matched no pass{when}; {}", hint(text, &self.passes))
            }
            Filter::Overrides(root) => format!(
                "no override was found in {}{when}; keep a dump in its shader's folder, such as {}, or choose the shader with SHADERS",
                root.display(),
                self.example_folder
            ),
        }
    }
}

/// Suggests the name that is nearest to what the user `typed`, or else lists some of `names`.
fn hint(typed: &str, names: &BTreeSet<String>) -> String {
    match nearest(typed, names.iter().map(String::as_str)) {
        Some(near) if near != typed => format!("did you mean `{near}`?"),
        _ if names.is_empty() => "none ran".to_owned(),
        _ => format!("seen: {}", names.iter().take(8).cloned().collect::<Vec<_>>().join(", ")),
    }
}

fn remember(names: &mut BTreeSet<String>, name: &str) {
    if names.len() < MAX_SEEN && !names.contains(name) {
        names.insert(name.to_owned());
    }
}

/// Tracks which settings have had an effect, and whether the host will mark the end of its run.
pub(crate) struct SettingsUsage {
    seen: Mutex<FilterMatches>,
    any_shader: AtomicBool,
    /// How many `RunGuard`s are alive. Dropping the last one ends the run.
    ends: AtomicUsize,
    reporter: Arc<Reporter>,
}

impl SettingsUsage {
    pub(crate) fn new(reporter: Arc<Reporter>) -> Self {
        Self { seen: Mutex::default(), any_shader: false.into(), ends: 0.into(), reporter }
    }

    pub(crate) fn shader_began(
        &self,
        layers: &Layers,
        settings: &Settings,
        name: &str,
        hash: Hash,
    ) {
        if !self.any_shader.load(Relaxed) && !self.any_shader.swap(true, Relaxed) {
            for text in ineffective_settings(layers) {
                self.reporter.notice(&text);
            }
        }
        if !FULL {
            return;
        }
        let by_name = settings
            .shaders
            .iter()
            .map(|p| (Filter::Shaders(p.to_string()), p.matches(name, hash)));
        let sections = layers
            .section_patterns()
            .map(|p| (Filter::Section(p.to_string()), p.matches(name, hash)));
        let mut filters: Vec<_> = by_name.chain(sections).collect();
        if settings.chooses(name, hash) {
            filters.extend(settings.passes.iter().map(|p| (Filter::Passes(p.to_string()), false)));
            filters.extend(settings.skip.iter().map(|p| (Filter::Skip(p.to_string()), false)));
        }
        if let Some(root) = settings.override_path() {
            filters.push((Filter::Overrides(root), false));
        }
        if !filters.is_empty() {
            let mut seen = self.seen.lock();
            for (filter, matched) in filters {
                seen.observe(filter, matched);
            }
            remember(&mut seen.shaders, name);
            seen.example_folder = shader_stem(name, hash);
        }
    }

    pub(crate) fn pass_began(&self, settings: &Settings, name: &str, run: u32, part: Option<&str>) {
        if settings.passes.is_empty() && settings.skip.is_empty() {
            return;
        }
        let mut seen = self.seen.lock();
        remember(&mut seen.passes, name);
        if part.is_some() {
            remember(&mut seen.passes, &StepId::new(name, Some(run), part).title());
        }
        for pattern in settings.passes.iter().filter(|pattern| pattern.matches(name, run, part)) {
            seen.observe(Filter::Passes(pattern.to_string()), true);
        }
        for pattern in settings.skip.iter().filter(|pattern| pattern.matches(name, run, part)) {
            seen.observe(Filter::Skip(pattern.to_string()), true);
        }
    }

    pub(crate) fn override_found(&self, root: &Path) {
        self.seen.lock().observe(Filter::Overrides(root.to_owned()), true);
    }

    pub(crate) fn shader_ended(&self) {
        if !self.has_end() {
            self.report_unmatched(" so far");
        }
    }

    /// Whether the host will mark the end of its run.
    pub(crate) fn has_end(&self) -> bool {
        self.ends.load(Relaxed) > 0
    }

    /// Called when a `RunGuard` is made.
    pub(crate) fn expect_end(&self) {
        self.ends.fetch_add(1, Relaxed);
    }

    /// Called when a `RunGuard` is dropped. If it was the last, this reports what had no effect,
    /// and returns true.
    pub(crate) fn end(&self, layers: &Layers) -> bool {
        if self.ends.fetch_update(Relaxed, Relaxed, |ends| ends.checked_sub(1)) != Ok(1) {
            return false;
        }
        self.report_unmatched("");
        if !self.any_shader.load(Relaxed) && layers.common.needs_real_compile() {
            self.reporter.notice("nothing was dumped, as no shader was compiled; if the compiler has a shader cache, switch it off");
        }
        true
    }

    fn report_unmatched(&self, when: &str) {
        let notices: Vec<String> = {
            let mut seen = self.seen.lock();
            let unmatched = seen.settled.iter().filter(|(_, settled)| !**settled);
            let notices =
                unmatched.map(|(filter, _)| seen.unmatched_notice(filter, when)).collect();
            for settled in seen.settled.values_mut() {
                *settled = true;
            }
            notices
        };
        for text in &notices {
            self.reporter.notice(text);
        }
    }
}

/// A notice for each setting that can have no effect without another. A `[shader]` section may
/// supply the other setting, so with sections there are none.
fn ineffective_settings(layers: &Layers) -> Vec<String> {
    let (common, prefix) = (&*layers.common, &layers.prefix);
    let mut notices = Vec::new();
    if layers.denied || layers.section_patterns().next().is_some() {
        return notices;
    }
    for flag in [DebugFlag::FAIL_HISTORY, DebugFlag::FAIL_REUSE_FILES] {
        if common.flag(flag) && common.fail_dump_path.is_none() {
            notices.push(format!("the flag {flag} does nothing without FAIL_DUMP_PATH"));
        }
    }
    if !FULL {
        return notices;
    }
    if common.flag(DebugFlag::TRUST_PROGRESS) && common.flag(DebugFlag::VERIFY_PROGRESS) {
        notices.push("the flag trust_progress does nothing beside verify_progress".to_owned());
    }
    let dumps = common.has_own_dump_flag()
        || common.flag(DebugFlag::PASS_DIGESTS)
        || !common.used_locations().is_empty()
        || !requested_tables(common).is_empty();
    let steers = common.steers()
        || common.flag(DebugFlag::VERIFY_PROGRESS)
        || common.flag(DebugFlag::VERIFY_EACH);
    let wants_dumps = [
        DebugFlag::DUMP_TO_OUTS,
        DebugFlag::DUMP_TO_OUTPUTDEBUGSTRING,
        DebugFlag::DUMP_BEFORE_PASSES,
    ];
    let trusts_nothing =
        common.flag(DebugFlag::TRUST_PROGRESS) && !common.flag(DebugFlag::FAIL_HISTORY);
    let has_place =
        common.dir.is_some() || common.output_folder.is_some() || !common.shaders.is_empty();
    let pass_types = [DumpType::PASS_IR_TEXT, DumpType::PASS_IR_BC];
    let needs_dumps = trusts_nothing || wants_dumps.into_iter().any(|flag| common.flag(flag));
    if !dumps && ((has_place && !steers) || needs_dumps) {
        notices.push(format!("nothing is dumped, as no dump type is on; try {prefix}_DUMP=all"));
    } else if !common.passes.is_empty()
        && pass_types.into_iter().all(|ty| common.location(ty).is_empty())
    {
        notices
            .push(format!("PASSES does nothing, as no pass is dumped; try {prefix}_DUMP=pass_ir"));
    }
    notices
}
