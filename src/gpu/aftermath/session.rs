//! The four callbacks that the driver makes, on threads of its own.

use super::sdk::{
    AddDescription, Bytes, KNOWN_VERSIONS, Sdk, SetData, User, VERSION_MISMATCH, check,
};
use super::{AftermathOptions, MarkerForm};
use crate::gpu::{Crash, CrashTracker, MarkerId, Resolved};
use crate::host_call::host_call;
use crate::os::locks::Mutex;
use shaderdump_format::hash::Hash;
use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const DEFER_DEBUG_INFO: u32 = 1;
const FIRST_OWN_KEY: u32 = 0x10000;

/// What the callbacks' user pointer leads to. It is never freed, as a callback may come late.
pub(super) struct Session {
    pub(super) sdk: Sdk,
    pub(super) timeout: Duration,
    pub(super) decoder_flags: u32,
    /// Dumps that are saved and not yet decoded.
    pub(super) pending: Mutex<Vec<(Crash, Vec<u8>)>>,
    /// `None` once disabled.
    tracker: Mutex<Option<CrashTracker>>,
    /// The older marker callback hands out text that must outlive the call.
    marker_texts: Mutex<BTreeMap<MarkerId, Vec<u8>>>,
}

impl Session {
    pub(super) fn enable(
        sdk: Sdk,
        tracker: &CrashTracker,
        options: &AftermathOptions<'_>,
    ) -> Result<&'static Self, String> {
        let session: &'static Self = Box::leak(Box::new(Self {
            sdk,
            timeout: options.timeout,
            decoder_flags: options.decoder_flags,
            pending: Mutex::default(),
            tracker: Mutex::new(Some(tracker.clone())),
            marker_texts: Mutex::default(),
        }));
        let on_marker = match options.marker_form {
            MarkerForm::Unknown => std::ptr::null(),
            MarkerForm::OutParameters => on_marker_by_pointer as *const c_void,
            MarkerForm::ResolveFunction => on_marker_by_call as *const c_void,
        };
        let (sdk, user) = (&session.sdk, std::ptr::from_ref(session).cast_mut().cast());
        let enable = |version: u32| {
            sdk.version.store(version, Relaxed);
            // The marker's form was vouched for with one version, and another's may differ.
            let is_vouched_for = options.api_version.is_none_or(|given| given == version);
            let on_marker = if is_vouched_for { on_marker } else { std::ptr::null() };
            let (apis, flags) = (options.apis, DEFER_DEBUG_INFO);
            // SAFETY: the callbacks have the SDK's signatures, and `user` stays valid for good.
            unsafe {
                (sdk.enable)(
                    version,
                    apis,
                    flags,
                    on_dump,
                    on_debug_info,
                    on_description,
                    on_marker,
                    user,
                )
            }
        };
        let set =
            tracker.live().and_then(|live| live.registry.setup().layers.common.aftermath_version);
        let versions = set.into_iter().chain(options.api_version).chain(KNOWN_VERSIONS);
        let enabled = versions
            .map(enable)
            .find(|result| *result != VERSION_MISMATCH)
            .unwrap_or(VERSION_MISMATCH);
        check(enabled).inspect_err(|_| drop(session.tracker.lock().take())).map(|()| session)
    }

    pub(super) fn disable(&self) {
        // SAFETY: it takes nothing, and was enabled by this session.
        unsafe { (self.sdk.disable)() };
        let tracker = self.tracker.lock().take();
        drop(tracker);
    }

    pub(super) fn tracker(&self) -> Option<CrashTracker> {
        self.tracker.lock().clone()
    }
}

/// Runs a callback's body. No panic may cross into the driver.
///
/// # Safety
/// `user` is the pointer that `enable` gave.
unsafe fn with_tracker(user: User, body: impl FnOnce(&Session, &CrashTracker)) {
    // SAFETY: by this function's contract.
    if let Some(session) = unsafe { user.cast::<Session>().as_ref() } {
        _ = host_call(|| session.tracker().map(|tracker| body(session, &tracker)));
    }
}

/// # Safety
/// `data` is null, or `size` bytes that last for `'a`.
unsafe fn slice<'a>(data: Bytes, size: u32) -> &'a [u8] {
    if data.is_null() {
        return &[];
    }
    // SAFETY: by this function's contract.
    unsafe { std::slice::from_raw_parts(data.cast(), size as usize) }
}

unsafe extern "C" fn on_dump(data: Bytes, size: u32, user: User) {
    // SAFETY: the SDK passes our pointer back, and data that lasts for the call.
    unsafe {
        with_tracker(user, |session, tracker| {
            let crash = tracker.add_crash_dump("nv-gpudmp", slice(data, size));
            session.pending.lock().push((crash, slice(data, size).to_vec()));
        });
    }
}

unsafe extern "C" fn on_debug_info(data: Bytes, size: u32, user: User) {
    // SAFETY: as in `on_dump`.
    unsafe {
        with_tracker(user, |session, tracker| {
            let info = slice(data, size);
            // Without its id no tool finds it by itself, but it is not lost.
            let id = session.sdk.debug_info_id(info).unwrap_or_else(|_| Hash::of(info).0.into());
            tracker.add_debug_info(id, info);
        });
    }
}

unsafe extern "C" fn on_description(add: AddDescription, user: User) {
    // SAFETY: the SDK passes our pointer back, and `add` copies the string.
    unsafe {
        with_tracker(user, |_, tracker| {
            // The application's name and version come first, and have keys of their own.
            for (key, (name, value)) in
                [1, 2].into_iter().chain(FIRST_OWN_KEY..).zip(tracker.description())
            {
                let text = if key < FIRST_OWN_KEY { value } else { format!("{name}: {value}") };
                add(key, CString::new(text.replace('\0', " ")).unwrap_or_default().as_ptr());
            }
        });
    }
}

/// A marker with a size holds its own data, and is none of ours.
fn marker_text(tracker: &CrashTracker, marker: Bytes, size: u32) -> Option<(MarkerId, Vec<u8>)> {
    let id = Some(MarkerId(marker.addr() as u64)).filter(|_| size == 0)?;
    match tracker.resolve(id) {
        Resolved::Found(marker) => Some((id, marker.name.into_bytes())),
        Resolved::Expired => Some((id, format!("expired marker #{}", id.0).into_bytes())),
        Resolved::Unknown => None,
    }
}

unsafe extern "C" fn on_marker_by_call(marker: Bytes, size: u32, user: User, resolve: SetData) {
    // SAFETY: the SDK passes our pointer back, and `resolve` copies the text.
    unsafe {
        with_tracker(user, |_, tracker| {
            if let Some((_, text)) = marker_text(tracker, marker, size) {
                resolve(text.as_ptr().cast(), text.len() as u32);
            }
        });
    }
}

unsafe extern "C" fn on_marker_by_pointer(
    marker: Bytes,
    size: u32,
    user: User,
    data: *mut Bytes,
    data_size: *mut u32,
) {
    // SAFETY: the SDK passes our pointer back, and two that are valid to write to. A text is never
    // changed or freed once it is in the map.
    unsafe {
        with_tracker(user, |session, tracker| {
            if let Some((id, text)) = marker_text(tracker, marker, size) {
                let mut texts = session.marker_texts.lock();
                let text = texts.entry(id).or_insert(text);
                (*data, *data_size) = (text.as_ptr().cast(), text.len() as u32);
            }
        });
    }
}
