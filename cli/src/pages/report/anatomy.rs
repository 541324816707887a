//! A module's control flow and source lines, by the lines of its listing.

use super::data::{Anatomy, Block, Function, SourceLine};
use super::labels::label;
use shaderdump_locate::EmbeddedLines;
use shaderdump_spirv::{Module, flow, lines};
use shaderdump_store::Listing;

/// `number` gives a source line its place in the page's list of them.
pub fn anatomy(
    module: &Module,
    listing: &Listing,
    mut number: impl FnMut(SourceLine) -> usize,
) -> Anatomy {
    let line_from = |offset: usize| listing.offsets.partition_point(|start| *start < offset);
    let block = |block: flow::Node| Block {
        lines: [block.bytes.start, block.bytes.end].map(line_from),
        edges: block.edges.into_iter().map(|edge| (edge.target, edge.condition)).collect(),
        merge: block.merge,
        continue_target: block.continue_target,
    };
    let functions = flow::graphs(module).into_iter().map(|function| Function {
        name: function.name.as_deref().map(label),
        line: line_from(function.offset),
        blocks: function.nodes.into_iter().map(block).collect(),
    });
    let (marks, sources) = lines::all_lines(module);
    let quotes = EmbeddedLines::of(&sources);
    let mut origins = Vec::from_iter(marks.into_iter().map(|(offset, mark)| {
        let origin = mark.map(|mark| {
            let text = quotes.line(&mark).map(|text| label(text.trim()));
            number(SourceLine { file: label(&mark.file), line: mark.line, text })
        });
        (line_from(offset), origin)
    }));
    origins.dedup_by_key(|(_, origin)| *origin);
    Anatomy { functions: functions.collect(), origins }
}
