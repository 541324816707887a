//! The flag `vulkan_executables`: what the driver made of a pipeline, by `VK_KHR_pipeline_executable_properties`.
//!
//! A driver compiles a pipeline to one *executable* for each stage, or for several stages that it has merged. Each
//! statistic of an executable becomes a metric such as `fragment.VGPRs`, and each listing becomes a dump.

use crate::capture::stage_name;
use crate::chain::text;
use crate::settings::DUMPS;
use ash::prelude::VkResult;
use ash::{khr, vk};
use shaderdump::{DumpType, Shader, dump, metric};
use shaderdump_format::pipeline::EXECUTABLES_FLAG;
use std::collections::BTreeMap;

pub(crate) use khr::pipeline_executable_properties::{Device as Executables, NAME as EXTENSION};

/// A pipeline needs these flags for the driver to keep its statistics and listings.
pub(crate) const CAPTURE_FLAGS: vk::PipelineCreateFlags = vk::PipelineCreateFlags::from_raw(
    vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR.as_raw()
        | vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR.as_raw(),
);

/// Says that `device` gives no statistics, and `why`.
pub(crate) fn say_unavailable(device: &str, why: &str) {
    DUMPS.notice(&format!("the flag {EXECUTABLES_FLAG} records nothing on {device}, since {why}"));
}

pub(crate) const NO_EXTENSION: &str = "its driver lacks VK_KHR_pipeline_executable_properties";

/// Adds the statistics and the listings of `pipeline` to `shader`.
///
/// # Safety
/// `pipeline` is a live pipeline of the device, which was created with [`CAPTURE_FLAGS`].
pub(crate) unsafe fn record(device: &Executables, pipeline: vk::Pipeline, shader: &Shader) {
    let record_all = || {
        let mut counts = BTreeMap::<&str, u32>::new();
        // SAFETY: by this function's contract.
        let all = unsafe {
            device.get_pipeline_executable_properties(
                &vk::PipelineInfoKHR::default().pipeline(pipeline),
            )
        }?;
        for (index, executable) in (0..).zip(all) {
            // Merged stages go by the last of them, whose bit is the highest.
            let last = executable.stages.as_raw().checked_ilog2().map_or(0, |bit| 1 << bit);
            let stage = if last == 0 { "other" } else { stage_name(last) };
            let count = counts.entry(stage).and_modify(|count| *count += 1).or_insert(1);
            let label = if *count == 1 { stage.to_owned() } else { format!("{stage}-{count}") };
            let info =
                vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
            // SAFETY: by this function's contract.
            unsafe {
                record_statistics(device, &info, &label, shader)?;
                record_listings(device, &info, &label, shader)?;
            }
        }
        VkResult::Ok(())
    };
    if let Err(error) = record_all() {
        DUMPS.notice(&format!("the driver gives no statistics for some pipelines: {error}"));
    }
}

unsafe fn record_statistics(
    device: &Executables,
    info: &vk::PipelineExecutableInfoKHR<'_>,
    label: &str,
    shader: &Shader,
) -> VkResult<()> {
    use vk::PipelineExecutableStatisticFormatKHR as Format;
    // SAFETY: `info` names an executable, and `format` says which member of `value` the driver has written.
    unsafe {
        for statistic in device.get_pipeline_executable_statistics(info)? {
            let name = text(statistic.name.as_ptr());
            let value = match statistic.format {
                Format::BOOL32 => f64::from(statistic.value.b32),
                Format::INT64 => statistic.value.i64 as f64,
                Format::UINT64 => statistic.value.u64 as f64,
                Format::FLOAT64 => statistic.value.f64,
                _ => continue,
            };
            // A hash is neither better nor worse than another, and has no sum.
            if !name.to_ascii_lowercase().contains("hash") {
                metric!(shader, &format!("{label}.{name}"), value);
            }
        }
    }
    Ok(())
}

unsafe fn record_listings(
    device: &Executables,
    info: &vk::PipelineExecutableInfoKHR<'_>,
    label: &str,
    shader: &Shader,
) -> VkResult<()> {
    if !shader.wants(DumpType::ISA_TEXT) && !shader.wants(DumpType::OPT_IR_TEXT) {
        return Ok(());
    }
    // SAFETY: `info` names an executable. ash's call gets the sizes, and the second fills buffers of those sizes.
    let (listings, buffers) = unsafe {
        let mut listings = device.get_pipeline_executable_internal_representations(info)?;
        let mut buffers =
            Vec::from_iter(listings.iter().map(|listing| vec![0_u8; listing.data_size]));
        for (listing, buffer) in listings.iter_mut().zip(&mut buffers) {
            listing.p_data = buffer.as_mut_ptr().cast();
        }
        let (get, mut count) = (
            device.fp().get_pipeline_executable_internal_representations_khr,
            listings.len() as u32,
        );
        get(device.device(), info, &mut count, listings.as_mut_ptr()).result()?;
        (listings, buffers)
    };
    for (listing, bytes) in listings.iter().zip(&buffers) {
        // SAFETY: the name is a C string.
        let name = unsafe { text(listing.name.as_ptr()) }.to_ascii_lowercase();
        let words = Vec::from_iter(
            name.split(|it: char| !it.is_ascii_alphanumeric())
                .filter(|it| !it.is_empty() && *it != "s"),
        );
        let (dump_type, extension) = match listing.is_text {
            vk::FALSE => (DumpType::ISA_BC, "bin"),
            _ if words.contains(&"nir") => (DumpType::OPT_IR_TEXT, "nir"),
            _ if name.contains("assembly") => (DumpType::ISA_TEXT, "asm"),
            _ => (DumpType::OPT_IR_TEXT, "txt"),
        };
        let bytes = if listing.is_text == vk::FALSE {
            bytes
        } else {
            bytes.split(|byte| *byte == 0).next().unwrap_or_default()
        };
        if !bytes.is_empty() {
            dump!(
                shader,
                dump_type,
                &format!("{label}-{}", words.join("-")),
                shaderdump::bytes(extension, bytes)
            );
        }
    }
    Ok(())
}
