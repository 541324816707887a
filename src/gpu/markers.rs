//! The markers of the last few frames. Ids never repeat, so an old one cannot pass for a new one.

use super::ShaderId;
use crate::host_call::host_call;
use shaderdump_format::crash::MarkerRecord;
use std::collections::VecDeque;
use std::fmt::{self, Display, Write};

const MAX_NAME_BYTES: usize = 256;
const MAX_SHADERS: usize = 64;
/// Bounds the memory of a host that has no frames. A fuller frame takes the next one's room.
const MAX_MARKERS_PER_FRAME: usize = 1 << 16;

/// Names a marker. It counts from 1, and is 0 from an empty tracker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MarkerId(pub u64);

/// A marker that is still in the history.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Marker {
    /// Its text, up to 256 bytes.
    pub name: String,
    /// The frame in which it was made, from 0.
    pub frame: u64,
    /// The shaders that the marked work uses, up to 64.
    pub shaders: Vec<ShaderId>,
}

/// What a [`MarkerId`] stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resolved {
    /// It is in the history.
    Found(Marker),
    /// It is older than the history.
    Expired,
    /// This tracker never gave it out.
    Unknown,
}

impl Resolved {
    pub(super) fn record(self, id: MarkerId) -> MarkerRecord {
        let absent = |expired| MarkerRecord {
            id: id.0,
            name: None,
            expired,
            frame: None,
            shaders: Vec::new(),
        };
        match self {
            Self::Found(Marker { name, frame, shaders }) => {
                let shaders = shaders.into_iter().map(ShaderId::hash).collect();
                MarkerRecord { name: Some(name), frame: Some(frame), shaders, ..absent(false) }
            }
            other => absent(other == Self::Expired),
        }
    }
}

/// A name formatted on the stack, so that the host's `Display` runs under no lock and allocates nothing.
pub(super) struct Name {
    bytes: [u8; MAX_NAME_BYTES],
    length: usize,
}

impl Name {
    pub(super) fn of(name: &dyn Display) -> Self {
        let mut this = Self { bytes: [0; MAX_NAME_BYTES], length: 0 };
        _ = host_call(|| write!(this, "{name}"));
        this
    }
}

impl Write for Name {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let room = (MAX_NAME_BYTES - self.length).min(text.len());
        let fits = (0..=room).rfind(|&cut| text.is_char_boundary(cut)).unwrap_or(0);
        self.bytes[self.length..][..fits].copy_from_slice(&text.as_bytes()[..fits]);
        self.length += fits;
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// Its buffers are used again, so a steady run of frames allocates nothing.
#[derive(Default)]
struct Frame {
    number: u64,
    first_id: u64,
    /// Where each marker's name and shaders end.
    ends: Vec<(u32, u32)>,
    names: Vec<u8>,
    shaders: Vec<ShaderId>,
}

pub(super) struct History {
    /// Oldest first, and never empty.
    frames: VecDeque<Frame>,
    capacity: usize,
    next_id: u64,
    pub(super) frame: u64,
}

impl History {
    pub(super) fn new(frames: usize) -> Self {
        let capacity = frames.clamp(1, 1024);
        let mut history =
            Self { frames: VecDeque::with_capacity(capacity), capacity, next_id: 1, frame: 0 };
        history.turn();
        history
    }

    fn turn(&mut self) {
        let is_full = self.frames.len() == self.capacity;
        let mut frame = if is_full { self.frames.pop_front() } else { None }.unwrap_or_default();
        (frame.number, frame.first_id) = (self.frame, self.next_id);
        frame.ends.clear();
        frame.names.clear();
        frame.shaders.clear();
        self.frames.push_back(frame);
    }

    pub(super) fn go_to(&mut self, frame: u64) {
        self.frame = frame;
        self.turn();
    }

    pub(super) fn push(&mut self, name: &Name, shaders: &[ShaderId]) -> MarkerId {
        if self.frames.back().is_some_and(|frame| frame.ends.len() == MAX_MARKERS_PER_FRAME) {
            self.turn();
        }
        if let Some(frame) = self.frames.back_mut() {
            frame.names.extend_from_slice(&name.bytes[..name.length]);
            frame.shaders.extend(shaders.iter().take(MAX_SHADERS));
            frame.ends.push((frame.names.len() as u32, frame.shaders.len() as u32));
        }
        self.next_id += 1;
        MarkerId(self.next_id - 1)
    }

    pub(super) fn resolve(&self, MarkerId(id): MarkerId) -> Resolved {
        if id == 0 || id >= self.next_id {
            return Resolved::Unknown;
        }
        let Some(frame) = self.frames.iter().rfind(|frame| frame.first_id <= id) else {
            return Resolved::Expired;
        };
        let at = (id - frame.first_id) as usize;
        let (start, end) =
            (at.checked_sub(1).map_or((0, 0), |before| frame.ends[before]), frame.ends[at]);
        Resolved::Found(Marker {
            name: String::from_utf8_lossy(&frame.names[start.0 as usize..end.0 as usize])
                .into_owned(),
            frame: frame.number,
            shaders: frame.shaders[start.1 as usize..end.1 as usize].to_vec(),
        })
    }

    /// The last `count` markers that have not expired, oldest first.
    pub(super) fn recent(&self, count: u64) -> Vec<MarkerRecord> {
        let ids = (self.next_id.saturating_sub(count)..self.next_id).map(MarkerId);
        ids.map(|id| self.resolve(id).record(id)).filter(|marker| marker.name.is_some()).collect()
    }
}
