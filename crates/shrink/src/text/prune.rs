//! Removes many pieces of a text in few tries.
//!
//! A pass lists the pieces in the order in which they can go. The first so many are tried together.
//! That number doubles while they go and halves while they do not, until the one piece that must
//! stay is found and refused. The pass then lists what is left. So a stretch that can go costs the
//! logarithm of its length, and a piece that must stay costs about one try.

use super::edit::{Edit, Key};
use super::token::Token;
use super::trials::Trials;
use crate::search::Stopped;
use std::iter::successors;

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
