//! Hands the edits of the passes to the search, and remembers which were refused.
//!
//! A pass uses one of two drivers. [`Reducer::try_new`] tries edits one by one, and [`prune`] tries
//! many removals together. [`Reducer::try_fine`] and [`Reducer::try_unstructured`] are the first of
//! these, within an [`Allowance`].
//!
//! An edit that was refused is seldom accepted after a change somewhere else. So it is not tried
//! again until the next round forgets it, and a pass can simply start over after each success.
//! Only the edits before the winner count as refused. Later ones may have been tested too, but that
//! depends on the number of jobs, and the result must not.

use super::allowance::Allowance;
use super::edit::{Cost, Edit, EditKey, leave_the_same};
use super::layout::render;
use super::parse::ParsedText;
use super::token::Token;
use crate::search::{Search, Stopped};
use std::collections::HashMap;
use std::iter::successors;
use std::ops::Range;
use std::rc::Rc;

pub struct Reducer<'search, 'predicate> {
    pub search: &'search mut Search<'predicate>,
    /// The tokens that render as the best text of `search`.
    parsed: Rc<ParsedText>,
    /// How many changes have been made.
    version: usize,
    /// For each refused edit, the `version` on which it was tried.
    refused: HashMap<EditKey, usize>,
    /// Is used up by all passes but those of [`Self::try_unstructured`], and limits the fine ones.
    structured: Allowance,
    unstructured: Allowance,
    /// The id for the next token that an edit puts in.
    next_id: usize,
}

/// What came of trying a list of edits.
struct Outcome {
    is_accepted: bool,
    refused: usize,
    saved_bytes: usize,
}

impl<'search, 'predicate> Reducer<'search, 'predicate> {
    pub fn new(search: &'search mut Search<'predicate>, parsed: ParsedText) -> Self {
        let next_id = parsed.tokens.last().map_or(0, |end| end.id + 1);
        Self {
            search,
            parsed: Rc::new(parsed),
            version: 0,
            refused: HashMap::new(),
            structured: Allowance::STRUCTURED,
            unstructured: Allowance::UNSTRUCTURED,
            next_id,
        }
    }

    pub fn parsed(&self) -> Rc<ParsedText> {
        self.parsed.clone()
    }

    /// Makes `tokens` the current ones. The search must have accepted their text.
    pub fn adopt(&mut self, tokens: Vec<Token>) {
        debug_assert!(Cost::of(&tokens) < Cost::of(&self.parsed.tokens));
        self.parsed = Rc::new(ParsedText::new(tokens, self.parsed.syntax));
        self.version += 1;
    }

    pub fn has_refused(&self, key: EditKey) -> bool {
        self.refused.contains_key(&key)
    }

    /// Forgets each refusal after which the text has changed.
    pub fn forget_refusals(&mut self) {
        self.refused.retain(|_, version| *version == self.version);
    }

    /// Applies the first of `edits` that is accepted, and returns its position among them.
    fn first_accepted(
        &mut self,
        edits: impl Iterator<Item = Edit>,
    ) -> Result<Option<usize>, Stopped> {
        let parsed = self.parsed();
        let Some((position, edit)) = search_edits(self.search, &parsed, edits)? else {
            return Ok(None);
        };
        self.apply(&edit);
        Ok(Some(position))
    }

    /// Applies the first of `edits` that was not refused before, makes progress and is accepted.
    /// Returns whether there was one.
    pub fn try_new(&mut self, edits: impl Iterator<Item = Edit>) -> Result<bool, Stopped> {
        let outcome = self.try_at_most(usize::MAX, edits)?;
        self.structured.record(outcome.refused, outcome.saved_bytes);
        Ok(outcome.is_accepted)
    }

    /// As [`Self::try_new`], for edits that each gain little. They are tried only while tries pay.
    pub fn try_fine(&mut self, edits: impl Iterator<Item = Edit>) -> Result<bool, Stopped> {
        let outcome = self.try_at_most(self.structured.left(self.parsed.tokens.len()), edits)?;
        self.structured.record(outcome.refused, outcome.saved_bytes);
        Ok(outcome.is_accepted)
    }

    /// As [`Self::try_fine`], for edits that seldom leave a text that can be parsed. They have an
    /// allowance of their own, so that their refusals do not stop the other passes.
    pub fn try_unstructured(&mut self, edits: impl Iterator<Item = Edit>) -> Result<bool, Stopped> {
        let outcome = self.try_at_most(self.unstructured.left(self.parsed.tokens.len()), edits)?;
        self.unstructured.record(outcome.refused, outcome.saved_bytes);
        self.structured.record(0, outcome.saved_bytes);
        Ok(outcome.is_accepted)
    }

