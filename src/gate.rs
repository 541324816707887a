//! Decides what a build holds.
//!
//! All code is type-checked in every build. Call sites test these constants first, so in a
//! stripped build nothing refers to the live code and the linker drops it.

/// Dumps, flags, options, skips, overrides and statistics are compiled in.
pub const FULL: bool = !cfg!(shaderdump_off) && cfg!(any(debug_assertions, feature = "release"));

/// Failure capture and the GPU crash tracker are compiled in.
pub const FAILURES: bool = FULL || (!cfg!(shaderdump_off) && cfg!(feature = "release-failures"));

pub(crate) use slot::Slot;

#[cfg(all(
    not(shaderdump_off),
    any(debug_assertions, feature = "release", feature = "release-failures")
))]
mod slot {
    const _: () = assert!(super::FAILURES);

    /// An `Option` that is zero-sized and always empty in a stripped build.
    #[derive(Clone)]
    pub(crate) struct Slot<T>(Option<T>);

    impl<T> Slot<T> {
        pub(crate) const EMPTY: Self = Self(None);

        #[inline(always)]
        pub(crate) fn new(value: Option<T>) -> Self {
            Self(value)
        }

        #[inline(always)]
        pub(crate) fn get(&self) -> Option<&T> {
            self.0.as_ref()
        }

        #[inline(always)]
        pub(crate) fn get_mut(&mut self) -> Option<&mut T> {
            self.0.as_mut()
        }

        #[inline(always)]
        pub(crate) fn take(&mut self) -> Option<T> {
            self.0.take()
        }
    }
}

#[cfg(not(all(
    not(shaderdump_off),
    any(debug_assertions, feature = "release", feature = "release-failures")
)))]
mod slot {
    use std::marker::PhantomData;

    const _: () = assert!(!super::FAILURES);

    /// The marker keeps `T`'s auto traits, and with drop glue beside it the borrow checker treats
    /// the slot as owning a `T`. So the same host code compiles in every build.
    #[derive(Clone)]
    pub(crate) struct Slot<T>(PhantomData<T>, DropGlue);

    #[derive(Clone)]
    struct DropGlue;

    impl Drop for DropGlue {
        #[inline(always)]
        fn drop(&mut self) {}
    }

    impl<T> Slot<T> {
        pub(crate) const EMPTY: Self = Self(PhantomData, DropGlue);

        #[inline(always)]
        pub(crate) fn new(_: Option<T>) -> Self {
            Self::EMPTY
        }

        #[inline(always)]
        pub(crate) fn get(&self) -> Option<&T> {
            None
        }

        #[inline(always)]
        pub(crate) fn get_mut(&mut self) -> Option<&mut T> {
            None
        }

        #[inline(always)]
        pub(crate) fn take(&mut self) -> Option<T> {
            None
        }
    }
}
