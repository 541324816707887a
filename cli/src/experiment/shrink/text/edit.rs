//! A change to a list of tokens.
//!
//! An edit makes progress if it removes a token of the input, or drops a gap, or takes out more
//! bytes than it puts in. What an edit puts in is never a token of the input and brings no gap of
//! its own. So a search that makes only such edits ends, though one of them may lengthen the text.

use super::token::{Kind, Token};
use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// Stands for one change, and stays the same when the text changes elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    pub fn of(parts: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        parts.hash(&mut hasher);
        Self(hasher.finish())
    }
}

#[derive(Clone, Default)]
pub struct Edit {
    /// No range is empty. They may come in any order, and overlap.
    splices: Vec<(Range<usize>, Vec<Token>)>,
    dropped_gaps: Vec<usize>,
}

impl Edit {
    pub fn delete(range: Range<usize>) -> Self {
        Self::replace(range, &[])
    }

    pub fn replace(range: Range<usize>, with: &[Token]) -> Self {
        let splice = (!range.is_empty()).then(|| (range, with.to_vec()));
        Self { splices: Vec::from_iter(splice), dropped_gaps: Vec::new() }
    }

    /// Deletes all of `whole` but `part`.
    pub fn narrow(whole: Range<usize>, part: Range<usize>) -> Self {
        Self::delete(whole.start..part.start).and(Self::delete(part.end..whole.end))
    }

    /// Leaves the white space before the token at `place` to the layout.
    pub fn drop_gap(place: usize) -> Self {
        Self { splices: Vec::new(), dropped_gaps: vec![place] }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.splices.extend(other.splices);
        self.dropped_gaps.extend(other.dropped_gaps);
        self
    }

    pub fn key(&self, tokens: &[Token]) -> Key {
        let splices = self.splices.iter().map(|(range, with)| {
            let texts = Vec::from_iter(with.iter().map(|token| &token.text));
            (tokens[range.start].id, tokens[range.end - 1].id, texts)
        });
        let gaps = self.dropped_gaps.iter().map(|place| tokens[*place].id);
        Key::of((Vec::from_iter(splices), Vec::from_iter(gaps)))
    }

    pub fn makes_progress(&self, tokens: &[Token]) -> bool {
        let removed = || self.splices.iter().flat_map(|(range, _)| &tokens[range.clone()]);
        let added = self.splices.iter().flat_map(|(_, with)| with);
        let size = |token: &Token| token.text.len();
        !self.dropped_gaps.is_empty()
            || removed().any(|token| token.is_original)
            || removed().map(size).sum::<usize>() > added.map(size).sum()
    }

    /// The tokens that it puts in get their ids from `next_id`.
    pub fn apply(&self, tokens: &[Token], next_id: &mut usize) -> Vec<Token> {
        let mut tokens = Cow::Borrowed(tokens);
        for place in &self.dropped_gaps {
            tokens.to_mut()[*place].gap = None;
        }
        let mut splices = Vec::from_iter(&self.splices);
        splices.sort_by_key(|(range, _)| range.start);
        let mut result = Vec::with_capacity(tokens.len());
        // Where each splice is in the result, and the first token that it removed.
        let mut seams = Vec::new();
        let mut done = 0;
        for (range, with) in splices {
            if range.start >= done {
                result.extend_from_slice(&tokens[done..range.start]);
                seams.push((result.len(), &tokens[range.start]));
                for token in with {
                    result.push(Token {
                        id: *next_id,
                        is_original: false,
                        gap: None,
                        ..token.clone()
                    });
                    *next_id += 1;
                }
            }
            done = done.max(range.end);
        }
        result.extend_from_slice(&tokens[done..]);
        for (place, removed) in seams {
            inherit_white_space(&mut result[place], removed);
        }
        result
    }
}

impl FromIterator<Edit> for Edit {
    fn from_iter<Edits: IntoIterator<Item = Edit>>(edits: Edits) -> Self {
        edits.into_iter().fold(Self::default(), Self::and)
    }
}

/// Keeps the line break or the gap that stood before `removed`.
fn inherit_white_space(heir: &mut Token, removed: &Token) {
    if heir.gap.is_none() || removed.spacing > heir.spacing && heir.kind != Kind::End {
        heir.gap.clone_from(&removed.gap);
    }
    heir.spacing = heir.spacing.max(removed.spacing);
}
