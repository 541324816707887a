//! Asks gdb or lldb where a command crashes.
//!
//! Two segfaults print nothing and die of one signal, so only their stacks tell them apart. A whole
//! stack is too much, since a smaller input reaches the same fault by another path. Its top is too
//! little, since that is often `abort` or `memcpy`. So a [`CrashSite`] is the first few frames that are
//! the program's own:
//!
//! ```text
//! #0  __strlen_evex () from libc.so.6     left out
//! #1  name_of () at types.c:12            the site
//! #2  lower_call () at lower.c:80         the site
//! #3  lower_block () at lower.c:131       the site
//! #4  main () at main.c:9                 left out
//! ```
//!
//! A frame is known by its function and its address, so no debug information is needed. Sites can
//! therefore be compared only within one build of the program.
//!
//! The command may be a script. gdb follows every process that the script starts. lldb follows only
//! `exec`, and so sees no crash in a child.

use super::command::{CommandLine, ScratchDir};
use super::ending::Ending;
use super::environment::Environment;
use super::interrupt::Interrupt;
use crate::expression::expression;
use anyhow::Result;
use regex::Regex;
use shaderdump_format::files;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

const SITE_FRAMES: usize = 3;
/// A stack of this many frames is taken to have overflowed.
const MAX_FRAMES: usize = 1000;
/// In such a stack, a frame that comes this often is part of the recursion.
const MIN_RECURRENCES: usize = 10;
/// The time that the debugger gets for its own work, such as reading symbols.
const OVERHEAD: Duration = Duration::from_secs(120);
/// Address space randomisation moves code by whole pages, so these bits of an address stay.
const PAGE_OFFSET: u64 = 0xFFF;

/// gdb stops whenever a process gets a fatal signal or ends. The loop ends with an error once the first
/// process is gone. `continue` would not pass on signal 5, which is `SIGTRAP`.
const GDB_SCRIPT: &str = r#"
set detach-on-fork off
set schedule-multiple on
set print frame-info location-and-address
set print frame-arguments none
set width 0
handle all nostop noprint pass
handle SIGSEGV SIGBUS SIGILL SIGFPE SIGABRT SIGSYS stop print
run
while 1
  if $_thread
    printf "stack of %d\n", $_inferior
    backtrace MAX_FRAMES
    info sharedlibrary
    if $_siginfo.si_signo == 5
      quit
    end
  else
    inferior 1
  end
  continue
end
"#;

/// Makes lldb print a frame as gdb does.
const LLDB_FRAME_FORMAT: &str = r##"settings set frame-format "#${frame.index} ${frame.pc} in {${function.name-without-args}} (){ at ${line.file.fullpath}:${line.number}}{ from ${module.file.basename}}\n""##;

/// The line before a stack. Under gdb it names the process.
static STACK: LazyLock<Regex> =
    LazyLock::new(|| expression(r"(?m)^(?:stack of \d+|\(lldb\) thread backtrace.*)$"));
static FRAME: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"^[ *]*#(?<index>\d+) +(?:.*<signal handler called>.*|0x(?<address>[0-9a-f]+) in (?<function>.*?) \(.*?\)(?: at (?<line>.*:\d+))?(?: from (?<library>.*))?)$",
    )
});
/// A line of gdb's `info sharedlibrary`.
static LIBRARY: LazyLock<Regex> =
    LazyLock::new(|| expression(r"(?m)^0x([0-9a-f]+) +0x([0-9a-f]+) +(?:Yes|No) .*$"));
static RUNTIME_LIBRARY: LazyLock<Regex> = LazyLock::new(|| {
    expression(
        r"\b(?:lib(?:c|pthread|stdc\+\+|c\+\+|c\+\+abi|gcc_s|asan|system_\w+)[.-]|ld-)[^/]*$",
    )
});
/// For a runtime that is linked statically.
static RUNTIME_FUNCTION: LazyLock<Regex> = LazyLock::new(|| {
    expression(r"^(?:__|(?:std|core|alloc)::|(?:raise|gsignal|abort|pthread_kill)$)")
});

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Frame {
    function: String,
    page_offset: u64,
    /// `file:line`, if there is debug information.
    line: Option<String>,
}

/// Where a process crashed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CrashSite {
    /// The innermost first. For an overflow, the frames that recur, sorted. Never empty.
    frames: Vec<Frame>,
    is_overflow: bool,
}

/// `name_of (types.c:12), lower_call (lower.c:80)`.
impl fmt::Display for CrashSite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.frames.iter().all(|frame| frame.function == "??") {
            return f.write_str("code that has no symbols");
        }
        let shown = self.frames.iter().take(SITE_FRAMES).map(|frame| match &frame.line {
            Some(line) => {
                format!("{} ({})", frame.function, line.rsplit('/').next().unwrap_or(line))
            }
            None => frame.function.clone(),
        });
        let start = if self.is_overflow { "a recursion through " } else { "" };
        write!(f, "{start}{}", Vec::from_iter(shown).join(", "))
    }
}

