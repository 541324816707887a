//! `#line` in GLSL, HLSL and other text that follows the C preprocessor.

use regex::Regex;
use shaderdump::internal::text;
use std::rc::Rc;
use std::sync::LazyLock;

/// The file that a line claims to come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// No directive has named another.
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
    /// Whether any directive came before.
    pub is_directed: bool,
}

/// `#line 3`, `#line 3 1`, `#line 3 "a"`, and a preprocessor's own `# 3 "a" 2`.
static LINE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^#\s*(?:line\s+)?([0-9]+)(?:\s+([0-9]+)|\s*"((?:[^"\\]|\\.)*)"|\s*$)"#)
        .expect("the pattern is valid")
});

/// The claim of each line, in order. Conditionals and macros are not evaluated.
pub fn claims(whole: &str) -> impl Iterator<Item = Claim<'_>> {
    let mut next = Claim { text: "", origin: Origin::This, line: 1, is_directed: false };
    let (mut in_comment, mut numbers_itself) = (false, false);
    text::lines(whole).map(move |text| {
        let claim = Claim { text, ..next.clone() };
        next.line = next.line.saturating_add(1);
        let code = without_comments(text, &mut in_comment);
        let code = code.trim();
        if let Some(version) = code.strip_prefix("#version") {
            // Before desktop GLSL 3.30, the number is that of the directive's own line.
            let number = version.split_whitespace().next().and_then(|word| word.parse().ok());
            numbers_itself = matches!(number, Some(110..=150_u32));
        } else if let Some(found) = LINE.captures(code)
            && let Ok(line) = found[1].parse::<u32>()
        {
            next.line = line.saturating_add(numbers_itself.into());
            next.is_directed = true;
            if let Some(number) = found.get(2).and_then(|number| number.as_str().parse().ok()) {
                next.origin = Origin::Numbered(number);
            } else if let Some(name) = found.get(3) {
                // Other backslashes stay: some tools write Windows paths unescaped.
                let name = name.as_str().replace(r#"\""#, "\"").replace(r"\\", r"\");
                next.origin = Origin::Named(name.into());
            }
        }
        claim
    })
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
