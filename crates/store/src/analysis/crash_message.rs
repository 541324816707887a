//! Finds the message that a process printed as it aborted, such as the text of a failed assert.
//!
//! A signal alone does not tell two bugs apart, since every assert ends in `SIGABRT`. Only the known
//! forms below count. Any other last line may be a progress report, which says nothing of the crash.

use regex::Regex;
use std::sync::LazyLock;

const MAX_MESSAGE_CHARS: usize = 1000;

/// Each form has one group, which leaves out what differs from one process to the next.
const FORMS: &[&str] = &[
    // glibc, after the program's name.
    r"(\S+:\d+: (?:.*: )?Assertion `.*' failed\.)",
    // musl, the BSDs, macOS and Windows.
    r"(Assertion failed: .*)",
    r"(LLVM ERROR: .*)",
    r"(UNREACHABLE executed.*)",
    // An uncaught C++ exception, under libstdc++ and libc++.
    r"(terminate called .*(?:\n +what\(\): .*)?)",
    r"(terminating due to uncaught exception.*)",
    // Rust, after the thread's name and number.
    r"^thread '.* (panicked at .*:\n.*)",
    r"^fatal runtime error: (.*)",
    r"^SUMMARY: (\w+Sanitizer: .*)",
    // glibc's checks of the heap and the stack.
    r"^((?:free|malloc|realloc|munmap_chunk|malloc_consolidate)\(\): .*)",
    r"^((?:double free or corruption|corrupted (?:size|double-linked list)).*)",
    r"^(\*\*\* .* \*\*\*: terminated)",
];

static MESSAGE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!("(?m){}", FORMS.join("|"))).expect("the expression is valid")
});

/// The crash messages in `output`, in order, each as one line.
pub fn crash_messages(output: &str) -> Vec<String> {
    let plain = anstream::adapter::strip_str(output).to_string().replace('\r', "");
    let message = |found: regex::Captures<'_>| {
        let text = found.iter().skip(1).flatten().next().map_or("", |group| group.as_str());
        Vec::from_iter(text.split_whitespace()).join(" ").chars().take(MAX_MESSAGE_CHARS).collect()
    };
    MESSAGE.captures_iter(&plain).map(message).collect()
}

#[cfg(test)]
mod tests {
    use super::crash_messages;

    #[test]
    fn each_form_gives_its_message_without_the_process() {
        let cases = [
            (
                "cc: ra.c:9: spill: Assertion `n > 0' failed.\r\n",
                "ra.c:9: spill: Assertion `n > 0' failed.",
            ),
            (
                "Assertion failed: n > 0 (ra.c: spill: 9)\n",
                "Assertion failed: n > 0 (ra.c: spill: 9)",
            ),
            ("\x1b[1mLLVM ERROR: no registers\x1b[0m\nStack dump:\n", "LLVM ERROR: no registers"),
            (
                "terminate called after throwing an instance of 'Bad'\n  what():  no type\n",
                "terminate called after throwing an instance of 'Bad' what(): no type",
            ),
            (
                "thread 'main' (71) panicked at ra.rs:9:5:\nno room\nnote:\n",
                "panicked at ra.rs:9:5: no room",
            ),
            ("free(): invalid pointer\n", "free(): invalid pointer"),
        ];
        for (output, message) in cases {
            assert_eq!(crash_messages(&format!("compiling a.glsl\n{output}Aborted\n")), [message]);
        }
        assert!(crash_messages("checking assertions\nerror: failed.\n").is_empty());
    }
}
