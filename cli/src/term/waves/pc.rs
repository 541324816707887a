//! A program counter as text.

use shaderdump_waves::Address;

pub fn pc_text(pc: Option<Address>) -> String {
    pc.map_or_else(|| "unread".to_owned(), |pc| pc.to_string())
}
