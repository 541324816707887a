//! The text of many source lines at once, from what a module embeds. No file is opened.

use super::directives::{Candidates, LineFile, NumberedLine, numbered_lines};
use shaderdump_spirv::lines::{LineInfo, Sources};

struct File<'a> {
    name: &'a str,
    lines: Vec<NumberedLine<'a>>,
    /// A mark's line is the number that `#line` gave, and not a place in the text.
    is_renumbered: bool,
}

pub struct EmbeddedLines<'a>(Vec<File<'a>>);

impl<'a> EmbeddedLines<'a> {
    pub fn of(sources: &'a Sources) -> Self {
        let files = sources.embedded.iter().map(|source| {
            let lines = Vec::from_iter(numbered_lines(source.text.trim_start_matches('\u{feff}')));
            let is_renumbered =
                sources.obeys_directives && lines.iter().any(NumberedLine::may_be_renumbered);
            File { name: &source.file, lines, is_renumbered }
        });
        Self(files.collect())
    }

    /// `None` if the text is not embedded, or if several lines could be meant.
    pub fn line(&self, mark: &LineInfo) -> Option<&'a str> {
        let own = self.0.iter().find(|file| file.name == mark.file);
        let is_of_file = |origin: &LineFile| match origin {
            LineFile::Named(name) => **name == mark.file,
            LineFile::This | LineFile::Numbered(_) => own.is_some(),
        };
        let claimed_in = |file: &File<'a>| {
            let candidates = Candidates::of(&file.lines, mark.line, mark.is_in_block, is_of_file);
            candidates
                .only()
                .filter(|_| candidates.source_strings().is_none())
                .map(|claim| claim.text)
        };
        match own {
            Some(file) if file.is_renumbered => claimed_in(file),
            Some(file) => Some(file.lines.get(mark.line.checked_sub(1)? as usize)?.text),
            // A file that only a `#line` names has its lines in the file with that directive.
            None => self.0.iter().filter(|file| file.is_renumbered).find_map(claimed_in),
        }
    }
}
