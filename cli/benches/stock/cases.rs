//! The command that goes wrong in each case, and how that shows.

const DEFINES: &str =
    "-Ishaders/lib -DQUALITY=2 -DUSE_SHADOWS=1 -DTONEMAP=2 -DMAX_LIGHTS=8 -DUSE_CLEARCOAT";
const SLANGC: &str =
    "slangc shaders/passes/lighting.slang DEFINES -target spirv -O0 -entry main -o out.spv";
const GLSLANG: &str = "glslang -V DEFINES shaders/passes/lighting.comp -o out.spv";

pub struct Case {
    pub name: &'static str,
    typed: &'static str,
    pub checker: Option<&'static str>,
    /// The exit code of the command or of its checker, and some words that it prints.
    code: i32,
    words: &'static str,
}

impl Case {
    pub fn command(&self) -> String {
        self.typed.replace("DEFINES", DEFINES)
    }

    /// A line for the shell that succeeds if `line` shows the fault.
    pub fn judge(&self, line: &str) -> String {
        format!(
            "said=$({{ {line}; }} 2>&1); [ $? = {} ] && echo \"$said\" | grep -qF '{}'",
            self.code, self.words
        )
    }
}

const fn case(name: &'static str, typed: &'static str, code: i32, words: &'static str) -> Case {
    Case { name, typed, checker: None, code, words }
}

pub const CASES: [Case; 8] = [
    case("glslang-spec-case", GLSLANG, 139, ""),
    Case {
        checker: Some("spirv-val {}"),
        ..case(
            "glslang12-gVS-bufref",
            "/usr/bin/glslangValidator -V -gVS --target-env vulkan1.3 DEFINES shaders/passes/lighting.comp -o out.spv",
            1,
            "Id is 0",
        )
    },
    Case {
        checker: Some(
            r#"old=$(VK_ICD_FILENAMES=$LVP22 vkrun {}) && new=$(VK_ICD_FILENAMES=$LVP26 vkrun {}) || exit 2; [ "$old" = "$new" ]"#,
        ),
        ..case("lavapipe22-loop-cap", GLSLANG, 1, "")
    },
    case("slang-conjunction", SLANGC, 255, "AndType should have been flattened"),
    case("slang-existential", SLANGC, 255, "Unhandled info type"),
    case(
        "cross-half-matrix",
        "spirv-cross --msl in.spv --output out.metal",
        1,
        "more than 4 elements",
    ),
    case("opt2023-sdiv-fpe", "/usr/bin/spirv-opt -O in.spv -o out.spv", 136, ""),
    Case {
        checker: Some(r#"old=$(vkrun {input}) && new=$(vkrun {}) || exit 2; [ "$old" = "$new" ]"#),
        ..case("opt2026-phi-wrong", "spirv-opt -O in.spv -o out.spv", 1, "")
    },
];
