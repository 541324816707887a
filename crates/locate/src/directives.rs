//! `#line` in GLSL, HLSL and other text that follows the C preprocessor.

use super::numbering::{Branches, LineFile, Numbering, Numberings};
use regex::Regex;
use shaderdump_format::text;
use shaderdump_spirv::lines::{LineInfo, Sources};
use std::borrow::Borrow;
use std::collections::BTreeSet;
use std::sync::LazyLock;

/// One line of a text, and where it claims to come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NumberedLine<'a> {
    pub text: &'a str,
    pub origin: LineFile,
    pub line: u32,
    /// Whether a directive is in force.
    pub is_directed: bool,
    /// Its place in the text, from 1, whatever the directives say.
    pub actual_line: u32,
    /// Whether any of it lies between the braces of a function.
    pub is_in_function: bool,
    /// Whether a literal condition, such as `#if 0`, leaves it out.
    is_dead: bool,
    numberings: Numberings,
}

impl NumberedLine<'_> {
    /// The place of a conditional directive on which the claim depends.
    pub fn doubt(&self) -> Option<u32> {
        (!self.numberings.is_certain()).then_some(self.numberings.set_at)
    }

    pub fn may_be_renumbered(&self) -> bool {
        self.is_directed || self.doubt().is_some()
    }

    /// What the line may claim, if it is compiled and has the number `line`.
    fn readings(&self, line: u32) -> impl Iterator<Item = Self> {
        let Numberings { all, is_cut, .. } = &self.numberings;
        let fits = move |it: &&Numbering| *is_cut || it.line(self.actual_line) == line;
        let fitting = all.iter().filter(|_| !self.is_dead).filter(fits);
        fitting.map(move |it| Self { origin: it.origin.clone(), line, ..self.clone() })
    }
}

/// `#line 3`, `#line 3 1`, `#line 3 "a"`, and a preprocessor's own `# 3 "a" 2`.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^#\s*(?:line\s+)?([0-9]+)(?:\s+([0-9]+)|\s*"((?:[^"\\]|\\.)*)"|\s*$)"#)
        .expect("the pattern is valid")
});

/// Slang's way back to the text's own name and numbers.
static RESET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^#\s*line(?:\s+default)?$").expect("the pattern is valid"));

/// How the GLSL that Slang writes begins.
static SLANG_PRELUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^layout\((?:row|column)_major\) uniform;\s+layout\((?:row|column)_major\) buffer;",
    )
    .expect("the pattern is valid")
});

/// Follows braces, to tell the body of a function from that of a type or a buffer.
#[derive(Default)]
struct Braces {
    depth: usize,
    /// The depth outside the function that is open.
    function: Option<usize>,
    /// The declaration so far ends in a list of parameters, perhaps with an HLSL semantic after it.
    follows_parameters: bool,
    in_semantic: bool,
}

