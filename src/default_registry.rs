//! The registry that the macros use unless told otherwise.

use crate::registry::Registry;

#[cfg(not(feature = "igc"))]
static DEFAULT: Registry = Registry::new("SHADERDUMP");

#[cfg(feature = "igc")]
static DEFAULT: Registry = Registry::new("SHADERDUMP")
    .with_flags::<crate::igc::IgcFlag>()
    .with_dump_types::<crate::igc::IgcDumpType>();

/// The default registry, with the prefix `SHADERDUMP`.
#[inline(always)]
pub fn registry() -> &'static Registry {
    &DEFAULT
}
