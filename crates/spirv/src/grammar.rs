//! Says what opcodes and operands mean.
//!
//! The data is rspirv's. Its parser is not used, since that stops at the first thing that it does
//! not know. The tables at the end add the enumerants that rspirv lacks.

use rspirv::binary::Disassemble;
use rspirv::dr::Operand;
use rspirv::grammar::debuginfo::ExtOperandKind as Old;
use rspirv::grammar::opencl_debuginfo_100::ExtOperandKind as New;
use rspirv::grammar::{
    self, ExtInstOp, ExtendedInstruction, INSTRUCTION_TABLE, InstructionTable, LogicalOperand,
    OperandKind, OperandQuantifier,
};
use rspirv::spirv;
use std::collections::HashMap;
use std::fmt;
use std::sync::LazyLock;

/// Returns the operands of a core instruction, with its result type and its result.
pub(super) fn operands_of(opcode: u32) -> Option<&'static [LogicalOperand]> {
    // The lookup that rspirv offers searches its whole table each time.
    static BY_OPCODE: LazyLock<HashMap<u32, &[LogicalOperand]>> = LazyLock::new(|| {
        INSTRUCTION_TABLE.iter().map(|entry| (entry.opcode as u32, entry.operands)).collect()
    });
    BY_OPCODE.get(&opcode).copied()
}

/// Returns the operands of a core instruction, without its result type and its result.
pub(super) fn operands_after_result(opcode: u32) -> Option<&'static [LogicalOperand]> {
    let operands = operands_of(opcode)?;
    let is_leading = |kind| matches!(kind, OperandKind::IdResultType | OperandKind::IdResult);
    Some(&operands[operands.iter().take_while(|operand| is_leading(operand.kind)).count()..])
}

/// Returns how many operands come before the first optional one, or `None` if none is optional.
pub fn operands_before_optional(opcode: u32) -> Option<usize> {
    let mut operands = operands_after_result(opcode)?.iter();
    operands.position(|operand| operand.quantifier == OperandQuantifier::ZeroOrOne)
}

/// An imported set of extended instructions.
#[derive(Clone, Copy, Default)]
pub(super) struct ExtendedSet {
    /// `None` for a set that the grammar does not know.
    table: Option<&'static InstructionTable<ExtInstOp>>,
    /// A non-semantic set promises that all operands are ids, even in unknown instructions.
    pub is_non_semantic: bool,
}

impl ExtendedSet {
    pub fn named(name: &[u8]) -> Self {
        let name = String::from_utf8_lossy(name);
        // The names of these two sets end in a version, and later versions only add to earlier
        // ones.
        let known_as = match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "NonSemantic.Shader.DebugInfo." => "NonSemantic.Shader.DebugInfo.100",
            "NonSemantic.ClspvReflection." => "NonSemantic.ClspvReflection",
            _ => &name,
        };
        let is_non_semantic = name.starts_with("NonSemantic.");
        Self { table: grammar::ext_inst_table(known_as), is_non_semantic }
    }

    pub fn instruction(self, number: u32) -> Option<Extended> {
        self.table?.lookup_opcode(number).map(Extended)
    }
}

/// An instruction of an extended set that the grammar knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extended(&'static ExtendedInstruction<'static>);

impl Extended {
    pub fn op(self) -> ExtInstOp {
        self.0.opcode
    }

    pub(super) fn operands(self) -> &'static [LogicalOperand] {
        self.0.operands
    }
}

impl std::hash::Hash for Extended {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.op().hash(state);
    }
}

impl fmt::Display for Extended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.opname)
    }
}

/// A value of an enumeration, or a mask of its bits, that the grammar knows in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Enumerant {
    kind: OperandKind,
    value: u32,
}

/// Defines the functions that must name each of rspirv's enumerations.
macro_rules! kinds {
    (masks: $($mask:ident)*; values: $($value:ident)*;) => {
        /// Converts `word` to rspirv's type for `kind`. Returns `None` if rspirv does not know it.
        fn typed(kind: OperandKind, word: u32) -> Option<Operand> {
            match kind {
                $(OperandKind::$mask => spirv::$mask::from_bits(word).map(Operand::$mask),)*
                $(OperandKind::$value => spirv::$value::from_u32(word).map(Operand::$value),)*
                _ => None,
            }
        }

        fn is_mask(kind: OperandKind) -> bool {
            matches!(kind, $(OperandKind::$mask)|*)
        }

        /// Spells an enumerant. `Operand::disassemble` alone gives Rust's debug form for newer
        /// masks.
        fn spelling(operand: &Operand) -> String {
            match operand {
                $(Operand::$mask(mask) => mask.disassemble(),)*
                _ => operand.disassemble(),
            }
        }
    };
}

