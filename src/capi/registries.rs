//! What C sets in a registry and asks of it.

use super::abi::{self, HookFn, HostRegistry, SinkFn, Status, Text, c_char, c_int, c_uint, c_void};
use super::arguments::{self, Checked, Refusal};
use super::boundary::Call;
use super::declarations::resolve;
use crate::catalog::DumpLoc;
use crate::gate::FULL;
use crate::output::Sink;
use std::ffi::CString;

/// What the host wants its callback to be given.
#[derive(Clone, Copy)]
struct HostContext(*mut c_void);

// SAFETY: the header says that callbacks run on any thread.
unsafe impl Send for HostContext {}
// SAFETY: as above.
unsafe impl Sync for HostContext {}

impl HostContext {
    /// A closure that named the field would capture only the pointer.
    fn pointer(self) -> *mut c_void {
        self.0
    }
}

/// A NUL within would cut the text short.
fn c_string(bytes: &[u8]) -> CString {
    let bytes = Vec::from_iter(bytes.iter().map(|&byte| if byte == 0 { b' ' } else { byte }));
    CString::new(bytes).unwrap_or_default()
}

struct CSink(unsafe extern "C" fn(Text, bool, *mut c_void), HostContext);

impl CSink {
    fn send(&self, text: &str, is_dump: bool) {
        // SAFETY: by the header's contract.
        unsafe { self.0(c_string(text.as_bytes()).as_ptr(), is_dump, self.1.pointer()) }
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

pub unsafe fn is_on(call: &Call, registry: *mut HostRegistry) -> Checked<bool> {
    // SAFETY: by the header's contract.
    Ok(unsafe { resolve(call, registry) }?.is_on())
}

pub unsafe fn set(
    call: &Call,
    registry: *mut HostRegistry,
    name: Text,
    value: Text,
) -> Checked<Status> {
    // SAFETY: by the header's contract.
    let (registry, name, value) = unsafe {
        let name = arguments::words(name, "the name")?;
        (resolve(call, registry)?, name, arguments::os_text(value, "the value")?)
    };
    registry.set(&name, value)?;
    Ok(Status::OK)
}

pub unsafe fn set_run_folder(
    call: &Call,
    registry: *mut HostRegistry,
    path: Text,
) -> Checked<Status> {
    // SAFETY: by the header's contract.
    unsafe { resolve(call, registry)?.set_output_folder(arguments::os_text(path, "the path")?) };
    Ok(Status::OK)
}

pub unsafe fn set_build_id(call: &Call, registry: *mut HostRegistry, id: Text) -> Checked<Status> {
    // SAFETY: by the header's contract.
    unsafe { resolve(call, registry)?.set_build_id(&arguments::words(id, "the id")?) };
    Ok(Status::OK)
}

pub unsafe fn set_command_line(
    call: &Call,
    registry: *mut HostRegistry,
    list: *const Text,
) -> Checked<Status> {
    if list.is_null() {
        return Err(Refusal::null("the list"));
    }
    // SAFETY: by the header's contract.
    let (registry, words) = unsafe {
        let words = arguments::until_null(list).flat_map(|word| arguments::words(word, ""));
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
) -> Checked<Status> {
    // SAFETY: by the header's contract.
    unsafe {
        let registry = resolve(call, registry)?;
        let flag = registry.find_flag(&arguments::words(name, "the name")?)?;
        arguments::put(on, registry.flag(flag))?;
    }
    Ok(Status::OK)
}

pub unsafe fn get_dump_location(
    call: &Call,
    registry: *mut HostRegistry,
    name: Text,
    locations: *mut c_uint,
) -> Checked<Status> {
    // SAFETY: by the header's contract.
    unsafe {
        let registry = resolve(call, registry)?;
        let ty = registry.find_dump_type(&arguments::words(name, "the name")?)?;
        arguments::put(locations, registry.dump_location(ty).bits().into())?;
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
) -> Checked<Status> {
    if text.is_null() && size > 0 {
        return Err(Refusal::null("the place for the text"));
    }
    // SAFETY: by the header's contract. At most `size` bytes are written.
    unsafe {
        let value =
            resolve(call, registry)?.spelled_option(&arguments::words(name, "the name")?)?;
        let value = value.as_encoded_bytes();
        if let Some(room) = size.checked_sub(1) {
            let fitting = value.len().min(room);
            text.copy_from(value.as_ptr().cast(), fitting);
            text.add(fitting).write(0);
        }
        _ = arguments::put(length, value.len());
    }
    Ok(Status::OK)
}

pub unsafe fn cache_key(call: &Call, registry: *mut HostRegistry) -> Checked<u64> {
    // SAFETY: by the header's contract.
    Ok(unsafe { resolve(call, registry) }?.cache_key())
}

pub unsafe fn should_bypass_cache(call: &Call, registry: *mut HostRegistry) -> Checked<bool> {
    // SAFETY: by the header's contract.
    Ok(unsafe { resolve(call, registry) }?.should_bypass_cache())
}

pub unsafe fn note_cache_hit(
    call: &Call,
    registry: *mut HostRegistry,
    shader: Text,
) -> Checked<()> {
    // SAFETY: by the header's contract.
    unsafe { resolve(call, registry)?.note_cache_hit(&arguments::words(shader, "the name")?) };
    Ok(())
}

pub unsafe fn begin_run(call: &Call, registry: *mut HostRegistry) -> Checked<()> {
    // SAFETY: by the header's contract.
    std::mem::forget(unsafe { resolve(call, registry) }?.begin_run());
    Ok(())
}

pub unsafe fn end_run(call: &Call, registry: *mut HostRegistry) -> Checked<()> {
    // SAFETY: by the header's contract.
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
) -> Checked<Status> {
    let (hook, context) = (hook.ok_or_else(|| Refusal::null("the hook"))?, HostContext(context));
    // SAFETY: by the header's contract.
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
        // SAFETY: by the header's contract.
        unsafe { hook(&raw const failure, context.pointer()) }
    });
    Ok(Status::OK)
}

pub unsafe fn set_sink(
    call: &Call,
    registry: *mut HostRegistry,
    sink: SinkFn,
    context: *mut c_void,
) -> Checked<Status> {
    let sink = CSink(sink.ok_or_else(|| Refusal::null("the sink"))?, HostContext(context));
    // SAFETY: by the header's contract.
    unsafe { resolve(call, registry) }?.set_sink(sink);
    Ok(Status::OK)
}

/// A build with failure capture alone holds none of these.
#[inline(always)]
fn steer(change: impl FnOnce() -> Checked<()>) -> Checked<Status> {
    if FULL { change().map(|()| Status::OK) } else { Ok(Status::STRIPPED) }
}

pub unsafe fn set_option(call: &Call, name: Text, value: Text) -> Checked<Status> {
    // SAFETY: by the header's contract.
    steer(|| unsafe {
        let name = arguments::words(name, "the name")?;
        Ok(call.home.set_option(&name, arguments::os_text(value, "the value")?)?)
    })
}

pub unsafe fn set_flag(call: &Call, name: Text, on: c_int) -> Checked<Status> {
    steer(|| {
        // SAFETY: by the header's contract.
        let flag = call.home.find_flag(&unsafe { arguments::words(name, "the name") }?)?;
        call.home.set_flag(flag, on != 0);
        Ok(())
    })
}

pub unsafe fn set_dump_location(call: &Call, name: Text, locations: c_uint) -> Checked<Status> {
    steer(|| {
        // SAFETY: by the header's contract.
        let ty = call.home.find_dump_type(&unsafe { arguments::words(name, "the name") }?)?;
        let location = u8::try_from(locations).ok().and_then(DumpLoc::from_bits);
        call.home.set_dump_location(ty, location.ok_or_else(|| Refusal::bad("no such location"))?);
        Ok(())
    })
}

pub unsafe fn set_corpus(call: &Call, name: Text) -> Checked<Status> {
    steer(|| {
        // SAFETY: by the header's contract.
        let name = unsafe { arguments::os_text(name, "the name") }?;
        call.home.set_corpus(crate::catalog::parse::utf8(name)?);
        Ok(())
    })
}

pub unsafe fn set_output_folder(call: &Call, path: Text) -> Checked<Status> {
    steer(|| {
        // SAFETY: by the header's contract.
        call.home.set_output_folder(unsafe { arguments::os_text(path, "the path") }?);
        Ok(())
    })
}
