//! Decides when the fine passes no longer pay.
//!
//! The fine passes have several edits for each token, and a compiler refuses nearly all of them
//! once the text is small. To try every one, and then every one again in the last round, would take
//! about half of all tries. So a refused edit uses up an [`Allowance`], each byte that is saved
//! gives some of it back, and a fine pass draws no more edits than are left.
//!
//! The allowance grows with the text, so a long stretch that must stay does not hide the rest of a
//! large text. It counts the edits before the winner, and not the calls of the predicate, so it does
//! not depend on the number of jobs.

/// How many refusals one byte is worth.
const REFUSALS_PER_BYTE: usize = 4;

pub struct Allowance {
    /// How many refusals are allowed in any text.
    base: usize,
    /// One more is allowed for each so many tokens.
    tokens_per_refusal: usize,
    /// The refusals that no gain has made up for.
    used: usize,
}

impl Allowance {
    /// For the edits that usually leave a text that can be parsed.
    pub const STRUCTURED: Self = Self { base: 100, tokens_per_refusal: 3, used: 0 };
    /// For the others. A predicate that accepts any of those tends to accept many.
    pub const UNSTRUCTURED: Self = Self { base: 40, tokens_per_refusal: 16, used: 0 };

    /// Returns how many more edits may be refused in a text of so many `tokens`.
    pub fn left(&self, tokens: usize) -> usize {
        (self.base + tokens / self.tokens_per_refusal).saturating_sub(self.used)
    }

    /// Notes that `refused` edits were tried, and that the one after them saved `saved_bytes`.
    pub fn record(&mut self, refused: usize, saved_bytes: usize) {
        self.used = (self.used + refused).saturating_sub(REFUSALS_PER_BYTE * saved_bytes);
    }
}
