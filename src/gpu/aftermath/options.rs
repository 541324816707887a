//! What differs between releases of the SDK, and so must be told.

use std::path::Path;
use std::time::Duration;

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

/// For [`Aftermath::enable`](super::Aftermath::enable).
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
    /// `AFTERMATH_VERSION` is stronger. If the SDK refuses both, the known versions are tried.
    #[must_use]
    pub const fn api_version(self, version: u32) -> Self {
        Self { api_version: Some(version), ..self }
    }

    /// By default [`MarkerForm::Unknown`], which is safe with any SDK.
    ///
    /// # Safety
    /// The form is that of the SDK that will be loaded. With the other, its call would corrupt memory.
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
