//! Which shader of one run is which of another.

use crate::Shader;
use std::collections::{HashMap, VecDeque};
use std::hash::Hash;

#[derive(Clone, Copy)]
pub enum Pair<'a> {
    Both(&'a Shader, &'a Shader),
    OnlyA(&'a Shader),
    OnlyB(&'a Shader),
}

impl<'a> Pair<'a> {
    pub fn shader(self) -> &'a Shader {
        let (Self::Both(shader, _) | Self::OnlyA(shader) | Self::OnlyB(shader)) = self;
        shader
    }

    /// As it is in B, if B has it.
    pub fn latest(self) -> &'a Shader {
        let (Self::Both(_, shader) | Self::OnlyA(shader) | Self::OnlyB(shader)) = self;
        shader
    }

    pub fn sides(self) -> [Option<&'a Shader>; 2] {
        match self {
            Self::Both(a, b) => [Some(a), Some(b)],
            Self::OnlyA(a) => [Some(a), None],
            Self::OnlyB(b) => [None, Some(b)],
        }
    }
}

/// Pairs off the shaders with equal keys, in order, and leaves the others in `a` and `b`.
fn pair_by<'a, K: Hash + Eq>(
    a: &mut Vec<&'a Shader>,
    b: &mut Vec<&'a Shader>,
    pairs: &mut Vec<Pair<'a>>,
    key: fn(&'a Shader) -> K,
) {
    let mut waiting = HashMap::<K, VecDeque<&Shader>>::new();
    b.drain(..).for_each(|shader| waiting.entry(key(shader)).or_default().push_back(shader));
    a.retain(|&shader| {
        let partner = waiting.get_mut(&key(shader)).and_then(VecDeque::pop_front);
        pairs.extend(partner.map(|partner| Pair::Both(shader, partner)));
        partner.is_none()
    });
    b.extend(waiting.into_values().flatten());
    b.sort_by_key(|shader| (shader.hash, shader.id, shader.folder()));
}

/// By name and input; what is left by input alone (it was renamed), then by name (it was edited).
///
/// Among repeated compiles of one shader, those that ended alike are paired first.
pub fn pair_shaders<'a>(a: &'a [Shader], b: &'a [Shader]) -> Vec<Pair<'a>> {
    let (mut a, mut b, mut pairs) = (Vec::from_iter(a), Vec::from_iter(b), Vec::new());
    pair_by(&mut a, &mut b, &mut pairs, |shader| {
        (&shader.name, shader.hash, shader.failure.as_ref().map(|failed| &failed.error))
    });
    pair_by(&mut a, &mut b, &mut pairs, |shader| (&shader.name, shader.hash));
    pair_by(&mut a, &mut b, &mut pairs, |shader| shader.hash);
    pair_by(&mut a, &mut b, &mut pairs, |shader| (&shader.name, &shader.variant));
    pairs.extend(a.into_iter().map(Pair::OnlyA).chain(b.into_iter().map(Pair::OnlyB)));
    pairs.sort_by_key(|pair| (&pair.shader().name, pair.shader().hash));
    pairs
}
