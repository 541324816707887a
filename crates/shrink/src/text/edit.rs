//! A change to a list of tokens.
//!
//! Every edit that is made lowers the [`Cost`] of the tokens. A cost cannot fall for ever, so
//! shrinking ends, although a single edit may lengthen the text.

use super::token::{Token, TokenKind};
use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

/// The measure that every change must lower. The fields are compared in their order.
///
/// What an edit puts in is never a token of the input and brings no gap of its own, so
/// `original_tokens` and `gaps` never rise. A deletion raises no field, and lowers `tokens`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    original_tokens: usize,
    gaps: usize,
    text_bytes: usize,
    gap_bytes: usize,
    tokens: usize,
}

impl Cost {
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

/// Identifies one change, so that its refusal can be remembered. It is made from the ids of tokens,
/// so it stays the same when the text changes elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EditKey(u64);

impl EditKey {
    pub fn of(parts: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        parts.hash(&mut hasher);
        Self(hasher.finish())
    }
}

#[derive(Clone, Default)]
pub struct Edit {
    /// Each range of tokens to remove, with the tokens to put there. No range is empty. The ranges
    /// may come in any order, and may overlap.
    splices: Vec<(Range<usize>, Vec<Token>)>,
    /// The tokens that lose their [`Token::gap`].
    dropped_gaps: Vec<usize>,
}

impl Edit {
    pub fn delete(range: Range<usize>) -> Self {
        Self::replace(range, &[])
    }

    pub fn replace(range: Range<usize>, with: &[Token]) -> Self {
        if range.is_empty() {
            return Self::default();
        }
        Self { splices: vec![(range, with.to_vec())], dropped_gaps: Vec::new() }
    }

    /// Deletes all of `whole` but `part`.
    pub fn narrow(whole: Range<usize>, part: Range<usize>) -> Self {
        Self::delete(whole.start..part.start).and(Self::delete(part.end..whole.end))
    }

    /// Leaves the white space before the token at `at` to the layout.
    pub fn drop_gap(at: usize) -> Self {
        Self { splices: Vec::new(), dropped_gaps: vec![at] }
    }

    /// Combines two edits of the same tokens into one.
    pub fn and(mut self, other: Self) -> Self {
        self.splices.extend(other.splices);
        self.dropped_gaps.extend(other.dropped_gaps);
        self
    }

    pub fn key(&self, tokens: &[Token]) -> EditKey {
        let splices = self.splices.iter().map(|(range, with)| {
            let texts = Vec::from_iter(with.iter().map(|token| &token.text));
            (tokens[range.start].id, tokens[range.end - 1].id, texts)
        });
        let gaps = self.dropped_gaps.iter().map(|at| tokens[*at].id);
        EditKey::of((Vec::from_iter(splices), Vec::from_iter(gaps)))
    }

    /// Whether this edit is sure to lower the [`Cost`] of `tokens`.
    pub fn makes_progress(&self, tokens: &[Token]) -> bool {
        let splices = self.disjoint_splices();
        let removed = || splices.iter().map(|(range, _)| &tokens[range.clone()]);
        let added = splices.iter().map(|(_, with)| *with);
        !self.dropped_gaps.is_empty()
            || removed().flatten().any(|token| token.is_original)
            || removed().map(text_bytes).sum::<usize>() > added.map(text_bytes).sum()
    }

    /// Returns the size of the tokens that this edit puts in.
    pub fn added_bytes(&self) -> usize {
        self.splices.iter().map(|(_, with)| text_bytes(with)).sum()
    }

    /// Returns the range that this edit deletes, if it does nothing else.
    pub fn sole_deletion(&self) -> Option<Range<usize>> {
        let [(range, with)] = &self.splices[..] else { return None };
        if with.is_empty() && self.dropped_gaps.is_empty() { Some(range.clone()) } else { None }
    }

    /// Returns the splices in the order of the text. One that starts inside another only extends
    /// that other one, and its own tokens are not put in.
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

    /// Returns the edited tokens. Those that the edit puts in get their ids from `next_id`.
    pub fn apply(&self, tokens: &[Token], next_id: &mut usize) -> Vec<Token> {
        let mut tokens = Cow::Borrowed(tokens);
        for at in &self.dropped_gaps {
            tokens.to_mut()[*at].gap = None;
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
        for (at, removed) in seams {
            inherit_white_space(&mut result[at], removed);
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

/// Whether two deletions leave the same text, as they do in a row of equal items. This looks only
/// at the tokens from the one to the other, so it is cheap for neighbours.
pub fn leave_the_same(tokens: &[Token], one: &Range<usize>, other: &Range<usize>) -> bool {
    let (first, last) = (one.start.min(other.start), one.end.max(other.end));
    let left_by = |deleted: &Range<usize>| {
        let mut successor = tokens[deleted.end].clone();
        inherit_white_space(&mut successor, &tokens[deleted.start]);
        let (before, after) = (&tokens[first..deleted.start], &tokens[deleted.end + 1..last + 1]);
        let left = before.iter().cloned().chain([successor]).chain(after.iter().cloned());
        left.map(|token| (token.kind, token.text, token.spacing, token.gap))
    };
    left_by(one).eq(left_by(other))
}

/// Gives `successor`, which takes the place of `removed`, the line break or the gap that stood
/// there.
fn inherit_white_space(successor: &mut Token, removed: &Token) {
    if successor.gap.is_none()
        || removed.spacing > successor.spacing && successor.kind != TokenKind::End
    {
        successor.gap.clone_from(&removed.gap);
    }
    successor.spacing = successor.spacing.max(removed.spacing);
}
