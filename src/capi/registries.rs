//! The C functions that read and change a registry. The last five, which `export_c_api!` exports,
//! take no registry and act on the default one.

use super::abi::{self, HookFn, HostRegistry, SinkFn, Status, Text, c_char, c_int, c_uint, c_void};
use super::arguments::{self, CallError, CallResult};
use super::boundary::Call;
use super::declarations::resolve;
use crate::catalog::DumpLoc;
use crate::gate::FULL;
use crate::output::Sink;
use std::ffi::CString;

/// The `context` pointer that the host registered with a hook or a sink, and gets back in each
/// call.
#[derive(Clone, Copy)]
struct HostContext(*mut c_void);

// SAFETY: the pointer is only passed back to the host, and the header says that callbacks run on
// any thread.
unsafe impl Send for HostContext {}
// SAFETY: as above.
unsafe impl Sync for HostContext {}

impl HostContext {
    /// Returns the pointer. A closure must call this, because naming the field would capture only
    /// the raw pointer, which is not `Send`.
    fn pointer(self) -> *mut c_void {
        self.0
    }
}

/// Makes a C string of `bytes`. Each NUL becomes a space, since it would cut the text short.
fn c_string(bytes: &[u8]) -> CString {
    let bytes = Vec::from_iter(bytes.iter().map(|&byte| if byte == 0 { b' ' } else { byte }));
    CString::new(bytes).unwrap_or_default()
}

struct CSink {
    callback: unsafe extern "C" fn(Text, bool, *mut c_void),
    context: HostContext,
}

impl CSink {
    fn send(&self, text: &str, is_dump: bool) {
        let text = c_string(text.as_bytes());
        // SAFETY: the host registered this callback with this context, and `text` outlives the call.
        unsafe { (self.callback)(text.as_ptr(), is_dump, self.context.pointer()) }
    }
}

impl Sink for CSink {
    fn notice(&self, text: &str) {
        self.send(text, false);
    }

    fn dump(&self, block: &str) {
        self.send(block, true);
    }
}

pub unsafe fn is_on(call: &Call, registry: *mut HostRegistry) -> CallResult<bool> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    Ok(unsafe { resolve(call, registry) }?.is_on())
}

pub unsafe fn set(
    call: &Call,
    registry: *mut HostRegistry,
    name: Text,
    value: Text,
) -> CallResult<Status> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    let (registry, name, value) = unsafe {
        let name = arguments::lossy_text(name, "the name")?;
        (resolve(call, registry)?, name, arguments::os_text(value, "the value")?)
    };
    registry.set(&name, value)?;
    Ok(Status::OK)
}

pub unsafe fn set_run_folder(
    call: &Call,
    registry: *mut HostRegistry,
    path: Text,
) -> CallResult<Status> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    unsafe { resolve(call, registry)?.set_output_folder(arguments::os_text(path, "the path")?) };
    Ok(Status::OK)
}

pub unsafe fn set_build_id(
    call: &Call,
    registry: *mut HostRegistry,
    id: Text,
) -> CallResult<Status> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    unsafe { resolve(call, registry)?.set_build_id(&arguments::lossy_text(id, "the id")?) };
    Ok(Status::OK)
}

pub unsafe fn set_command_line(
    call: &Call,
    registry: *mut HostRegistry,
    list: *const Text,
) -> CallResult<Status> {
    if list.is_null() {
        return Err(CallError::null("the list"));
    }
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    let (registry, words) = unsafe {
        let words = arguments::until_null(list).flat_map(|word| arguments::lossy_text(word, ""));
        (resolve(call, registry)?, Vec::from_iter(words))
    };
    registry.set_command_line(&Vec::from_iter(words.iter().map(AsRef::as_ref)));
    Ok(Status::OK)
}

pub unsafe fn get_flag(
    call: &Call,
    registry: *mut HostRegistry,
    name: Text,
    on: *mut bool,
) -> CallResult<Status> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    unsafe {
        let registry = resolve(call, registry)?;
        let flag = registry.find_flag(&arguments::lossy_text(name, "the name")?)?;
        arguments::write_result(on, registry.flag(flag))?;
    }
    Ok(Status::OK)
}

pub unsafe fn get_dump_location(
    call: &Call,
    registry: *mut HostRegistry,
    name: Text,
    locations: *mut c_uint,
) -> CallResult<Status> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    unsafe {
        let registry = resolve(call, registry)?;
        let ty = registry.find_dump_type(&arguments::lossy_text(name, "the name")?)?;
        arguments::write_result(locations, registry.dump_location(ty).bits().into())?;
    }
    Ok(Status::OK)
}

pub unsafe fn get_option(
    call: &Call,
    registry: *mut HostRegistry,
    name: Text,
    text: *mut c_char,
    size: usize,
    length: *mut usize,
) -> CallResult<Status> {
    if text.is_null() && size > 0 {
        return Err(CallError::null("the place for the text"));
    }
    // SAFETY: `shaderdump.h` requires valid pointers of the caller. At most `size` bytes are written.
    unsafe {
        let value =
            resolve(call, registry)?.spelled_option(&arguments::lossy_text(name, "the name")?)?;
        let value = value.as_encoded_bytes();
        if let Some(capacity) = size.checked_sub(1) {
            let fitting = value.len().min(capacity);
            text.copy_from(value.as_ptr().cast(), fitting);
            text.add(fitting).write(0);
        }
        _ = arguments::write_result(length, value.len());
    }
    Ok(Status::OK)
}

