//! `#line` in GLSL, HLSL and other text that follows the C preprocessor.

use regex::Regex;
use shaderdump::internal::text;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::LazyLock;

/// The file that a line claims to come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// No directive has named another, or one has led back to this text.
    This,
    Named(Rc<str>),
    /// GLSL's source string number.
    Numbered(u32),
}

/// One line of a text, and where it claims to come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim<'a> {
    pub text: &'a str,
    pub origin: Origin,
    pub line: u32,
    /// Whether a directive is in force.
    pub is_directed: bool,
    /// Its place in the text, from 1, whatever the directives say.
    pub actual_line: u32,
    /// Whether any of it lies between the braces of a function.
    pub is_in_function: bool,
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

/// The claim of each line, in order. Conditionals and macros are not evaluated.
pub fn claims(whole: &str) -> impl Iterator<Item = Claim<'_>> {
    let mut next = Claim {
        text: "",
        origin: Origin::This,
        line: 1,
        is_directed: false,
        actual_line: 1,
        is_in_function: false,
    };
    let (mut in_comment, mut numbers_itself, mut braces) = (false, false, Braces::default());
    // In GLSL, source string 0 is the text itself. Slang numbers its own files from 0 instead.
    let own_number = (!SLANG_PRELUDE.is_match(whole)).then_some(0);
    text::lines(whole).map(move |text| {
        let code = without_comments(text, &mut in_comment);
        let code = code.trim();
        let is_in_function = !code.starts_with('#') && braces.take(code);
        let claim = Claim { text, is_in_function, ..next.clone() };
        next.line = next.line.saturating_add(1);
        next.actual_line = next.actual_line.saturating_add(1);
        if let Some(version) = code.strip_prefix("#version") {
            // Before desktop GLSL 3.30, the number is that of the directive's own line.
            let number = version.split_whitespace().next().and_then(|word| word.parse().ok());
            numbers_itself = matches!(number, Some(110..=150_u32));
        } else if RESET.is_match(code) {
            (next.origin, next.line, next.is_directed) = (Origin::This, next.actual_line, false);
        } else if let Some(found) = LINE.captures(code)
            && let Ok(line) = found[1].parse::<u32>()
        {
            next.line = line.saturating_add(numbers_itself.into());
            next.is_directed = true;
            if let Some(number) = found.get(2).and_then(|number| number.as_str().parse().ok()) {
                next.origin = if Some(number) == own_number {
                    Origin::This
                } else {
                    Origin::Numbered(number)
                };
            } else if let Some(name) = found.get(3) {
                // Other backslashes stay: some tools write Windows paths unescaped.
                let name = name.as_str().replace(r#"\""#, "\"").replace(r"\\", r"\");
                next.origin = Origin::Named(name.into());
            }
        }
        claim
    })
}

/// The lines of a text that claim one number. Directives can give it to any number of them.
pub struct Rivals<'a> {
    all: Vec<Claim<'a>>,
    /// Those that can be the source of the instruction in question.
    likely: Vec<Claim<'a>>,
}

impl<'a> Rivals<'a> {
    /// `is_in_block` says that the instruction is a function's code, and no declaration.
    pub fn of(
        whole: &'a str,
        line: u32,
        is_in_block: bool,
        is_of_file: impl Fn(&Origin) -> bool,
    ) -> Self {
        let is_rival = |claim: &Claim<'_>| {
            let text = claim.text.trim();
            let is_code = !text.is_empty() && !text.starts_with('#') && !text.starts_with("//");
            claim.line == line && is_code && is_of_file(&claim.origin)
        };
        let all: Vec<_> = claims(whole).filter(is_rival).collect();
        let mut likely = all.clone();
        let mut prefer = |test: &dyn Fn(&Claim<'_>) -> bool| {
            if likely.iter().any(test) {
                likely.retain(test);
            }
        };
        prefer(&|claim| claim.text.trim() != "{");
        prefer(&|claim| claim.is_in_function || !is_in_block);
        Self { all, likely }
    }

    /// The line that is meant, unless several texts could be.
    pub fn only(&self) -> Option<Claim<'a>> {
        let first = self.likely.first()?;
        self.likely.iter().all(|claim| claim.text == first.text).then(|| first.clone())
    }

    pub fn actual_lines(&self) -> impl Iterator<Item = u32> {
        self.all.iter().map(|claim| claim.actual_line)
    }

    /// The source strings that could be meant, if one of them is not this text.
    pub fn source_strings(&self) -> Option<BTreeSet<u32>> {
        let number = |claim: &Claim<'_>| match claim.origin {
            Origin::Numbered(number) => Some(number),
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
