//! Makes Vulkan's structures from the JSON of a [`Saver`](super::Saver), which may be a stranger's.
//!
//! The memory is never freed, since the process ends after one pipeline.

use super::table::{Kind, Structure};
use anyhow::{Context, Result, bail, ensure};
use ash::vk::{self, TaggedStructure};
use serde_json::Value;
use shaderdump_format::text::excerpt;
use std::ffi::{CString, c_void};

/// Creates the object that a create info describes, and returns its handle.
type Creator<'a> = &'a dyn Fn(&Value) -> Result<u64>;

pub(crate) fn restore<T: TaggedStructure>(
    saved: &Value,
    create: Creator<'_>,
) -> Result<&'static mut T> {
    let structure = Structure::of(T::STRUCTURE_TYPE).context("the table lacks a structure")?;
    ensure!(saved["sType"] == structure.name, "a {} is expected", structure.name);
    let memory = zeroed(structure.size);
    fill(structure, saved, memory, create)?;
    // SAFETY: the memory is aligned and never freed. Each member is zero, or holds what the table says.
    Ok(unsafe { &mut *memory.as_mut_ptr().cast() })
}

/// Returns the `pNext` of an array of structures, which is null for `Value::Null`.
pub(crate) fn restore_chain(saved: &Value, create: Creator<'_>) -> Result<*mut c_void> {
    ensure!(saved.is_array() || saved.is_null(), "pNext is no array");
    let mut next = std::ptr::null_mut();
    for link in saved.as_array().into_iter().flatten().rev() {
        let name = link["sType"].as_str().unwrap_or_default();
        let structure = Structure::named(name).filter(|it| it.s_type.is_some());
        let structure =
            structure.with_context(|| format!("the structure `{}` is not known", excerpt(name)))?;
        let memory = zeroed(structure.size);
        fill(structure, link, memory, create)?;
        put_pointer(&mut memory[NEXT_OFFSET..], next);
        next = memory.as_mut_ptr().cast();
    }
    Ok(next)
}

const NEXT_OFFSET: usize = std::mem::offset_of!(vk::BaseInStructure<'_>, p_next);

fn zeroed(size: usize) -> &'static mut [u8] {
    let words = vec![0_u64; size.div_ceil(8)].leak();
    // SAFETY: the words have that many bytes, and nothing else refers to them.
    unsafe { std::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), size) }
}

fn put(memory: &mut [u8], bytes: &[u8]) {
    memory[..bytes.len()].copy_from_slice(bytes);
}

fn put_pointer<T>(memory: &mut [u8], pointer: *const T) {
    put(memory, &pointer.expose_provenance().to_ne_bytes());
}

fn fill(
    structure: &Structure,
    saved: &Value,
    memory: &mut [u8],
    create: Creator<'_>,
) -> Result<()> {
    let members =
        saved.as_object().with_context(|| format!("a {} is no object", structure.name))?;
    if let Some(s_type) = structure.s_type {
        put(memory, &s_type.as_raw().to_ne_bytes());
        put_pointer(&mut memory[NEXT_OFFSET..], restore_chain(&saved["pNext"], create)?);
    }
    for (name, value) in
        members.iter().filter(|(name, _)| !["sType", "pNext"].contains(&name.as_str()))
    {
        let place = || format!("{} in {}", excerpt(name), structure.name);
        let member = structure.member(name).with_context(|| format!("there is no {}", place()))?;
        if let Kind::Pointer { count: Some(count), .. } = member.kind {
            let length = saved[count.member].as_u64().unwrap_or(0).div_ceil(count.divisor);
            let has_length = value.as_array().is_some_and(|items| items.len() as u64 == length);
            ensure!(has_length, "{} does not have the length that {} gives", place(), count.member);
        }
        write(&member.kind, value, &mut memory[member.offset..], create).with_context(place)?;
    }
    // A structure within another has an `sType`, even if all else in it is zero.
    for member in structure.members.iter().filter(|it| !members.contains_key(it.name)) {
        if let Kind::Inline(inner) = member.kind {
            fill(inner, &Value::Object(Default::default()), &mut memory[member.offset..], create)?;
        }
    }
    Ok(())
}

fn write(kind: &Kind, value: &Value, memory: &mut [u8], create: Creator<'_>) -> Result<()> {
    match (kind, value) {
        (_, Value::Null) => {}
        (Kind::Unsigned(size), Value::Number(number)) => {
            let number = number.as_u64().context("it is no whole number")?;
            match size {
                1 => put(memory, &u8::try_from(number)?.to_ne_bytes()),
                2 => put(memory, &u16::try_from(number)?.to_ne_bytes()),
                4 => put(memory, &u32::try_from(number)?.to_ne_bytes()),
                _ => put(memory, &number.to_ne_bytes()),
            }
        }
        (Kind::Signed, _) => {
            put(memory, &serde_json::from_value::<i32>(value.clone())?.to_ne_bytes())
        }
        (Kind::Float, Value::String(text)) => put(memory, &text.parse::<f32>()?.to_ne_bytes()),
        (Kind::Float, _) => {
            put(memory, &serde_json::from_value::<f32>(value.clone())?.to_ne_bytes())
        }
        (Kind::Handle, _) => put(memory, &create(value)?.to_ne_bytes()),
        (Kind::Text, Value::String(text)) => {
            put_pointer(memory, CString::new(text.as_str())?.into_raw())
        }
        (Kind::Inline(of) | Kind::Union { of, .. }, _) => fill(of, value, memory, create)?,
        (Kind::Array(item, length), Value::Array(items)) if items.len() == *length => {
            write_all(item, items, memory, create)?
        }
        (Kind::Pointer { to, .. }, _) => {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let target = zeroed(to.size() * items.len().max(1));
            write_all(to, items, target, create)?;
            put_pointer(memory, target.as_ptr());
        }
        _ => bail!("it has the wrong type"),
    }
    Ok(())
}

fn write_all(kind: &Kind, items: &[Value], memory: &mut [u8], create: Creator<'_>) -> Result<()> {
    for (item, memory) in items.iter().zip(memory.chunks_mut(kind.size())) {
        write(kind, item, memory, create)?;
    }
    Ok(())
}
