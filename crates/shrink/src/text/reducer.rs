//! Puts edits before the judge, and remembers which it refused.
//!
//! An edit that was refused is seldom accepted after a change somewhere else. So it is not tried
//! again until all refusals are forgotten, and a pass can simply start over after each success.
//! Only edits before the winner count as refused. Later ones may have been judged too, but that
//! depends on the number of jobs, and the result must not.

use super::edit::{Edit, Key, Weight, leave_the_same};
use super::layout::render;
use super::parse::Draft;
use super::token::Token;
use crate::search::{Search, Stopped};
use std::collections::{HashMap, HashSet};
use std::iter::successors;
use std::ops::Range;
use std::rc::Rc;

pub struct Trials<'search, 'judge> {
    pub search: &'search mut Search<'judge>,
    /// Renders as the best text of the search.
    draft: Rc<Draft>,
    refused: HashSet<Key>,
    next_id: usize,
}

impl<'search, 'judge> Trials<'search, 'judge> {
    pub fn new(search: &'search mut Search<'judge>, draft: Draft) -> Self {
        let next_id = draft.tokens.last().map_or(0, |end| end.id + 1);
        Self { search, draft: Rc::new(draft), refused: HashSet::new(), next_id }
    }

    pub fn draft(&self) -> Rc<Draft> {
        self.draft.clone()
    }

    /// Takes on tokens whose text the search has accepted.
    pub fn adopt(&mut self, tokens: Vec<Token>) {
        debug_assert!(Weight::of(&tokens) < Weight::of(&self.draft.tokens));
        self.draft = Rc::new(Draft::new(tokens, self.draft.shape));
    }

    pub fn has_refused(&self, key: Key) -> bool {
        self.refused.contains(&key)
    }

    pub fn refuse(&mut self, key: Key) {
        self.refused.insert(key);
    }

    pub fn forget_refusals(&mut self) {
        self.refused.clear();
    }

    /// Makes the first edit that is accepted, and gives its place among `edits`.
    pub fn first_accepted(
        &mut self,
        edits: impl Iterator<Item = Edit>,
    ) -> Result<Option<usize>, Stopped> {
        let draft = self.draft();
        let Some((place, edit)) = search_edits(self.search, &draft, edits)? else {
            return Ok(None);
        };
        self.make(&edit);
        Ok(Some(place))
    }

    /// Makes the first edit that is new, makes progress and is accepted. Gives whether there was one.
    pub fn try_new(&mut self, edits: impl Iterator<Item = Edit>) -> Result<bool, Stopped> {
        let (draft, mut drawn) = (self.draft(), Vec::new());
        let new = edits.filter(|edit| {
            let key = edit.key(&draft.tokens);
            let is_new = !self.refused.contains(&key) && edit.makes_progress(&draft.tokens);
            drawn.extend(is_new.then_some(key));
            is_new
        });
        let winner = search_edits(self.search, &draft, new)?;
        if let Some((place, edit)) = &winner {
            drawn.truncate(*place);
            self.make(edit);
        }
        self.refused.extend(drawn);
        Ok(winner.is_some())
    }

    fn make(&mut self, edit: &Edit) {
        let tokens = edit.apply(&self.draft.tokens, &mut self.next_id);
        self.adopt(tokens);
    }
}

/// The first edit that is accepted, and its place among `edits`.
fn search_edits(
    search: &mut Search<'_>,
    draft: &Draft,
    edits: impl Iterator<Item = Edit>,
) -> Result<Option<(usize, Edit)>, Stopped> {
    // In a row of equal items, every deletion of one length leaves the same text. The search would
    // ask the judge only once, but to render them all would take quadratic time.
    let mut latest_by_length = HashMap::new();
    let mut is_repeat = |deletion: Range<usize>| {
        let latest = latest_by_length.insert(deletion.len(), deletion.clone());
        latest.is_some_and(|latest| leave_the_same(&draft.tokens, &latest, &deletion))
    };
    let edits =
        edits.enumerate().filter(|(_, edit)| !edit.sole_deletion().is_some_and(&mut is_repeat));
    search.try_in_order(edits.map(|(place, edit)| {
        let text = render(&edit.apply(&draft.tokens, &mut 0), draft.shape);
        ((place, edit), text)
    }))
}

pub struct Piece {
    pub key: Key,
    pub removal: Edit,
    /// Whether it can only go if pieces before it go too. The first one never does.
    pub waits: bool,
}

impl Piece {
    /// A piece that waits for no other, and is known by what it removes.
    pub fn of(removal: Edit, tokens: &[Token]) -> Self {
        Self { key: removal.key(tokens), removal, waits: false }
    }
}

/// Goes on until each piece is gone or refused, and gives whether there was any to try.
pub fn prune(trials: &mut Trials, list: impl Fn(&Trials) -> Vec<Piece>) -> Result<bool, Stopped> {
    // How many pieces to try together next. At first that is all of them.
    let mut step = usize::MAX;
    let (mut removed_in_a_row, mut has_tried) = (0, false);
    loop {
        let mut pieces = list(trials);
        pieces.retain(|piece| !trials.has_refused(piece.key));
        if pieces.is_empty() {
            return Ok(has_tried);
        }
        has_tried = true;
        let halving = successors(Some(step.min(pieces.len())), |size| Some(size.div_ceil(2)));
        let sizes = Vec::from_iter(halving.take_while(|size| *size > 1));
        let singles = Vec::from_iter(pieces.iter().filter(|piece| !piece.waits));
        let together = |size: &usize| pieces[..*size].iter().map(|p| p.removal.clone()).collect();
        let edits = sizes.iter().map(together).chain(singles.iter().map(|p| p.removal.clone()));
        let winner = trials.first_accepted(edits)?;

        let refused = winner.map_or(singles.len(), |place| place.saturating_sub(sizes.len()));
        singles[..refused].iter().for_each(|piece| trials.refuse(piece.key));
        match winner {
            None => step = usize::MAX,
            // The last stretch that could go is the best guess at the length of the next.
            Some(_) if refused > 0 => (step, removed_in_a_row) = (2 + 4 * removed_in_a_row, 0),
            Some(place) => {
                let size = sizes.get(place).copied().unwrap_or(1);
                removed_in_a_row += size;
                // The rest of a run that was refused gives the same text again, which costs no try.
                step = if place == 0 { 2 * size } else { sizes[place - 1] - size };
            }
        }
    }
}
