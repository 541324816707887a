//! A registry's state in one process.

use super::function_list::FunctionList;
use crate::context::{Context, Setup};
use crate::os::locks::{Mutex, RwLock};
use crate::settings::Remarks;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub(super) struct Process {
    pub(super) context: Arc<Context>,
    pub(super) function_list: FunctionList,
    pub(super) setup: RwLock<Arc<Setup>>,
    /// Held back until the settings are first used, so that a host can set its sink before.
    pub(super) unsaid: Mutex<Option<Remarks>>,
    /// `setup` is known to have something on.
    pub(super) is_busy: AtomicBool,
}

impl Process {
    pub(super) fn setup(&self) -> Arc<Setup> {
        self.setup.read().clone()
    }
}
