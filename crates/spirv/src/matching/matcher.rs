//! Chooses which new id stands for which old one. Two ids that are so matched are *partners*.
//!
//! To align the lines of two dumps, one must know which ids are the same. To know that, one needs
//! the alignment. The search starts from what is certain, and then improves each by the other:
//!
//! 1. A declaration whose definition occurs once on each side is *settled*, wherever it stands. So
//!    the only `OpTypeFloat 32` of each side are partners for good.
//! 2. The lines are aligned by hashes in which each unsettled id is left out, or stands for its
//!    definition.
//! 3. Each pair of aligned lines votes for the partners that would make the two equal. `%6 =
//!    OpFNegate %2 %5` beside `%9 = OpFNegate %2 %8` votes for (6, 9) and (5, 8).
//! 4. The winners give a better alignment, which votes again. This ends when no more lines become
//!    equal, or after [`MOST_ROUNDS`].
//!
//! Each round hashes every line a fixed number of times and runs a diff that bounds its work, so
//! the time stays near linear. The search may miss the shortest diff. It cannot hide a difference,
//! since [`Partners::pair_if_free`] never gives an id two partners.
//!
//! Throughout, an array of two holds the old side and then the new, and `side` is an index into it.

use super::align::{Pair, Tier, align};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// An id's index in the order of first appearance in its dump, which no renumbering changes.
type Slot = usize;

/// What a line does with its first id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineRole {
    /// Defines something that is known by what it is, wherever it stands: a type, a constant, a
    /// variable or a function.
    Declares,
    /// Defines a value, which may be computed in the same way in many places.
    Computes,
    /// Gives the id a name or a decoration.
    Describes,
    /// Only uses the id, or has none.
    Uses,
}

#[derive(Debug, PartialEq, Eq)]
struct Line {
    /// A hash of everything but the ids.
    shape: u64,
    role: LineRole,
    ids: Vec<Slot>,
}

/// A dump as the matcher sees it: lines, each with a shape and some ids.
pub struct MatchInput<Id> {
    lines: Vec<Line>,
    /// The id in each slot. `slots` is the inverse.
    ids: Vec<Id>,
    slots: HashMap<Id, Slot>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl<Id> Default for MatchInput<Id> {
    fn default() -> Self {
        Self { lines: Vec::new(), ids: Vec::new(), slots: HashMap::new() }
    }
}

impl<Id: Copy + Eq + Hash> MatchInput<Id> {
    /// Adds a line. `shape` is all of the line but its ids, and `role` is about the first of `ids`.
    pub fn push(&mut self, shape: impl Hash, role: LineRole, ids: impl IntoIterator<Item = Id>) {
        let mut slots = Vec::new();
        for id in ids {
            let slot = *self.slots.entry(id).or_insert(self.ids.len());
            if slot == self.ids.len() {
                self.ids.push(id);
            }
            slots.push(slot);
        }
        let role = if slots.is_empty() { LineRole::Uses } else { role };
        self.lines.push(Line { shape: hash((shape, slots.len())), role, ids: slots });
    }

    /// Whether any line has `id`.
    pub fn has(&self, id: Id) -> bool {
        self.slots.contains_key(&id)
    }
}

const MOST_ROUNDS: usize = 4;

/// One value for each slot of the old side, and one for each slot of the new.
type PerId<T> = [Vec<T>; 2];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pairing {
    Free,
    Paired(Slot),
    /// The id is pinned, and the other side lacks it. So it must stay without a partner.
    Excluded,
}

/// A matching of ids. If one side's state names a partner, the partner's state names it back.
#[derive(Clone)]
struct Partners(PerId<Pairing>);

impl Partners {
    fn are_free(&self, [old, new]: [Slot; 2]) -> bool {
        self.0[0][old] == Pairing::Free && self.0[1][new] == Pairing::Free
    }

    fn pair_if_free(&mut self, [old, new]: [Slot; 2]) {
        if self.are_free([old, new]) {
            (self.0[0][old], self.0[1][new]) = (Pairing::Paired(new), Pairing::Paired(old));
        }
    }

    fn are_paired(&self, [old, new]: [Slot; 2]) -> bool {
        self.0[0][old] == Pairing::Paired(new)
    }

