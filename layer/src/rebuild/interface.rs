//! Reads from a SPIR-V module what a pipeline must provide for it: descriptors, push constants, inputs and outputs.

use anyhow::{Context, Result, bail, ensure};
use ash::vk::DescriptorType;
use shaderdump_format::spirv::{RawInstruction, has_magic, instructions};
use spirv::{BuiltIn, Decoration, Dim, ExecutionMode, ExecutionModel, Op, StorageClass};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// An array of descriptors that has no length in the module gets this one.
const RUNTIME_ARRAY_LENGTH: u32 = 16;
/// No device has this many locations.
const MAX_LOCATIONS: u32 = 256;
/// Types nest less deeply than this, unless they are invalid and hold themselves.
const MAX_DEPTH: u32 = 32;

pub(super) struct EntryPoint {
    pub(super) name: String,
    pub(super) model: Option<ExecutionModel>,
    function: u32,
    variables: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Number {
    Float,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Scalar {
    pub(super) number: Number,
    pub(super) bits: u32,
}

/// The type of each component that inputs or outputs take, by its location and its place in that.
pub(super) type Slots = BTreeMap<(u32, u32), Scalar>;

pub(super) struct Descriptor {
    pub(super) set: u32,
    pub(super) binding: u32,
    pub(super) kind: DescriptorType,
    pub(super) count: u32,
}

/// What one entry point uses.
#[derive(Default)]
pub(super) struct Interface {
    pub(super) descriptors: Vec<Descriptor>,
    pub(super) push_constant_bytes: u32,
    /// What its variables of the workgroup take at the least, with no padding.
    pub(super) shared_bytes: u32,
    /// The invocations of a workgroup, or 0 if no literals give them.
    pub(super) invocations: u32,
    pub(super) inputs: Slots,
    pub(super) outputs: Slots,
    /// By their indices.
    pub(super) input_attachments: BTreeMap<u32, Number>,
    pub(super) is_multisampled: bool,
    pub(super) has_view_index: bool,
    /// An output is the second source of a blend.
    pub(super) has_second_source: bool,
}

#[derive(Default)]
pub(super) struct Module<'a> {
    pub(super) entry_points: Vec<EntryPoint>,
    pub(super) capabilities: Vec<u32>,
    pub(super) extensions: Vec<String>,
    /// The types and the constants, by their ids.
    definitions: HashMap<u32, (Op, &'a [u32])>,
    /// The storage class and the pointer type of each global variable.
    variables: BTreeMap<u32, (Option<StorageClass>, u32)>,
    /// The first operand of each decoration, by its target, its member and its kind.
    decorations: HashMap<(u32, Option<u32>, u32), u32>,
    /// The bytes of each type with no padding, or 0 if they are not known.
    packed_sizes: HashMap<u32, u32>,
    /// For the function of an entry point, the product of its `LocalSize`.
    invocations: HashMap<u32, u32>,
    /// Each word in each function. A literal among them may equal an id, which costs only a needless descriptor.
    mentions: HashMap<u32, BTreeSet<u32>>,
}

/// Returns the string at the start of `words`, and the words after it.
fn string(words: &[u32]) -> (String, &[u32]) {
    let bytes = Vec::from_iter(
        words.iter().flat_map(|word| word.to_le_bytes()).take_while(|byte| *byte != 0),
    );
    (
        String::from_utf8_lossy(&bytes).into_owned(),
        words.get(bytes.len() / 4 + 1..).unwrap_or_default(),
    )
}

impl<'a> Module<'a> {
    /// `words` are those of `bytes`.
    pub(super) fn read(bytes: &[u8], words: &'a [u32]) -> Result<Self> {
        ensure!(has_magic(bytes), "it is no SPIR-V module");
        let (mut module, mut function) = (Self::default(), None);
        for instruction in instructions(words) {
            let RawInstruction { opcode, operands, .. } =
                instruction.map_err(|bad| anyhow::anyhow!("{bad}"))?;
            match (Op::from_u32(opcode), operands) {
                (Some(Op::Function), [_, id, ..]) => function = Some(*id),
                _ if function.is_some() => module
                    .mentions
                    .entry(function.unwrap_or_default())
                    .or_default()
                    .extend(operands),
                (Some(Op::Capability), [capability]) => module.capabilities.push(*capability),
                (Some(Op::Extension), _) => module.extensions.push(string(operands).0),
                (Some(Op::EntryPoint), [model, function, rest @ ..]) => {
                    let ((name, variables), model) =
                        (string(rest), ExecutionModel::from_u32(*model));
                    module.entry_points.push(EntryPoint {
                        name,
                        model,
                        function: *function,
                        variables: variables.to_vec(),
                    });
                }
                (Some(Op::Decorate), [id, kind, rest @ ..]) => {
                    _ = module.decorations.insert((*id, None, *kind), *rest.first().unwrap_or(&0))
                }
                (Some(Op::MemberDecorate), [id, member, kind, rest @ ..]) => {
                    module
                        .decorations
                        .insert((*id, Some(*member), *kind), *rest.first().unwrap_or(&0));
                }
                (Some(Op::Variable), [pointer, id, class, ..]) => {
                    _ = module.variables.insert(*id, (StorageClass::from_u32(*class), *pointer))
                }
                (
                    Some(op @ (Op::Constant | Op::SpecConstant | Op::SpecConstantOp)),
                    [_, id, value @ ..],
                ) => _ = module.definitions.insert(*id, (op, value)),
                (Some(op), [id, rest @ ..]) if op.is_type() => {
                    module.definitions.insert(*id, (op, rest));
                    module.packed_sizes.insert(*id, module.packed_size(op, rest));
                }
                (Some(Op::ExecutionMode), &[function, mode, x, y, z])
                    if mode == ExecutionMode::LocalSize as u32 =>
                {
                    module.invocations.insert(function, x.saturating_mul(y).saturating_mul(z));
                }
                _ => {}
            }
        }
        Ok(module)
    }

    /// A type is defined after the types that it holds, so their sizes are known.
    fn packed_size(&self, op: Op, operands: &[u32]) -> u32 {
        let size = |of: &u32| self.packed_sizes.get(of).copied().unwrap_or(0);
        match (op, operands) {
            (Op::TypeInt | Op::TypeFloat, [bits, ..]) => bits / 8,
            (Op::TypeVector | Op::TypeMatrix, [item, count]) => size(item).saturating_mul(*count),
            (Op::TypeArray, [item, length]) => {
                size(item).saturating_mul(self.constant(*length).unwrap_or(0))
            }
            (Op::TypeStruct, members) => members.iter().map(size).fold(0, u32::saturating_add),
            _ => 0,
        }
    }

    fn definition(&self, id: u32) -> Result<(Op, &'a [u32])> {
        self.definitions
            .get(&id)
            .copied()
            .with_context(|| format!("the type or the constant %{id} is not defined"))
    }

    fn decoration(&self, id: u32, member: Option<u32>, kind: Decoration) -> Option<u32> {
        self.decorations.get(&(id, member, kind as u32)).copied()
    }

    fn constant(&self, id: u32) -> Result<u32> {
        self.evaluate(id, 0)
            .context("the length of an array cannot be worked out from its constants")
    }

    fn evaluate(&self, id: u32, depth: u32) -> Option<u32> {
        match self.definition(id).ok()? {
            (Op::SpecConstantOp, &[op, left, right]) if depth < 8 => {
                let (left, right) =
                    (self.evaluate(left, depth + 1)?, self.evaluate(right, depth + 1)?);
                match Op::from_u32(op)? {
                    Op::IAdd => left.checked_add(right),
                    Op::ISub => left.checked_sub(right),
                    Op::IMul => left.checked_mul(right),
                    Op::UDiv | Op::SDiv => left.checked_div(right),
                    _ => None,
                }
            }
            (Op::Constant | Op::SpecConstant, value) => value.first().copied(),
            _ => None,
        }
    }

    /// The ids in the function of `entry`, and in all that it calls.
    fn used_by(&self, entry: &EntryPoint) -> BTreeSet<u32> {
        let (mut used, mut waiting) = (BTreeSet::from([entry.function]), vec![entry.function]);
        while let Some(function) = waiting.pop() {
            waiting.extend(
                self.mentions.get(&function).into_iter().flatten().filter(|id| used.insert(**id)),
            );
        }
        used
    }

    pub(super) fn interface(&self, entry: &EntryPoint) -> Result<Interface> {
        let (used, mut interface) = (self.used_by(entry), Interface::default());
        interface.invocations = self.invocations.get(&entry.function).copied().unwrap_or(0);
        for (&id, &(class, pointer)) in &self.variables {
            let (_, &[_, mut held]) = self.definition(pointer)? else {
                bail!("the variable %{id} has no pointer type")
            };
            let decoration = |kind| self.decoration(id, None, kind);
            match class {
                Some(StorageClass::Input | StorageClass::Output)
                    if entry.variables.contains(&id) =>
                {
                    interface.has_view_index |=
                        decoration(Decoration::BuiltIn) == Some(BuiltIn::ViewIndex as u32);
                    interface.has_second_source |= decoration(Decoration::Index) == Some(1);
                    if decoration(Decoration::PerVertexKHR).is_some() {
                        held = *self.definition(held)?.1.first().unwrap_or(&held);
                    }
                    let slots = if class == Some(StorageClass::Input) {
                        &mut interface.inputs
                    } else {
                        &mut interface.outputs
                    };
                    let place = (
                        decoration(Decoration::Location),
                        decoration(Decoration::Component).unwrap_or(0),
                    );
                    self.add_slots(held, place, slots, 0)?;
                }
                _ if !used.contains(&id) => {}
                Some(StorageClass::Workgroup) => {
                    let (bytes, so_far) = (
                        self.packed_sizes.get(&held).copied().unwrap_or(0),
                        interface.shared_bytes,
                    );
                    // Blocks of the workgroup all start at one address.
                    let is_block = self.decoration(held, None, Decoration::Block).is_some();
                    interface.shared_bytes =
                        if is_block { so_far.max(bytes) } else { so_far.saturating_add(bytes) };
                }
                Some(StorageClass::PushConstant) => {
                    interface.push_constant_bytes =
                        self.size(held, 0, false, 0)?.next_multiple_of(4)
                }
                Some(
                    class @ (StorageClass::Uniform
                    | StorageClass::UniformConstant
                    | StorageClass::StorageBuffer),
                ) => self.add_descriptor(id, class, held, &mut interface)?,
                _ => {}
            }
        }
        Ok(interface)
    }

    fn add_descriptor(
        &self,
        variable: u32,
        class: StorageClass,
        held: u32,
        interface: &mut Interface,
    ) -> Result<()> {
        let decoration = |kind| self.decoration(variable, None, kind);
        let place = decoration(Decoration::DescriptorSet).zip(decoration(Decoration::Binding));
        let (set, binding) =
            place.context("it has a resource with no set and binding, as for a descriptor heap")?;
        let (held, count) = match self.definition(held)? {
            (Op::TypeArray, &[item, length]) => (item, self.constant(length)?),
            (Op::TypeRuntimeArray, &[item]) => (item, RUNTIME_ARRAY_LENGTH),
            _ => (held, 1),
        };
        let (is_combined, held) = match self.definition(held)? {
            (Op::TypeSampledImage, &[image]) => (true, image),
            _ => (false, held),
        };
        let kind = match self.definition(held)? {
            (Op::TypeStruct, _)
                if class == StorageClass::StorageBuffer
                    || self.decoration(held, None, Decoration::BufferBlock).is_some() =>
            {
                DescriptorType::STORAGE_BUFFER
            }
            (Op::TypeStruct, _) => DescriptorType::UNIFORM_BUFFER,
            (Op::TypeSampler, _) => DescriptorType::SAMPLER,
            (Op::TypeAccelerationStructureKHR, _) => DescriptorType::ACCELERATION_STRUCTURE_KHR,
            (Op::TypeImage, &[texel, dim, _, _, multisampled, sampled, ..]) => {
                match (Dim::from_u32(dim), sampled) {
                    (Some(Dim::DimSubpassData), _) => {
                        let first = decoration(Decoration::InputAttachmentIndex).unwrap_or(0);
                        ensure!(
                            first.saturating_add(count) < MAX_LOCATIONS,
                            "it has too many input attachments"
                        );
                        let number = self.scalar(texel)?.number;
                        interface
                            .input_attachments
                            .extend((first..first + count).map(|index| (index, number)));
                        interface.is_multisampled |= multisampled == 1;
                        DescriptorType::INPUT_ATTACHMENT
                    }
                    (Some(Dim::DimBuffer), 2) => DescriptorType::STORAGE_TEXEL_BUFFER,
                    (Some(Dim::DimBuffer), _) => DescriptorType::UNIFORM_TEXEL_BUFFER,
                    (_, 2) => DescriptorType::STORAGE_IMAGE,
                    _ if is_combined => DescriptorType::COMBINED_IMAGE_SAMPLER,
                    _ => DescriptorType::SAMPLED_IMAGE,
                }
            }
            (op, _) => bail!("no descriptor is known for its Op{op:?}"),
        };
        interface.descriptors.push(Descriptor { set, binding, kind, count });
        Ok(())
    }

    fn scalar(&self, of: u32) -> Result<Scalar> {
        Ok(match self.definition(of)? {
            (Op::TypeFloat, &[bits, ..]) => Scalar { number: Number::Float, bits },
            (Op::TypeInt, &[bits, 0]) => Scalar { number: Number::Unsigned, bits },
            (Op::TypeInt, &[bits, _]) => Scalar { number: Number::Signed, bits },
            (op, _) => bail!("it has an Op{op:?} where a number belongs"),
        })
    }

    /// Adds the slots of a value of the type `of`, and returns the location after it. A built-in has no location.
    fn add_slots(
        &self,
        of: u32,
        (location, component): (Option<u32>, u32),
        slots: &mut Slots,
        depth: u32,
    ) -> Result<Option<u32>> {
        ensure!(
            depth < MAX_DEPTH && location < Some(MAX_LOCATIONS),
            "it has too many inputs or outputs"
        );
        let (scalar, length) = match (self.definition(of)?, location) {
            ((Op::TypeStruct, members), _) => {
                return (0..).zip(members).try_fold(location, |next, (member, of_member)| {
                    let decoration = |kind| self.decoration(of, Some(member), kind);
                    let place = (
                        decoration(Decoration::Location).or(next),
                        decoration(Decoration::Component).unwrap_or(0),
                    );
                    self.add_slots(*of_member, place, slots, depth + 1)
                });
            }
            (_, None) => return Ok(None),
            ((op @ (Op::TypeArray | Op::TypeMatrix), &[item, length]), _) => {
                let length = if op == Op::TypeArray { self.constant(length)? } else { length };
                return (0..length.min(MAX_LOCATIONS)).try_fold(location, |next, _| {
                    self.add_slots(item, (next, component), slots, depth + 1)
                });
            }
            ((Op::TypeVector, &[item, length]), _) => (self.scalar(item)?, length.min(4)),
            _ => (self.scalar(of)?, 1),
        };
        let (first, start) = (location.unwrap_or(0), component.min(3));
        let end = start + length * scalar.bits.div_ceil(32).min(2);
        slots.extend((start..end).map(|at| ((first + at / 4, at % 4), scalar)));
        Ok(Some(first + end.div_ceil(4)))
    }

    /// The bytes that a value of the type `of` takes in a block. `stride` and `is_row_major` are for a matrix.
    fn size(&self, of: u32, stride: u32, is_row_major: bool, depth: u32) -> Result<u32> {
        ensure!(depth < MAX_DEPTH, "its push constants nest too deeply");
        let size = |of: u32| self.size(of, stride, is_row_major, depth + 1);
        Ok(match self.definition(of)? {
            (Op::TypeStruct, members) => {
                let decoration = |member, kind| self.decoration(of, Some(member), kind);
                let Some((member, last)) = (0..)
                    .zip(members)
                    .max_by_key(|(member, _)| decoration(*member, Decoration::Offset))
                else {
                    return Ok(0);
                };
                let (stride, is_row_major) = (
                    decoration(member, Decoration::MatrixStride).unwrap_or(0),
                    decoration(member, Decoration::RowMajor).is_some(),
                );
                decoration(member, Decoration::Offset).unwrap_or(0).saturating_add(self.size(
                    *last,
                    stride,
                    is_row_major,
                    depth + 1,
                )?)
            }
            (Op::TypeArray, &[item, length]) => self
                .constant(length)?
                .saturating_mul(self.decoration(of, None, Decoration::ArrayStride).unwrap_or(0))
                .max(size(item)?),
            (Op::TypeMatrix, &[column, columns]) => {
                let rows = *self.definition(column)?.1.last().unwrap_or(&0);
                stride.saturating_mul(if is_row_major { rows } else { columns })
            }
            (Op::TypeVector, &[item, length]) => size(item)?.saturating_mul(length),
            (Op::TypePointer | Op::TypeForwardPointer, _) => 8,
            _ => self.scalar(of)?.bits / 8,
        }
        .min(1 << 30))
    }
}
