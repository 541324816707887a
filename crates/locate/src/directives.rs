//! Reads `#line` directives in GLSL, HLSL and other text that follows the C preprocessor.
//!
//! A line has a *physical* number, which is its place in the text, and the number that `#line`
//! gives it. [`numbered_lines`] goes from the first to the second. [`LineCandidates`] goes the
//! other way, for a compiler that obeyed the directives and recorded only the second. That way is
//! ambiguous, since directives can give one number to many lines.

use super::numbering::{Conditionals, LineFile, Numberings};
use regex::Regex;
use shaderdump_format::text;
use shaderdump_spirv::lines::{LineInfo, Sources};
use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// One line of a text, with the file and the number that `#line` gives it.
///
/// `file` and `line` assume that the latest directive was obeyed, even if it is conditional.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NumberedLine<'a> {
    pub text: &'a str,
    pub file: LineFile,
    pub line: u32,
    /// Whether a `#line` is in force.
    pub has_directive: bool,
    /// The line's place in the text, counted from 1, whatever the directives say.
    pub physical_line: u32,
    /// Whether any part of the line lies between the braces of a function.
    pub is_in_function: bool,
    /// Whether a literal condition, such as `#if 0`, leaves the line out.
    is_excluded: bool,
    numberings: Numberings,
}

impl NumberedLine<'_> {
    /// If the line's number depends on a conditional `#line`, returns the physical line of the
    /// latest directive.
    pub fn uncertain_directive(&self) -> Option<u32> {
        (!self.numberings.is_certain()).then_some(self.numberings.set_at)
    }

    pub fn may_be_renumbered(&self) -> bool {
        self.has_directive || self.uncertain_directive().is_some()
    }

    /// Returns a copy of this line for each numbering that gives it the number `line`.
    fn variants_numbered(&self, line: u32) -> impl Iterator<Item = Self> {
        let Numberings { all, is_truncated, .. } = &self.numberings;
        let possible = if self.is_excluded { &[] } else { &all[..] };
        possible
            .iter()
            .filter(move |numbering| *is_truncated || numbering.line(self.physical_line) == line)
            .map(move |numbering| Self { file: numbering.file.clone(), line, ..self.clone() })
    }
}

/// Matches `#line 3`, `#line 3 1`, `#line 3 "a"`, and a preprocessor's own `# 3 "a" 2`.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^#\s*(?:line\s+)?([0-9]+)(?:\s+([0-9]+)|\s*"((?:[^"\\]|\\.)*)"|\s*$)"#)
        .expect("the pattern is valid")
});

/// Matches `#line default` and a bare `#line`, with which Slang returns to the text's own name and
/// numbers.
static RESET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^#\s*line(?:\s+default)?$").expect("the pattern is valid"));

/// Matches the start of the GLSL that Slang writes.
static SLANG_PRELUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^layout\((?:row|column)_major\) uniform;\s+layout\((?:row|column)_major\) buffer;",
    )
    .expect("the pattern is valid")
});

/// Follows braces, to tell the body of a function from that of a type or a buffer.
#[derive(Default)]
struct BraceTracker {
    depth: usize,
    /// The `depth` just outside the function that is open.
    function: Option<usize>,
    /// Whether the code so far ends in a list of parameters, perhaps followed by an HLSL semantic.
    follows_parameters: bool,
    in_semantic: bool,
}

impl BraceTracker {
    /// Follows the braces in the line `code`, and returns whether any part of it is in a function.
    fn read_line(&mut self, code: &str) -> bool {
        let mut was_inside = self.function.is_some();
        for c in code.chars().filter(|c| !c.is_whitespace()) {
            match c {
                '{' => {
                    self.function = self.function.or(self.follows_parameters.then_some(self.depth));
                    was_inside |= self.function.is_some();
                    self.depth += 1;
                }
                '}' => {
                    self.depth = self.depth.saturating_sub(1);
                    self.function = self.function.filter(|outside| *outside < self.depth);
                }
                _ => {}
            }
            let is_word = c.is_alphanumeric() || c == '_';
            self.in_semantic =
                self.follows_parameters && (c == ':' || (self.in_semantic && is_word));
            self.follows_parameters = c == ')' || self.in_semantic;
        }
        was_inside
    }
}

/// Returns each line of `full_text` with its number. Macros are not evaluated, and the only
/// conditions that are evaluated are a literal `0` and `1`.
pub fn numbered_lines(full_text: &str) -> impl Iterator<Item = NumberedLine<'_>> {
    let mut scanner = LineScanner {
        own_source_string: if SLANG_PRELUDE.is_match(full_text) { None } else { Some(0) },
        ..LineScanner::default()
    };
    text::lines(full_text).map(move |text| scanner.read_line(text))
}

