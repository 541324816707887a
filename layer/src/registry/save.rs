//! [`Saver`] copies the application's structures to JSON, and lists what it cannot copy.

use super::table::{Kind, Member, Structure};
use crate::chain::{links, text};
use ash::vk::{self, TaggedStructure};
use serde_json::{Map, Value};
use std::ffi::c_void;
use std::sync::Arc;

/// The chained structures that have no effect on a compile, or of which `pipeline.json` has the content elsewhere.
const SKIPPED: [vk::StructureType; 15] = {
    use vk::StructureType as Tag;
    [
        Tag::SHADER_MODULE_CREATE_INFO,
        Tag::PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT,
        Tag::PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
        Tag::PIPELINE_LIBRARY_CREATE_INFO_KHR,
        Tag::DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO,
        Tag::DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
        Tag::PIPELINE_CREATION_FEEDBACK_CREATE_INFO,
        Tag::RENDER_PASS_CREATION_FEEDBACK_CREATE_INFO_EXT,
        Tag::RENDER_PASS_SUBPASS_FEEDBACK_CREATE_INFO_EXT,
        Tag::SHADER_MODULE_VALIDATION_CACHE_CREATE_INFO_EXT,
        Tag::VALIDATION_FEATURES_EXT,
        Tag::OPAQUE_CAPTURE_DESCRIPTOR_DATA_CREATE_INFO_EXT,
        Tag::LOADER_DEVICE_CREATE_INFO,
        Tag::DEVICE_GROUP_DEVICE_CREATE_INFO,
        Tag::DEVICE_DEVICE_MEMORY_REPORT_CREATE_INFO_EXT,
    ]
};

/// The create info of a sampler, a conversion or a render pass.
pub(crate) struct SavedObject {
    pub(crate) info: Value,
    pub(crate) unsaved: Vec<String>,
}

/// What a [`Saver`] needs to know beyond the table.
pub(crate) trait Sources {
    /// The object whose handle the member `member` holds.
    fn object(&self, _member: &str, _handle: u64) -> Option<Arc<SavedObject>> {
        None
    }

    /// Whether to save `member` of `structure`, or with an empty `member` the chained structure as a whole. `None`
    /// leaves that to the table.
    fn wants(&self, _structure: &str, _member: &str) -> Option<bool> {
        None
    }
}

impl Sources for () {}

pub(crate) struct Saver<'a> {
    sources: &'a dyn Sources,
    /// What could not be saved, in words for people.
    pub(crate) unsaved: Vec<String>,
}

/// # Safety
/// `at` points to an unsigned number of `size` bytes.
unsafe fn unsigned(at: *const u8, size: usize) -> u64 {
    // SAFETY: by this function's contract.
    unsafe {
        match size {
            1 => at.read().into(),
            2 => at.cast::<u16>().read_unaligned().into(),
            4 => at.cast::<u32>().read_unaligned().into(),
            _ => at.cast::<u64>().read_unaligned(),
        }
    }
}

impl<'a> Saver<'a> {
    pub(crate) fn new(sources: &'a dyn Sources) -> Self {
        Self { sources, unsaved: Vec::new() }
    }

    /// Saves `info`, with its `sType`.
    ///
    /// # Safety
    /// `info` is valid, and so is each pointer that [`Sources::wants`] asks for.
    pub(crate) unsafe fn tagged<T: TaggedStructure>(&mut self, info: &T) -> Value {
        // SAFETY: by this function's contract.
        unsafe { self.link(T::STRUCTURE_TYPE, std::ptr::from_ref(info).cast(), true) }
            .unwrap_or_default()
    }

    /// # Safety
    /// As for [`tagged`](Self::tagged), for each structure in the chain `next`.
    pub(crate) unsafe fn chain(&mut self, next: *const c_void) -> Vec<Value> {
        // SAFETY: by this function's contract.
        unsafe {
            let kept = links(next).filter(|(_, s_type)| !SKIPPED.contains(s_type));
            kept.filter_map(|(at, s_type)| self.link(s_type, at.cast(), false)).collect()
        }
    }

    unsafe fn link(
        &mut self,
        s_type: vk::StructureType,
        at: *const u8,
        has_chain: bool,
    ) -> Option<Value> {
        let Some(structure) = Structure::of(s_type) else {
            self.unsaved.push(format!("the structure {s_type:?}"));
            return None;
        };
        if self.sources.wants(structure.name, "") == Some(false) {
            return None;
        }
        // SAFETY: the structure's `sType` says which type it has.
        let mut members = unsafe { self.structure(structure, at, has_chain) };
        members.insert("sType".to_owned(), structure.name.into());
        Some(members.into())
    }

