//! Measures the time and memory of a compile, and turns the measurements into tables.

mod allocator;
mod meter;
mod tree;

pub use allocator::TrackingAllocator;
pub(crate) use allocator::is_tracking;
pub(crate) use meter::{
    Meter, Overhead, Reading, is_in_overhead, measure_allocation, start_clocks, thread_number,
};
pub(crate) use tree::{CounterKind, Label, NodeId, ScopeKind, StatsTree, TableView, Topic};