impl CrashSite {
    /// Finds the site in what a debugger printed. `None` if no process crashed.
    ///
    /// A process may survive a signal, so its last stack counts. A wrapper such as `timeout` raises its
    /// child's signal again, so only the first process with a stack counts.
    fn parse(transcript: &str) -> Option<Self> {
        let process = STACK.find(transcript)?.as_str();
        let last = STACK.find_iter(transcript).filter(|it| it.as_str() == process).last()?;
        let stack = STACK.split(&transcript[last.end()..]).next()?;
        let runtime = runtime_addresses(stack);

        let (mut frames, mut depth) = (Vec::<Frame>::new(), 0);
        for found in stack.lines().filter_map(|line| FRAME.captures(line)) {
            // gdb also prints a frame whenever it switches to another process.
            if found["index"].parse() != Ok(depth) {
                break;
            }
            depth += 1;
            let text = |name: &str| found.name(name).map(|it| it.as_str());
            let (Some(address), Some(function)) = (text("address"), text("function")) else {
                // The frames so far are those of a crash handler, which all crashes share.
                frames.clear();
                continue;
            };
            let address = u64::from_str_radix(address, 16).ok()?;
            let is_runtime = runtime.iter().any(|range| range.contains(&address))
                || text("library").is_some_and(|library| RUNTIME_LIBRARY.is_match(library))
                || text("line").is_some_and(|line| line.starts_with("/rustc/"))
                || RUNTIME_FUNCTION.is_match(function);
            if !is_runtime {
                let (function, line) = (function.to_owned(), text("line").map(str::to_owned));
                frames.push(Frame { function, page_offset: address & PAGE_OFFSET, line });
            }
        }
        if depth == MAX_FRAMES
            && let Some(overflow) = Self::of_recursion(&frames)
        {
            return Some(overflow);
        }
        // Inlined calls share an address, and so do the levels of a function that calls itself.
        frames.dedup_by_key(|frame| frame.page_offset);
        frames.truncate(SITE_FRAMES);
        (!frames.is_empty()).then_some(Self { frames, is_overflow: false })
    }

    /// A stack runs out at any point of a recursion, so the frames on top say nothing.
    fn of_recursion(frames: &[Frame]) -> Option<Self> {
        let mut counts = BTreeMap::<&Frame, usize>::new();
        for frame in frames {
            *counts.entry(frame).or_default() += 1;
        }
        counts.retain(|_, count| *count >= MIN_RECURRENCES);
        let frames = Vec::from_iter(counts.into_keys().cloned());
        (!frames.is_empty()).then_some(Self { frames, is_overflow: true })
    }
}

/// Where the C and C++ runtimes lie. gdb names no library for a frame that has debug information.
fn runtime_addresses(stack: &str) -> Vec<Range<u64>> {
    let range = |found: regex::Captures<'_>| {
        let [start, end] = [1, 2].map(|group| u64::from_str_radix(&found[group], 16).ok());
        Some(start?..end?)
    };
    let libraries = LIBRARY.captures_iter(stack);
    libraries.filter(|found| RUNTIME_LIBRARY.is_match(&found[0])).filter_map(range).collect()
}

pub enum Debugger {
    Gdb(PathBuf),
    Lldb(PathBuf),
}

