//! A device, with all that is kept for it.

use super::directory::Directory;
use super::flight::Flight;
use super::markers::Markers;
use super::objects::Objects;
use crate::capture::Compile;
use ash::vk;
use parking_lot::{Mutex, RwLock};
use shaderdump_format::pipeline::DeviceInfo;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::MaybeUninit;
use std::sync::{Arc, Once};

pub(crate) static DEVICES: Directory<Device> = Directory::new();

/// The compiles of one call that makes pipelines.
pub(crate) struct Batch {
    pub(crate) compiles: Vec<Compile>,
    /// The address of the application's array, which the driver fills.
    pub(crate) results: usize,
    /// What an override needs until the driver is done: its modules, and the changed arguments.
    pub(crate) modules: Vec<vk::ShaderModule>,
    pub(crate) arguments: Vec<Box<[MaybeUninit<u64>]>>,
}

impl Batch {
    /// A copy of some Vulkan structures that stays in its place for as long as the batch lives.
    pub(crate) fn keep<T: Copy>(&mut self, items: &[T]) -> &[T] {
        const { assert!(align_of::<T>() <= align_of::<u64>()) };
        self.arguments.push(Box::new_uninit_slice(size_of_val(items).div_ceil(size_of::<u64>())));
        let last = self.arguments.len() - 1;
        let copy = self.arguments[last].as_mut_ptr().cast::<T>();
        // SAFETY: the room is large enough and aligned, and is filled before it is read.
        unsafe {
            copy.copy_from_nonoverlapping(items.as_ptr(), items.len());
            std::slice::from_raw_parts(copy, items.len())
        }
    }
}

#[derive(Default)]
pub(crate) struct Pool {
    pub(crate) buffers: BTreeSet<vk::CommandBuffer>,
    pub(crate) is_protected: bool,
}

pub(crate) struct Device {
    /// It calls the next layer.
    pub(crate) below: ash::Device,
    pub(crate) next_address: vk::PFN_vkGetDeviceProcAddr,
    /// The next layer's function for each of our hooks, in their order.
    pub(crate) next: Box<[vk::PFN_vkVoidFunction]>,
    pub(crate) info: Arc<DeviceInfo>,
    pub(crate) objects: Objects,
    pub(crate) pools: Mutex<BTreeMap<vk::CommandPool, Pool>>,
    pub(crate) deferred: Mutex<BTreeMap<vk::DeferredOperationKHR, Batch>>,
    pub(crate) flight: Mutex<Flight>,
    /// Emptied before the device is destroyed.
    pub(crate) markers: RwLock<Option<Arc<Markers>>>,
    pub(crate) loss: Once,
}

impl Device {
    /// # Safety
    /// `F` is the type of the function at `place`.
    pub(crate) unsafe fn next<F: Copy>(&self, place: usize) -> Option<F> {
        const { assert!(size_of::<F>() == size_of::<vk::PFN_vkVoidFunction>()) };
        // SAFETY: by this function's contract.
        self.next.get(place)?.as_ref().map(|next| unsafe { std::mem::transmute_copy(next) })
    }

    pub(crate) fn markers(&self) -> Option<Arc<Markers>> {
        self.markers.read().clone()
    }
}
