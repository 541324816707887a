//! Which optional passes a run of the command has.

use shaderdump::format::filter::PassPattern;
use shaderdump::format::hash::Hash;
use shaderdump::format::names::step_title;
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

/// An optional pass, as `SKIP` names it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pass {
    pub name: String,
    /// `None` for every run.
    pub run: Option<u32>,
    /// `None` for the shader and all its parts, and empty for the shader alone.
    pub part: Option<String>,
}

impl Pass {
    /// Every run of it, in every part.
    pub fn everywhere(&self) -> Self {
        Self { name: self.name.clone(), run: None, part: None }
    }

    /// The part that it is in, if any.
    pub fn named_part(&self) -> Option<&str> {
        self.part.as_deref().filter(|part| !part.is_empty())
    }

    /// As all output writes it.
    pub fn title(&self) -> String {
        step_title(&self.name, self.run, self.named_part())
    }

    /// As an item of `SKIP` or `PASSES`.
    pub fn spelt(&self) -> String {
        // With no run, it is spelt as one that no name holds, which is then taken out.
        let run = self.run.unwrap_or(u32::MAX);
        let spelt = PassPattern::spell(&self.name, run, self.part.as_deref());
        if self.run.is_some() { spelt } else { spelt.replacen(&format!(":{run}"), "", 1) }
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
    pub skip: Vec<Pass>,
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
    pub skip: Pass,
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
