//! The markers of the last few frames.
//!
//! Ids count up and never repeat, so an old id cannot pass for a new one. An application may make a
//! marker for every draw, so each frame packs its markers into a few buffers that are used again.

use super::database::ShaderId;
use crate::host_call::host_call;
use shaderdump_format::crash::MarkerRecord;
use std::collections::VecDeque;
use std::fmt::{self, Display, Write};

const MAX_NAME_BYTES: usize = 256;
const MAX_SHADERS: usize = 64;
/// Bounds the memory of a host that never calls `next_frame`. A frame with more markers goes on in a
/// further [`Frame`], which makes the oldest one expire.
const MAX_MARKERS_PER_FRAME: usize = 1 << 16;

/// Identifies a marker. Ids count from 1, and an empty tracker gives 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MarkerId(pub u64);

/// A marker that is still in the history.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Marker {
    /// The marker's text, up to 256 bytes.
    pub name: String,
    /// The frame in which the marker was made, counting from 0.
    pub frame: u64,
    /// The shaders that the marked work uses, up to 64.
    pub shaders: Vec<ShaderId>,
}

/// What a [`MarkerId`] stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resolved {
    /// The marker is in the history.
    Found(Marker),
    /// The marker is older than the history.
    Expired,
    /// This tracker never gave out the id.
    Unknown,
}

impl Resolved {
    pub(super) fn into_record(self, id: MarkerId) -> MarkerRecord {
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

/// A marker's name, cut to [`MAX_NAME_BYTES`]. It is formatted on the stack before the history is
/// locked, so that the host's `Display` runs under no lock, and nothing is allocated.
pub(super) struct MarkerName {
    bytes: [u8; MAX_NAME_BYTES],
    length: usize,
}

impl MarkerName {
    pub(super) fn of(name: &dyn Display) -> Self {
        let mut this = Self { bytes: [0; MAX_NAME_BYTES], length: 0 };
        _ = host_call(|| write!(this, "{name}"));
        this
    }
}

impl Write for MarkerName {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let limit = (MAX_NAME_BYTES - self.length).min(text.len());
        let fits = (0..=limit).rfind(|&cut| text.is_char_boundary(cut)).unwrap_or(0);
        self.bytes[self.length..][..fits].copy_from_slice(&text.as_bytes()[..fits]);
        self.length += fits;
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

/// The markers of one frame. The buffers of an expired frame are used again, so a steady run of frames
/// allocates nothing.
#[derive(Default)]
struct Frame {
    number: u64,
    /// The id of the marker at `ends[0]`. The ids of the others follow without gaps.
    first_id: u64,
    ends: Vec<Offsets>,
    names: Vec<u8>,
    shaders: Vec<ShaderId>,
}

/// Where one marker ends in `Frame::names` and `Frame::shaders`, and so where the next one starts.
#[derive(Clone, Copy, Default)]
struct Offsets {
    name: u32,
    shaders: u32,
}

pub(super) struct MarkerHistory {
    /// Oldest first, and never empty.
    frames: VecDeque<Frame>,
    capacity: usize,
    next_id: u64,
    /// The number of the current frame.
    pub(super) frame: u64,
}

impl MarkerHistory {
    pub(super) fn new(frames: usize) -> Self {
        let capacity = frames.clamp(1, 1024);
        let mut history =
            Self { frames: VecDeque::with_capacity(capacity), capacity, next_id: 1, frame: 0 };
        history.push_frame();
        history
    }

    /// Appends an empty [`Frame`] for the current number. If the history is full, its oldest frame expires.
    fn push_frame(&mut self) {
        let is_full = self.frames.len() == self.capacity;
        let expired = if is_full { self.frames.pop_front() } else { None };
        let mut frame = expired.unwrap_or_default();
        (frame.number, frame.first_id) = (self.frame, self.next_id);
        frame.ends.clear();
        frame.names.clear();
        frame.shaders.clear();
        self.frames.push_back(frame);
    }

    pub(super) fn begin_frame(&mut self, frame: u64) {
        self.frame = frame;
        self.push_frame();
    }

    pub(super) fn push(&mut self, name: &MarkerName, shaders: &[ShaderId]) -> MarkerId {
        if self.frames.back().is_some_and(|frame| frame.ends.len() == MAX_MARKERS_PER_FRAME) {
            self.push_frame();
        }
        if let Some(frame) = self.frames.back_mut() {
            frame.names.extend_from_slice(&name.bytes[..name.length]);
            frame.shaders.extend(shaders.iter().take(MAX_SHADERS));
            frame.ends.push(Offsets {
                name: frame.names.len() as u32,
                shaders: frame.shaders.len() as u32,
            });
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
        let index = (id - frame.first_id) as usize;
        let start = if index == 0 { Offsets::default() } else { frame.ends[index - 1] };
        let end = frame.ends[index];
        Resolved::Found(Marker {
            name: String::from_utf8_lossy(&frame.names[start.name as usize..end.name as usize])
                .into_owned(),
            frame: frame.number,
            shaders: frame.shaders[start.shaders as usize..end.shaders as usize].to_vec(),
        })
    }

    /// The last `count` markers that have not expired, oldest first.
    pub(super) fn recent(&self, count: u64) -> Vec<MarkerRecord> {
        let ids = (self.next_id.saturating_sub(count)..self.next_id).map(MarkerId);
        ids.map(|id| self.resolve(id).into_record(id))
            .filter(|marker| marker.name.is_some())
            .collect()
    }
}
