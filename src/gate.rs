//! Decides how much of the library a build contains.
//!
//! All code is type-checked in every build. Call sites test `FULL` or `FAILURES` first, so in a
//! stripped build nothing refers to the code behind them, and the linker drops that code. The
//! public handles keep their state in a [`Slot`], which takes no space in a stripped build.

/// Whether dumps, flags, options, skips, overrides and statistics are compiled in.
pub const FULL: bool = !cfg!(shaderdump_off) && cfg!(any(debug_assertions, feature = "release"));

/// Whether failure capture and the GPU crash tracker are compiled in. `FULL` implies this.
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

    /// The stripped `Slot`, which is always empty.
    ///
    /// The same host code must compile in every build. So `PhantomData` keeps the auto traits of
    /// `T`, and `DropGlue` makes the borrow checker treat the slot as if it dropped a `T`.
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
