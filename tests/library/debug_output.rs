//! What a debugger on Windows receives.
#![allow(unsafe_code)]

use crate::support::*;
use shaderdump::{DumpType, registry, text};
use std::ffi::{CStr, c_void};
use std::sync::Mutex;

/// `EXCEPTION_RECORD`. `OutputDebugString` hands its text to a debugger as an exception.
#[repr(C)]
struct Exception {
    code: u32,
    flags: u32,
    nested: *const c_void,
    address: *const c_void,
    argument_count: u32,
    arguments: [usize; 15],
}

type Handler = unsafe extern "system" fn(*const *const Exception) -> i32;

#[link(name = "kernel32")]
unsafe extern "system" {
    safe fn AddVectoredExceptionHandler(first: u32, handler: Handler) -> *const c_void;
}

static RECEIVED: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

unsafe extern "system" fn receive(exception: *const *const Exception) -> i32 {
    const DBG_PRINTEXCEPTION_C: u32 = 0x4001_0006;
    const CONTINUE_SEARCH: i32 = 0;
    // SAFETY: the system passes a valid record. With this code, the second argument is the text.
    unsafe {
        if (**exception).code == DBG_PRINTEXCEPTION_C {
            let text = CStr::from_ptr((**exception).arguments[1] as *const _);
            RECEIVED.lock().unwrap().push(text.to_bytes().to_vec());
        }
    }
    CONTINUE_SEARCH
}

#[test]
fn output_debug_string_receives_notices_and_whole_dumps() {
    let body = "影".repeat(3000) + "\na NUL \0 ends nothing\n";
    let shown = shaderdump_format::text::block(&body).to_string();
    let sandbox = Sandbox::new(|_| {
        assert!(!AddVectoredExceptionHandler(1, receive).is_null());
        begin(registry(), "a").dump(DumpType::ISA_TEXT, "code", text("asm", &body));
        let pieces = std::mem::take(&mut *RECEIVED.lock().unwrap());
        // What a viewer's buffer takes, beside a process id and a NUL.
        assert!(pieces.iter().all(|piece| piece.len() < 4092));
        let all: String = pieces.iter().map(|piece| std::str::from_utf8(piece).unwrap()).collect();
        assert!(all.starts_with("shaderdump: SHADERDUMP_DUMP: unknown dump type"), "{all}");
        assert_eq!(all.split_once(" ===\n").unwrap().1, shown);
        assert!(all.ends_with("ends nothing\n"));
    });
    let output = sandbox.command("", &["SHADERDUMP_DUMP=isa_text:ods,bogus"]).output().unwrap();
    assert_notices(&Sandbox::notices(&output), &["unknown dump type"]);
    assert_has(&String::from_utf8_lossy(&output.stderr), &shown);
}
