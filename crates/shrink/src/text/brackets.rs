//! Pairs brackets, also where some are missing.
//!
//! A *node* is a pair of brackets with all that they hold, or any other single token. A bracket
//! with no partner is such a single token. Pairs never cross, and none leaves a preprocessor line.
//! A node is named by the place of its first token.

use super::token::{Bracket, Kind, Token};
use std::iter::successors;
use std::ops::Range;

pub struct Brackets {
    /// For each token, the place of its partner, or else its own.
    partners: Vec<usize>,
}

impl Brackets {
    pub fn of(tokens: &[Token]) -> Self {
        let mut partners = Vec::from_iter(0..tokens.len());
        let mut open = Vec::<(usize, Bracket)>::new();
        for (place, token) in tokens.iter().enumerate() {
            match token.kind {
                Kind::Open(bracket) => open.push((place, bracket)),
                Kind::Close(bracket) => {
                    while open.pop_if(|(_, other)| *other < bracket).is_some() {}
                    if let Some((start, _)) = open.pop_if(|(_, other)| *other == bracket) {
                        partners.swap(start, place);
                    }
                }
                _ => {}
            }
        }
        Self { partners }
    }

    /// Whether a pair opens at `place`.
    pub fn is_group(&self, place: usize) -> bool {
        self.partners[place] > place
    }

    pub fn is_paired(&self, place: usize) -> bool {
        self.partners[place] != place
    }

    /// The place of the first token after `node`.
    pub fn after(&self, node: usize) -> usize {
        self.partners[node].max(node) + 1
    }

    pub fn whole(&self, node: usize) -> Range<usize> {
        node..self.after(node)
    }

    /// What stands between the brackets of `node`. It is empty for a single token.
    pub fn inside(&self, node: usize) -> Range<usize> {
        node + 1..self.partners[node].max(node + 1)
    }

    pub fn nodes(&self, range: Range<usize>) -> impl Iterator<Item = usize> + use<'_> {
        let within = move |node: usize| (node < range.end).then_some(node);
        successors(within(range.start), move |node| within(self.after(*node)))
    }

    pub fn nodes_from_last(&self, range: Range<usize>) -> impl Iterator<Item = usize> + use<'_> {
        let before =
            move |end: usize| (end > range.start).then(|| self.partners[end - 1].min(end - 1));
        successors(before(range.end), move |node| before(*node))
    }

    /// The stretches of `range` between the nodes that separate, but for the empty ones.
    pub fn split(
        &self,
        range: Range<usize>,
        separates: impl Fn(usize) -> bool,
    ) -> Vec<Range<usize>> {
        let (mut parts, mut start) = (Vec::new(), range.start);
        for node in self.nodes(range.clone()).filter(|node| separates(*node)) {
            parts.push(start..node);
            start = self.after(node);
        }
        parts.push(start..range.end);
        parts.retain(|part| !part.is_empty());
        parts
    }
}