    /// Returns a number other than 0 that the id in `slot` shares with its partner alone, if it has
    /// one.
    fn label(&self, side: usize, slot: Slot) -> Option<u64> {
        match self.0[side][slot] {
            Pairing::Paired(partner) => Some(1 + if side == 0 { slot } else { partner } as u64),
            Pairing::Free | Pairing::Excluded => None,
        }
    }
}

struct ScoredPartners {
    partners: Partners,
    /// How many aligned lines are equal under `partners`.
    equal_lines: usize,
}

struct Matcher<'a> {
    lines: [&'a [Line]; 2],
    /// The pairs that no vote can change.
    settled: Partners,
}

/// Adds `value` to the hash `state`. This is cheaper than a hasher, and good enough, since a
/// collision can only lengthen a diff.
fn mix(state: u64, value: u64) -> u64 {
    (state.rotate_left(23) ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl Matcher<'_> {
    /// Hashes each line from its shape and from what `label` gives for each side and slot.
    fn keys(&self, label: impl Fn(usize, Slot) -> u64) -> [Vec<u64>; 2] {
        [0, 1].map(|side| {
            let key = |line: &Line| {
                line.ids.iter().fold(line.shape, |key, id| mix(key, label(side, *id)))
            };
            self.lines[side].iter().map(key).collect()
        })
    }

    fn per_id<T: Clone>(&self, value: T) -> PerId<T> {
        self.settled.0.each_ref().map(|states| vec![value.clone(); states.len()])
    }

    /// Hashes the names and decorations of each id, in a way that ignores their order.
    fn descriptions(&self) -> PerId<u64> {
        let mut sums = self.per_id(0_u64);
        for (lines, sums) in self.lines.iter().zip(&mut sums) {
            for line in lines.iter().filter(|line| line.role == LineRole::Describes) {
                sums[line.ids[0]] = sums[line.ids[0]].wrapping_add(line.shape);
            }
        }
        sums
    }

    /// Hashes each id's definition, on top of its value in `base`. A settled operand counts by its
    /// label. With `is_deep` any other operand counts by its own signature, all the way back, and
    /// without it not at all.
    fn signatures(&self, base: PerId<u64>, is_deep: bool) -> PerId<u64> {
        let mut signatures = base;
        for (side, known) in signatures.iter_mut().enumerate() {
            let defines =
                |line: &&Line| matches!(line.role, LineRole::Declares | LineRole::Computes);
            for line in self.lines[side].iter().filter(defines) {
                let operand = |id: &Slot| {
                    self.settled.label(side, *id).unwrap_or(if is_deep { known[*id] } else { 0 })
                };
                let start = mix(line.shape, known[line.ids[0]]);
                known[line.ids[0]] = line.ids[1..].iter().map(operand).fold(start, mix);
            }
        }
        signatures
    }

    /// Settles the free declarations whose signature is found once on each side.
    fn settle(&mut self, signatures: &PerId<u64>) {
        let mut found: HashMap<u64, PerId<Slot>> = HashMap::new();
        let mut order = Vec::new();
        for side in [0, 1] {
            for line in self.lines[side].iter().filter(|line| line.role == LineRole::Declares) {
                let id = line.ids[0];
                if self.settled.0[side][id] == Pairing::Free {
                    found.entry(signatures[side][id]).or_default()[side].push(id);
                    order.push(signatures[side][id]);
                }
            }
        }
        for [old, new] in order.iter().map(|signature| &found[signature]) {
            if let (&[old], &[new]) = (&old[..], &new[..]) {
                self.settled.pair_if_free([old, new]);
            }
        }
    }

    /// Returns the partners that the aligned lines vote for.
    ///
    /// A line's vote for one pair of ids counts for more, the fewer of its other pairs conflict
    /// with `so_far`. Such a line is likelier to be the same instruction on both sides.
    fn vote(&self, aligned: &[Vec<Pair>], so_far: &Partners) -> Partners {
        let mut votes: HashMap<[Slot; 2], usize> = HashMap::new();
        for &[old, new] in aligned.iter().flatten() {
            let (old, new) = (&self.lines[0][old], &self.lines[1][new]);
            let mut pairs =
                Vec::from_iter(old.ids.iter().zip(&new.ids).map(|(old, new)| [*old, *new]));
            // The pair that the lines define or describe.
            let subject = if old.role == LineRole::Uses { None } else { pairs.first().copied() };
            // A line has one vote for a pair, however often it repeats it.
            pairs.sort_unstable();
            pairs.dedup();
            let is_opposed =
                |pair: &[Slot; 2]| !so_far.are_paired(*pair) && !so_far.are_free(*pair);
            let opposed = pairs.iter().copied().filter(is_opposed).count();
            for pair in pairs.into_iter().filter(|pair| self.settled.are_free(*pair)) {
                let weight = match opposed - usize::from(is_opposed(&pair)) {
                    0 => 8,
                    1 => 2,
                    _ => 1,
                };
                // If a pass removed one of two equal definitions, the uses tell which one stayed.
                // So a use counts for a little more than a definition.
                let is_use = Some(pair) != subject;
                *votes.entry(pair).or_default() += weight + usize::from(is_use && weight > 2);
            }
        }
        let mut votes = Vec::from_iter(votes);
        votes.sort_unstable_by_key(|(pair, weight)| (Reverse(*weight), *pair));
        let mut partners = self.settled.clone();
        for (pair, _) in votes {
            partners.pair_if_free(pair);
        }
        partners
    }

    fn align(&self, tiers: &[Tier<'_>]) -> Vec<Vec<Pair>> {
        align(self.lines.map(<[Line]>::len), tiers)
    }

    /// Aligns by the tiers `first`, and then votes and aligns in turn while more lines become
    /// equal. The keys in `loose` align the lines that the partners so far do not.
    fn refine(&self, first: &[Tier<'_>], loose: [&[Vec<u64>; 2]; 2]) -> ScoredPartners {
        let mut partners = self.vote(&self.align(first), &self.settled);
        let mut best = ScoredPartners { partners: partners.clone(), equal_lines: 0 };
        for _ in 0..MOST_ROUNDS {
            // An id with no partner equals no id of the other side in `exact`, and any such in
            // `open`.
            let exact =
                self.keys(|side, id| partners.label(side, id).unwrap_or(u64::MAX - side as u64));
            let open = self.keys(|side, id| partners.label(side, id).unwrap_or(0));
            let aligned = self.align(&[&exact, &open, loose[0], loose[1]].map(any));
            let equal_lines = aligned[0].len();
            if equal_lines <= best.equal_lines {
                break;
            }
            let next = self.vote(&aligned, &partners);
            best = ScoredPartners { partners, equal_lines };
            partners = next;
        }
        best
    }

    fn run(mut self) -> Partners {
        // Names and decorations tell equal declarations apart. A pass may have changed or stripped
        // them, so the second call does without.
        let described = self.descriptions();
        self.settle(&self.signatures(described.clone(), true));
        self.settle(&self.signatures(self.per_id(0), true));

        // From the strictest keys to the loosest, an unsettled id stands for its whole definition
        // (`deep`), for its own instruction (`shallow`), or for nothing (`open`). `masked` leaves
        // out even the settled ids.
        let keys_by = |signatures: PerId<u64>| {
            self.keys(|side, id| self.settled.label(side, id).unwrap_or(signatures[side][id]))
        };
        let deep = keys_by(self.signatures(described, true));
        let shallow = keys_by(self.signatures(self.per_id(0), false));
        let (open, masked) = (keys_by(self.per_id(0)), self.keys(|_, _| 0));
        // Anchoring on unique lines works best where much has changed, and a plain diff where much
        // is repeated. So both are tried.
        let anchored = [unique(&deep), unique(&shallow), any(&shallow), any(&open), any(&masked)];
        let plain = [any(&open), any(&masked)];
        let [anchored, plain] =
            [&anchored[..], &plain].map(|first| self.refine(first, [&open, &masked]));
        if plain.equal_lines > anchored.equal_lines { plain.partners } else { anchored.partners }
    }
}

fn unique(keys: &[Vec<u64>; 2]) -> Tier<'_> {
    Tier { keys, only_unique: true }
}

fn any(keys: &[Vec<u64>; 2]) -> Tier<'_> {
    Tier { keys, only_unique: false }
}

/// Returns the old id for each new id that has a partner. No old id is given twice. An id in
/// `pinned` can stand only for itself.
pub fn match_ids<Id: Copy + Eq + Hash>(
    old: &MatchInput<Id>,
    new: &MatchInput<Id>,
    pinned: &[Id],
) -> HashMap<Id, Id> {
    let slots = |id: &Id| [old, new].map(|sketch| sketch.slots.get(id).copied());
    // A pure renumbering must give an empty diff, so it is not left to a search that may miss.
    if old.lines == new.lines && pinned.iter().map(slots).all(|[old, new]| old == new) {
        return new.ids.iter().copied().zip(old.ids.iter().copied()).collect();
    }
    let mut settled = Partners([old, new].map(|sketch| vec![Pairing::Free; sketch.ids.len()]));
    for pair in pinned.iter().map(slots) {
        match pair {
            [Some(old), Some(new)] => settled.pair_if_free([old, new]),
            [Some(old), None] => settled.0[0][old] = Pairing::Excluded,
            [None, Some(new)] => settled.0[1][new] = Pairing::Excluded,
            [None, None] => {}
        }
    }
    let Partners([_, of_new]) = Matcher { lines: [&old.lines, &new.lines], settled }.run();
    let partner = |(id, state): (&Id, Pairing)| match state {
        Pairing::Paired(slot) => Some((*id, old.ids[slot])),
        Pairing::Free | Pairing::Excluded => None,
    };
    new.ids.iter().zip(of_new).filter_map(partner).collect()
}