pub unsafe fn cache_key(call: &Call, registry: *mut HostRegistry) -> CallResult<u64> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    Ok(unsafe { resolve(call, registry) }?.cache_key())
}

pub unsafe fn should_bypass_cache(call: &Call, registry: *mut HostRegistry) -> CallResult<bool> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    Ok(unsafe { resolve(call, registry) }?.should_bypass_cache())
}

pub unsafe fn note_cache_hit(
    call: &Call,
    registry: *mut HostRegistry,
    shader: Text,
) -> CallResult<()> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    unsafe { resolve(call, registry)?.note_cache_hit(&arguments::lossy_text(shader, "the name")?) };
    Ok(())
}

pub unsafe fn begin_run(call: &Call, registry: *mut HostRegistry) -> CallResult<()> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    std::mem::forget(unsafe { resolve(call, registry) }?.begin_run());
    Ok(())
}

pub unsafe fn end_run(call: &Call, registry: *mut HostRegistry) -> CallResult<()> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    let registry = unsafe { resolve(call, registry) }?;
    if registry.is_on() {
        registry.end_run();
    }
    Ok(())
}

pub unsafe fn on_failure(
    call: &Call,
    registry: *mut HostRegistry,
    hook: HookFn,
    context: *mut c_void,
) -> CallResult<Status> {
    let (hook, context) = (hook.ok_or_else(|| CallError::null("the hook"))?, HostContext(context));
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    unsafe { resolve(call, registry) }?.on_failure(move |failure| {
        let [shader, stage, error] =
            [failure.shader(), failure.stage(), &failure.errors().join(": ")]
                .map(|text| c_string(text.as_bytes()));
        let folder = failure.folder().map(|path| c_string(path.as_os_str().as_encoded_bytes()));
        let failure = abi::Failure {
            size: size_of::<abi::Failure>(),
            shader: shader.as_ptr(),
            stage: stage.as_ptr(),
            error: error.as_ptr(),
            folder: folder.as_ref().map_or(std::ptr::null(), |folder| folder.as_ptr()),
            hash: failure.hash(),
        };
        // SAFETY: the host registered this hook with this context, and the strings outlive the call.
        unsafe { hook(&raw const failure, context.pointer()) }
    });
    Ok(Status::OK)
}

pub unsafe fn set_sink(
    call: &Call,
    registry: *mut HostRegistry,
    sink: SinkFn,
    context: *mut c_void,
) -> CallResult<Status> {
    let callback = sink.ok_or_else(|| CallError::null("the sink"))?;
    let sink = CSink { callback, context: HostContext(context) };
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    unsafe { resolve(call, registry) }?.set_sink(sink);
    Ok(Status::OK)
}

/// Runs `change` in a full build. A build that holds only failure capture returns `STRIPPED`, and
/// contains none of `change`.
#[inline(always)]
fn in_full_build(change: impl FnOnce() -> CallResult<()>) -> CallResult<Status> {
    if !FULL {
        return Ok(Status::STRIPPED);
    }
    change()?;
    Ok(Status::OK)
}

pub unsafe fn set_option(call: &Call, name: Text, value: Text) -> CallResult<Status> {
    // SAFETY: `shaderdump.h` requires valid pointers of the caller.
    in_full_build(|| unsafe {
        let name = arguments::lossy_text(name, "the name")?;
        Ok(call.default_registry.set_option(&name, arguments::os_text(value, "the value")?)?)
    })
}

pub unsafe fn set_flag(call: &Call, name: Text, on: c_int) -> CallResult<Status> {
    in_full_build(|| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        let flag = call
            .default_registry
            .find_flag(&unsafe { arguments::lossy_text(name, "the name") }?)?;
        call.default_registry.set_flag(flag, on != 0);
        Ok(())
    })
}

pub unsafe fn set_dump_location(call: &Call, name: Text, locations: c_uint) -> CallResult<Status> {
    in_full_build(|| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        let ty = call
            .default_registry
            .find_dump_type(&unsafe { arguments::lossy_text(name, "the name") }?)?;
        let location = u8::try_from(locations).ok().and_then(DumpLoc::from_bits);
        call.default_registry
            .set_dump_location(ty, location.ok_or_else(|| CallError::bad("no such location"))?);
        Ok(())
    })
}

pub unsafe fn set_corpus(call: &Call, name: Text) -> CallResult<Status> {
    in_full_build(|| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        let name = unsafe { arguments::os_text(name, "the name") }?;
        call.default_registry.set_corpus(crate::catalog::parse::utf8(name)?);
        Ok(())
    })
}

pub unsafe fn set_output_folder(call: &Call, path: Text) -> CallResult<Status> {
    in_full_build(|| {
        // SAFETY: `shaderdump.h` requires valid pointers of the caller.
        call.default_registry.set_output_folder(unsafe { arguments::os_text(path, "the path") }?);
        Ok(())
    })
}
