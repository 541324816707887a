//! Loads the SDK's library and declares its functions. What differs between releases of the SDK cannot
//! be asked of the library, so the host states it in [`AftermathOptions`].

use crate::os;
use libloading::Library;
use std::ffi::{c_char, c_void};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

pub(super) type UserData = *mut c_void;
pub(super) type DataPtr = *const c_void;
pub(super) type SetData = unsafe extern "C" fn(DataPtr, u32);
pub(super) type AddDescription = unsafe extern "C" fn(u32, *const c_char);
type OnData = unsafe extern "C" fn(DataPtr, u32, UserData);
type OnDescription = unsafe extern "C" fn(AddDescription, UserData);
type Lookup = unsafe extern "C" fn(DataPtr, SetData, UserData);

#[repr(C)]
struct SpirvCode {
    data: DataPtr,
    size: u32,
}

impl SpirvCode {
    fn of(bytes: &[u8]) -> Option<Self> {
        Some(Self { data: bytes.as_ptr().cast(), size: bytes.len().try_into().ok()? })
    }
}

/// The library refuses any version but its own. These have been seen, newest first.
pub(super) const KNOWN_VERSIONS: [u32; 4] = [0x21b, 0x217, 0x214, 0x20f];
pub(super) const VERSION_MISMATCH: u32 = 0xBAD0_0001;

pub(super) struct Sdk {
    /// The API version of the latest call of `enable`. It is stored before that call, since a callback
    /// may come before the call returns.
    pub(super) version: AtomicU32,
    /// The marker callback is untyped, since it has two forms.
    pub(super) enable: unsafe extern "C" fn(
        u32,
        u32,
        u32,
        OnData,
        OnData,
        OnDescription,
        *const c_void,
        UserData,
    ) -> u32,
    pub(super) disable: unsafe extern "C" fn() -> u32,
    pub(super) create_decoder: unsafe extern "C" fn(u32, DataPtr, u32, *mut *mut c_void) -> u32,
    pub(super) destroy_decoder: unsafe extern "C" fn(*mut c_void) -> u32,
    pub(super) generate_json: unsafe extern "C" fn(
        *mut c_void,
        u32,
        u32,
        Lookup,
        Lookup,
        Lookup,
        UserData,
        *mut u32,
    ) -> u32,
    pub(super) get_json: unsafe extern "C" fn(*mut c_void, u32, *mut u8) -> u32,
    get_status: unsafe extern "C" fn(*mut u32) -> u32,
    get_debug_info_id: unsafe extern "C" fn(u32, DataPtr, u32, *mut [u64; 2]) -> u32,
    get_hash: unsafe extern "C" fn(u32, *const SpirvCode, *mut u64) -> u32,
    get_debug_name: unsafe extern "C" fn(u32, *const SpirvCode, *const SpirvCode, *mut u8) -> u32,
}

/// Turns a `GFSDK_Aftermath_Result` that is a failure into a message.
pub(super) fn check(result: u32) -> Result<(), String> {
    if result & 0xFFF0_0000 != 0xBAD0_0000 {
        return Ok(());
    }
    let meaning = match result & 0x000F_FFFF {
        1 => {
            "the API version does not match; set SHADERDUMP_AFTERMATH_VERSION to the SDK's GFSDK_Aftermath_Version_API"
        }
        2 => "it is not initialised",
        4 => "a parameter is invalid",
        9 => "it is already enabled in this process",
        12 => "the driver does not support it",
        22 => "it is disabled on this system",
        _ => "an unknown error",
    };
    Err(format!("{meaning} ({result:#x})"))
}

/// The SDK identifies debug information by two 64-bit numbers, and the tracker by one of 128 bits.
pub(super) fn joined_id([high, low]: [u64; 2]) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

fn default_path() -> PathBuf {
    let name =
        if cfg!(windows) { "GFSDK_Aftermath_Lib.x64.dll" } else { "libGFSDK_Aftermath_Lib.x64.so" };
    let root = std::env::var_os("NSIGHT_AFTERMATH_SDK")
        .filter(|root| !root.is_empty() && !os::is_privileged());
    root.map_or_else(|| name.into(), |root| PathBuf::from(root).join("lib").join("x64").join(name))
}

impl Sdk {
    #[cold]
    pub(super) fn load(options: &AftermathOptions<'_>) -> Result<Self, String> {
        let path = options.library.map_or_else(default_path, PathBuf::from);
        // SAFETY: the host asked for this library to be loaded.
        let library = unsafe { Library::new(&path) }.map_err(|error| {
            format!(
                "cannot load {}: {error}; set NSIGHT_AFTERMATH_SDK to the SDK's folder",
                path.display()
            )
        })?;
        // The library is never unloaded, since the driver's threads and a hung decoder may still be in it.
        let library = std::mem::ManuallyDrop::new(library);
        macro_rules! function {
            ($name:literal) => {
                // SAFETY: the field's type is the function's, by the SDK's headers.
                *unsafe { library.get(concat!("GFSDK_Aftermath_", $name).as_bytes()) }.map_err(
                    |_| {
                        format!(
                            "{} lacks GFSDK_Aftermath_{}; it needs SDK 2023.2 or later",
                            path.display(),
                            $name
                        )
                    },
                )?
            };
        }
        Ok(Self {
            version: AtomicU32::new(0),
            enable: function!("EnableGpuCrashDumps"),
            disable: function!("DisableGpuCrashDumps"),
            create_decoder: function!("GpuCrashDump_CreateDecoder"),
            destroy_decoder: function!("GpuCrashDump_DestroyDecoder"),
            generate_json: function!("GpuCrashDump_GenerateJSON"),
            get_json: function!("GpuCrashDump_GetJSON"),
            get_status: function!("GetCrashDumpStatus"),
            get_debug_info_id: function!("GetShaderDebugInfoIdentifier"),
            get_hash: function!("GetShaderHashSpirv"),
            get_debug_name: function!("GetShaderDebugNameSpirv"),
        })
    }