/// The preprocessor's state between two lines.
#[derive(Default)]
struct LineScanner {
    physical_line: u32,
    conditionals: Conditionals,
    braces: BraceTracker,
    in_comment: bool,
    /// Whether `#line N` gives the number N to its own line rather than to the next, as it does
    /// in desktop GLSL before 3.30.
    directive_numbers_itself: bool,
    /// The source string that means this text. In GLSL that is 0. In the GLSL that Slang writes
    /// there is none, because Slang numbers its own source files from 0.
    own_source_string: Option<u32>,
}

impl LineScanner {
    fn read_line<'a>(&mut self, text: &'a str) -> NumberedLine<'a> {
        let code = without_comments(text, &mut self.in_comment);
        let code = code.trim();
        self.physical_line = self.physical_line.saturating_add(1);

        // A directive takes effect only after its own line.
        let is_excluded = self.conditionals.is_excluded;
        let numberings = self.conditionals.current.clone();
        self.conditionals.read_line(code);
        if !is_excluded {
            self.read_directive(code);
        }
        let numbering = &numberings.all[0];
        NumberedLine {
            text,
            file: numbering.file.clone(),
            line: numbering.line(self.physical_line),
            has_directive: numbering.has_directive,
            physical_line: self.physical_line,
            is_in_function: !is_excluded && !code.starts_with('#') && self.braces.read_line(code),
            is_excluded,
            numberings,
        }
    }

    /// Acts on `code` if it is `#version` or `#line`.
    fn read_directive(&mut self, code: &str) {
        if let Some(version) = code.strip_prefix("#version") {
            let number = version.split_whitespace().next().and_then(|word| word.parse().ok());
            self.directive_numbers_itself = matches!(number, Some(110..=150_u32));
        } else if RESET.is_match(code) {
            self.conditionals.renumber(self.physical_line, 0, Some(LineFile::This), false);
        } else if let Some(found) = LINE.captures(code)
            && let Ok(line) = found[1].parse::<u32>()
        {
            let source_string = found.get(2).and_then(|number| number.as_str().parse().ok());
            let file = match source_string {
                Some(_) if source_string == self.own_source_string => Some(LineFile::This),
                Some(number) => Some(LineFile::Numbered(number)),
                None => found.get(3).map(|name| LineFile::Named(unescape(name.as_str()).into())),
            };
            let next_number = i64::from(line) + i64::from(self.directive_numbers_itself);
            let shift = next_number - (i64::from(self.physical_line) + 1);
            self.conditionals.renumber(self.physical_line, shift, file, true);
        }
    }
}

/// Undoes the escapes of quotes and backslashes in a file name. Other backslashes stay, because
/// some tools write Windows paths unescaped.
fn unescape(name: &str) -> String {
    name.replace(r#"\""#, "\"").replace(r"\\", r"\")
}

/// The lines of code in a text to which `#line` may have given one number.
pub struct LineCandidates<'a> {
    all: Vec<NumberedLine<'a>>,
    /// The part of `all` that best fits the instruction. A lone `{` is the last choice, and so is a
    /// line outside any function for an instruction inside one.
    likely: Vec<NumberedLine<'a>>,
}

impl<'a> LineCandidates<'a> {
    /// Collects the `lines` that have the number `line` in a file that `is_of_file` accepts.
    ///
    /// `is_in_block` says that the instruction is part of a function's code, rather than a
    /// declaration.
    pub fn of(
        lines: impl IntoIterator<Item = impl Borrow<NumberedLine<'a>>>,
        line: u32,
        is_in_block: bool,
        is_of_file: impl Fn(&LineFile) -> bool,
    ) -> Self {
        let is_code = |numbered: &NumberedLine<'_>| {
            let text = numbered.text.trim();
            !text.is_empty() && !text.starts_with('#') && !text.starts_with("//")
        };
        let mut all: Vec<NumberedLine<'a>> = Vec::new();
        for numbered in lines {
            let numbered = numbered.borrow();
            let variants = numbered
                .variants_numbered(line)
                .filter(|variant| is_code(variant) && is_of_file(&variant.file));
            // With truncated numberings every variant fits, and one is enough to list the line.
            all.extend(variants.take(if numbered.numberings.is_truncated {
                1
            } else {
                usize::MAX
            }));
        }
        let mut likely = all.clone();
        let mut prefer = |test: &dyn Fn(&NumberedLine<'_>) -> bool| {
            if likely.iter().any(test) {
                likely.retain(test);
            }
        };
        prefer(&|numbered| numbered.text.trim() != "{");
        prefer(&|numbered| numbered.is_in_function || !is_in_block);
        Self { all, likely }
    }

    /// Returns the likely line, unless there are several with different texts.
    pub fn only(&self) -> Option<NumberedLine<'a>> {
        let first = self.likely.first()?;
        self.likely.iter().all(|numbered| numbered.text == first.text).then(|| first.clone())
    }

    /// Returns the physical line of each candidate, likely or not.
    pub fn physical_lines(&self) -> impl Iterator<Item = u32> {
        self.all
            .chunk_by(|a, b| a.physical_line == b.physical_line)
            .map(|same| same[0].physical_line)
    }

    /// Returns the physical line of a conditional `#line` on which the choice depends.
    pub fn uncertain_directive(&self) -> Option<u32> {
        self.likely.iter().find_map(NumberedLine::uncertain_directive)
    }

    /// If a likely line belongs to another GLSL source string, returns the source strings of all
    /// likely lines. This text counts as 0.
    pub fn source_strings(&self) -> Option<BTreeSet<u32>> {
        let number = |numbered: &NumberedLine<'_>| match numbered.file {
            LineFile::Numbered(number) => Some(number),
            _ => None,
        };
        let is_numbered = self.likely.iter().any(|numbered| number(numbered).is_some());
        is_numbered
            .then(|| self.likely.iter().map(|numbered| number(numbered).unwrap_or(0)).collect())
    }
}

