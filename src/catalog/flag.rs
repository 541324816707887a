//! Debug flags: named switches, all off by default.

use super::parse::SettingError;
use super::parse::find;
use std::fmt;
use std::str::FromStr;

/// A named switch, which is set through `FLAGS` or in code. Two flags with the same name are equal.
#[derive(Clone, Copy, Debug)]
pub struct DebugFlag {
    name: &'static str,
    help: &'static str,
    changes_code: bool,
    causes_dumps: bool,
}

/// A compiler's own flags, for [`Registry::with_flags`](crate::Registry::with_flags). Usually derived.
pub trait DebugFlags {
    /// Every flag of the set.
    const ALL: &'static [DebugFlag];
}

impl DebugFlag {
    /// Declares a flag without the derive.
    pub const fn new(name: &'static str, help: &'static str) -> Self {
        Self { name, help, changes_code: false, causes_dumps: false }
    }

    /// Marks a flag that changes the generated code. Such a flag is part of the cache key, and
    /// `FLAGS=all` leaves it off.
    #[must_use]
    pub const fn changing_code(self) -> Self {
        Self { changes_code: true, ..self }
    }

    /// Marks a flag that causes dumps. Such a flag reads false in a program on the [deny
    /// list](crate::Registry::with_deny_list).
    #[must_use]
    pub const fn causing_dumps(self) -> Self {
        Self { causes_dumps: true, ..self }
    }

    /// The name, as in `FLAGS`.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// The help text, which says what the flag does.
    pub const fn help(&self) -> &'static str {
        self.help.trim_ascii()
    }

    /// Whether the flag was marked with [`changing_code`](Self::changing_code).
    pub const fn changes_code(&self) -> bool {
        self.changes_code
    }

    /// Whether the flag was marked with [`causing_dumps`](Self::causing_dumps).
    pub const fn causes_dumps(&self) -> bool {
        self.causes_dumps
    }
}

macro_rules! built_in {
    ($(#[doc = $help:literal] $id:ident = $name:literal$(.$mark:ident)?;)*) => {
        impl DebugFlag {
            $(#[doc = $help] pub const $id: Self = Self::new($name, $help)$(.$mark())?;)*
            pub(crate) const BUILT_IN: &'static [Self] = &[$(Self::$id),*];
        }
    };
}

// Each doc comment below is also the help text that `FLAGS=help` prints.
built_in! {
    /// Dump every type but the per-pass ones, to files.
    DUMPS = "dumps".causing_dumps;
    /// Dump the IR after each pass, to files.
    DUMP_AFTER_PASSES = "dump_after_passes".causing_dumps;
    /// Also dump the IR before a dumped pass, unless the last dump already shows it.
    DUMP_BEFORE_PASSES = "dump_before_passes".causing_dumps;
    /// Also write text dumps to stdout.
    DUMP_TO_OUTS = "dump_to_outs".causing_dumps;
    /// Also write text dumps to the debug output.
    DUMP_TO_OUTPUTDEBUGSTRING = "dump_to_outputdebugstring".causing_dumps;
    /// Report the compiler's optimisation counters.
    OPTIMIZATION_STATS = "optimization_stats".causing_dumps;
    /// Report times summed over all shaders.
    TIME_STATS_SUM = "time_stats_sum".causing_dumps;
    /// Report times for each shader.
    TIME_STATS_PER_SHADER = "time_stats_per_shader".causing_dumps;
    /// Report the time of each stage.
    TIME_STATS_COARSE = "time_stats_coarse".causing_dumps;
    /// Report the time of each pass, within its stage.
    TIME_STATS_PER_PASS = "time_stats_per_pass".causing_dumps;
    /// Report allocations and peak memory for each shader.
    MEM_STATS = "mem_stats".causing_dumps;
    /// Report allocations and peak memory for each stage and pass.
    MEM_STATS_DETAIL = "mem_stats_detail".causing_dumps;
    /// Report the compiler's quality metrics, such as instruction counts.
    SHADER_QUALITY_METRICS = "shader_quality_metrics".causing_dumps;
    /// Save the IR after each pass with a failing shader.
    FAIL_HISTORY = "fail_history".causing_dumps;
    /// Keep the files of running compiles for the next one, which costs less. Idle ones may be left.
    FAIL_REUSE_FILES = "fail_reuse_files";
    /// Believe a pass that reports no change, and look for no change between passes. Dumps faster.
    TRUST_PROGRESS = "trust_progress";
    /// Report a pass that changed the IR and said that it had not, even if nothing is dumped.
    VERIFY_PROGRESS = "verify_progress".causing_dumps;
    /// Run the compiler's verifier after each pass, and fail the pass that makes the IR invalid.
    VERIFY_EACH = "verify_each".causing_dumps;
    /// Record the hash of the IR after each pass in the index, for `diff` and `stats`. Writes no dump.
    PASS_DIGESTS = "pass_digests".causing_dumps;
    /// Take overrides from `ShaderOverride` under the base folder.
    SHADER_OVERRIDE = "shader_override".changing_code;
}

impl PartialEq for DebugFlag {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for DebugFlag {}

impl fmt::Display for DebugFlag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name)
    }
}

/// Parses the name of a built-in flag. [`Registry::find_flag`](crate::Registry::find_flag) also
/// finds a compiler's own flags.
impl FromStr for DebugFlag {
    type Err = SettingError;

    fn from_str(name: &str) -> Result<Self, SettingError> {
        find("flag", name, Self::BUILT_IN.iter().copied(), Self::name)
    }
}
