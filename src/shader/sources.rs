//! Finds an error's `source()` where it has one, though errors need only `Display`.
//!
//! The macros call `(&&&&Probe(error)).first_source()`. Method lookup takes the first trait that
//! fits, peeling one `&` at a time. That needs the concrete type, so only a macro can do it.

use crate::compile::Source;
use std::error::Error;
use std::ops::Deref;

pub struct Probe<'a, E: ?Sized>(pub &'a E);

pub trait OfError<'a> {
    fn first_source(&self) -> Source<'a>;
}

impl<'a, E: Error + ?Sized> OfError<'a> for &&&Probe<'a, E> {
    fn first_source(&self) -> Source<'a> {
        self.0.source()
    }
}

/// `Box<dyn Error>`, and the errors of anyhow and eyre.
pub trait OfBoxed<'a> {
    fn first_source(&self) -> Source<'a>;
}

impl<'a, E: Deref<Target: Error> + ?Sized> OfBoxed<'a> for &&Probe<'a, E> {
    fn first_source(&self) -> Source<'a> {
        self.0.deref().source()
    }
}

/// A reference to one of those.
pub trait OfBorrowedBox<'a> {
    fn first_source(&self) -> Source<'a>;
}

impl<'a, E: Deref<Target: Deref<Target: Error>> + ?Sized> OfBorrowedBox<'a> for &Probe<'a, E> {
    fn first_source(&self) -> Source<'a> {
        self.0.deref().deref().source()
    }
}

pub trait OfAnything<'a> {
    fn first_source(&self) -> Source<'a> {
        None
    }
}

impl<'a, E: ?Sized> OfAnything<'a> for Probe<'a, E> {}