    /// `has_chain` is false for a link of a chain, whose `pNext` is the rest of that chain.
    unsafe fn structure(
        &mut self,
        of: &Structure,
        at: *const u8,
        has_chain: bool,
    ) -> Map<String, Value> {
        let mut members = Map::new();
        // SAFETY: `at` points to a structure of this type, which starts with the header if it has an `sType`.
        unsafe {
            if has_chain && of.s_type.is_some() {
                let chain = self.chain((*at.cast::<vk::BaseInStructure<'_>>()).p_next.cast());
                members.extend((!chain.is_empty()).then(|| ("pNext".to_owned(), chain.into())));
            }
            for member in &of.members {
                if self.sources.wants(of.name, member.name) != Some(false) {
                    let value = self.value(&member.kind, at.add(member.offset), (of, at, member));
                    if !value.is_null()
                        && value != 0
                        && value.as_object().is_none_or(|it| {
                            !it.is_empty() || matches!(member.kind, Kind::Pointer { .. })
                        })
                    {
                        members.insert(member.name.to_owned(), value);
                    }
                }
            }
        }
        members
    }

    /// Saves what lies at `at`, which is, or is part of, a member of the structure in `within`.
    unsafe fn value(
        &mut self,
        kind: &Kind,
        at: *const u8,
        within: (&Structure, *const u8, &Member),
    ) -> Value {
        let (owner, base, member) = within;
        let place = || format!("{} in {}", member.name, owner.name);
        // SAFETY: the table gives the type of what lies at each offset, and the length of each array.
        unsafe {
            let sibling = |name: &str| {
                owner.member(name).map_or(0, |it| unsigned(base.add(it.offset), it.kind.size()))
            };
            let pointer = || at.cast::<*const u8>().read_unaligned();
            match kind {
                Kind::Unsigned(size) => unsigned(at, *size).into(),
                Kind::Signed => at.cast::<i32>().read_unaligned().into(),
                Kind::Float => match at.cast::<f32>().read_unaligned() {
                    zero if zero.to_bits() == 0 => 0.into(),
                    number if number.is_finite() => number.into(),
                    other => other.to_string().into(),
                },
                Kind::Handle if unsigned(at, 8) == 0 => Value::Null,
                Kind::Handle => self.object(member.name, unsigned(at, 8)),
                Kind::Inline(of) => self.structure(of, at, true).into(),
                Kind::Union { of, selector } => {
                    let chosen = match selector {
                        Some(selector) => {
                            of.members.iter().find(|it| it.selection == Some(sibling(selector)))
                        }
                        None => of.members.last(),
                    };
                    let Some(chosen) = chosen else { return self.lacks(place()) };
                    let value = self.value(&chosen.kind, at, (of, at, chosen));
                    Map::from_iter([(chosen.name.to_owned(), value)]).into()
                }
                Kind::Array(item, length) => self.array(item, at, *length as u64, within),
                Kind::Text | Kind::Opaque | Kind::Pointer { .. } if pointer().is_null() => {
                    Value::Null
                }
                Kind::Text => text(pointer().cast()).into(),
                Kind::Opaque => self.lacks(place()),
                Kind::Pointer { to, count, may_dangle } => {
                    let length = count.map(|count| sibling(count.member).div_ceil(count.divisor));
                    match length {
                        Some(0) => Value::Null,
                        _ if *may_dangle
                            && self.sources.wants(owner.name, member.name).is_none() =>
                        {
                            self.lacks(place())
                        }
                        Some(length) => self.array(to, pointer(), length, within),
                        // A pointer to zero is not a null pointer.
                        None if matches!(**to, Kind::Unsigned(_)) => {
                            self.array(to, pointer(), 1, within)
                        }
                        None => self.value(to, pointer(), within),
                    }
                }
            }
        }
    }

    unsafe fn array(
        &mut self,
        item: &Kind,
        at: *const u8,
        length: u64,
        within: (&Structure, *const u8, &Member),
    ) -> Value {
        // SAFETY: `at` points to `length` items.
        (0..length as usize)
            .map(|index| unsafe { self.value(item, at.add(index * item.size()), within) })
            .collect()
    }

    /// The create info of the object whose handle `member` holds.
    pub(crate) fn object(&mut self, member: &str, handle: u64) -> Value {
        match self.sources.object(member, handle) {
            Some(object) => {
                self.unsaved.extend_from_slice(&object.unsaved);
                object.info.clone()
            }
            None => self.lacks(format!("the object in {member}")),
        }
    }

    fn lacks(&mut self, what: String) -> Value {
        self.unsaved.push(what);
        Value::Null
    }
}