    pub(super) fn version(&self) -> u32 {
        self.version.load(Relaxed)
    }

    /// Asks how far the driver is with its dump. The result is `TimedOut` until the driver has finished
    /// or failed.
    pub(super) fn status(&self) -> DumpStatus {
        let mut status = 0;
        // SAFETY: `status` is valid to write to.
        match (check(unsafe { (self.get_status)(&mut status) }), status) {
            (Err(_), _) | (_, 2) => DumpStatus::Failed,
            (_, 4) => DumpStatus::Finished,
            _ => DumpStatus::TimedOut,
        }
    }

    pub(super) fn debug_info_id(&self, info: &[u8]) -> Result<u128, String> {
        let mut id = [0; 2];
        // SAFETY: the pointer and the size are those of `info`, which came with a 32-bit size.
        check(unsafe {
            (self.get_debug_info_id)(
                self.version(),
                info.as_ptr().cast(),
                info.len() as u32,
                &mut id,
            )
        })?;
        Ok(joined_id(id))
    }

    pub(super) fn spirv_hash(&self, binary: &[u8]) -> Option<u64> {
        let mut hash = 0;
        // SAFETY: all pointers are valid for the call.
        check(unsafe { (self.get_hash)(self.version(), &SpirvCode::of(binary)?, &mut hash) })
            .ok()
            .map(|()| hash)
    }

    pub(super) fn spirv_debug_name(&self, full: &[u8], stripped: &[u8]) -> Option<String> {
        // The SDK is said to write 128 bytes. The buffer is larger in case a release writes more.
        let mut name = [0_u8; 1024];
        // SAFETY: all pointers are valid for the call.
        check(unsafe {
            (self.get_debug_name)(
                self.version(),
                &SpirvCode::of(full)?,
                &SpirvCode::of(stripped)?,
                name.as_mut_ptr(),
            )
        })
        .ok()?;
        Some(String::from_utf8_lossy(name.split(|byte| *byte == 0).next()?).into_owned())
    }
}

/// How [`Aftermath::wait`](super::Aftermath::wait) ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DumpStatus {
    /// The driver has made all its callbacks.
    Finished,
    /// The driver could not collect a dump.
    Failed,
    /// No dump came in time, as is usual on headless Linux.
    TimedOut,
    /// Aftermath is not enabled.
    Disabled,
}

/// The signature of the SDK's marker callback, which changed between releases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MarkerForm {
    /// Give the SDK no callback. The report still names markers, from breadcrumbs and checkpoints.
    Unknown,
    /// The callback fills in a pointer and a size, as in SDK 2023.2.
    OutParameters,
    /// The callback calls a function, as in SDK 2025.5.
    ResolveFunction,
}

/// The options of [`Aftermath::enable`](super::Aftermath::enable).
#[derive(Clone, Copy, Debug)]
pub struct AftermathOptions<'a> {
    pub(super) library: Option<&'a Path>,
    pub(super) api_version: Option<u32>,
    pub(super) marker_form: MarkerForm,
    pub(super) apis: u32,
    pub(super) decoder_flags: u32,
    pub(super) timeout: Duration,
}

const DIRECT_X: u32 = 1;
const VULKAN: u32 = 2;

impl Default for AftermathOptions<'_> {
    #[inline(always)]
    fn default() -> Self {
        let timeout = Duration::from_secs(3);
        Self {
            library: None,
            api_version: None,
            marker_form: MarkerForm::Unknown,
            apis: VULKAN,
            decoder_flags: 0x3FFF,
            timeout,
        }
    }
}

impl<'a> AftermathOptions<'a> {
    /// The SDK's library. By default it is under `$NSIGHT_AFTERMATH_SDK/lib/x64`, or else wherever
    /// the system finds it.
    #[must_use]
    pub const fn library(self, path: &'a Path) -> Self {
        Self { library: Some(path), ..self }
    }

    /// `GFSDK_Aftermath_Version_API` of the SDK's header, which is `major << 8 | minor`. The setting
    /// `AFTERMATH_VERSION` is tried first. If the SDK refuses both, the known versions are tried.
    #[must_use]
    pub const fn api_version(self, version: u32) -> Self {
        Self { api_version: Some(version), ..self }
    }

    /// By default [`MarkerForm::Unknown`], which is safe with any SDK.
    ///
    /// # Safety
    /// `form` is that of the SDK that will be loaded. With the wrong form, the SDK's call of the
    /// callback would corrupt memory.
    #[must_use]
    pub const unsafe fn marker_form(self, form: MarkerForm) -> Self {
        Self { marker_form: form, ..self }
    }

    /// Watches DirectX as well as Vulkan.
    #[must_use]
    pub const fn with_direct_x(self) -> Self {
        Self { apis: DIRECT_X | VULKAN, ..self }
    }

    /// What the decoder puts into the JSON: `GFSDK_Aftermath_GpuCrashDumpDecoderFlags_ALL_INFO`
    /// of the SDK's header. By default `0x3FFF`.
    #[must_use]
    pub const fn decoder_flags(self, flags: u32) -> Self {
        Self { decoder_flags: flags, ..self }
    }

    /// How long [`Aftermath::wait`](super::Aftermath::wait) waits for a dump, by default 3 seconds.
    #[must_use]
    pub const fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}
