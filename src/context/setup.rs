//! What the host and the user have set.

use super::failure::Failure;
use crate::settings::Layers;
use std::sync::Arc;

pub(crate) type Hook = Arc<dyn Fn(&Failure<'_>) + Send + Sync>;

/// What the host and the user have set. A change makes a new one; shaders keep theirs.
#[derive(Clone)]
pub(crate) struct Setup {
    pub(crate) layers: Layers,
    pub(crate) hooks: Vec<Hook>,
    pub(crate) build_id: Arc<str>,
    /// How many crash trackers want shaders to keep their inputs and attachments.
    pub(crate) trackers: usize,
}