impl Debugger {
    /// The debuggers on the `PATH`, the better one first. Both are started through `/bin/sh`, so there is
    /// none on Windows.
    pub fn installed() -> Vec<Self> {
        if !cfg!(unix) {
            return Vec::new();
        }
        let found = [which::which("gdb").map(Self::Gdb), which::which("lldb").map(Self::Lldb)];
        found.into_iter().flatten().collect()
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Gdb(_) => "gdb",
            Self::Lldb(_) => "lldb",
        }
    }

    /// Runs `command`, which may take `timeout` by itself. Returns `None` if it did not crash, or if the
    /// debugger could not watch it, as where `ptrace` is forbidden.
    pub fn crash_site(
        &self,
        command: &CommandLine,
        environment: &Environment,
        timeout: Duration,
        interrupt: &Interrupt,
    ) -> Result<Option<CrashSite>> {
        let scratch = ScratchDir::new()?;
        let transcript = scratch.write("transcript", b"")?;
        let mut words = in_shell(r#"exec "$@" >"$0""#);
        words.push(transcript.clone().into());
        words.extend(self.words(&scratch)?);
        // A debugger cannot start a script by itself, and the command's output must not pass for a stack.
        words.extend(in_shell(r#"exec "$0" "$@" >/dev/null 2>&1"#));
        words.extend_from_slice(command.os_words());

        let mut environment = environment.clone();
        // gdb quotes the arguments for a POSIX shell, and hands them to this one.
        environment.set_other("SHELL", "/bin/sh");
        // No symbols are fetched from the network.
        environment.set_other("DEBUGINFOD_URLS", "");
        let timeout = timeout.saturating_add(OVERHEAD);
        let mut debugged = CommandLine::new(words);
        debugged.folder.clone_from(&command.folder);
        // gdb now and then hangs while it follows several processes.
        if scratch.run(&debugged, &environment, timeout, interrupt)?.0 == Ending::TimedOut {
            scratch.run(&debugged, &environment, timeout, interrupt)?;
        }
        let transcript = files::read(&transcript, files::MAX_DUMP_BYTES)?;
        Ok(CrashSite::parse(&String::from_utf8_lossy(&transcript)))
    }

    /// The debugger and its arguments, up to the command. It reads no start-up file and no script that
    /// comes with a program.
    fn words(&self, scratch: &ScratchDir) -> Result<Vec<OsString>> {
        let (Self::Gdb(program) | Self::Lldb(program)) = self;
        let mut words = vec![program.into()];
        if let Self::Gdb(_) = self {
            let script = GDB_SCRIPT.replace("MAX_FRAMES", &MAX_FRAMES.to_string());
            words.extend(["-nx", "-batch", "-iex", "set auto-load off", "-x"].map(OsString::from));
            words.extend([scratch.write("script", script.as_bytes())?.into(), "--args".into()]);
            return Ok(words);
        }
        let backtrace = format!("thread backtrace -c {MAX_FRAMES}");
        words.extend(["--no-lldbinit", "--batch"].map(OsString::from));
        for (option, command) in [
            ("-o", "settings set target.process.stop-on-exec false"),
            // Many containers forbid switching it off, and lldb then refuses to run anything.
            ("-o", "settings set target.disable-aslr false"),
            ("-o", LLDB_FRAME_FORMAT),
            ("-o", "run"),
            // lldb goes on with `-k` in place of `-o` after some crashes, but not after all.
            ("-o", &backtrace),
            ("-k", &backtrace),
            ("-k", "kill"),
            ("-k", "quit"),
        ] {
            words.extend([option, command].map(OsString::from));
        }
        words.push("--".into());
        Ok(words)
    }
}

fn in_shell(script: &str) -> Vec<OsString> {
    ["/bin/sh", "-c", script].map(OsString::from).to_vec()
}

#[cfg(test)]
mod tests {
    use super::{CrashSite, MAX_FRAMES};

    #[test]
    fn the_site_is_the_programs_own_frames_in_the_first_process_that_crashed() {
        let transcript = "\
#0  0x00007ff000000313 in wait4 () from /lib/libc.so.6
stack of 2
#0  0x0000555555555001 in survived () at gc.c:1
stack of 2
#0  0x00007ff000000010 in pthread_kill_internal (signo=...) at ./nptl/pthread_kill.c:44
#1  0x0000555555555002 in on_crash (signal=...) at main.c:3
#2  <signal handler called>
#3  0x00007ff000000020 in strlen_evex () at ../strlen.S:79
#4  0x0000555555555003 in Types::name (this=...) at src/types.cc:12
#5  0x0000555555555004 in lower () from /opt/libcc.so
#6  0x0000555555555004 in lower () from /opt/libcc.so
#7  0x0000555555555005 in ?? ()
#8  0x0000555555555006 in main ()
0x00007ff000000000  0x00007ff000001000  Yes         /lib/libc.so.6
stack of 1
#0  0x0000555555555007 in raise_again ()
";
        let site = CrashSite::parse(transcript).unwrap();
        assert_eq!(site.to_string(), "Types::name (types.cc:12), lower, ??");
        let moved = transcript.replace("0x0000555555555", "0x000056789abcd");
        assert_eq!(CrashSite::parse(&moved).unwrap(), site);
        assert_ne!(CrashSite::parse(&transcript.replace("5005", "5015")).unwrap(), site);
        assert_eq!(CrashSite::parse("#0  0x0000555555555001 in wait ()\nexited normally\n"), None);
    }

    #[test]
    fn an_overflow_is_the_same_wherever_in_the_recursion_it_strikes() {
        let overflow = |top: &str, first: usize| {
            let frames = (1..MAX_FRAMES).map(|index| {
                let function = (first + index) % 4;
                format!("#{index} 0x100{function} in f{function} ()\n")
            });
            let frames = String::from_iter(frames);
            CrashSite::parse(&format!("stack of 1\n#0 0x2fff in {top} ()\n{frames}")).unwrap()
        };
        assert_eq!(overflow("push", 0), overflow("lookup", 1));
        assert_eq!(overflow("push", 0).to_string(), "a recursion through f0, f1, f2");
    }
}
