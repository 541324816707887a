//! The wave captures in a crash folder.

use crate::store::crashes::SavedCrash;
use crate::waves::groups::Summary;
use crate::waves::series::Series;
use crate::waves::source;
use anyhow::Result;

/// A crash has more to say than its waves, and `shaderdump waves` has the rest.
pub const MAX_WAVE_GROUPS: usize = 12;

/// `None` if no file in the folder is a capture.
pub fn waves(crash: &SavedCrash) -> Result<Option<Summary>> {
    let series = Series::new(source::in_folder(&crash.folder)?, None);
    Ok(series.as_ref().map(Summary::new))
}
