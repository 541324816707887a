//! Which piece of a shader something belongs to, and counting within one.

use shaderdump_format::names::label_file;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The shader itself, which sorts first, or one of its parts. Parts with one name are one part.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part(Option<Arc<str>>);

impl Part {
    pub(super) const WHOLE: Self = Self(None);

    /// The part `name` within this one.
    pub(super) fn inner(&self, name: &str) -> Self {
        // An empty name would read as "the shader itself" in `SKIP`.
        let name = if name.is_empty() { "unnamed" } else { name };
        Self(Some(
            self.name().map_or_else(|| name.into(), |outer| format!("{outer}/{name}").into()),
        ))
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.0.as_deref()
    }

    pub(super) fn is_whole(&self) -> bool {
        self.0.is_none()
    }

    /// The shader itself holds every part.
    pub(super) fn holds(&self, other: &Self) -> bool {
        self.is_whole() || self == other
    }
}

/// Counts how often each label and extension came up in each part.
#[derive(Clone, Default)]
pub(super) struct LabelRuns(BTreeMap<(Part, String), u32>);

impl LabelRuns {
    /// 1 for the first time.
    pub(super) fn next(&mut self, part: &Part, label: &str, extension: &str) -> u32 {
        let run = self.0.entry((part.clone(), label_file(label, 1, extension))).or_default();
        *run = run.saturating_add(1);
        *run
    }
}
