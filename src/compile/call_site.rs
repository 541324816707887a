//! What all steps have in common that one line of the host opens under one name.
//!
//! Mesa runs 120 passes in 3 ms, so copying, formatting and escaping the same few strings for each of
//! them would be most of the cost of failure capture. Each thread therefore remembers its recent
//! [`CallSite`]s, and a step only points to one.

use super::error::Site;
use shaderdump_format::hash::Hash;
use shaderdump_format::text::one_line;
use std::cell::RefCell;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

/// A host may make up its names at run time, so the cache has a fixed size.
const CACHE_SLOTS: usize = 1024;
/// How many neighbouring slots a call site may take. If none is free, it replaces the first.
const WAYS: usize = 4;
const MAX_CACHED_BYTES: usize = 1024;

thread_local! {
    static CACHE: RefCell<Vec<Option<Arc<CallSite>>>> = const { RefCell::new(Vec::new()) };
}

/// The host's call that opens a step. The name and the file are bytes, since a C host's are checked for
/// UTF-8 only when they are new.
#[derive(Clone, Copy)]
pub(crate) struct StepCall<'a> {
    pub(crate) name: &'a [u8],
    /// The extension of the step's IR, if the host lends one.
    pub(crate) extension: Option<&'a str>,
    pub(crate) file: &'a [u8],
    pub(crate) line: u32,
}

impl<'a> StepCall<'a> {
    pub(crate) fn at(caller: &'a Location<'a>, name: &'a str, extension: Option<&'a str>) -> Self {
        Self {
            name: name.as_bytes(),
            extension,
            file: caller.file().as_bytes(),
            line: caller.line(),
        }
    }
}

pub(super) struct CallSite {
    /// All texts lie in one string, so that a step touches few cache lines.
    texts: String,
    name: Range<usize>,
    extension: Option<Range<usize>>,
    file: Range<usize>,
    location: Range<usize>,
    escaped_name: Range<usize>,
    escaped_location: Range<usize>,
    line: u32,
    pub(super) name_hash: Hash,
    pub(super) location_hash: Hash,
}

impl CallSite {
    pub(super) fn of(call: StepCall<'_>) -> Arc<Self> {
        let first = (Hash::of(call.name).0 as usize ^ call.line as usize) % (CACHE_SLOTS - WAYS);
        let cached = CACHE.try_with(|cache| {
            let mut cache = cache.try_borrow_mut().ok()?;
            cache.resize(CACHE_SLOTS, None);
            let slots = &mut cache[first..first + WAYS];
            if let Some(known) = slots.iter().flatten().find(|known| known.is_of(call)) {
                return Some(known.clone());
            }
            let new = Self::new(call);
            if new.texts.len() <= MAX_CACHED_BYTES {
                let free = slots.iter().position(Option::is_none);
                slots[free.unwrap_or(0)] = Some(new.clone());
            }
            Some(new)
        });
        // A thread that is exiting has no cache.
        cached.unwrap_or(None).unwrap_or_else(|| Self::new(call))
    }

    #[cold]
    fn new(call: StepCall<'_>) -> Arc<Self> {
        let (name, file) = (String::from_utf8_lossy(call.name), String::from_utf8_lossy(call.file));
        let (location, mut texts) = (format!("{file}:{}", call.line), String::new());
        let mut add = |text: &str| {
            let start = texts.find(text).unwrap_or(texts.len());
            if start == texts.len() {
                texts.push_str(text);
            }
            start..start + text.len()
        };
        Arc::new(Self {
            name: add(&name),
            extension: call.extension.map(&mut add),
            location: add(&location),
            file: add(&file),
            escaped_name: add(&one_line(&name)),
            escaped_location: add(&one_line(&location)),
            line: call.line,
            name_hash: Hash::of(name.as_bytes()),
            location_hash: Hash::of(location.as_bytes()),
            texts,
        })
    }

    fn is_of(&self, call: StepCall<'_>) -> bool {
        self.line == call.line
            && self.name().as_bytes() == call.name
            && self.text(&self.file).as_bytes() == call.file
            && self.extension() == call.extension
    }

    fn text(&self, range: &Range<usize>) -> &str {
        &self.texts[range.clone()]
    }

    pub(super) fn name(&self) -> &str {
        self.text(&self.name)
    }

    pub(super) fn extension(&self) -> Option<&str> {
        self.extension.as_ref().map(|range| self.text(range))
    }

    /// `file:line`.
    pub(super) fn location(&self) -> &str {
        self.text(&self.location)
    }

    /// The name as one line, for the `.stage` file.
    pub(super) fn escaped_name(&self) -> &str {
        self.text(&self.escaped_name)
    }

    pub(super) fn escaped_location(&self) -> &str {
        self.text(&self.escaped_location)
    }

    pub(super) fn site(&self) -> Site {
        Site { file: self.text(&self.file).to_owned().into(), line: self.line }
    }

    /// The same place in the host, under another name.
    pub(super) fn renamed(&self, name: &str) -> Arc<Self> {
        let file = self.text(&self.file).as_bytes();
        Self::new(StepCall { name: name.as_bytes(), extension: None, file, line: self.line })
    }
}
