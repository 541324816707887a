//! Tells a register that umr could not read from one that it could.
//!
//! The hardware answers a read that it cannot serve with `bebebeef`. On some chips the answer has
//! been through the register's mask, so the bits that the register lacks are 0: gfx11's `TRAPSTS`
//! then reads `101ebcef`. Taken for a value, that is an illegal instruction and a memory fault.
//!
//! Masks differ by chip, and a capture does not name its chip. But a masked marker has no bit that
//! the marker lacks, and it equals the marker in the bits that every chip has. For the registers
//! below, that is a state that no wave is in, such as seven kinds of exception at once.

use crate::shader::Address;
use crate::wave::Register;

const MARKER: u32 = 0xbebe_beef;

/// The bits that every chip has, of the registers that decide a wave's state and its shader.
fn common_bits(register: &str) -> u32 {
    match register {
        "STATUS" => 0x0001_4e60,
        "STATE_PRIV" => 0x0000_fe00,
        "TRAPSTS" | "EXCP_FLAG_PRIV" => 0x0000_0dff,
        "HW_ID2" => 0x0f1f_733f,
        _ => u32::MAX,
    }
}

pub fn is_unread(register: &Register) -> bool {
    register.value.is_some_and(|value| {
        value & !MARKER == 0 && (value ^ MARKER) & common_bits(&register.name) == 0
    })
}

/// JSON joins the two halves of the PC before anything has looked at them.
pub fn is_unread_pc(pc: Address) -> bool {
    [pc.0 as u32, (pc.0 >> 32) as u32].contains(&MARKER)
}
