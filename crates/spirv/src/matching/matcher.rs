//! A dump as the matcher sees it: lines, each with a shape and some ids.

use super::align::{Pair, Tier, align};
use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// An id's number in the order of first appearance, which no renumbering changes.
type Slot = usize;

/// What a line does with its first id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineRole {
    /// Defines something that is known by what it is, wherever it stands: a type, a constant.
    Declares,
    /// Defines a value, which may be computed in the same way in many places.
    Computes,
    /// Gives it a name or a decoration.
    Describes,
    Uses,
}

#[derive(Debug, PartialEq, Eq)]
struct Line {
    /// A hash of everything but the ids.
    pub shape: u64,
    pub role: LineRole,
    pub ids: Vec<Slot>,
}

pub struct MatchInput<Id> {
    lines: Vec<Line>,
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
    /// `shape` is all of the line but its ids.
    pub fn push(&mut self, shape: impl Hash, role: LineRole, ids: impl IntoIterator<Item = Id>) {
        let slot = |id: Id| {
            *self.slots.entry(id).or_insert_with(|| {
                self.ids.push(id);
                self.ids.len() - 1
            })
        };
        let ids: Vec<Slot> = ids.into_iter().map(slot).collect();
        let role = if ids.is_empty() { LineRole::Uses } else { role };
        self.lines.push(Line { shape: hash((shape, ids.len())), role, ids });
    }

    pub fn has(&self, id: Id) -> bool {
        self.slots.contains_key(&id)
    }
}

const MOST_ROUNDS: usize = 4;

/// One value for each id of the old side, and of the new.
type PerId<T> = [Vec<T>; 2];

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Free,
    Paired(Slot),
    /// It must stay alone.
    Barred,
}

#[derive(Clone)]
struct Partners(PerId<State>);

impl Partners {
    fn are_free(&self, [old, new]: [Slot; 2]) -> bool {
        self.0[0][old] == State::Free && self.0[1][new] == State::Free
    }

    fn pair_if_free(&mut self, [old, new]: [Slot; 2]) {
        if self.are_free([old, new]) {
            (self.0[0][old], self.0[1][new]) = (State::Paired(new), State::Paired(old));
        }
    }

    fn are_paired(&self, [old, new]: [Slot; 2]) -> bool {
        self.0[0][old] == State::Paired(new)
    }

    /// A label that an id shares with its partner alone.
    fn label(&self, side: usize, slot: Slot) -> Option<u64> {
        match self.0[side][slot] {
            State::Paired(partner) => Some(1 + if side == 0 { slot } else { partner } as u64),
            State::Free | State::Barred => None,
        }
    }
}

struct Matcher<'a> {
    lines: [&'a [Line]; 2],
    /// The pairs that no vote can change.
    settled: Partners,
}

