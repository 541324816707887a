//! Masks what differs between two messages of one bug.
//!
//! Ids and positions change as an input shrinks. If they counted, `Global variable [8]` would keep
//! eight globals alive. If no number counted, `error code -13` could turn into `error code -2`, which is
//! another bug. So a number counts unless the text around it shows it to be an id or a position:
//!
//! ```text
//! shaders/blur.sl:57: value %112 at line 9: error code -13
//! 0:0: value %0 at line 0: error code -13
//! ```
//!
//! A number in doubt counts. That can only leave a result larger, and never makes it another bug.

use crate::expression::expression;
use anyhow::Result;
use regex::{Captures, Regex};
use shaderdump_store::analysis::groups::NUMBER;
use std::cmp::Reverse;
use std::sync::LazyLock;

/// A shader's name may be a number, so names and numbers get the same mask.
const MASK: &str = "0";
/// A longer name is in no error message, and would only bloat the expression that masks names.
const MAX_MASKED_NAME_BYTES: usize = 1024;
/// How far from a number the words that explain it may be.
const CONTEXT_CHARS: usize = 40;

/// What ends a path in a message.
const PATH_ENDS: &str = r#"\s'"`(\[<"#;

/// Ids that are written as one word, such as `ssa_12`. In `vec3` the number counts.
static WORD_ID: LazyLock<Regex> = LazyLock::new(|| {
    expression(r"(?-u)\b(?<kind>[bv]|bb|BB|block_?|inst|ssa_|tmp|temp|_e?)[0-9]+\b")
});

/// What follows a position: `5:3`, `5..9`, `5(3)`, `80 bytes into`, or the bar of a quoted line. A time
/// is no property of the bug either.
static AFTER_POSITION: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"^(?::[0-9]|\.\.|\([0-9]| bytes into| +[|│]|(?:\.[0-9]+)? ?(?:[nuµm]?s|seconds)(?-u:\b))",
    )
});

/// What comes before a code.
static BEFORE_CODE: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"(?xi-u) (?:
            code | errno | error | status | result | signal | class | model | capability | decoration | builtin
            | (?:unknown|unsupported|unhandled|unimplemented) \x20 (?:instruction|type|function)
        ) (?:\x20is)? [\x20:=(\[\#%-]* $",
    )
});

static BEFORE_ID_OR_POSITION: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r#"(?x-u) (?:
            [%\#$@:+] | \.\. | (?:^|[\x20(,]) \[                  # %5, a.sl:5, 3..5, Type [5]
            | (?:[0-9]|\.\w+) \( (?:[0-9]+,\x20?)?                # a.sl(5,3)
            | \.\w+:\x20[!-~]+:\x20                               # musl's (ra.c: spill: 9)
            | (?: [a-z]Id | (?i: (?:\b|_) (?:
                id | handle | node | instruction | inst | block | label | expression | variable | function
                | type | register | reg | ssa | pid | process | thread
                | line | column | col | offset | byte | word | position | pos | at | address | start | end
                | index | len | member | argument | parameter | operand
            ) s? ) ) (?:\x20is)? [\x20:=(>'"`]*
        ) $"#,
    )
});

/// A position in the compiler's own code, as an assert, a panic or a sanitizer gives it.
static COMPILER_POSITION: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"[\w-]+\.(?:c|cc|cpp|cxx|h|hpp|inc|m|mm|rs)(?::|, line |: \S+: )[0-9]+(?::[0-9]+)?|\+0x[0-9a-f]+",
    )
});

/// The first position in the compiler's own code that `message` names. Two asserts may differ in
/// nothing else.
pub(super) fn compiler_position(message: &str) -> Option<&str> {
    COMPILER_POSITION.find(message).map(|found| found.as_str())
}

pub fn mask_ids_and_positions(message: &str) -> String {
    let message = WORD_ID.replace_all(message, "${kind}0");
    let mask = |found: &Captures<'_>| {
        let number = found.get_match();
        let before = &message[..number.start()];
        let context = before.char_indices().nth_back(CONTEXT_CHARS).map_or(0, |(at, _)| at);
        let is_masked =
            is_id_or_position(&before[context..], number.as_str(), &message[number.end()..]);
        if is_masked { MASK } else { number.as_str() }.to_owned()
    };
    NUMBER.replace_all(&message, mask).into_owned()
}

fn is_id_or_position(before: &str, number: &str, after: &str) -> bool {
    if AFTER_POSITION.is_match(after) || (before.is_empty() && after.starts_with(':')) {
        return true;
    }
    if BEFORE_CODE.is_match(before) {
        return false;
    }
    let is_address_or_hash = match number.strip_prefix("0x") {
        // Eight digits are a code such as an `HRESULT`.
        Some(digits) => digits.len() > 8,
        None => number.len() > 10 || !number.bytes().all(|digit| digit.is_ascii_digit()),
    };
    is_address_or_hash || BEFORE_ID_OR_POSITION.is_match(before)
}

/// Masks folders, ids, positions and the names of one input.
pub(super) struct MessageMask {
    /// Matches any of the input's names, as a whole word.
    name: Regex,
    /// Matches a path to a file that has an extension. The group `file` is what follows the folders.
    path: Regex,
    /// The folder in the shader's name, which may have no extension.
    folder: String,
}

