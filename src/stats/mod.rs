//! Measuring a compile: clocks, the allocator wrapper, and the tables made of them.

mod allocator;
mod meter;
mod table;
mod tally;

pub use allocator::TrackingAllocator;
pub(crate) use allocator::is_tracking;
pub(crate) use meter::{
    Meter, Overhead, Reading, is_in_overhead, measure_allocation, start_clocks, thread_number,
};
pub(crate) use table::Label;
pub(crate) use tally::{CounterKind, NodeId, ScopeKind, StatsTree, TableView, Topic};
