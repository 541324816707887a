//! The numberings that `#line` may have put in force, given that conditions are not evaluated.

use std::rc::Rc;

/// Each conditional directive can add one, so a hostile text needs a bound.
const MAX_NUMBERINGS: usize = 32;

/// The file that a line claims to come from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum LineFile {
    /// No directive has named another, or one has led back to this text.
    #[default]
    This,
    Named(Rc<str>),
    /// GLSL's source string number.
    Numbered(u32),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Numbering {
    pub origin: LineFile,
    /// What is added to a line's place in the text.
    pub shift: i64,
    pub is_directed: bool,
}

impl Numbering {
    pub fn line(&self, actual_line: u32) -> u32 {
        u32::try_from(i64::from(actual_line) + self.shift).unwrap_or(u32::MAX)
    }
}

/// All that may be in force at one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Numberings {
    /// It is never empty. The first takes the latest directive to have been obeyed.
    pub all: Rc<[Numbering]>,
    /// There were too many to keep, so the line may have any number.
    pub is_cut: bool,
    /// The place of the latest directive.
    pub set_at: u32,
}

impl Default for Numberings {
    fn default() -> Self {
        Self { all: Rc::new([Numbering::default()]), is_cut: false, set_at: 0 }
    }
}

impl Numberings {
    fn of(numberings: impl Iterator<Item = Numbering>, is_cut: bool, set_at: u32) -> Self {
        let mut all = Vec::new();
        for numbering in numberings {
            if !all.contains(&numbering) {
                all.push(numbering);
            }
        }
        let is_cut = is_cut || all.len() > MAX_NUMBERINGS;
        all.truncate(MAX_NUMBERINGS);
        Self { all: all.into(), is_cut, set_at }
    }

    pub fn is_certain(&self) -> bool {
        self.all.len() == 1 && !self.is_cut
    }

    fn or(&self, other: &Self) -> Self {
        if self == other {
            return self.clone();
        }
        let (early, late) = if self.set_at < other.set_at { (self, other) } else { (other, self) };
        let both = late.all.iter().chain(early.all.iter()).cloned();
        Self::of(both, self.is_cut || other.is_cut, late.set_at)
    }
}

/// An `#if` that is open.
struct Block {
    before: Numberings,
    /// What the branches that have ended may leave behind.
    after: Option<Numberings>,
    /// No later branch can be taken.
    is_settled: bool,
    was_dead: bool,
}

/// Follows conditionals. Only a literal `0` or `1` is known to be false or true.
#[derive(Default)]
pub struct Branches {
    pub now: Numberings,
    /// The preprocessor is sure to leave this line out.
    pub is_dead: bool,
    open: Vec<Block>,
}

impl Branches {
    /// Takes a line without its comments, and acts on it if it is a conditional.
    pub fn take(&mut self, code: &str) {
        let Some(code) = code.strip_prefix('#').map(str::trim_start) else { return };
        let end = code.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(code.len());
        let (word, condition) = code.split_at(end);
        let holds = match (word, condition.trim_matches([' ', '\t', '(', ')'])) {
            ("if" | "elif", "0") => Some(false),
            ("if" | "elif", "1") | ("else", _) => Some(true),
            _ => None,
        };
        match word {
            "if" | "ifdef" | "ifndef" => {
                let (before, was_dead) = (self.now.clone(), self.is_dead);
                self.open.push(Block { before, after: None, is_settled: was_dead, was_dead });
                self.enter(holds);
            }
            "elif" | "elifdef" | "elifndef" | "else" => {
                self.leave();
                self.enter(holds);
            }
            "endif" => {
                // The way past all branches is an empty `#else`.
                self.leave();
                self.enter(Some(true));
                self.leave();
                if let Some(block) = self.open.pop() {
                    (self.now, self.is_dead) =
                        (block.after.unwrap_or(block.before), block.was_dead);
                }
            }
            _ => {}
        }
    }

    fn enter(&mut self, holds: Option<bool>) {
        let Some(block) = self.open.last_mut() else { return };
        (self.now, self.is_dead) = (block.before.clone(), block.is_settled || holds == Some(false));
        block.is_settled |= holds == Some(true);
    }

    fn leave(&mut self) {
        if let Some(block) = self.open.last_mut().filter(|_| !self.is_dead) {
            block.after = Some(block.after.as_ref().unwrap_or(&self.now).or(&self.now));
        }
    }

    /// Obeys the directive at the place `at`. With no `origin`, the file stays as it was.
    pub fn renumber(&mut self, at: u32, shift: i64, origin: Option<LineFile>, is_directed: bool) {
        let renumbered = self.now.all.iter().map(|old| {
            let origin = origin.as_ref().unwrap_or(&old.origin).clone();
            Numbering { origin, shift, is_directed }
        });
        self.now = Numberings::of(renumbered, self.now.is_cut && origin.is_none(), at);
    }
}
