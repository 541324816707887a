//! What the analysis finds, counted by kind and by certainty.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    UnsetVariable,
    UndefinedValue,
    EndlessLoop,
    Unreachable,
    IndexOutOfRange,
    DivisionByZero,
    WideShift,
}

impl Kind {
    fn words(self) -> &'static str {
        match self {
            Self::UnsetVariable => "a variable that is read before it is set",
            Self::UndefinedValue => "an undefined value that is used",
            Self::EndlessLoop => "a loop that cannot end",
            Self::Unreachable => "an OpUnreachable that is reached",
            Self::IndexOutOfRange => "a constant index out of range",
            Self::DivisionByZero => "an integer division by zero",
            Self::WideShift => "a shift by the integer's width or more",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    Doubt,
    Certain,
}

impl Certainty {
    pub fn certain_if(is_certain: bool) -> Self {
        if is_certain { Self::Certain } else { Self::Doubt }
    }
}

#[derive(Clone, Copy, Debug, Default)]
struct Count {
    certain: usize,
    /// The certain findings and the doubts.
    all: usize,
}

/// How much undefined behaviour of each kind a module has, or may have.
#[derive(Clone, Debug, Default)]
pub struct UndefinedBehaviour {
    counts: BTreeMap<Kind, Count>,
}

impl UndefinedBehaviour {
    /// Whether this module is at least as defined as `original`: of each kind, it has no more
    /// certain findings, and no more findings in all.
    pub fn is_within(&self, original: &Self) -> bool {
        self.counts.iter().all(|(kind, count)| {
            let allowed = original.counts.get(kind).copied().unwrap_or_default();
            count.certain <= allowed.certain && count.all <= allowed.all
        })
    }

    /// Whether nothing was found, not even a doubt.
    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// Returns the kinds that are surely present, each in words such as "a loop that cannot end".
    pub fn certain(&self) -> Vec<&'static str> {
        let present = self.counts.iter().filter(|(_, count)| count.certain > 0);
        present.map(|(kind, _)| kind.words()).collect()
    }

    pub(super) fn add(&mut self, kind: Kind, certainty: Certainty) {
        let count = self.counts.entry(kind).or_default();
        count.certain += usize::from(certainty == Certainty::Certain);
        count.all += 1;
    }
}
