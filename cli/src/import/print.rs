//! [`Print`], one print of the IR in a log, and [`Language`], which says how to cut such a print into its functions.

use shaderdump_format::hash::Hash;
use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

/// An IR that a log prints.
pub struct Language {
    pub extension: &'static str,
    /// `None` if the IR is only ever printed whole.
    pub outline: Option<fn(&[u8]) -> Outline<'_>>,
}

/// A print, cut into the pieces that other passes print by themselves.
pub struct Outline<'a> {
    /// A hash of the rest, which does not depend on whether the text was printed alone or within a larger one.
    pub own: Hash,
    /// A hash of the numbers that `own` leaves out, though a pass may change them. They also shift when other pieces
    /// of the IR change.
    pub numbers: Hash,
    pub definitions: Definitions,
    /// The name and the text of each piece.
    pub nested: Vec<(String, Cow<'a, [u8]>)>,
}

impl Outline<'_> {
    /// The outline of a print that has no pieces, and refers to nothing outside itself.
    pub fn flat(own: Hash) -> Self {
        Self { own, numbers: Hash::default(), definitions: Definitions::None, nested: Vec::new() }
    }
}

/// What a print has of the definitions that functions refer to, as LLVM's do with `#2` and `!5`. A pass on a function
/// may change those and leave the function's own text as it was.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Definitions {
    None,
    /// The print is of a function that refers to some.
    Unprinted,
    /// The print is of machine IR, which has none of the module's own definitions.
    Lowered,
    /// The print is of a module, and this is their hash.
    Printed(Hash),
}

/// A hash of `text` with the ids at `places` counted afresh, for ids whose numbers depend on what else is printed.
/// An id keeps its first character, which tells its kind.
pub fn hash_renumbered(text: &[u8], places: impl Iterator<Item = Range<usize>>) -> Hash {
    let (mut plain, mut numbers, mut end) = (Vec::with_capacity(text.len()), HashMap::new(), 0);
    for id in places {
        let next = numbers.len() as u32;
        plain.extend_from_slice(&text[end..=id.start]);
        end = id.end;
        plain.extend(numbers.entry(&text[id]).or_insert(next).to_le_bytes());
    }
    Hash::of(&plain).and(&text[end..])
}

#[derive(Clone, Copy)]
pub enum Moment<'a> {
    /// Before the first pass.
    Input,
    Before(&'a str),
    After(&'a str),
}

#[derive(Clone, Copy)]
pub struct Print<'a> {
    pub moment: Moment<'a>,
    /// The function that was printed. `None` for the whole shader.
    pub part: Option<&'a str>,
    pub language: &'static Language,
    pub text: &'a [u8],
}
