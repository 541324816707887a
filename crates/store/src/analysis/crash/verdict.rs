//! Where the GPU stood.

use crate::crashes::SavedCrash;
use shaderdump_format::crash::Involvement;

/// The answer in one sentence.
pub fn verdict(SavedCrash { record, .. }: &SavedCrash) -> String {
    if let Some(first) = record.first_unfinished.as_ref().filter(|_| record.only_in_flight) {
        return match record.other_unfinished.len() {
            0 => format!(
                "The device was lost with only this in flight: {}.",
                record.marker_in_words(first)
            ),
            _ => "The device was lost with several pieces of work in flight, and any may be the cause.".to_owned(),
        };
    }
    let innermost = record
        .other_unfinished
        .last()
        .filter(|_| record.first_unfinished.as_ref().is_some_and(|first| first.shaders.is_empty()));
    let reached = record
        .checkpoints
        .iter()
        .map(|checkpoint| &checkpoint.marker)
        .min_by_key(|marker| marker.id);
    let named = record
        .shaders
        .iter()
        .find(|shader| shader.involvement == Involvement::Named)
        .and_then(|shader| shader.name.as_ref());
    match (innermost.or(record.first_unfinished.as_ref()), reached, named, &record.last_finished) {
        (Some(marker), ..) => format!("The GPU did not finish {}.", record.marker_in_words(marker)),
        (None, Some(marker), ..) => {
            format!("The GPU had reached {}.", record.marker_in_words(marker))
        }
        (None, None, Some(shader), _) => format!("The crash names the shader {shader}."),
        (None, None, None, Some(marker)) => {
            format!("The GPU finished all marked work, last {}.", record.marker_in_words(marker))
        }
        (None, None, None, None) => "The device was lost, and nothing says where.".to_owned(),
    }
}