kinds! {
    masks: ImageOperands FPFastMathMode SelectionControl LoopControl FunctionControl MemorySemantics
        MemoryAccess KernelProfilingInfo RayFlags FragmentShadingRate RawAccessChainOperands
        CooperativeMatrixOperands CooperativeMatrixReduce TensorAddressingOperands
        MatrixMultiplyAccumulateOperands TensorOperands;
    values: SourceLanguage ExecutionModel AddressingModel MemoryModel ExecutionMode StorageClass Dim
        SamplerAddressingMode SamplerFilterMode ImageFormat ImageChannelOrder ImageChannelDataType
        FPRoundingMode FPDenormMode QuantizationModes FPOperationMode OverflowModes LinkageType
        AccessQualifier HostAccessQualifier FunctionParameterAttribute Decoration BuiltIn Scope
        GroupOperation KernelEnqueueFlags Capability RayQueryIntersection
        RayQueryCommittedIntersectionType RayQueryCandidateIntersectionType PackedVectorFormat
        CooperativeMatrixLayout CooperativeMatrixUse TensorClampMode InitializationModeQualifier
        LoadCacheControl StoreCacheControl NamedMaximumNumberOfRegisters FPEncoding
        CooperativeVectorMatrixLayout ComponentType;
}

/// Whether an unknown value of this kind may bring operands of its own, so that the words after it
/// cannot be told apart.
pub(super) fn may_have_parameters(kind: OperandKind) -> bool {
    is_mask(kind) || matches!(kind, OperandKind::Decoration | OperandKind::ExecutionMode)
}

impl Enumerant {
    pub(super) fn new(kind: OperandKind, value: u32) -> Option<Self> {
        let is_known = typed(kind, value).is_some() || debug_info_name(kind, value).is_some();
        is_known.then_some(Self { kind, value })
    }

    /// Returns the operands that follow this enumerant. Those of a mask come in the order of its
    /// bits.
    pub(super) fn parameters(self) -> Vec<LogicalOperand> {
        let of = |value: u32| {
            typed(self.kind, value).map_or(Vec::new(), |operand| operand.additional_operands())
        };
        if !is_mask(self.kind) {
            return of(self.value);
        }
        (0..32).map(|bit| self.value & 1 << bit).filter(|bit| *bit != 0).flat_map(of).collect()
    }
}

impl fmt::Display for Enumerant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let core = typed(self.kind, self.value).as_ref().map(spelling);
        f.write_str(&core.or_else(|| debug_info_name(self.kind, self.value)).unwrap_or_default())
    }
}

/// The names of `DebugInfoFlags`, by bit from the lowest.
const DEBUG_FLAGS: [&str; 17] = [
    "FlagIsProtected",
    "FlagIsPrivate",
    "FlagIsLocal",
    "FlagIsDefinition",
    "FlagFwdDecl",
    "FlagArtificial",
    "FlagExplicit",
    "FlagPrototyped",
    "FlagObjectPointer",
    "FlagStaticMember",
    "FlagIndirectVariable",
    "FlagLValueReference",
    "FlagRValueReference",
    "FlagIsOptimized",
    "FlagIsEnumClass",
    "FlagTypePassByValue",
    "FlagTypePassByReference",
];

// Each of the following lists has the names of one enumeration, by value from 0.
const DEBUG_ENCODINGS: &[&str] = &[
    "Unspecified",
    "Address",
    "Boolean",
    "Float",
    "Signed",
    "SignedChar",
    "Unsigned",
    "UnsignedChar",
];
const DEBUG_COMPOSITES: &[&str] = &["Class", "Structure", "Union"];
const DEBUG_QUALIFIERS: &[&str] = &["ConstType", "VolatileType", "RestrictType", "AtomicType"];
const DEBUG_OPERATIONS: &[&str] = &[
    "Deref",
    "Plus",
    "Minus",
    "PlusUconst",
    "BitPiece",
    "Swap",
    "Xderef",
    "StackValue",
    "Constu",
    "Fragment",
];
const DEBUG_IMPORTS: &[&str] = &["ImportedModule", "ImportedDeclaration"];

fn debug_info_flags(value: u32) -> Option<String> {
    let set = (0..).zip(DEBUG_FLAGS).filter(|(bit, _)| value >> bit & 1 == 1);
    match value {
        0 => Some("None".to_owned()),
        _ if value >> DEBUG_FLAGS.len() != 0 => None,
        _ => Some(set.map(|(_, name)| name).collect::<Vec<_>>().join("|")),
    }
}

/// Names an enumerant of the sets `DebugInfo` (`Old`) and `OpenCL.DebugInfo.100` (`New`).
fn debug_info_name(kind: OperandKind, value: u32) -> Option<String> {
    use OperandKind::{Debuginfo, OpenclDebuginfo100 as OpenCl};
    let (names, index) = match kind {
        Debuginfo(Old::DebugInfoFlags) | OpenCl(New::DebugInfoFlags) => {
            return debug_info_flags(value);
        }
        // The older set leaves out the value 3.
        Debuginfo(Old::DebugBaseTypeAttributeEncoding) if value != 3 => {
            (DEBUG_ENCODINGS, value - u32::from(value > 3))
        }
        OpenCl(New::DebugBaseTypeAttributeEncoding) => (DEBUG_ENCODINGS, value),
        Debuginfo(Old::DebugCompositeType) | OpenCl(New::DebugCompositeType) => {
            (DEBUG_COMPOSITES, value)
        }
        Debuginfo(Old::DebugTypeQualifier) | OpenCl(New::DebugTypeQualifier) => {
            (DEBUG_QUALIFIERS, value)
        }
        Debuginfo(Old::DebugOperation) | OpenCl(New::DebugOperation) => (DEBUG_OPERATIONS, value),
        OpenCl(New::DebugImportedEntity) => (DEBUG_IMPORTS, value),
        _ => return None,
    };
    names.get(index as usize).map(|name| (*name).to_owned())
}
