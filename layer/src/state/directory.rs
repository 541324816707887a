//! Finds what we keep for a Vulkan handle.

use ash::vk::Handle;
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Take an entry out before its object is destroyed, since the driver may then reuse the handle at once.
pub(crate) struct Directory<T: ?Sized>(RwLock<BTreeMap<u64, Arc<T>>>);

impl<T: ?Sized> Default for Directory<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: ?Sized> Directory<T> {
    pub(crate) const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    pub(crate) fn get(&self, handle: impl Handle) -> Option<Arc<T>> {
        self.0.read().get(&handle.as_raw()).cloned()
    }

    pub(crate) fn insert(&self, handle: impl Handle, value: impl Into<Arc<T>>) {
        self.0.write().insert(handle.as_raw(), value.into());
    }

    pub(crate) fn remove(&self, handle: impl Handle) -> Option<Arc<T>> {
        self.0.write().remove(&handle.as_raw())
    }

    pub(crate) fn take_all(&self) -> impl Iterator<Item = Arc<T>> + use<T> {
        std::mem::take(&mut *self.0.write()).into_values()
    }
}

impl<T: Clone> Directory<T> {
    /// Those who hold the old value keep it.
    pub(crate) fn edit(&self, handle: impl Handle, edit: impl FnOnce(&mut T)) {
        self.0.write().get_mut(&handle.as_raw()).map(Arc::make_mut).map(edit);
    }
}

/// The loader's table of functions. A device shares it with its queues and command buffers, and an
/// instance with its physical devices.
#[derive(Clone, Copy)]
pub(crate) struct Family(u64);

impl Family {
    /// # Safety
    /// `dispatchable` is such an object, or null.
    pub(crate) unsafe fn of(dispatchable: impl Handle) -> Self {
        // SAFETY: by this function's contract. The object starts with the address of the table.
        Self(unsafe { (dispatchable.as_raw() as *const usize).as_ref() }.map_or(0, |it| *it as u64))
    }
}

impl Handle for Family {
    const TYPE: ash::vk::ObjectType = ash::vk::ObjectType::UNKNOWN;

    fn as_raw(self) -> u64 {
        self.0
    }

    fn from_raw(raw: u64) -> Self {
        Self(raw)
    }
}