impl Braces {
    /// Whether any of this line is in a function.
    fn take(&mut self, code: &str) -> bool {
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

/// The claim of each line, in order. Macros are not evaluated, and only literal conditions are.
pub fn numbered_lines(whole: &str) -> impl Iterator<Item = NumberedLine<'_>> {
    let (mut actual_line, mut branches) = (0_u32, Branches::default());
    let (mut in_comment, mut numbers_itself, mut braces) = (false, false, Braces::default());
    // In GLSL, source string 0 is the text itself. Slang numbers its own files from 0 instead.
    let own_number = (!SLANG_PRELUDE.is_match(whole)).then_some(0);
    text::lines(whole).map(move |text| {
        let code = without_comments(text, &mut in_comment);
        let code = code.trim();
        actual_line = actual_line.saturating_add(1);
        let (is_dead, numberings) = (branches.is_dead, branches.now.clone());
        let is_in_function = !is_dead && !code.starts_with('#') && braces.take(code);
        let line = numberings.all[0].line(actual_line);
        let Numbering { origin, is_directed, .. } = numberings.all[0].clone();
        let claim = NumberedLine {
            text,
            origin,
            line,
            is_directed,
            actual_line,
            is_in_function,
            is_dead,
            numberings,
        };
        branches.take(code);
        if is_dead {
            return claim;
        }
        if let Some(version) = code.strip_prefix("#version") {
            // Before desktop GLSL 3.30, the number is that of the directive's own line.
            let number = version.split_whitespace().next().and_then(|word| word.parse().ok());
            numbers_itself = matches!(number, Some(110..=150_u32));
        } else if RESET.is_match(code) {
            branches.renumber(actual_line, 0, Some(LineFile::This), false);
        } else if let Some(found) = LINE.captures(code)
            && let Ok(line) = found[1].parse::<u32>()
        {
            let number = found.get(2).and_then(|number| number.as_str().parse().ok());
            let numbered = number.map(|number| match Some(number) == own_number {
                true => LineFile::This,
                false => LineFile::Numbered(number),
            });
            // Other backslashes stay: some tools write Windows paths unescaped.
            let name =
                found.get(3).map(|it| it.as_str().replace(r#"\""#, "\"").replace(r"\\", r"\"));
            let origin = numbered.or(name.map(|name| LineFile::Named(name.into())));
            let shift = i64::from(line) + i64::from(numbers_itself) - i64::from(actual_line) - 1;
            branches.renumber(actual_line, shift, origin, true);
        }
        claim
    })
}

/// The lines of a text that claim one number. Directives can give it to any number of them.
pub struct Candidates<'a> {
    all: Vec<NumberedLine<'a>>,
    /// Those that can be the source of the instruction in question.
    likely: Vec<NumberedLine<'a>>,
}

impl<'a> Candidates<'a> {
    /// `is_in_block` says that the instruction is a function's code, and no declaration.
    pub fn of(
        numbered_lines: impl IntoIterator<Item = impl Borrow<NumberedLine<'a>>>,
        line: u32,
        is_in_block: bool,
        is_of_file: impl Fn(&LineFile) -> bool,
    ) -> Self {
        let is_code = |claim: &NumberedLine<'_>| {
            let text = claim.text.trim();
            !text.is_empty() && !text.starts_with('#') && !text.starts_with("//")
        };
        let mut all: Vec<NumberedLine<'a>> = Vec::new();
        for claim in numbered_lines {
            let claim = claim.borrow();
            let readings = claim.readings(line).filter(|it| is_code(it) && is_of_file(&it.origin));
            // Where any number fits, one reading is enough to make the line a rival.
            all.extend(readings.take(if claim.numberings.is_cut { 1 } else { usize::MAX }));
        }
        let mut likely = all.clone();
        let mut prefer = |test: &dyn Fn(&NumberedLine<'_>) -> bool| {
            if likely.iter().any(test) {
                likely.retain(test);
            }
        };
        prefer(&|claim| claim.text.trim() != "{");
        prefer(&|claim| claim.is_in_function || !is_in_block);
        Self { all, likely }
    }

    /// The line that is meant, unless several texts could be.
    pub fn only(&self) -> Option<NumberedLine<'a>> {
        let first = self.likely.first()?;
        self.likely.iter().all(|claim| claim.text == first.text).then(|| first.clone())
    }

    pub fn actual_lines(&self) -> impl Iterator<Item = u32> {
        self.all.chunk_by(|a, b| a.actual_line == b.actual_line).map(|same| same[0].actual_line)
    }

    /// The place of a conditional directive on which the choice depends.
    pub fn doubt(&self) -> Option<u32> {
        self.likely.iter().find_map(NumberedLine::doubt)
    }

    /// The source strings that could be meant, if one of them is not this text.
    pub fn source_strings(&self) -> Option<BTreeSet<u32>> {
        let number = |claim: &NumberedLine<'_>| match claim.origin {
            LineFile::Numbered(number) => Some(number),
            _ => None,
        };
        let is_numbered = self.likely.iter().any(|claim| number(claim).is_some());
        is_numbered.then(|| self.likely.iter().map(|claim| number(claim).unwrap_or(0)).collect())
    }
}

fn without_comments(line: &str, in_comment: &mut bool) -> String {
    let (mut code, mut in_string) = (String::new(), false);
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        if *in_comment {
            *in_comment = !(c == '*' && chars.next_if_eq(&'/').is_some());
        } else if in_string {
            code.push(c);
            code.extend(chars.next_if(|_| c == '\\'));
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

#[cfg(test)]
mod tests {
    use super::LineFile::{Named, Numbered, This};
    use super::numbered_lines;

    #[test]
    fn directives_are_read_as_a_preprocessor_reads_them() {
        for (text, origin, line) in [
            ("a\nb", This, 2),
            ("  #  line 7 // why\na\nb", This, 8),
            ("#line 7 \"C:\\\\a//b.h\"\r\n#line 3\r\na", Named("C:\\a//b.h".into()), 3),
            ("# 5 \"a.h\" 1 3\na", Named("a.h".into()), 5),
            ("#version 450\n#line 5 2\na", Numbered(2), 5),
            ("#version 150\n#line 5\na", This, 6),
            ("/*\n#line 50\n*/\n// #line 60\na", This, 5),
            ("#line default\n#line 99999999999\n#line 4x\na", This, 4),
        ] {
            let claim = numbered_lines(text).last().unwrap();
            assert_eq!((claim.origin, claim.line), (origin, line), "{text}");
        }
    }
}
