//! Tracks which `#line` directives may be in force, without evaluating macros.
//!
//! A `#line` inside a conditional block may or may not have been obeyed:
//!
//! ```text
//! #ifdef FAST
//! #line 100
//! #endif
//! x = 1;
//! ```
//!
//! The last line has the number 101 if `FAST` was defined, and otherwise 4. The compiler's defines
//! are not known here, so each line gets a set of [`Numberings`], and [`Conditionals`] joins the
//! sets of all branches at `#endif`. Unless it is truncated, the set holds every numbering that the
//! preprocessor could have used.

use std::rc::Rc;

/// Each conditional `#line` can add a numbering, so a hostile text needs a limit.
const MAX_NUMBERINGS: usize = 32;

/// The file that `#line` attributes a line to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum LineFile {
    /// The text itself: no directive has named another file, or one has led back.
    #[default]
    This,
    /// The file in `#line 3 "a.h"`.
    Named(Rc<str>),
    /// GLSL's source string number, which is the 1 in `#line 3 1`.
    Numbered(u32),
}

/// One way to number lines, as a `#line` sets it up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Numbering {
    pub file: LineFile,
    /// The amount to add to a physical line number.
    pub shift: i64,
    /// Whether a `#line` is in force.
    pub has_directive: bool,
}

impl Numbering {
    pub fn line(&self, physical_line: u32) -> u32 {
        u32::try_from(i64::from(physical_line) + self.shift).unwrap_or(u32::MAX)
    }
}

/// All numberings that may be in force at one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Numberings {
    /// Never empty. The first entry assumes that the latest `#line` was obeyed.
    pub all: Rc<[Numbering]>,
    /// Whether there were more than `MAX_NUMBERINGS`, so that the line may have any number.
    pub is_truncated: bool,
    /// The physical line of the latest `#line`.
    pub set_at: u32,
}

impl Default for Numberings {
    fn default() -> Self {
        Self { all: Rc::new([Numbering::default()]), is_truncated: false, set_at: 0 }
    }
}

impl Numberings {
    fn of(numberings: impl Iterator<Item = Numbering>, is_truncated: bool, set_at: u32) -> Self {
        let mut all = Vec::new();
        for numbering in numberings {
            if !all.contains(&numbering) {
                all.push(numbering);
            }
        }
        let is_truncated = is_truncated || all.len() > MAX_NUMBERINGS;
        all.truncate(MAX_NUMBERINGS);
        Self { all: all.into(), is_truncated, set_at }
    }

    pub fn is_certain(&self) -> bool {
        self.all.len() == 1 && !self.is_truncated
    }

    fn union(&self, other: &Self) -> Self {
        if self == other {
            return self.clone();
        }
        let (early, late) = if self.set_at < other.set_at { (self, other) } else { (other, self) };
        let both = late.all.iter().chain(early.all.iter()).cloned();
        Self::of(both, self.is_truncated || other.is_truncated, late.set_at)
    }
}

/// An `#if` whose `#endif` has not come yet.
struct OpenIf {
    /// The numberings at the `#if`, with which each branch starts.
    before: Numberings,
    /// The union of the numberings at the ends of the branches so far.
    after: Option<Numberings>,
    /// Whether no later branch can be taken.
    is_settled: bool,
    /// Whether the `#if` itself lies in excluded code.
    was_excluded: bool,
}

/// Follows conditional directives. Only a literal `0` or `1` is known to be false or true.
#[derive(Default)]
pub struct Conditionals {
    pub current: Numberings,
    /// Whether the preprocessor is sure to leave the current line out.
    pub is_excluded: bool,
    open: Vec<OpenIf>,
}

impl Conditionals {
    /// Acts on `code`, a line without its comments, if it is a conditional directive.
    pub fn read_line(&mut self, code: &str) {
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
                let (before, was_excluded) = (self.current.clone(), self.is_excluded);
                self.open.push(OpenIf {
                    before,
                    after: None,
                    is_settled: was_excluded,
                    was_excluded,
                });
                self.enter_branch(holds);
            }
            "elif" | "elifdef" | "elifndef" | "else" => {
                self.leave_branch();
                self.enter_branch(holds);
            }
            "endif" => {
                // Possibly no branch is taken, which is the same as taking an empty `#else`.
                self.leave_branch();
                self.enter_branch(Some(true));
                self.leave_branch();
                if let Some(block) = self.open.pop() {
                    (self.current, self.is_excluded) =
                        (block.after.unwrap_or(block.before), block.was_excluded);
                }
            }
            _ => {}
        }
    }

    /// Starts a branch. `holds` is the value of its condition, if that is known.
    fn enter_branch(&mut self, holds: Option<bool>) {
        let Some(block) = self.open.last_mut() else { return };
        (self.current, self.is_excluded) =
            (block.before.clone(), block.is_settled || holds == Some(false));
        block.is_settled |= holds == Some(true);
    }

    fn leave_branch(&mut self) {
        if !self.is_excluded
            && let Some(block) = self.open.last_mut()
        {
            block.after = Some(block.after.as_ref().unwrap_or(&self.current).union(&self.current));
        }
    }

    /// Obeys the `#line` on the physical line `at`. With no `file`, the file stays as it was.
    pub fn renumber(&mut self, at: u32, shift: i64, file: Option<LineFile>, has_directive: bool) {
        let renumbered = self.current.all.iter().map(|old| {
            let file = file.as_ref().unwrap_or(&old.file).clone();
            Numbering { file, shift, has_directive }
        });
        self.current = Numberings::of(renumbered, self.current.is_truncated && file.is_none(), at);
    }
}
