//! A change to a list of tokens.
//!
//! Every edit that is made lowers the [`Weight`] of the tokens. A weight cannot fall for ever, so
//! the search ends, though a single edit may lengthen the text.

use super::token::{Kind, Token};
use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// What every change must lower. The fields are compared in their order.
///
/// What an edit puts in is never a token of the input and brings no gap of its own, so the first two
/// never rise. A deletion raises none, and lowers the last.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Weight {
    original_tokens: usize,
    gaps: usize,
    text_bytes: usize,
    gap_bytes: usize,
    tokens: usize,
}

impl Weight {
    pub fn of(tokens: &[Token]) -> Self {
        let gaps = || tokens.iter().filter_map(|token| token.gap.as_ref());
        Self {
            original_tokens: tokens.iter().filter(|token| token.is_original).count(),
            gaps: gaps().count(),
            text_bytes: text_bytes(tokens),
            gap_bytes: gaps().map(|gap| gap.len()).sum(),
            tokens: tokens.len(),
        }
    }
}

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

    /// Whether it is sure to lower the [`Weight`] of `tokens`.
    pub fn makes_progress(&self, tokens: &[Token]) -> bool {
        let splices = self.disjoint_splices();
        let removed = || splices.iter().map(|(range, _)| &tokens[range.clone()]);
        let added = splices.iter().map(|(_, with)| *with);
        !self.dropped_gaps.is_empty()
            || removed().flatten().any(|token| token.is_original)
            || removed().map(text_bytes).sum::<usize>() > added.map(text_bytes).sum()
    }

    /// The range that it deletes, if it does nothing else.
    pub fn sole_deletion(&self) -> Option<Range<usize>> {
        let [(range, with)] = &self.splices[..] else { return None };
        (with.is_empty() && self.dropped_gaps.is_empty()).then(|| range.clone())
    }

    /// The splices in the order of the text. One that starts inside another only extends that one.
    fn disjoint_splices(&self) -> Vec<(Range<usize>, &[Token])> {
        let splices = self.splices.iter().map(|(range, with)| (range.clone(), &with[..]));
        let mut splices = Vec::from_iter(splices);
        splices.sort_by_key(|(range, _)| range.start);
        splices.dedup_by(|(later, _), (earlier, _)| {
            let overlaps = later.start < earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        splices
    }

    /// The tokens that it puts in get their ids from `next_id`.
    pub fn apply(&self, tokens: &[Token], next_id: &mut usize) -> Vec<Token> {
        let mut tokens = Cow::Borrowed(tokens);
        for place in &self.dropped_gaps {
            tokens.to_mut()[*place].gap = None;
        }
        let mut result = Vec::with_capacity(tokens.len());
        // Where each splice is in the result, and the first token that it removed.
        let mut seams = Vec::new();
        let mut done = 0;
        for (range, with) in self.disjoint_splices() {
            result.extend_from_slice(&tokens[done..range.start]);
            seams.push((result.len(), &tokens[range.start]));
            for token in with {
                result.push(Token { id: *next_id, is_original: false, gap: None, ..token.clone() });
                *next_id += 1;
            }
            done = range.end;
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

pub fn text_bytes(tokens: &[Token]) -> usize {
    tokens.iter().map(|token| token.text.len()).sum()
}

/// Whether two deletions leave the same text, as they do in a row of equal items. It looks only at
/// the tokens from one to the other.
pub fn leave_the_same(tokens: &[Token], one: &Range<usize>, other: &Range<usize>) -> bool {
    let (first, last) = (one.start.min(other.start), one.end.max(other.end));
    let left_by = |deleted: &Range<usize>| {
        let mut heir = tokens[deleted.end].clone();
        inherit_white_space(&mut heir, &tokens[deleted.start]);
        let (before, after) = (&tokens[first..deleted.start], &tokens[deleted.end + 1..last + 1]);
        let left = before.iter().cloned().chain([heir]).chain(after.iter().cloned());
        left.map(|token| (token.kind, token.text, token.spacing, token.gap))
    };
    left_by(one).eq(left_by(other))
}

/// Keeps the line break or the gap that stood before `removed`.
fn inherit_white_space(heir: &mut Token, removed: &Token) {
    if heir.gap.is_none() || removed.spacing > heir.spacing && heir.kind != Kind::End {
        heir.gap.clone_from(&removed.gap);
    }
    heir.spacing = heir.spacing.max(removed.spacing);
}