impl MessageMask {
    /// `names` are the names that the input may have in a message, without any folder.
    /// Any file with one of `extensions` counts as the input too. A path goes on past a space only within a name
    /// that is in `folder` or in `full_path`, which leads to the shader's file.
    pub(super) fn new(
        folder: &str,
        full_path: &str,
        names: &[&str],
        extensions: &[&str],
    ) -> Result<Self> {
        let mut names = names.to_vec();
        names.retain(|name| (1..=MAX_MASKED_NAME_BYTES).contains(&name.len()));
        // The first alternative that fits wins, so `a.sl` must come before `a`.
        names.sort_by_key(|name| Reverse(name.len()));
        let files = extensions.iter().map(|it| format!(r"[\w~+.-]+\.{}\b", regex::escape(it)));
        let name =
            Regex::new(&Vec::from_iter(files.chain(names.into_iter().map(whole_word))).join("|"))?;
        let end = expression(&format!("[{PATH_ENDS}]"));
        let folders = [folder, full_path].into_iter().flat_map(|path| path.split(['/', '\\']));
        let odd = folders.filter(|it| it.len() <= MAX_MASKED_NAME_BYTES && end.is_match(it));
        let odd = String::from_iter(odd.map(|it| regex::escape(it) + "|"));
        let path = format!(r"(?:{odd}[^{PATH_ENDS}])*[/\\](?<file>[\w~+.-]+\.[A-Za-z])");
        Ok(Self { name, path: Regex::new(&path)?, folder: folder.to_owned() })
    }

    pub(super) fn are_same(&self, a: &str, b: &str) -> bool {
        a == b || self.masked(a) == self.masked(b)
    }

    fn masked(&self, message: &str) -> String {
        let message = self.path.replace_all(message, "$file").replace(&self.folder, "");
        // A shader may be called `line` or `type`, so the numbers are judged before its name goes.
        self.name.replace_all(&mask_ids_and_positions(&message), MASK).into_owned()
    }
}

/// An expression that matches `name`, but not inside a longer word. The ids in a message are masked by
/// then, so those in `name` may be too.
fn whole_word(name: &str) -> String {
    let start = if name.starts_with(char::is_alphanumeric) { r"\b" } else { "" };
    let end = if name.ends_with(char::is_alphanumeric) { r"\b" } else { "" };
    let masked = mask_ids_and_positions(name);
    format!("{start}(?:{}|{}){end}", regex::escape(name), regex::escape(&masked))
}

#[cfg(test)]
mod tests {
    use super::{MessageMask, compiler_position};

    fn are_same(was: &str, now: &str) -> bool {
        let names = ["t.sl", "t", "77.sl", "77"];
        MessageMask::new("my src/", "/a job (2)/my src/", &names, &[]).unwrap().are_same(was, now)
    }

    #[test]
    fn ids_positions_folders_and_the_inputs_name_do_not_count() {
        for (was, now) in [
            ("t.sl:5: bad token at 0x56408a32ae60", "77.sl:2: bad token at 0x5646d0442e80"),
            ("index 77 out of 2e5a40a6db", "index 3 out of 00ff00ff00"),
            ("my src/t.sl: cannot include my src/common.h", "t.sl: cannot include common.h"),
            ("my src/t.sl:1: no", "/tmp/dummy src/my src/t.sl:1: no"),
            ("my src/t.sl:1: no", "/x/a job (2)/my src/t.sl:1: no"),
            ("cannot include 'C:\\work\\common.h'", "cannot include 'common.h'"),
            ("Global variable [8] '' is invalid", "Global variable [0] '' is invalid"),
            ("%112 and ssa_9 in block 7, bb12", "%4 and ssa_1 in block 2, bb1"),
            ("ERROR: 0:57: no type", "ERROR: 0:3: no type"),
            ("0:57(12): error: no type", "0:3(1): error: no type"),
            ("t.sl(57,12): error 30015", "t.sl(3,1): error 30015"),
            ("line 9, column 4, span 80..95", "line 1, column 2, span 3..5"),
            ("InvalidId(40), ID '7', <id> 9", "InvalidId(4), ID '1', <id> 2"),
            ("the len is 30 but the index is 70", "the len is 1 but the index is 2"),
            ("960 bytes into the binary, after 1.5 ms", "20 bytes into the binary, after 12.25 ms"),
            ("Assertion failed: n (ra.c: spill: 9)", "Assertion failed: n (ra.c: spill: 12)"),
        ] {
            assert!(are_same(was, now), "{was} | {now}");
        }
    }

    #[test]
    fn any_other_number_counts() {
        for (was, now) in [
            ("error code -13", "error code -2"),
            ("t.sl:5: failed with -1000069000", "t.sl:5: failed with -1000012000"),
            ("failed: 0x80004005", "failed: 0x8007000e"),
            ("status:3", "status:4"),
            ("unknown opcode (16382)", "unknown opcode (0)"),
            ("unsupported instruction 77 at word 9", "unsupported instruction 78 at word 9"),
            ("unsupported storage class %11", "unsupported storage class %12"),
            ("expected 3 arguments", "expected 2 arguments"),
            ("cannot split float[4]", "cannot split float[1]"),
            ("Assertion `n > 4' failed.", "Assertion `n > 0' failed."),
            ("bad vec3 in input/output", "bad vec4 in input/output"),
            ("bad vec3 in input/output", "bad vec3 in pipeline/output"),
            ("cannot include s/common.h", "cannot include other.h"),
        ] {
            assert!(!are_same(was, now), "{was} | {now}");
        }
    }

    #[test]
    fn the_position_is_the_compilers_and_not_the_shaders() {
        for (message, position) in [
            ("src/ra.c:9: spill: Assertion `n' failed.", Some("ra.c:9")),
            ("Assertion failed: n (ra.c: spill: 9)", Some("ra.c: spill: 9")),
            ("Assertion failed: (n), function spill, file ra.c, line 9.", Some("ra.c, line 9")),
            ("panicked at ra.rs:9:5: a.wgsl:3", Some("ra.rs:9:5")),
            ("LLVM ERROR: a.comp:3: no registers", None),
        ] {
            assert_eq!(compiler_position(message), position);
        }
    }
}
