//! [`StatsTree`], which holds the measurements of one shader or the sums of many, and the text and
//! CSV tables that are made from it.

use super::Reading;
use shaderdump_format::names;
use shaderdump_format::text::{csv_field, one_line, units};
use std::collections::BTreeMap;
use std::fmt::Write;

/// The most rows in one table. A host may put a function's name into the name of each pass, so the
/// names have no natural limit. Any further ones share the row `OTHERS`.
const MAX_NAMES: usize = 4096;
const OTHERS: &str = "(others)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ScopeKind {
    Total,
    Stage,
    Pass,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CounterKind {
    Counter,
    Metric,
}

/// What a table reports. The variants are in the order of `names::STATISTICS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Topic {
    Time,
    Memory,
    Counters,
    Metrics,
}

impl Topic {
    pub(crate) fn file_stem(self) -> &'static str {
        names::STATISTICS[self as usize]
    }
}

/// Selects a table: its topic, and whether it has rows for stages and for passes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TableView {
    pub(crate) topic: Topic,
    pub(crate) stages: bool,
    pub(crate) passes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct NodeId(usize);

impl NodeId {
    pub(crate) const TOTAL: Self = Self(0);
}

#[derive(Clone, Debug)]
struct Node {
    parent: NodeId,
    kind: ScopeKind,
    name: String,
    children: Vec<NodeId>,
    runs: u64,
    reading: Reading,
}

impl Node {
    fn new(parent: NodeId, kind: ScopeKind, name: &str) -> Self {
        Self {
            parent,
            kind,
            name: name.to_owned(),
            children: Vec::new(),
            runs: 0,
            reading: Reading::default(),
        }
    }
}

/// A tree of stages and passes, with the counters and metrics. All runs of the same name under the
/// same parent add up in one node.
#[derive(Clone, Debug)]
pub(crate) struct StatsTree {
    /// The nodes, indexed by `NodeId`. A parent always comes before its children.
    nodes: Vec<Node>,
    by_name: BTreeMap<(NodeId, ScopeKind, String), NodeId>,
    /// The values by name, indexed by `CounterKind`.
    counters: [BTreeMap<String, f64>; 2],
    max_names: usize,
    is_folded: bool,
}

impl Default for StatsTree {
    fn default() -> Self {
        let nodes = vec![Node::new(NodeId::TOTAL, ScopeKind::Total, "total")];
        Self {
            nodes,
            by_name: BTreeMap::new(),
            counters: Default::default(),
            max_names: MAX_NAMES,
            is_folded: false,
        }
    }
}

impl StatsTree {
    /// Finds or adds the child of `parent` that has this kind and name.
    pub(crate) fn node(&mut self, parent: NodeId, kind: ScopeKind, name: &str) -> NodeId {
        let parent = if parent.0 < self.nodes.len() { parent } else { NodeId::TOTAL };
        let mut key = (parent, kind, name.to_owned());
        if self.nodes.len() >= self.max_names && !self.by_name.contains_key(&key) {
            (key.2, self.is_folded) = (OTHERS.to_owned(), true);
        }
        *self.by_name.entry(key).or_insert_with_key(|(_, _, name)| {
            let id = NodeId(self.nodes.len());
            self.nodes.push(Node::new(parent, kind, name));
            self.nodes[parent.0].children.push(id);
            id
        })
    }

    /// Returns the number of rows in the longest table.
    pub(crate) fn rows(&self) -> usize {
        self.counters.iter().map(BTreeMap::len).fold(self.nodes.len(), usize::max)
    }

    /// Lowers the limit on rows. Once a table has `rows` rows, any new name goes to the row
    /// `OTHERS`.
    pub(crate) fn limit_rows(&mut self, rows: usize) {
        self.max_names = rows.min(MAX_NAMES);
    }

    /// Whether any name went to the row `OTHERS`.
    pub(crate) fn is_folded(&self) -> bool {
        self.is_folded
    }

    pub(crate) fn add(&mut self, node: NodeId, runs: u64, reading: Reading) {
        // `node` may be missing in a forked child that could not copy its parent's tree.
        if let Some(node) = self.nodes.get_mut(node.0) {
            node.runs += runs;
            node.reading.add(reading);
        }
    }

    /// Adds `value` to a counter, or replaces the value of a metric with it.
    pub(crate) fn count(&mut self, kind: CounterKind, name: &str, value: f64) {
        let slot = self.counter(kind, name);
        *slot = if kind == CounterKind::Counter { *slot + value } else { value };
    }

    fn counter(&mut self, kind: CounterKind, name: &str) -> &mut f64 {
        let counters = &mut self.counters[kind as usize];
        let is_full = counters.len() >= self.max_names && !counters.contains_key(name);
        self.is_folded |= is_full;
        counters.entry(if is_full { OTHERS } else { name }.to_owned()).or_default()
    }

    pub(crate) fn counters(&self, kind: CounterKind) -> impl Iterator<Item = (&str, f64)> {
        self.counters[kind as usize].iter().map(|(name, value)| (name.as_str(), *value))
    }

    /// Adds everything in `other` to this tree. Here metrics add up too.
    pub(crate) fn merge(&mut self, other: &Self) {
        let mut ours = Vec::with_capacity(other.nodes.len());
        for node in &other.nodes {
            let id = match node.kind {
                ScopeKind::Total => NodeId::TOTAL,
                kind => self.node(ours[node.parent.0], kind, &node.name),
            };
            self.add(id, node.runs, node.reading);
            ours.push(id);
        }
        for kind in [CounterKind::Counter, CounterKind::Metric] {
            for (name, value) in other.counters(kind) {
                *self.counter(kind, name) += value;
            }
        }
    }