/// Removes the comments from `line`. `in_comment` carries a block comment over to the next line.
fn without_comments(line: &str, in_comment: &mut bool) -> String {
    let (mut code, mut in_string) = (String::new(), false);
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        if *in_comment {
            *in_comment = !(c == '*' && chars.next_if_eq(&'/').is_some());
        } else if in_string {
            code.push(c);
            if c == '\\' {
                code.extend(chars.next());
            }
            in_string = c != '"';
        } else if c == '/' && chars.peek() == Some(&'/') {
            break;
        } else if c == '/' && chars.next_if_eq(&'*').is_some() {
            *in_comment = true;
            code.push(' ');
        } else {
            in_string = c == '"';
            code.push(c);
        }
    }
    code
}

struct EmbeddedFile<'a> {
    name: &'a str,
    lines: Vec<NumberedLine<'a>>,
    /// Whether the module's line numbers for this file come from `#line`, and so are no indices
    /// into `lines`.
    is_renumbered: bool,
}

/// Looks up the text of many source lines, in the sources that a module embeds. It opens no file.
pub struct EmbeddedLines<'a>(Vec<EmbeddedFile<'a>>);

impl<'a> EmbeddedLines<'a> {
    pub fn of(sources: &'a Sources) -> Self {
        let files = sources.embedded.iter().map(|source| {
            let lines = Vec::from_iter(numbered_lines(source.text.trim_start_matches('\u{feff}')));
            let is_renumbered =
                sources.obeys_directives && lines.iter().any(NumberedLine::may_be_renumbered);
            EmbeddedFile { name: &source.file, lines, is_renumbered }
        });
        Self(files.collect())
    }

    /// Returns the line that `info` refers to, or `None` if its text is not embedded or several
    /// lines could be meant.
    pub fn line(&self, info: &LineInfo) -> Option<&'a str> {
        let own = self.0.iter().find(|file| file.name == info.file);
        let is_of_file = |file: &LineFile| match file {
            LineFile::Named(name) => **name == info.file,
            LineFile::This | LineFile::Numbered(_) => own.is_some(),
        };
        let find_in = |file: &EmbeddedFile<'a>| {
            let candidates =
                LineCandidates::of(&file.lines, info.line, info.is_in_block, is_of_file);
            if candidates.source_strings().is_some() {
                return None;
            }
            Some(candidates.only()?.text)
        };
        match own {
            Some(file) if file.is_renumbered => find_in(file),
            Some(file) => Some(file.lines.get(info.line.checked_sub(1)? as usize)?.text),
            // If only a `#line` names the file, its lines are in the file that has that directive.
            None => self.0.iter().filter(|file| file.is_renumbered).find_map(find_in),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::LineFile::{Named, Numbered, This};
    use super::numbered_lines;

    #[test]
    fn directives_are_read_as_a_preprocessor_reads_them() {
        for (text, file, line) in [
            ("a\nb", This, 2),
            ("  #  line 7 // why\na\nb", This, 8),
            ("#line 7 \"C:\\\\a//b.h\"\r\n#line 3\r\na", Named("C:\\a//b.h".into()), 3),
            ("# 5 \"a.h\" 1 3\na", Named("a.h".into()), 5),
            ("#version 450\n#line 5 2\na", Numbered(2), 5),
            ("#version 150\n#line 5\na", This, 6),
            ("/*\n#line 50\n*/\n// #line 60\na", This, 5),
            ("#line default\n#line 99999999999\n#line 4x\na", This, 4),
        ] {
            let numbered = numbered_lines(text).last().unwrap();
            assert_eq!((numbered.file, numbered.line), (file, line), "{text}");
        }
    }
}
