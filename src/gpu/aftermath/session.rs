//! Enables the SDK, and answers the four callbacks that the driver makes on its own threads: for a
//! crash dump, for a shader's debug information, for the application's description and for a marker.

use super::sdk::{
    AddDescription, AftermathOptions, DataPtr, KNOWN_VERSIONS, MarkerForm, Sdk, SetData, UserData,
    VERSION_MISMATCH, check,
};
use crate::gpu::{Crash, CrashTracker, MarkerId, Resolved};
use crate::host_call::host_call;
use crate::os::locks::Mutex;
use shaderdump_format::hash::Hash;
use std::collections::BTreeMap;
use std::ffi::{CString, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The SDK's flag that makes it hand over debug information only after a crash.
const DEFER_DEBUG_INFO: u32 = 1;
/// The first key of a description that the SDK leaves to the application.
const FIRST_OWN_KEY: u32 = 0x10000;

/// A dump that is saved and not yet decoded.
pub(super) struct PendingDump {
    pub(super) crash: Crash,
    pub(super) bytes: Vec<u8>,
}

/// What the callbacks' user pointer points to. A session is never freed, since a callback may still
/// come after the SDK is disabled.
pub(super) struct Session {
    pub(super) sdk: Sdk,
    pub(super) timeout: Duration,
    pub(super) decoder_flags: u32,
    pub(super) pending: Mutex<Vec<PendingDump>>,
    /// `None` once the SDK is disabled, so that the leaked session does not keep the tracker alive.
    tracker: Mutex<Option<CrashTracker>>,
    /// The texts that `on_marker_by_pointer` has handed out, which must outlive that call.
    marker_texts: Mutex<BTreeMap<MarkerId, Vec<u8>>>,
}

impl Session {
    /// Enables the SDK with the first API version that it accepts. The versions are tried in this order:
    /// the setting `AFTERMATH_VERSION`, the one in `options`, and then [`KNOWN_VERSIONS`].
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
            // The host stated the marker callback's form for its own version of the SDK. Another version
            // may have the other form, and so gets no marker callback.
            let is_form_known = options.api_version.is_none_or(|given| given == version);
            let on_marker = if is_form_known { on_marker } else { std::ptr::null() };
            let (apis, flags) = (options.apis, DEFER_DEBUG_INFO);
            // SAFETY: the callbacks have the SDK's signatures, and `user` is never freed.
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
        let setting =
            tracker.live().and_then(|live| live.registry.setup().layers.common.aftermath_version);
        let mut result = VERSION_MISMATCH;
        for version in setting.into_iter().chain(options.api_version).chain(KNOWN_VERSIONS) {
            result = enable(version);
            if result != VERSION_MISMATCH {
                break;
            }
        }
        if let Err(cause) = check(result) {
            drop(session.tracker.lock().take());
            return Err(cause);
        }
        Ok(session)
    }

    pub(super) fn disable(&self) {
        // SAFETY: the function has no arguments, and this session enabled the SDK.
        unsafe { (self.sdk.disable)() };
        // The tracker is dropped after the lock is released.
        let tracker = self.tracker.lock().take();
        drop(tracker);
    }

    pub(super) fn tracker(&self) -> Option<CrashTracker> {
        self.tracker.lock().clone()
    }
}

/// Runs a callback's body, unless the session is disabled. A panic is caught, since it must not unwind
/// into the driver.
///
/// # Safety
/// `user` is the pointer that `Session::enable` gave to the SDK.
unsafe fn with_tracker(user: UserData, body: impl FnOnce(&Session, &CrashTracker)) {
    // SAFETY: by this function's contract.
    if let Some(session) = unsafe { user.cast::<Session>().as_ref() } {
        _ = host_call(|| {
            if let Some(tracker) = session.tracker() {
                body(session, &tracker);
            }
        });
    }
}

/// # Safety
/// `data` is null, or `size` bytes that last for `'a`.
unsafe fn slice<'a>(data: DataPtr, size: u32) -> &'a [u8] {
    if data.is_null() {
        return &[];
    }
    // SAFETY: by this function's contract.
    unsafe { std::slice::from_raw_parts(data.cast(), size as usize) }
}

unsafe extern "C" fn on_dump(data: DataPtr, size: u32, user: UserData) {
    // SAFETY: the SDK passes our pointer back, and data that lasts for the call.
    unsafe {
        with_tracker(user, |session, tracker| {
            let crash = tracker.add_crash_dump("nv-gpudmp", slice(data, size));
            session.pending.lock().push(PendingDump { crash, bytes: slice(data, size).to_vec() });
        });
    }
}

unsafe extern "C" fn on_debug_info(data: DataPtr, size: u32, user: UserData) {
    // SAFETY: as in `on_dump`.
    unsafe {
        with_tracker(user, |session, tracker| {
            let info = slice(data, size);
            // If the SDK gives no id, the hash stands in. No tool then finds the file by itself, but the
            // file is still saved.
            let id = session.sdk.debug_info_id(info).unwrap_or_else(|_| Hash::of(info).0.into());
            tracker.add_debug_info(id, info);
        });
    }
}

unsafe extern "C" fn on_description(add: AddDescription, user: UserData) {
    // SAFETY: the SDK passes our pointer back, and `add` copies the string.
    unsafe {
        with_tracker(user, |_, tracker| {
            // The application's name and version come first, and the SDK has keys 1 and 2 for them.
            for (key, (name, value)) in
                [1, 2].into_iter().chain(FIRST_OWN_KEY..).zip(tracker.description())
            {
                let text = if key < FIRST_OWN_KEY { value } else { format!("{name}: {value}") };
                add(key, CString::new(text.replace('\0', " ")).unwrap_or_default().as_ptr());
            }
        });
    }
}

/// Returns the text for a marker that the driver found. The tracker's markers are ids in place of the
/// pointer, with a size of 0. A marker with a size holds its own data, and is someone else's.
fn marker_text(tracker: &CrashTracker, marker: DataPtr, size: u32) -> Option<(MarkerId, Vec<u8>)> {
    if size != 0 {
        return None;
    }
    let id = MarkerId(marker.addr() as u64);
    match tracker.resolve(id) {
        Resolved::Found(marker) => Some((id, marker.name.into_bytes())),
        Resolved::Expired => Some((id, format!("expired marker #{}", id.0).into_bytes())),
        Resolved::Unknown => None,
    }
}

/// The marker callback for [`MarkerForm::ResolveFunction`].
unsafe extern "C" fn on_marker_by_call(
    marker: DataPtr,
    size: u32,
    user: UserData,
    resolve: SetData,
) {
    // SAFETY: the SDK passes our pointer back, and `resolve` copies the text.
    unsafe {
        with_tracker(user, |_, tracker| {
            if let Some((_, text)) = marker_text(tracker, marker, size) {
                resolve(text.as_ptr().cast(), text.len() as u32);
            }
        });
    }
}

/// The marker callback for [`MarkerForm::OutParameters`].
unsafe extern "C" fn on_marker_by_pointer(
    marker: DataPtr,
    size: u32,
    user: UserData,
    data: *mut DataPtr,
    data_size: *mut u32,
) {
    // SAFETY: the SDK passes our pointer back, and `data` and `data_size` are valid to write to.
    // A text is never changed or freed once it is in `marker_texts`.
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
