//! The shaders that do not end alike on both sides.

use crate::analysis::Pair;
use crate::analysis::groups::are_alike;
use crate::{Coverage, Shader, Status};
use serde::Serialize;
use shaderdump_format::hash::Hash;

#[derive(Serialize)]
pub struct Fate<'a> {
    pub name: &'a str,
    pub variant: Option<&'a str>,
    pub hash: Hash,
    /// How it ended on each side, in words. `None` where that side lacks it.
    pub a: Option<String>,
    pub b: Option<String>,
    #[serde(skip)]
    pub title: String,
}

#[derive(Default, Serialize)]
pub struct Fates<'a> {
    /// It fails in B, and compiled in A or is new.
    pub newly_failing: Vec<Fate<'a>>,
    /// Its process died or was killed in B, and did not in A.
    pub newly_crashing: Vec<Fate<'a>>,
    pub missing: Vec<Fate<'a>>,
    pub fixed: Vec<Fate<'a>>,
    /// It compiles on neither side, and goes wrong in another way in B.
    pub error_changed: Vec<Fate<'a>>,
    /// It is new, and compiles.
    pub added: Vec<Fate<'a>>,
    /// A side was cut short, is still running or holds only failures, so how it ends there is not known.
    pub undecided: Vec<Fate<'a>>,
    /// How many go wrong in the same way on both sides.
    pub still_failing: usize,
}

/// How a shader's end differs. The fields of [`Fates`] say what each means. The worst is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    NewlyFailing,
    NewlyCrashing,
    Missing,
    Undecided,
    Fixed,
    ErrorChanged,
    Added,
    StillFailing,
}

impl Turn {
    /// `None` if it is not known to go wrong on either side.
    pub fn of(pair: Pair<'_>, coverage: [Coverage; 2]) -> Option<Self> {
        use Status::{Failed, Ok};
        let sides = pair.sides();
        let [a, b] = sides.map(|side| side.map(|shader| shader.status));
        let is_unknown = |side: usize| {
            coverage[side] == Coverage::Open && !matches!([a, b][side], Some(Ok | Failed))
        };
        Some(match (a, b) {
            (Some(Ok), Some(Ok)) => return None,
            _ if is_unknown(0) || is_unknown(1) => Self::Undecided,
            (None, Some(Ok)) if coverage[0] == Coverage::OnlyFailures => return None,
            (Some(Ok), None) if coverage[1] == Coverage::OnlyFailures => return None,
            (_, None) if coverage[1] == Coverage::OnlyFailures => Self::Undecided,
            (_, None) => Self::Missing,
            (None, Some(Ok)) => Self::Added,
            (_, Some(Ok)) => Self::Fixed,
            (None | Some(Ok), Some(Failed)) => Self::NewlyFailing,
            (None | Some(Ok | Failed), Some(status)) if status != Failed => Self::NewlyCrashing,
            _ if sides[0].zip(sides[1]).is_some_and(|(a, b)| are_alike(a, b)) => Self::StillFailing,
            _ => Self::ErrorChanged,
        })
    }
}

impl<'a> Fates<'a> {
    pub(super) fn of(pairs: &[Pair<'a>], coverage: [Coverage; 2]) -> Self {
        let mut fates = Self::default();
        for pair in pairs {
            let list = match Turn::of(*pair, coverage) {
                None => continue,
                Some(Turn::NewlyFailing) => &mut fates.newly_failing,
                Some(Turn::NewlyCrashing) => &mut fates.newly_crashing,
                Some(Turn::Missing) => &mut fates.missing,
                Some(Turn::Undecided) => &mut fates.undecided,
                Some(Turn::Fixed) => &mut fates.fixed,
                Some(Turn::ErrorChanged) => &mut fates.error_changed,
                Some(Turn::Added) => &mut fates.added,
                Some(Turn::StillFailing) => {
                    fates.still_failing += 1;
                    continue;
                }
            };
            let (shader, [a, b]) =
                (pair.latest(), pair.sides().map(|side| side.map(Shader::ending)));
            let (name, variant) = (&shader.name, shader.variant.as_deref());
            list.push(Fate { name, variant, hash: shader.hash, a, b, title: shader.title() });
        }
        fates
    }
}
