//! What each text IR looks like. To add an IR, add a [`Description`] here and to [`DESCRIPTIONS`].

use serde::Serialize;

/// A few regular expressions that stand in for a parser. Each is matched against one line.
///
/// Those that are serialised go to the report's scripts, so they must mean the same in JavaScript. Where an
/// expression has several groups, the one that took part in the match counts.
#[derive(Serialize)]
pub struct Description {
    /// The IR's usual extension, by which a page knows it.
    pub name: &'static str,
    /// Other extensions of its dumps.
    #[serde(skip)]
    pub extensions: &'static [&'static str],
    /// A line that only this IR has, for a dump with some other extension.
    #[serde(skip)]
    pub marker: &'static str,
    /// An id, whose spelling means nothing. The group is what its definition and its uses have in common.
    /// Id matching may have put primes after it.
    pub id: &'static str,
    /// A name that can be followed like an id, and whose spelling counts.
    pub symbol: &'static str,
    /// The ids and symbols within the group are the ones that the line defines.
    pub definition: &'static str,
    pub comment: &'static str,
    pub opcode: &'static str,
    /// The first line of a function, with its name as the group.
    pub function: &'static str,
    /// The last line of a function. If that is a brace, it must be indented like the first.
    #[serde(skip)]
    pub function_end: &'static str,
    /// The first line of a block, with its label as the group.
    pub block: &'static str,
    /// The first rule that finds a target at some place in a line gives the edge its condition.
    #[serde(skip)]
    pub branches: &'static [Branch],
    /// The first block of a function may have no label.
    #[serde(skip)]
    pub has_bare_entry: bool,
    /// An instruction may hold blocks of its own, which are indented further and are not the function's.
    #[serde(skip)]
    pub has_regions: bool,
    /// The printer pads its lines to the width of the ids.
    #[serde(skip)]
    pub aligns_ids: bool,
}

/// Finds the targets of one kind of branch.
pub struct Branch {
    /// The lines that the rule is for.
    pub line: &'static str,
    /// Each match is an edge. The group `to` is its label, and any group `case` is its condition.
    pub target: &'static str,
    pub condition: &'static str,
}

const fn branch(line: &'static str, target: &'static str, condition: &'static str) -> Branch {
    Branch { line, target, condition }
}

/// Matches no line.
const NOTHING: &str = r"\b\B";

pub static DESCRIPTIONS: [Description; 6] = [NIR, MACHINE_IR, LLVM, MLIR, SLANG, SPIRV_ASSEMBLY];

/// Mesa before 23.2 wrote `ssa_12` and `block_3`.
const NIR: Description = Description {
    name: "nir",
    extensions: &[],
    marker: r"^shader: MESA_SHADER_|^impl \S+ \{$",
    id: r"(%\d+'*)|\b((?:ssa_|block_|b)\d+\b'*)",
    symbol: NOTHING,
    definition: r"^[^=(]*?((?:%|ssa_)\d+'*) =|^\s*block (\S+):",
    comment: r"//.*|/\*.*?\*/",
    opcode: r"^[^=(]*?(?:%|ssa_)\d+'* = (@?\w+)|^[\s}]*(@?[a-z_]+)(?:\s|$)",
    function: r"^impl (.+) \{$",
    function_end: r"^\}",
    block: r"^\s*block (\S+):",
    branches: &[
        branch("succs: ", r"succs: (?<to>\w+) b", "true"),
        branch("succs: ", r"succs: \w+ (?<to>b\w+)", "false"),
        branch("succs: ", r"succs: (?<to>\w+)", ""),
    ],
    has_bare_entry: false,
    has_regions: false,
    aligns_ids: true,
};

