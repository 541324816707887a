//! Finds the errors in what a stock compiler or a checker prints.
//!
//! Most of that output changes as the input shrinks: warnings, quoted source lines, and counts. So an error is
//! only its own line, with the labels and the causes below it:
//!
//! ```text
//! error[E30015]: undefined identifier        error[E30015]: undefined identifier: undefined identifier 'x'.
//!  --> m.slang:2:21
//! 2 | void f() { x = 1; }
//!   |            ^ undefined identifier 'x'.
//! ```

use crate::expression::expression;
use regex::Regex;
use shaderdump_store::analysis::crash_message::crash_messages;
use std::sync::LazyLock;

/// The first of these words says what a line is. The last four are a shell's for a child that died.
static SEVERITY: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"(?i-u)(?:^|[\s:\[(])(?:(?<harmless>warning|note|help|info)|error|fatal|exception|assertion|segmentation fault|aborted|bus error|illegal instruction)(?:$|[\s:\[\]!])",
    )
});
/// These count only if no line has a `SEVERITY` of an error.
static TROUBLE: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"(?i-u)\b(?:failed|invalid|cannot|unsupported|unimplemented|not implemented|missing|no such file|not found)\b",
    )
});
/// A quoted line of source, or a position or a file's name by itself.
static NOISE: LazyLock<Regex> =
    LazyLock::new(|| expression(r"^\s*(?:[0-9]*\s*[|│]|-->|┌─|\S+\s*$)"));
/// A line that follows any error.
static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"(?i)[0-9] (?:compilation )?errors?\b|aborting due to|(?:compilation|compile|build) (?:terminated|failed)\W*$",
    )
});
/// A label under a quoted line, or a cause.
static DETAIL: LazyLock<Regex> =
    LazyLock::new(|| expression(r"^\s*(?:[|│][\s|│]*\^+|=|Caused by:|[0-9]+:)\s+(\S.*)"));
/// The line under a quoted line of source that has no line number.
static CARET: LazyLock<Regex> = LazyLock::new(|| expression(r"^[\s~]*\^[\s~^]*$"));
static MISSING_FILE: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"(?i)no such file|(?:file|include|module).* not found|(?:cannot|can't|could not|unable to|failed to) (?:open|find|load|process) .*(?:file|include|module|\.h\b)",
    )
});

/// The errors in `output`, in order, each as one line. The message of a crash comes first.
pub fn errors_in(output: &str) -> Vec<String> {
    let plain = anstream::adapter::strip_str(output).to_string();
    let lines = Vec::from_iter(plain.lines());
    let (mut errors, mut troubles, mut is_in_error) = (Vec::<String>::new(), Vec::new(), false);
    for (at, line) in lines.iter().enumerate() {
        if let Some(detail) = DETAIL.captures(line).filter(|_| is_in_error)
            && let Some(error) = errors.last_mut()
        {
            *error += &format!(": {}", detail[1].trim_end());
            continue;
        }
        if NOISE.is_match(line)
            || SUMMARY.is_match(line)
            || lines.get(at + 1).is_some_and(|next| CARET.is_match(next))
        {
            continue;
        }
        match SEVERITY.captures(line).map(|found| found.name("harmless").is_none()) {
            Some(is_error) => {
                errors.extend(is_error.then(|| line.trim().to_owned()));
                is_in_error = is_error;
            }
            None if TROUBLE.is_match(line) => troubles.push(line.trim().to_owned()),
            None => {}
        }
    }
    [crash_messages(&plain), if errors.is_empty() { troubles } else { errors }].concat()
}

/// The last line of `output` that says anything. It stands in for an error that has none of the usual words.
pub fn last_line(output: &str) -> Option<String> {
    let plain = anstream::adapter::strip_str(output).to_string();
    let is_harmless =
        |line: &str| SEVERITY.captures(line).is_some_and(|it| it.name("harmless").is_some());
    let mut lines = plain.lines().map(str::trim);
    lines
        .rfind(|line| {
            !line.is_empty()
                && !CARET.is_match(line)
                && !SUMMARY.is_match(line)
                && !is_harmless(line)
        })
        .map(str::to_owned)
}

pub fn is_about_a_missing_file(error: &str) -> bool {
    MISSING_FILE.is_match(error)
}

#[cfg(test)]
mod tests {
    use super::errors_in;

    #[test]
    fn an_error_is_its_own_words_and_nothing_that_is_quoted() {
        for (output, errors) in [
            (
                "error.comp\nWARNING: a:1: cannot be an error\nERROR: a:2: 'x' : undeclared\nERROR: a:2: '' : compilation terminated\nERROR: 2 compilation errors.",
                "ERROR: a:2: 'x' : undeclared",
            ),
            (
                "warning[W1]: lossy\n  | ^^^ from float\n\x1b[31merror[E2]\x1b[0m: unknown\n --> a:2:1\n2 | float error = x;\n  |   ^ no 'x'\n",
                "error[E2]: unknown: no 'x'",
            ),
            (
                "a(4): note 9: an internal error here\nfloat error = 1;\n      ^~~~\nerror 7: aborted\nerror 8: more",
                "error 7: aborted|error 8: more",
            ),
            (
                "error: main is invalid\n  ┌─ a.wgsl:1:1\n  = Expression [2] is bad\n",
                "error: main is invalid: Expression [2] is bad",
            ),
            ("Tool threw an exception: Too wide.\r\n", "Tool threw an exception: Too wide."),
            ("reading a\nlowering failed for f16\ndone in 3 ms", "lowering failed for f16"),
            (
                "Assertion x failed in lower()\nerror: compilation failed",
                "Assertion x failed in lower()",
            ),
            (
                "4 != 0\nsh: 1: Segmentation fault  run a.spv",
                "sh: 1: Segmentation fault  run a.spv",
            ),
            ("shaders/error/a.comp\ncompiled 1 file", ""),
        ] {
            assert_eq!(errors_in(output).join("|"), errors);
        }
    }
}