/// Cheaper than a hasher, and good enough: a collision can only lengthen a diff.
fn mix(state: u64, value: u64) -> u64 {
    (state.rotate_left(23) ^ value).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl Matcher<'_> {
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

    /// A hash of the names and decorations of each id, in any order.
    fn descriptions(&self) -> PerId<u64> {
        let mut sums = self.per_id(0_u64);
        for (lines, sums) in self.lines.iter().zip(&mut sums) {
            for line in lines.iter().filter(|line| line.role == LineRole::Describes) {
                sums[line.ids[0]] = sums[line.ids[0]].wrapping_add(line.shape);
            }
        }
        sums
    }

    /// A hash of each id's definition, on top of its value in `base`. With `is_deep`, it covers the
    /// definitions of the operands too, all the way back.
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
                if self.settled.0[side][id] == State::Free {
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

    /// The partners that aligned lines ask for. A line that needs less else to become equal, given the
    /// partners so far, has more say.
    fn vote(&self, aligned: &[Vec<Pair>], so_far: &Partners) -> Partners {
        let mut votes: HashMap<[Slot; 2], usize> = HashMap::new();
        for &[old, new] in aligned.iter().flatten() {
            let (old, new) = (&self.lines[0][old], &self.lines[1][new]);
            let mut pairs =
                Vec::from_iter(old.ids.iter().zip(&new.ids).map(|(old, new)| [*old, *new]));
            let subject = pairs.first().copied().filter(|_| old.role != LineRole::Uses);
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
                // Of two equal definitions, the uses know better which one stayed.
                let is_use = Some(pair) != subject;
                *votes.entry(pair).or_default() += weight + usize::from(is_use && weight > 2);
            }
        }
        let mut votes = Vec::from_iter(votes);
        votes.sort_unstable_by_key(|(pair, weight)| (Reverse(*weight), *pair));
        let mut partners = self.settled.clone();
        votes.into_iter().for_each(|(pair, _)| partners.pair_if_free(pair));
        partners
    }

    fn align(&self, tiers: &[Tier<'_>]) -> Vec<Vec<Pair>> {
        align(self.lines.map(<[Line]>::len), tiers)
    }

    /// Improves on a first alignment. Gives the best partners, and how many lines they make equal.
    fn refine(&self, first: &[Tier<'_>], loose: [&[Vec<u64>; 2]; 2]) -> (usize, Partners) {
        let mut partners = self.vote(&self.align(first), &self.settled);
        let mut best = (0, partners.clone());
        for _ in 0..MOST_ROUNDS {
            let exact =
                self.keys(|side, id| partners.label(side, id).unwrap_or(u64::MAX - side as u64));
            let open = self.keys(|side, id| partners.label(side, id).unwrap_or(0));
            let aligned = self.align(&[&exact, &open, loose[0], loose[1]].map(any));
            if aligned[0].len() <= best.0 {
                break;
            }
            let next = self.vote(&aligned, &partners);
            best = (aligned[0].len(), std::mem::replace(&mut partners, next));
        }
        best
    }

    fn run(mut self) -> Partners {
        let described = self.descriptions();
        self.settle(&self.signatures(described.clone(), true));
        self.settle(&self.signatures(self.per_id(0), true));

        let keys_by = |signatures: PerId<u64>| {
            self.keys(|side, id| self.settled.label(side, id).unwrap_or(signatures[side][id]))
        };
        let deep = keys_by(self.signatures(described, true));
        let shallow = keys_by(self.signatures(self.per_id(0), false));
        let (open, masked) = (keys_by(self.per_id(0)), self.keys(|_, _| 0));
        // Anchors find their way through much change, and a plain alignment through much repetition.
        let anchored = [unique(&deep), unique(&shallow), any(&shallow), any(&open), any(&masked)];
        let plain = [any(&open), any(&masked)];
        let [anchored, plain] =
            [&anchored[..], &plain].map(|first| self.refine(first, [&open, &masked]));
        if plain.0 > anchored.0 { plain.1 } else { anchored.1 }
    }
}

fn unique(keys: &[Vec<u64>; 2]) -> Tier<'_> {
    Tier { keys, only_unique: true }
}

fn any(keys: &[Vec<u64>; 2]) -> Tier<'_> {
    Tier { keys, only_unique: false }
}

/// The old id for each new id that has one. No old id is given twice. A `pinned` id can stand only for
/// itself.
pub fn match_ids<Id: Copy + Eq + Hash>(
    old: &MatchInput<Id>,
    new: &MatchInput<Id>,
    pinned: &[Id],
) -> HashMap<Id, Id> {
    let slots = |id: &Id| [old, new].map(|sketch| sketch.slots.get(id).copied());
    // A pure renumbering is never left to the search.
    if old.lines == new.lines && pinned.iter().map(slots).all(|[old, new]| old == new) {
        return new.ids.iter().copied().zip(old.ids.iter().copied()).collect();
    }
    let mut settled = Partners([old, new].map(|sketch| vec![State::Free; sketch.ids.len()]));
    for pair in pinned.iter().map(slots) {
        match pair {
            [Some(old), Some(new)] => settled.pair_if_free([old, new]),
            [Some(old), None] => settled.0[0][old] = State::Barred,
            [None, Some(new)] => settled.0[1][new] = State::Barred,
            [None, None] => {}
        }
    }
    let Partners([_, of_new]) = Matcher { lines: [&old.lines, &new.lines], settled }.run();
    let partner = |(id, state): (&Id, State)| match state {
        State::Paired(slot) => Some((*id, old.ids[slot])),
        State::Free | State::Barred => None,
    };
    new.ids.iter().zip(of_new).filter_map(partner).collect()
}