    fn try_at_most(
        &mut self,
        limit: usize,
        edits: impl Iterator<Item = Edit>,
    ) -> Result<Outcome, Stopped> {
        let (version, size) = (self.version, self.search.best().len());
        // The search draws edits lazily, so the filter notes the key of each that it lets through.
        let (parsed, mut drawn) = (self.parsed(), Vec::new());
        let new = edits.filter(|edit| {
            let key = edit.key(&parsed.tokens);
            let is_new = !self.refused.contains_key(&key) && edit.makes_progress(&parsed.tokens);
            if is_new {
                drawn.push(key);
            }
            is_new
        });
        let winner = search_edits(self.search, &parsed, new.take(limit))?;
        if let Some((position, edit)) = &winner {
            drawn.truncate(*position);
            self.apply(edit);
        }
        self.refused.extend(drawn.iter().map(|key| (*key, version)));
        let saved_bytes = size.saturating_sub(self.search.best().len());
        Ok(Outcome { is_accepted: winner.is_some(), refused: drawn.len(), saved_bytes })
    }

    fn apply(&mut self, edit: &Edit) {
        let tokens = edit.apply(&self.parsed.tokens, &mut self.next_id);
        self.adopt(tokens);
    }
}

/// Returns the first of `edits` whose text is accepted, and its position among them.
fn search_edits(
    search: &mut Search<'_>,
    parsed: &ParsedText,
    edits: impl Iterator<Item = Edit>,
) -> Result<Option<(usize, Edit)>, Stopped> {
    // In a row of equal items, every deletion of one length leaves the same text. The search would
    // ask the predicate only once, but to render them all would take quadratic time.
    let mut latest_by_length = HashMap::new();
    let mut is_repeat = |deletion: Range<usize>| {
        let latest = latest_by_length.insert(deletion.len(), deletion.clone());
        latest.is_some_and(|latest| leave_the_same(&parsed.tokens, &latest, &deletion))
    };
    let edits =
        edits.enumerate().filter(|(_, edit)| !edit.sole_deletion().is_some_and(&mut is_repeat));
    search.try_in_order(edits.map(|(position, edit)| {
        let text = render(&edit.apply(&parsed.tokens, &mut 0), parsed.syntax);
        ((position, edit), text)
    }))
}

/// A part of the text that [`prune`] may remove.
pub struct Removal {
    pub key: EditKey,
    pub edit: Edit,
    /// Whether this part can only go if those before it in the list go too, as a declaration can
    /// only go with its mentions. It is false for the first of a list.
    pub needs_earlier: bool,
}

impl Removal {
    /// Makes a removal that depends on no other, and has the key of `edit`.
    pub fn of(edit: Edit, tokens: &[Token]) -> Self {
        Self { key: edit.key(tokens), edit, needs_earlier: false }
    }
}

/// Removes many parts of a text in few tries. Goes on until each part that `list` gives is gone or
/// refused, and returns whether there was any to try.
///
/// `list` gives the parts in the order in which they can go. The first so many are tried together.
/// That number doubles while they go and halves while they do not, until the one part that must
/// stay is found and refused. `list` is then asked for what is left. So a stretch that can go costs
/// the logarithm of its length, and a part that must stay costs about one try.
pub fn prune(
    reducer: &mut Reducer,
    list: impl Fn(&Reducer) -> Vec<Removal>,
) -> Result<bool, Stopped> {
    // How many parts to try together next. At first that is all of them.
    let mut batch = usize::MAX;
    let (mut removed_in_a_row, mut has_tried) = (0, false);
    loop {
        let mut removals = list(reducer);
        removals.retain(|removal| !reducer.has_refused(removal.key));
        if removals.is_empty() {
            return Ok(has_tried);
        }
        has_tried = true;
        // The candidates are ever shorter batches from the start of the list, and then single
        // parts.
        let halving = successors(Some(batch.min(removals.len())), |size| Some(size.div_ceil(2)));
        let sizes = Vec::from_iter(halving.take_while(|size| *size > 1));
        let singles = Vec::from_iter(removals.iter().filter(|removal| !removal.needs_earlier));
        let together = |size: &usize| removals[..*size].iter().map(|p| p.edit.clone()).collect();
        let edits = sizes.iter().map(together).chain(singles.iter().map(|p| p.edit.clone()));
        let (version, size) = (reducer.version, reducer.search.best().len());
        let winner = reducer.first_accepted(edits)?;

        let refused = winner.map_or(singles.len(), |position| position.saturating_sub(sizes.len()));
        for removal in &singles[..refused] {
            reducer.refused.insert(removal.key, version);
        }
        reducer.structured.record(refused, size.saturating_sub(reducer.search.best().len()));
        match winner {
            None => batch = usize::MAX,
            // The last stretch that could go is the best guess at the length of the next.
            Some(_) if refused > 0 => (batch, removed_in_a_row) = (2 + 4 * removed_in_a_row, 0),
            Some(position) => {
                let size = sizes.get(position).copied().unwrap_or(1);
                removed_in_a_row += size;
                // After a refused batch, the next try is the rest of that batch. That gives the
                // same text again, so the search refuses it without a try.
                batch = if position == 0 { 2 * size } else { sizes[position - 1] - size };
            }
        }
    }
}