/// DXC, which is built on LLVM 3.7, writes the label of a numbered block as a comment.
const LLVM: Description = Description {
    name: "ll",
    extensions: &["llvm"],
    marker: r"^define .*@.*\{$",
    id: r"%([-\w.$]+'*)|^([-\w.$]+'*):|<label>:(\d+'*)|(!\d+'*)",
    symbol: r"(@[-\w.$]+|#\d+)",
    definition: r"^\s*([%@!]\S+) =|^(\S+:)|^; (<label>:\S+)|^de(?:fine|clare) [^@]*(@.*\))|^attributes (\S+)",
    comment: r";.*",
    opcode: r"^\s*(?:\S+ = )?(?:(?:must|no)?tail )?([a-z_]+)(?:\s|$)",
    function: r#"^define [^@]*@(?:"([^"]*)"|([-\w.$]+)).*\{$"#,
    function_end: r"^\}",
    block: r#"^("[^"]*"|[-\w.$]+'*):|^; <label>:(\d+'*)"#,
    branches: &[
        branch(r"^\s*br i1 ", r#"label %(?<to>"[^"]*"|[-\w.$]+), label "#, "true"),
        branch(r"^\s*br i1 ", r#"label %(?<to>"[^"]*"|[-\w.$]+)"#, "false"),
        branch(r"^\s*switch ", r#"label %(?<to>"[^"]*"|[-\w.$]+)"#, "default"),
        branch(r"^\s*i\d+ ", r#"(?<case>\S+), label %(?<to>"[^"]*"|[-\w.$]+)"#, ""),
        branch(r"^[^;]*label %", r#"label %(?<to>"[^"]*"|[-\w.$]+)"#, ""),
    ],
    has_bare_entry: true,
    has_regions: false,
    aligns_ids: false,
};

/// LLVM's machine IR. A line may start with its slot index, such as `16B`.
const MACHINE_IR: Description = Description {
    name: "mir",
    extensions: &[],
    marker: r"^# Machine code for function ",
    id: r"(%\d+'*)|%?\b(bb\.\d+'*)",
    symbol: r"(\$\w+)",
    definition: r"^([^=;(]*) = |^(?:\d+B)?\s*(bb\.\d+'*)",
    comment: r"(?:;|^# ).*",
    opcode: r"^(?:\d+B)?\s+(?:[^=;(]* = )?(?:[-a-z]+ )*([A-Z]\w+)",
    function: r"^# Machine code for function (.+?):(?: |$)",
    function_end: r"^# End machine code",
    block: r"^(?:\d+B)?\s*(bb\.\d+'*)",
    branches: &[branch(r"^\s*successors: ", r"%(?<to>bb\.\d+)", "")],
    has_bare_entry: false,
    has_regions: false,
    aligns_ids: false,
};

const MLIR: Description = Description {
    name: "mlir",
    extensions: &[],
    marker: r#"^\s*(?:\w+\.func (?:\w+ )*@|"\w+\.func"\().*\{$"#,
    id: r"([%^][\w$][-\w.$]*'*)",
    symbol: r"(@[-\w.$]+|#[a-z]\w*\b)",
    definition: r"^\s*([%#][^=(]*) =|^\s*(\^.*):(?:$|\s\s)|func [^@]*(@.*\))|[(,\s](%[-\w.$]+'*) = ",
    comment: r"//.*",
    opcode: r#"^\s*(?:%[^=(]* = )?([a-z_][\w.]*)"#,
    function: r#"^\s*\w+\.func [^@]*@(?:"([^"]*)"|([-\w.$]+)).*\{$|^\s*"\w+\.func".*sym_name = "([^"]*)".*\{$"#,
    function_end: r"^\s*\}",
    block: r"^\s*(\^\w+'*)",
    branches: &[
        branch(r"(?:cond_br|BranchConditional)\b", r"^[^^]*(?<to>\^\w+)", "true"),
        branch(r"(?:cond_br|BranchConditional)\b", r"(?<to>\^\w+)", "false"),
        branch(r"^\s*[^\s^]", r"(?:(?<case>default|-?\d+): )?(?<to>\^\w+)", ""),
    ],
    has_bare_entry: true,
    has_regions: true,
    aligns_ids: false,
};

/// The other blocks that `loop`, `ifElse` and `switch` name only say where the construct ends.
const SLANG: Description = Description {
    name: "slangir",
    extensions: &["slang-ir"],
    marker: r"^func %\w+\t: Func\(",
    id: r"(%\w+'*)",
    symbol: NOTHING,
    definition: r"^\s*\w+ +(%\w+'*)(?:\t:|\(|:|$)",
    comment: r"^\s*\[.*",
    opcode: r"\t= (\w+)|^\s*([a-z]\w*)",
    function: r"^\s*func %(\w+)",
    function_end: r"^\s*\}",
    block: r"^\s*block (%\w+'*)",
    branches: &[
        branch(r"^\s*(?:unconditionalBranch|loop)\(", r"^[^%]*(?<to>%\w+)", ""),
        branch(r"^\s*ifElse\(", r"(?<to>%\w+), %\w+, %\w+\)$", "true"),
        branch(r"^\s*ifElse\(", r"(?<to>%\w+), %\w+\)$", "false"),
        branch(r"^\s*conditionalBranch\(", r"(?<to>%\w+), %\w+\)$", "true"),
        branch(r"^\s*conditionalBranch\(", r"(?<to>%\w+)\)$", "false"),
        branch(r"^\s*switch\(", r"^[^,]*, %\w+, (?<to>%\w+)", "default"),
        branch(r"^\s*(?:switch|targetSwitch)\(", r", (?<case>[^,\s]+) : \w+, (?<to>%\w+)", ""),
    ],
    has_bare_entry: false,
    has_regions: false,
    aligns_ids: false,
};

/// What `spirv-dis` and `spirv-opt --print-all` print.
const SPIRV_ASSEMBLY: Description = Description {
    name: "spvasm",
    extensions: &[],
    marker: NOTHING,
    id: r"(%\w+'*)",
    symbol: NOTHING,
    definition: r"^\s*(%\S+) =",
    comment: r";.*",
    opcode: r"\b(Op[A-Z]\w*)",
    function: r"^\s*%(\S+) = OpFunction ",
    function_end: r"OpFunctionEnd",
    block: r"^\s*(%\S+) = OpLabel",
    branches: &[
        branch("OpBranchConditional ", r"Conditional %\w+ (?<to>%\w+)", "true"),
        branch("OpBranchConditional ", r"Conditional %\w+ %\w+ (?<to>%\w+)", "false"),
        branch("OpBranch ", r"(?<to>%\w+)", ""),
        branch("OpSwitch ", r"Switch %\w+ (?<to>%\w+)", "default"),
        branch("OpSwitch ", r" (?<case>-?\d+) (?<to>%\w+)", ""),
    ],
    has_bare_entry: false,
    has_regions: false,
    aligns_ids: false,
};
