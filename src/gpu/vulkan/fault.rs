//! Asks `VK_EXT_device_fault` why the device was lost, and adds the answer to the crash folder.

use crate::gpu::Crash;
use ash::{ext, vk};
use shaderdump_format::crash::{DeviceFault, FaultAddress, VendorFault};
use shaderdump_format::hash::Hash;
use shaderdump_format::names::{FAULT_BINARY, FAULT_TEXT};
use std::ffi::c_char;

/// A count or a size above these limits is taken for garbage from the driver.
const MAX_RECORDS: u32 = 1 << 16;
const MAX_BINARY_BYTES: u64 = 1 << 30;
/// The size of `VkDeviceFaultVendorBinaryHeaderVersionOneEXT`, which starts the vendor's binary.
const HEADER_BYTES: usize = 56;
/// Vulkan sign-extends addresses and kernel logs do not, so ranges are masked to match the logs.
const ADDRESS_BITS: u64 = (1 << 48) - 1;

/// The extension on one device that has the feature `deviceFault` enabled.
pub(super) struct FaultQuery {
    pub(super) extension: ext::device_fault::Device,
    /// Whether the feature `deviceFaultVendorBinary` is enabled too.
    pub(super) has_binary: bool,
}

/// # Safety
/// The device of `fault_query` is lost.
pub(super) unsafe fn save(crash: &Crash, fault_query: &FaultQuery) -> Result<(), String> {
    let FaultQuery { extension, has_binary } = fault_query;
    // Returns whether the driver had more to say than fitted.
    let query = |counts: &mut vk::DeviceFaultCountsEXT<'_>,
                 info: *mut vk::DeviceFaultInfoEXT<'_>| {
        // SAFETY: by this function's contract, and `info` is null or has arrays as long as `counts` says.
        match unsafe {
            (extension.fp().get_device_fault_info_ext)(extension.device(), counts, info)
        } {
            vk::Result::SUCCESS => Ok(false),
            vk::Result::INCOMPLETE => Ok(true),
            error => Err(format!("it returned {}", error.as_raw())),
        }
    };
    let mut counts = vk::DeviceFaultCountsEXT::default();
    query(&mut counts, std::ptr::null_mut())?;
    if counts.address_info_count.max(counts.vendor_info_count) > MAX_RECORDS
        || counts.vendor_binary_size > MAX_BINARY_BYTES
    {
        return Err("the driver's counts make no sense".to_owned());
    }
    // Drivers overrun a buffer that is smaller than what they counted, so each has the full size.
    let mut addresses =
        vec![vk::DeviceFaultAddressInfoEXT::default(); counts.address_info_count as usize];
    let mut vendors =
        vec![vk::DeviceFaultVendorInfoEXT::default(); counts.vendor_info_count as usize];
    let mut binary = vec![0_u8; counts.vendor_binary_size as usize];
    let mut info = vk::DeviceFaultInfoEXT {
        p_address_infos: or_null(&mut addresses),
        p_vendor_infos: or_null(&mut vendors),
        p_vendor_binary_data: or_null(&mut binary).cast(),
        ..Default::default()
    };
    let incomplete = query(&mut counts, &mut info)?;
    addresses.truncate(counts.address_info_count as usize);
    vendors.truncate(counts.vendor_info_count as usize);
    binary.truncate(if *has_binary { counts.vendor_binary_size as usize } else { 0 });

    let header_word = |index: usize| {
        Some(u32::from_le_bytes(binary.get(..HEADER_BYTES)?[4 * index..][..4].try_into().ok()?))
    };
    let vendor = |found: &vk::DeviceFaultVendorInfoEXT| VendorFault {
        description: text(&found.description),
        code: Hash(found.vendor_fault_code),
        data: Hash(found.vendor_fault_data),
    };
    let fault = DeviceFault {
        description: text(&info.description),
        addresses: addresses.iter().map(address).collect(),
        vendor_faults: vendors.iter().map(vendor).collect(),
        vendor_id: header_word(2),
        device_id: header_word(3),
        driver_version: header_word(4),
        incomplete,
    };
    // The header's first word is its size. RADV follows the header with its hang report, as text.
    let body = header_word(0).and_then(|size| binary.get(size as usize..)).unwrap_or_default();
    let report = String::from_utf8_lossy(body);
    crash.edit(|edit| {
        edit.record.fault = Some(fault);
        if !binary.is_empty() {
            edit.add_file(FAULT_BINARY, &binary);
        }
        if report.trim_start().starts_with("==========") {
            edit.add_file(FAULT_TEXT, report.trim_end_matches('\0').as_bytes());
        }
    });
    Ok(())
}

fn or_null<T>(items: &mut [T]) -> *mut T {
    if items.is_empty() { std::ptr::null_mut() } else { items.as_mut_ptr() }
}

/// Reads a string from a fixed array, which the driver may have filled without leaving a NUL.
fn text(chars: &[c_char]) -> String {
    let bytes: Vec<u8> =
        chars.iter().map(|c| c.to_ne_bytes()[0]).take_while(|byte| *byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn address(info: &vk::DeviceFaultAddressInfoEXT) -> FaultAddress {
    use vk::DeviceFaultAddressTypeEXT as Type;
    let kind = match info.address_type {
        Type::NONE => "no access",
        Type::READ_INVALID => "invalid read",
        Type::WRITE_INVALID => "invalid write",
        Type::EXECUTE_INVALID => "invalid execution",
        Type::INSTRUCTION_POINTER_UNKNOWN => "instruction pointer",
        Type::INSTRUCTION_POINTER_INVALID => "invalid instruction",
        Type::INSTRUCTION_POINTER_FAULT => "faulting instruction",
        _ => "unknown access",
    };
    // The precision is a power of two, and the true address lies in the aligned block of that size.
    let (reported, slack) = (info.reported_address, info.address_precision.saturating_sub(1));
    let (first, last) = (reported & !slack & ADDRESS_BITS, (reported | slack) & ADDRESS_BITS);
    FaultAddress {
        kind: kind.to_owned(),
        reported: Hash(reported),
        first: Hash(first),
        last: Hash(last),
    }
}
