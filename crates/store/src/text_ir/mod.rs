//! Finds the ids, the functions and the control flow of a text IR, from a [`Description`] of its lines.
//!
//! The dumps are whatever some version of some compiler printed, and may be invalid or cut short. So nothing is
//! parsed, and a line that fits no expression is just text:
//!
//! ```text
//! define i32 @abs(i32 %0) {            begins the function `abs`, and defines `0`
//!   %2 = icmp slt i32 %0, 0            begins a block that has no label
//!   br i1 %2, label %3, label %5       two edges
//! 3:                                   begins a block, and defines `3`
//! ```

mod aliases;
mod languages;

pub use aliases::MlirAliases;
pub use languages::{DESCRIPTIONS, Description};

use regex::bytes::{Captures, Regex, RegexBuilder, RegexSet, RegexSetBuilder};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

/// Source code, in which `%2` takes a remainder and is no id.
const SOURCE_EXTENSIONS: &str = "wgsl glsl hlsl slang metal msl cl cu c cpp rs vert tesc tese geom \
    frag comp task mesh rgen rint rahit rchit rmiss rcall";

static MARKERS: LazyLock<RegexSet> = LazyLock::new(|| {
    let mut set = RegexSetBuilder::new(DESCRIPTIONS.iter().map(|it| it.marker));
    set.unicode(false).multi_line(true).crlf(true).build().expect("the expressions are valid")
});

fn extension_of(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or_default()
}

/// Whether a file of this name holds source code.
pub(crate) fn is_source(name: &str) -> bool {
    SOURCE_EXTENSIONS.split(' ').any(|known| known.eq_ignore_ascii_case(extension_of(name)))
}

/// The control-flow graph of one function. Lines count from 0.
pub struct Function<'a> {
    pub name: &'a str,
    pub line: usize,
    /// Never empty.
    pub blocks: Vec<Block<'a>>,
}

pub struct Block<'a> {
    /// Empty for an entry block that has none.
    pub label: &'a str,
    pub lines: Range<usize>,
    /// Each target as an index into [`Function::blocks`], with the condition on which the block branches there.
    pub edges: Vec<(usize, &'a str)>,
}

/// A [`Description`] that is ready for use.
pub struct TextIr {
    pub description: &'static Description,
    id: Regex,
    definition: Regex,
    function: Regex,
    function_end: Regex,
    block: Regex,
    /// The `line` and the `target` of each branch.
    branches: Vec<[Regex; 2]>,
}

/// The place of the group that took part in a match.
fn group(found: &Captures<'_>) -> Option<Range<usize>> {
    found.iter().skip(1).flatten().next().map(|it| it.range())
}

fn group_in<'a>(line: &'a str, expression: &Regex) -> Option<&'a str> {
    // Far fewer lines match than not, and this test is the quicker one.
    if !expression.is_match(line.as_bytes()) {
        return None;
    }
    line.get(group(&expression.captures(line.as_bytes())?)?)
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

