//! The value of a pass that has `changed = ..`, which need not implement any trait of ours.
//!
//! The macros call `(&&Returned(&value)).split()`. As in [`sources`](super::sources), method lookup
//! takes the first trait that fits, so a `Result` gives its two sides and any other type is a success.

use std::convert::Infallible;

pub struct Returned<'a, R>(pub &'a R);

pub trait AsResult<'a, T, E> {
    fn split(&self) -> Result<&'a T, &'a E>;
}

impl<'a, T, E> AsResult<'a, T, E> for &Returned<'a, Result<T, E>> {
    #[inline(always)]
    fn split(&self) -> Result<&'a T, &'a E> {
        self.0.as_ref()
    }
}

pub trait AsSuccess<'a, T> {
    fn split(&self) -> Result<&'a T, &'a Infallible>;
}

impl<'a, T> AsSuccess<'a, T> for Returned<'a, T> {
    #[inline(always)]
    fn split(&self) -> Result<&'a T, &'a Infallible> {
        Ok(self.0)
    }
}
