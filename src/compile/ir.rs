//! An IR that the host lends, with its printer.

/// The bytes of a dump, or why there are none.
pub(crate) type Output = Result<Vec<u8>, String>;

/// A copy of an IR that prints itself later.
pub(crate) type Snapshot = Box<dyn FnOnce() -> Output + Send>;

/// An IR with its printer, with the types erased so that the live code exists once.
pub(crate) trait LentIr {
    fn print(&self) -> Output;
    fn snapshot(&self) -> Option<Snapshot>;
}