impl TextIr {
    /// The IR of the dump `text`, whose file is called `name`. The extension decides, or else the text.
    pub fn of(name: &str, text: &str) -> Option<&'static Self> {
        static BUILT: [OnceLock<TextIr>; 6] = [const { OnceLock::new() }; DESCRIPTIONS.len()];
        let extension = extension_of(name);
        let by_extension =
            |it: &Description| it.name == extension || it.extensions.contains(&extension);
        let at = match DESCRIPTIONS.iter().position(by_extension) {
            Some(at) => at,
            None if is_source(name) => return None,
            None => MARKERS.matches(text.as_bytes()).iter().next()?,
        };
        Some(BUILT[at].get_or_init(|| Self::new(&DESCRIPTIONS[at])))
    }

    fn new(description: &'static Description) -> Self {
        let build = |pattern: &str| {
            RegexBuilder::new(pattern).unicode(false).build().expect("the expression is valid")
        };
        Self {
            description,
            id: build(description.id),
            definition: build(description.definition),
            function: build(description.function),
            function_end: build(description.function_end),
            block: build(description.block),
            branches: description
                .branches
                .iter()
                .map(|it| [it.line, it.target].map(build))
                .collect(),
        }
    }

    /// The places of the ids in `line`.
    pub fn ids(&self, line: &str) -> impl Iterator<Item = Range<usize>> {
        self.id.captures_iter(line.trim_end().as_bytes()).filter_map(|found| group(&found))
    }

    /// The places in `line` whose ids are defined there.
    pub fn definitions(&self, line: &str) -> Vec<Range<usize>> {
        self.definition
            .captures_iter(line.trim_end().as_bytes())
            .filter_map(|it| group(&it))
            .collect()
    }

    /// The name and the lines of each function, up to and with the line that ends it.
    pub fn function_lines<'a>(&self, lines: &[&'a str]) -> Vec<(&'a str, Range<usize>)> {
        let (mut functions, mut open) = (Vec::new(), None::<(&str, usize)>);
        for (at, line) in lines.iter().map(|line| line.trim_end()).enumerate() {
            let is_end = |start: usize| {
                self.function_end.is_match(line.as_bytes())
                    && (!line.trim_start().starts_with('}')
                        || indentation(line) == indentation(lines[start]))
            };
            if let Some(name) = group_in(line, &self.function) {
                functions.extend(open.replace((name, at)).map(|(name, start)| (name, start..at)));
            } else if let Some((name, start)) = open.take_if(|(_, start)| is_end(*start)) {
                functions.push((name, start..at + 1));
            }
        }
        functions.extend(open.map(|(name, start)| (name, start..lines.len())));
        functions
    }

    /// The functions of `text` that have a body.
    pub fn functions<'a>(&self, text: &'a str) -> Vec<Function<'a>> {
        let lines = Vec::from_iter(text.lines().map(str::trim_end));
        let functions = self.function_lines(&lines).into_iter().map(|(name, range)| Function {
            name,
            line: range.start,
            blocks: self.blocks(&lines, range),
        });
        functions.filter(|function| !function.blocks.is_empty()).collect()
    }

    fn blocks<'a>(&self, lines: &[&'a str], mut function: Range<usize>) -> Vec<Block<'a>> {
        let Description { has_bare_entry, has_regions, .. } = *self.description;
        if self.function_end.is_match(lines[function.end - 1].as_bytes()) {
            function.end -= 1;
        }
        let margin = indentation(lines[function.start]);
        let (mut blocks, mut targets) = (Vec::<Block<'_>>::new(), Vec::new());
        // The instruction that a line belongs to holds a region.
        let mut is_in_region = false;
        for at in function.skip(1).filter(|at| !lines[*at].is_empty()) {
            let (line, depth) = (lines[at], indentation(lines[at]).saturating_sub(margin));
            let is_own = !has_regions || depth == 0;
            match group_in(line, &self.block) {
                Some(label) if is_own => {
                    blocks.push(Block { label, lines: at..at, edges: Vec::new() })
                }
                Some(_) => {}
                None if blocks.is_empty() && has_bare_entry => {
                    blocks.push(Block { label: "", lines: at..at, edges: Vec::new() });
                    is_in_region = has_regions && line.ends_with('{');
                }
                None if has_regions && depth <= 2 => is_in_region = line.ends_with('{'),
                None => {}
            }
            let Some(from) = blocks.len().checked_sub(1) else { continue };
            blocks[from].lines.end = at + 1;
            if !is_in_region {
                targets
                    .extend(self.targets(line).map(|(label, condition)| (from, label, condition)));
            }
        }
        let by_label = HashMap::<_, _>::from_iter(blocks.iter().map(|block| block.label).zip(0..));
        let mut seen = HashSet::new();
        for edge @ (from, label, condition) in targets {
            if let (Some(&to), true) = (by_label.get(label), seen.insert(edge)) {
                blocks[from].edges.push((to, condition));
            }
        }
        blocks
    }

    /// The label and the condition of each branch in `line`, from the left.
    fn targets<'a>(&self, line: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let mut by_place = BTreeMap::new();
        for ([filter, target], rule) in self.branches.iter().zip(self.description.branches) {
            if !filter.is_match(line.as_bytes()) {
                continue;
            }
            for found in target.captures_iter(line.as_bytes()) {
                let named = |name: &str| line.get(found.name(name)?.range());
                if let Some((to, label)) = found.name("to").zip(named("to")) {
                    by_place
                        .entry(to.start())
                        .or_insert((label, named("case").unwrap_or(rule.condition)));
                }
            }
        }
        by_place.into_values()
    }
}
