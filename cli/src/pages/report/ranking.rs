//! Which shaders a change hurt most, and which belong to each row under "hurt from".
//!
//! Both come from the [`Evaluation`] that `stats A B` prints. Shaders are keyed by their address in B,
//! because two compiles may have the same name and hash.

use super::data::clip_name;
use shaderdump_store::Shader;
use shaderdump_store::evaluation::{Evaluation, ShaderDelta};
use std::collections::HashMap;

/// The `ShaderRow::causes` of each hurt shader.
pub type CausePositions = HashMap<*const Shader, Vec<(String, usize)>>;

/// The place of each shader whose metrics moved. Hurt shaders come first, by their largest loss in any
/// metric. Helped shaders follow, by their largest gain.
pub fn worst_first(evaluation: &Evaluation<'_>) -> HashMap<*const Shader, usize> {
    let qualities = || evaluation.qualities.values();
    let hurt = Vec::from_iter(qualities().flat_map(|quality| &quality.hurt.shaders));
    let helped = Vec::from_iter(qualities().flat_map(|quality| &quality.helped.shaders));
    let mut places = HashMap::new();
    for mut deltas in [hurt, helped] {
        // A change from zero is the largest. The sort is stable, so ties keep the order of `stats`.
        let size = |delta: &ShaderDelta<'_>| delta.percent().map_or(f64::INFINITY, f64::abs);
        deltas.sort_by(|a, b| size(b).total_cmp(&size(a)));
        for delta in deltas {
            let next = places.len();
            places.entry(std::ptr::from_ref(delta.shader)).or_insert(next);
        }
    }
    places
}

/// The search that lists the shaders whose `metric` is hurt from `place`.
pub fn cause_search(metric: &str, place: &str) -> String {
    clip_name(&format!("{metric} hurt from {place}"))
}

pub fn cause_positions(evaluation: &Evaluation<'_>) -> CausePositions {
    let mut positions = CausePositions::new();
    for (metric, quality) in &evaluation.qualities {
        for cause in &quality.causes {
            let search = cause_search(metric, &cause.place());
            for &rank in &cause.members {
                let shader = std::ptr::from_ref(quality.hurt.shaders[rank].shader);
                positions.entry(shader).or_default().push((search.clone(), rank));
            }
        }
    }
    positions
}
