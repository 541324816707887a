//! Takes the place of `map.rs` on systems where no file system is known to be safe to map.

pub(crate) enum FileMap {}

impl FileMap {
    pub(crate) fn new(_: &std::fs::File, _: usize) -> Option<Self> {
        None
    }

    pub(crate) fn length(&self) -> usize {
        match *self {}
    }

    pub(crate) fn write(&mut self, _: &[u8], _: usize) -> bool {
        match *self {}
    }
}
