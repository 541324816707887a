//! Notices settings that come to nothing, and says why.
//!
//! Only the end of a run shows that a filter matched nothing. A host that marks the end gets the
//! verdict then. Any other gets it after the first shader, worded as "so far".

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

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Filter {
    Shaders(String),
    Section(String),
    Passes(String),
    Skip(String),
    Overrides(PathBuf),
}

#[derive(Default)]
struct Seen {
    /// True once it has matched, or been reported.
    settled: BTreeMap<Filter, bool>,
    shaders: BTreeSet<String>,
    passes: BTreeSet<String>,
    example_folder: String,
}

impl Seen {
    fn observe(&mut self, filter: Filter, matched: bool) {
        *self.settled.entry(filter).or_default() |= matched;
    }

    fn verdict(&self, filter: &Filter, when: &str) -> String {
        let hint = |typed: &str, names: &BTreeSet<String>| match nearest(
            typed,
            names.iter().map(String::as_str),
        ) {
            Some(near) if near != typed => format!("did you mean `{near}`?"),
            _ if names.is_empty() => "none ran".to_owned(),
            _ => format!("seen: {}", names.iter().take(8).cloned().collect::<Vec<_>>().join(", ")),
        };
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

fn remember(names: &mut BTreeSet<String>, name: &str) {
    if names.len() < MAX_SEEN && !names.contains(name) {
        names.insert(name.to_owned());
    }
}

pub(crate) struct SettingsUsage {
    seen: Mutex<Seen>,
    any_shader: AtomicBool,
    /// How many guards will mark the end of the run.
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
            idle_settings(layers).iter().for_each(|text| self.reporter.notice(text));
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
        filters.extend(settings.override_path().map(|root| (Filter::Overrides(root), false)));
        if !filters.is_empty() {
            let mut seen = self.seen.lock();
            filters.into_iter().for_each(|(filter, matched)| seen.observe(filter, matched));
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

    /// `Shader::current()` had to choose between shaders whose work was interleaved.
    pub(crate) fn shaders_mixed_up(&self) {
        self.reporter.notice("Shader::current() was called on a thread that has several shaders in progress, so errors and dumps may be filed under the wrong one; the compiler should wrap each task in `sh.instrument(..)`, or call `sh.enter()` (in C, SHADERDUMP_ENTER)");
    }

    pub(crate) fn override_found(&self, root: &Path) {
        self.seen.lock().observe(Filter::Overrides(root.to_owned()), true);
    }

    pub(crate) fn shader_ended(&self) {
        if !self.has_end() {
            self.report_unmatched(" so far");
        }
    }

    pub(crate) fn has_end(&self) -> bool {
        self.ends.load(Relaxed) > 0
    }

    pub(crate) fn expect_end(&self) {
        self.ends.fetch_add(1, Relaxed);
    }

    /// True when this was the last guard.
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
        let verdicts: Vec<String> = {
            let mut seen = self.seen.lock();
            let unmatched = seen.settled.iter().filter(|(_, settled)| !**settled);
            let verdicts = unmatched.map(|(filter, _)| seen.verdict(filter, when)).collect();
            seen.settled.values_mut().for_each(|settled| *settled = true);
            verdicts
        };
        verdicts.iter().for_each(|text| self.reporter.notice(text));
    }
}

/// Settings that can have no effect without another.
fn idle_settings(layers: &Layers) -> Vec<String> {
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
    let has_place =
        common.dir.is_some() || common.output_folder.is_some() || !common.shaders.is_empty();
    let pass_types = [DumpType::PASS_IR_TEXT, DumpType::PASS_IR_BC];
    if !dumps && ((has_place && !steers) || wants_dumps.into_iter().any(|flag| common.flag(flag))) {
        notices.push(format!("nothing is dumped, as no dump type is on; try {prefix}_DUMP=all"));
    } else if !common.passes.is_empty()
        && pass_types.into_iter().all(|ty| common.location(ty).is_empty())
    {
        notices
            .push(format!("PASSES does nothing, as no pass is dumped; try {prefix}_DUMP=pass_ir"));
    }
    notices
}