    pub(crate) fn table(&self, view: TableView) -> StatsTable {
        use Column::*;
        let counters = |kind, name| {
            let row = |(name, value): (&str, f64)| Row::flat(name, vec![value]);
            StatsTable {
                key: name,
                columns: &[Value],
                rows: self.counters(kind).map(row).collect(),
            }
        };
        match view.topic {
            Topic::Counters => counters(CounterKind::Counter, "counter"),
            Topic::Metrics => counters(CounterKind::Metric, "metric"),
            Topic::Time => self.scopes(view, &[Runs, Nanoseconds], |r| vec![r.ns]),
            Topic::Memory => {
                self.scopes(view, &[Runs, Allocations, AllocatedBytes, PeakBytes], |r| {
                    vec![r.allocations, r.allocated_bytes, r.peak_bytes]
                })
            }
        }
    }

    /// Builds a table of the nodes, depth first. The children of a node that `view` hides move up
    /// to take its place.
    fn scopes(
        &self,
        view: TableView,
        columns: &'static [Column],
        cells: fn(Reading) -> Vec<u64>,
    ) -> StatsTable {
        let mut rows = Vec::new();
        let mut pending = vec![(NodeId::TOTAL, 0, String::new())];
        while let Some((id, depth, parent_path)) = pending.pop() {
            let node = &self.nodes[id.0];
            let shown = match node.kind {
                ScopeKind::Total => true,
                ScopeKind::Stage => view.stages,
                ScopeKind::Pass => view.passes,
            };
            let mut path = parent_path;
            if shown {
                let cells = [node.runs].into_iter().chain(cells(node.reading)).map(|n| n as f64);
                let name = node.name.clone();
                rows.push(Row {
                    path: format!("{path}{name}"),
                    name,
                    depth,
                    cells: cells.collect(),
                });
                if node.kind != ScopeKind::Total {
                    path = format!("{path}{}/", node.name);
                }
            }
            let depth = depth + usize::from(shown);
            pending.extend(node.children.iter().rev().map(|child| (*child, depth, path.clone())));
        }
        StatsTable { key: "scope", columns, rows }
    }
}

#[derive(Clone, Copy, Debug)]
enum Column {
    Runs,
    Nanoseconds,
    Allocations,
    AllocatedBytes,
    PeakBytes,
    Value,
}

impl Column {
    /// Returns the column's title in CSV, and its title in text.
    fn titles(self) -> (&'static str, &'static str) {
        match self {
            Self::Runs => ("runs", "runs"),
            Self::Nanoseconds => ("ns", "ms"),
            Self::Allocations => ("allocations", "allocations"),
            Self::AllocatedBytes => ("allocated_bytes", "allocated"),
            Self::PeakBytes => ("peak_bytes", "peak"),
            Self::Value => ("value", "value"),
        }
    }

    fn format(self, value: f64) -> String {
        match self {
            Self::Nanoseconds => format!("{:.3}", value / 1e6),
            Self::AllocatedBytes | Self::PeakBytes => units::size(value as u64),
            Self::Runs | Self::Allocations | Self::Value => value.to_string(),
        }
    }
}

struct Row {
    name: String,
    /// `name` after the names of the enclosing rows, as in `optimise/dce`. CSV uses this in place
    /// of indentation.
    path: String,
    depth: usize,
    cells: Vec<f64>,
}

impl Row {
    fn flat(name: &str, cells: Vec<f64>) -> Self {
        Self { name: name.to_owned(), path: name.to_owned(), depth: 0, cells }
    }
}

/// The title and the value of a CSV column that is the same in every row, such as the shader's
/// name.
pub(crate) type Label<'a> = (&'static str, &'a str);

pub(crate) struct StatsTable {
    /// The title of the first column, which holds the names of the rows.
    key: &'static str,
    columns: &'static [Column],
    rows: Vec<Row>,
}

impl StatsTable {
    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(crate) fn text(&self) -> String {
        let titles = self.columns.iter().map(|column| column.titles().1.to_owned());
        let mut lines: Vec<(String, Vec<String>)> = vec![(self.key.to_owned(), titles.collect())];
        for row in &self.rows {
            let cells = self.columns.iter().zip(&row.cells).map(|(c, value)| c.format(*value));
            lines.push(("  ".repeat(row.depth) + &one_line(&row.name), cells.collect()));
        }
        let width = lines.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0).min(80);
        let mut text = String::new();
        for (name, cells) in lines {
            _ = write!(text, "{name:width$}");
            for cell in cells {
                _ = write!(text, " {cell:>12}");
            }
            text.push('\n');
        }
        text
    }

    pub(crate) fn csv_header(&self, labels: &[Label<'_>]) -> String {
        let labels = labels.iter().map(|(title, _)| *title).chain([self.key]);
        let titles: Vec<_> = labels.chain(self.columns.iter().map(|c| c.titles().0)).collect();
        titles.join(",") + "\r\n"
    }

    pub(crate) fn csv_rows(&self, labels: &[Label<'_>]) -> String {
        let start: String = labels.iter().map(|(_, value)| csv_field(value) + ",").collect();
        let mut text = String::new();
        for row in &self.rows {
            _ = write!(text, "{start}{}", csv_field(&row.path));
            for cell in &row.cells {
                _ = write!(text, ",{cell}");
            }
            text.push_str("\r\n");
        }
        text
    }
}
