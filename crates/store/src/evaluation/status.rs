//! What became of each shader that did not end well in both runs: it newly fails, is fixed, is missing,
//! and so on.

use crate::analysis::groups::are_alike;
use crate::compare::Pair;
use crate::{AfterError, Coverage, JobPair, Shader, Status};
use serde::Serialize;
use shaderdump_format::hash::Hash;

/// A shader that does not end alike on both sides.
#[derive(Serialize)]
pub struct StatusChange<'a> {
    pub name: &'a str,
    pub variant: Option<&'a str>,
    pub hash: Hash,
    /// How the compile ended on each side, in words. `None` if that side lacks the shader.
    pub a: Option<String>,
    pub b: Option<String>,
    #[serde(skip)]
    pub title: String,
}

/// The shaders that did not end well on both sides, by what happened to them.
#[derive(Default, Serialize)]
pub struct StatusChanges<'a> {
    /// Fail in B, and either compiled in A or are new.
    pub newly_failing: Vec<StatusChange<'a>>,
    /// Their process died or was killed in B, and did not in A.
    pub newly_crashing: Vec<StatusChange<'a>>,
    /// Are in A, and not in B.
    pub missing: Vec<StatusChange<'a>>,
    /// Went wrong in A, and compile in B.
    pub fixed: Vec<StatusChange<'a>>,
    /// Compile on neither side, and go wrong in another way in B.
    pub error_changed: Vec<StatusChange<'a>>,
    /// Are new in B, and compile.
    pub added: Vec<StatusChange<'a>>,
    /// Have no known end on one side, which was cut short, is still running, holds only failures or
    /// only chosen shaders, or stops after the error. Or they go wrong in B, and A died before them.
    pub undecided: Vec<StatusChange<'a>>,
    /// How many shaders go wrong in the same way on both sides.
    pub still_failing: usize,
}

/// How a shader's end differs, the worst first. The fields of [`StatusChanges`] say what each
/// variant means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StatusChangeKind {
    NewlyFailing,
    NewlyCrashing,
    Missing,
    Undecided,
    Fixed,
    ErrorChanged,
    Added,
    StillFailing,
}

/// Whether A only compiled `shader` more often than B did, and with the same metrics each time.
fn is_spare_repeat(shader: &Shader, sides: &JobPair) -> bool {
    let key = |it: &Shader| (&*it.name, it.hash).cmp(&(&*shader.name, shader.hash));
    let [mut in_a, mut in_b] = sides.jobs.each_ref().map(|job| {
        let rest = &job.shaders[job.shaders.partition_point(|it| key(it).is_lt())..];
        rest.iter().take_while(|it| key(it).is_eq()).filter(|it| it.options == shader.options)
    });
    !shader.has_no_input() && in_b.next().is_some() && in_a.all(|it| it.metrics == shader.metrics)
}

impl StatusChangeKind {
    /// Returns `None` if the shader is not known to go wrong on either side.
    pub fn of(pair: Pair<'_>, jobs: &JobPair) -> Option<Self> {
        use Status::{Failed, Ok};
        let (sides, coverage) = (pair.sides(), jobs.coverage(pair.shader()));
        let [a, b] = sides.map(|side| side.map(|shader| shader.status));
        let has_exited = |side: usize| {
            coverage[side] != Coverage::Stopped
                || sides[side].is_some_and(|it| it.stage_file().is_some())
        };
        let is_unknown = |side: usize| match [a, b][side] {
            Some(Ok | Failed | Status::Crashed) => false,
            Some(Status::Running) => true,
            // A process that exits in the middle of a compile does not show how that would have ended. But that it
            // no longer ends is a change for the worse.
            Some(Status::Unfinished) if has_exited(side) && a != Some(Ok) => true,
            Some(Status::Unfinished) | None => coverage[side] == Coverage::Open,
        };
        let after_error = sides.map(|side| side.map(|shader| shader.after_error));
        Some(match (a, b) {
            (Some(Ok), Some(Ok)) => return None,
            _ if is_unknown(0) || is_unknown(1) => Self::Undecided,
            // A folder of failures says nothing of the shaders that compile.
            (None, Some(Ok)) if coverage[0] == Coverage::OnlyFailures => return None,
            (Some(Ok), None) if coverage[1] == Coverage::OnlyFailures => return None,
            (_, None) if coverage[1] == Coverage::OnlyFailures => Self::Undecided,
            (Some(Ok), None) if is_spare_repeat(pair.shader(), jobs) => return None,
            (_, None) => Self::Missing,
            (None, Some(Ok)) => Self::Added,
            (None, Some(_)) if coverage[0] == Coverage::Stopped => Self::Undecided,
            (_, Some(Ok)) => Self::Fixed,
            (None | Some(Ok), Some(Failed)) => Self::NewlyFailing,
            (None | Some(Ok | Failed), Some(status)) if status != Failed => Self::NewlyCrashing,
            (Some(Failed), Some(Failed))
                if after_error[0] != Some(AfterError::Crashed)
                    && after_error[1] == Some(AfterError::Crashed) =>
            {
                Self::NewlyCrashing
            }
            (Some(Failed), Some(Failed)) if after_error[1] == Some(AfterError::Unknown) => {
                Self::Undecided
            }
            _ if sides[0].zip(sides[1]).is_some_and(|(a, b)| are_alike(a, b)) => Self::StillFailing,
            _ => Self::ErrorChanged,
        })
    }
}

impl<'a> StatusChanges<'a> {
    pub(super) fn of(pairs: &[Pair<'a>], jobs: &JobPair) -> Self {
        let mut status_changes = Self::default();
        for pair in pairs {
            let list = match StatusChangeKind::of(*pair, jobs) {
                None => continue,
                Some(StatusChangeKind::NewlyFailing) => &mut status_changes.newly_failing,
                Some(StatusChangeKind::NewlyCrashing) => &mut status_changes.newly_crashing,
                Some(StatusChangeKind::Missing) => &mut status_changes.missing,
                Some(StatusChangeKind::Undecided) => &mut status_changes.undecided,
                Some(StatusChangeKind::Fixed) => &mut status_changes.fixed,
                Some(StatusChangeKind::ErrorChanged) => &mut status_changes.error_changed,
                Some(StatusChangeKind::Added) => &mut status_changes.added,
                Some(StatusChangeKind::StillFailing) => {
                    status_changes.still_failing += 1;
                    continue;
                }
            };
            let (shader, [a, b]) =
                (pair.latest(), pair.sides().map(|side| side.map(Shader::ending)));
            let (name, variant) = (&shader.name, shader.variant.as_deref());
            list.push(StatusChange {
                name,
                variant,
                hash: shader.hash,
                a,
                b,
                title: shader.title(),
            });
        }
        status_changes
    }
}
