//! Replaces a statement with what one of its blocks holds, or cuts its `else` short.

use crate::text::draft::Draft;
use crate::text::edit::Edit;
use crate::text::token::Kind;

pub fn lifts(draft: &Draft, index: usize) -> Vec<Edit> {
    let Draft { tokens, brackets, statements, .. } = draft;
    let (whole, first) = (&statements[index].range, statements[index].range.start);
    let mut blocks = statements[index].blocks.clone();
    if tokens[first].is("switch") {
        // A case cannot stand alone, but what it holds can.
        blocks = draft
            .children(index)
            .iter()
            .flat_map(|case| &statements[*case].blocks)
            .copied()
            .collect();
    }
    let bodies = blocks.iter().map(|block| brackets.inside(*block)).filter(|body| !body.is_empty());
    let mut edits = Vec::from_iter(bodies.map(|body| Edit::narrow(whole.clone(), body)));

    // The body of a loop often needs the counter.
    if let (true, [block]) = (tokens[first].is("for"), &blocks[..]) {
        let mut header = brackets.nodes(brackets.inside(first + 1));
        if let Some(end) = header.find(|node| tokens[*node].kind == Kind::Semicolon) {
            let counter = Edit::narrow(first..*block, first + 2..end + 1);
            edits.push(counter.and(Edit::narrow(*block..whole.end, brackets.inside(*block))));
        }
    }
    for word in brackets.nodes(whole.clone()).filter(|node| tokens[*node].is("else")) {
        edits.extend([Edit::delete(word..whole.end), Edit::delete(first..word + 1)]);
    }
    edits
}
