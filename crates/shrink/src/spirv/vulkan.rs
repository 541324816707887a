//! Checks the few of Vulkan's rules that reductions break all the time: an entry point has its
//! execution modes, an interface variable has its decorations, and a block has its layout.

use super::module::{EditableModule, Instruction};
use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};
use shaderdump_spirv::Id;
use std::collections::{HashMap, HashSet};

/// Returns `false` only for a module that Vulkan surely refuses.
pub fn has_what_is_required(module: &EditableModule) -> bool {
    let mut declared = Declarations::default();
    for inst in &module.instructions {
        declared.record(inst);
    }
    let meets_rules = |inst: &Instruction| match inst.op() {
        Some(Op::EntryPoint) => declared.has_modes(inst),
        Some(Op::Variable) => declared.has_decorations(inst),
        _ => None,
    };
    declared.has_capability
        && module.instructions.iter().all(|inst| meets_rules(inst) != Some(false))
}

/// What the instructions so far have declared. Decorations come before the types that they are on.
#[derive(Default)]
struct Declarations<'a> {
    has_capability: bool,
    has_workgroup_size: bool,
    modes: HashSet<(Id, u32)>,
    /// Each target, its member if any, and the decoration.
    decorations: HashSet<(Id, Option<u32>, u32)>,
    types: HashMap<Id, &'a Instruction>,
    /// For each array, what it holds once all its dimensions are indexed.
    elements: HashMap<Id, Id>,
    /// The types that lack an offset or a stride, at any depth.
    without_layout: HashSet<Id>,
}

impl<'a> Declarations<'a> {
    fn record(&mut self, inst: &'a Instruction) -> Option<()> {
        match inst.op()? {
            Op::Capability => self.has_capability = true,
            Op::ExecutionMode | Op::ExecutionModeId => {
                self.modes.insert((inst.id(0)?, inst.bits(1)?));
            }
            Op::Decorate => {
                self.decorations.insert((inst.id(0)?, None, inst.bits(1)?));
                self.has_workgroup_size |= inst.bits(1)? == Decoration::BuiltIn as u32
                    && inst.bits(2)? == BuiltIn::WorkgroupSize as u32;
            }
            Op::MemberDecorate => {
                self.decorations.insert((inst.id(0)?, inst.bits(1), inst.bits(2)?));
            }
            op if op.is_type() => {
                let id = inst.result?;
                self.types.insert(id, inst);
                if inst.is_any(&[Op::TypeArray, Op::TypeRuntimeArray]) {
                    self.elements.insert(id, self.element(inst.id(0)?));
                }
                if !self.has_layout(id, inst) {
                    self.without_layout.insert(id);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn has(&self, target: Id, member: Option<u32>, decoration: Decoration) -> bool {
        self.decorations.contains(&(target, member, decoration as u32))
    }

    fn element(&self, of_type: Id) -> Id {
        self.elements.get(&of_type).copied().unwrap_or(of_type)
    }

    fn has_layout(&self, id: Id, definition: &Instruction) -> bool {
        let is_laid_out = |part: Id| !self.without_layout.contains(&part);
        let is_matrix = |id: Id| self.types.get(&id).is_some_and(|it| it.is(Op::TypeMatrix));
        match definition.op() {
            Some(Op::TypeArray | Op::TypeRuntimeArray) => {
                self.has(id, None, Decoration::ArrayStride)
                    && definition.id(0).is_none_or(is_laid_out)
            }
            Some(Op::TypeStruct) => (0..).zip(definition.operand_ids()).all(|(member, part)| {
                let has = |decoration: Decoration| self.has(id, Some(member), decoration);
                is_laid_out(part)
                    && has(Decoration::Offset)
                    && (!is_matrix(self.element(part))
                        || has(Decoration::MatrixStride)
                            && (has(Decoration::ColMajor) || has(Decoration::RowMajor)))
            }),
            _ => true,
        }
    }

    fn has_modes(&self, entry_point: &Instruction) -> Option<bool> {
        let function = entry_point.id(1)?;
        let has = |mode: ExecutionMode| self.modes.contains(&(function, mode as u32));
        match ExecutionModel::from_u32(entry_point.bits(0)?)? {
            ExecutionModel::Fragment => Some(has(ExecutionMode::OriginUpperLeft)),
            ExecutionModel::GLCompute => Some(
                self.has_workgroup_size
                    || has(ExecutionMode::LocalSize)
                    || has(ExecutionMode::LocalSizeId),
            ),
            _ => None,
        }
    }

    fn has_decorations(&self, variable: &Instruction) -> Option<bool> {
        use Decoration::{Binding, Block, BufferBlock, BuiltIn, DescriptorSet, Location};
        let id = variable.result?;
        let held = self.element(self.types.get(&variable.result_type?)?.id(1)?);
        let is_bound = self.has(id, None, DescriptorSet) && self.has(id, None, Binding)
            // A descriptor heap is a built-in.
            || self.has(id, None, BuiltIn);
        let is_block = (self.has(held, None, Block) || self.has(held, None, BufferBlock))
            && !self.without_layout.contains(&held);
        match StorageClass::from_u32(variable.bits(0)?)? {
            StorageClass::Uniform | StorageClass::StorageBuffer => Some(is_bound && is_block),
            StorageClass::UniformConstant => Some(is_bound),
            StorageClass::PushConstant => Some(is_block),
            StorageClass::Input | StorageClass::Output => Some(
                self.has(held, None, Block)
                    || self.has(id, None, Location)
                    || self.has(id, None, BuiltIn),
            ),
            _ => None,
        }
    }
}
