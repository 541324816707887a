//! Which optional passes a run of the command has.

use crate::process::PassSelector;
use shaderdump_format::hash::Hash;
use std::fmt;

/// The compiles that a setting can choose, and cannot tell apart any further.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub hash: Hash,
    /// The first by the alphabet, if they have several.
    pub name: String,
    /// The item of `SHADERS` that chooses them, where the hash alone would choose more.
    pub by_name: Option<String>,
}

impl Target {
    pub fn holds(&self, name: &str, hash: Hash) -> bool {
        hash == self.hash && (self.by_name.is_none() || name == self.name)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.by_name {
            Some(pattern) => f.write_str(pattern),
            None => self.hash.fmt(f),
        }
    }
}

/// Whom a rule is for. It prints as an item of `SHADERS`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shaders {
    All,
    /// From one hash to another, with both. This also covers shaders that no run has shown.
    Hashes(Hash, Hash),
    One(Target),
}

impl fmt::Display for Shaders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("*"),
            Self::Hashes(low, high) => write!(f, "{low}-{high}"),
            Self::One(target) => target.fmt(f),
        }
    }
}

/// A `[shader]` section. It only takes passes away from what the user's own settings run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    pub shaders: Shaders,
    /// `PASS_LIMIT`, which counts in the shader itself and in each part separately.
    pub limit: Option<usize>,
    pub skip: Vec<PassSelector>,
}

impl Rule {
    pub fn limit(shaders: Shaders, limit: usize) -> Self {
        Self { shaders, limit: Some(limit), skip: Vec::new() }
    }
}

/// A setting that the user could type to avoid the failure.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remedy {
    /// `None` for all shaders.
    pub shader: Option<Target>,
    pub skip: PassSelector,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Plan {
    /// No two of the rules are for the same shader.
    Rules(Vec<Rule>),
    Remedy(Remedy),
}

impl Plan {
    pub const AS_IT_IS: Self = Self::Rules(Vec::new());

    pub fn all_limited(limit: usize) -> Self {
        Self::Rules(vec![Rule::limit(Shaders::All, limit)])
    }
}
