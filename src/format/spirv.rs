//! Just enough SPIR-V to find instructions in a module that may be broken.

pub const MAGIC: u32 = 0x0723_0203;
pub const HEADER_WORDS: usize = 5;

/// The whole words of `bytes`, in the byte order that the magic number shows.
pub fn words(bytes: &[u8]) -> Vec<u32> {
    let big_endian = bytes.starts_with(&MAGIC.to_be_bytes());
    let word = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
    bytes.chunks_exact(4).map(|b| word([b[0], b[1], b[2], b[3]])).collect()
}

/// `OpFAdd`, or the number of an opcode that the specification lacks.
pub fn opcode_name(opcode: u32) -> String {
    match spirv::Op::from_u32(opcode) {
        Some(op) => format!("Op{op:?}"),
        None => format!("unknown opcode {opcode}"),
    }
}

/// Names what lies at a byte offset: an opcode, or why there is none.
pub fn describe_offset(bytes: &[u8], offset: usize) -> String {
    let words = words(bytes);
    if offset / 4 >= words.len() {
        return "past the last word".to_owned();
    }
    if offset / 4 < HEADER_WORDS {
        return "the header".to_owned();
    }
    let mut start = HEADER_WORDS;
    loop {
        let length = (words[start] >> 16) as usize;
        if offset / 4 < start + length.max(1) {
            return opcode_name(words[start] & 0xFFFF);
        }
        if length == 0 {
            return format!("after an instruction of no words at byte {}", start * 4);
        }
        start += length;
    }
}
