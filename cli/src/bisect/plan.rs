//! [`Plan`], which says which optional passes one run of the command has.

use crate::process::PassSelector;
use shaderdump_format::hash::Hash;
use std::fmt;

/// The smallest set of compiles that the setting `SHADERS` can choose. It is usually one compile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub hash: Hash,
    /// The name of the compiles. If they have several, the first in alphabetical order.
    pub name: String,
    /// The item of `SHADERS` that chooses the compiles, where `hash` alone would choose others too.
    pub by_name: Option<String>,
}

impl Target {
    /// Whether the compile with this name and hash belongs to the target.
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

/// The shaders that a [`Rule`] applies to. Displays as an item of `SHADERS`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Shaders {
    All,
    /// An inclusive range of hashes. It also covers shaders that no run has shown.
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

/// A `[shader]` section of the settings file. A rule only takes passes away from those that the
/// user's own settings run.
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
pub struct Workaround {
    /// `None` for all shaders.
    pub shader: Option<Target>,
    pub skip: PassSelector,
}

/// The settings for one run of the command, on top of the user's own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Plan {
    /// No two of the rules are for the same shader.
    Rules(Vec<Rule>),
    /// Runs with exactly the variables that the user would be told to type.
    Workaround(Workaround),
}

impl Plan {
    /// The command as the user typed it.
    pub const UNCHANGED: Self = Self::Rules(Vec::new());

    /// Every shader runs only its first `limit` optional passes.
    pub fn all_limited(limit: usize) -> Self {
        Self::Rules(vec![Rule::limit(Shaders::All, limit)])
    }
}
