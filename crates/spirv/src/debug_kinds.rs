//! The enumerants of the sets `DebugInfo` and `OpenCL.DebugInfo.100`, which rspirv's grammar lacks.

use rspirv::grammar::OperandKind;
use rspirv::grammar::debuginfo::ExtOperandKind as Old;
use rspirv::grammar::opencl_debuginfo_100::ExtOperandKind as New;

/// By bit, from the lowest.
const FLAGS: [&str; 17] = [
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

// The other lists are by value, from 0.
const ENCODINGS: &[&str] = &[
    "Unspecified",
    "Address",
    "Boolean",
    "Float",
    "Signed",
    "SignedChar",
    "Unsigned",
    "UnsignedChar",
];
const COMPOSITES: &[&str] = &["Class", "Structure", "Union"];
const QUALIFIERS: &[&str] = &["ConstType", "VolatileType", "RestrictType", "AtomicType"];
const OPERATIONS: &[&str] = &[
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
const IMPORTS: &[&str] = &["ImportedModule", "ImportedDeclaration"];

fn flags(value: u32) -> Option<String> {
    let set = (0..).zip(FLAGS).filter(|(bit, _)| value >> bit & 1 == 1);
    match value {
        0 => Some("None".to_owned()),
        _ if value >> FLAGS.len() != 0 => None,
        _ => Some(set.map(|(_, name)| name).collect::<Vec<_>>().join("|")),
    }
}

pub fn name(kind: OperandKind, value: u32) -> Option<String> {
    use OperandKind::{Debuginfo, OpenclDebuginfo100 as OpenCl};
    let (names, index) = match kind {
        Debuginfo(Old::DebugInfoFlags) | OpenCl(New::DebugInfoFlags) => return flags(value),
        // The older set leaves out the value 3.
        Debuginfo(Old::DebugBaseTypeAttributeEncoding) if value != 3 => {
            (ENCODINGS, value - u32::from(value > 3))
        }
        OpenCl(New::DebugBaseTypeAttributeEncoding) => (ENCODINGS, value),
        Debuginfo(Old::DebugCompositeType) | OpenCl(New::DebugCompositeType) => (COMPOSITES, value),
        Debuginfo(Old::DebugTypeQualifier) | OpenCl(New::DebugTypeQualifier) => (QUALIFIERS, value),
        Debuginfo(Old::DebugOperation) | OpenCl(New::DebugOperation) => (OPERATIONS, value),
        OpenCl(New::DebugImportedEntity) => (IMPORTS, value),
        _ => return None,
    };
    names.get(index as usize).map(|name| (*name).to_owned())
}
