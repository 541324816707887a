//! Decodes a dump to JSON with the SDK's decoder. The decoder calls back to look up a shader's debug
//! information, its binary and its full binary, and the answers come from the shader database.

use super::sdk::{DataPtr, Sdk, SetData, UserData, check, joined_id};
use super::session::{PendingDump, Session};
use crate::gpu::{Crash, CrashTracker, StoredShader};
use crate::host_call::host_call;

const FORMAT_UTF8: u32 = 2;
const DEBUG_NAME_BYTES: usize = 128;

/// What the user pointer of the decoder's callbacks points to.
struct Lookups {
    tracker: CrashTracker,
    crash: Crash,
}

#[cold]
pub(super) fn decode_pending(session: &'static Session) {
    let pending = std::mem::take(&mut *session.pending.lock());
    for PendingDump { crash, bytes } in pending {
        let Some(tracker) = session.tracker() else { return };
        let lookups = Lookups { tracker, crash: crash.clone() };
        crash.decode(move || {
            add_vendor_keys(&session.sdk, &lookups.tracker);
            decode(session, &bytes, &lookups)
        });
    }
}

fn decode(session: &Session, dump: &[u8], lookups: &Lookups) -> Result<Vec<u8>, String> {
    let (sdk, user) = (&session.sdk, std::ptr::from_ref(lookups).cast_mut().cast());
    let (mut decoder, mut size) = (std::ptr::null_mut(), 0);
    // SAFETY: every pointer is valid for its call, the buffer has the size that the SDK asked
    // for, and the decoder is destroyed once.
    unsafe {
        check((sdk.create_decoder)(
            sdk.version(),
            dump.as_ptr().cast(),
            dump.len() as u32,
            &mut decoder,
        ))?;
        let generated = (sdk.generate_json)(
            decoder,
            session.decoder_flags,
            FORMAT_UTF8,
            find_debug_info,
            find_binary,
            find_full_binary,
            user,
            &mut size,
        );
        let json = check(generated).and_then(|()| {
            let mut json = vec![0; size as usize];
            check((sdk.get_json)(decoder, size, json.as_mut_ptr()))?;
            json.truncate(json.iter().position(|byte| *byte == 0).unwrap_or(json.len()));
            Ok(json)
        });
        (sdk.destroy_decoder)(decoder);
        json
    }
}

/// Adds the SDK's own hash and debug name to each SPIR-V shader, since the decoder asks by those. This
/// is done only when a dump is decoded, so a run with no crash never pays for it.
fn add_vendor_keys(sdk: &Sdk, tracker: &CrashTracker) {
    let Some(live) = tracker.live() else { return };
    let shaders: Vec<StoredShader> = live.database.lock().shaders.values().cloned().collect();
    for shader in shaders.iter().filter(|shader| shader.products[0].file_name.ends_with(".spv")) {
        if let Some(hash) = sdk.spirv_hash(shader.binary()) {
            tracker.add_hash(shader.id(), hash);
        }
        let Some(full) = shader.full_binary() else { continue };
        if let Some(name) = sdk.spirv_debug_name(full, shader.binary()) {
            tracker.add_debug_name(shader.id(), &name);
        }
    }
}

/// Hands the decoder what `find` returns. The decoder takes no call of `set` to mean "not found".
///
/// # Safety
/// `set` and `user` are a lookup's arguments.
unsafe fn answer(set: SetData, user: UserData, find: impl FnOnce(&Lookups) -> Option<Vec<u8>>) {
    // SAFETY: by this function's contract `user` is the `Lookups` of `decode`, and `set` copies.
    unsafe {
        let found = host_call(|| find(user.cast::<Lookups>().as_ref()?));
        let Ok(Some(bytes)) = found else { return };
        if let Ok(size) = u32::try_from(bytes.len()) {
            set(bytes.as_ptr().cast(), size);
        }
    }
}

unsafe extern "C" fn find_debug_info(key: DataPtr, set: SetData, user: UserData) {
    // SAFETY: `key` points to two 64-bit numbers.
    unsafe {
        answer(set, user, |lookups| {
            let id = joined_id(key.cast::<[u64; 2]>().read_unaligned());
            Some(lookups.tracker.debug_info(id)?.to_vec())
        })
    }
}

/// The decoder asks only for shaders that the dump names, so the shader is also saved with the crash.
unsafe extern "C" fn find_binary(key: DataPtr, set: SetData, user: UserData) {
    // SAFETY: `key` points to one 64-bit number.
    unsafe {
        answer(set, user, |lookups| {
            let shader = lookups.tracker.shader_by_hash(key.cast::<u64>().read_unaligned())?;
            lookups.crash.add_shader(shader.id());
            Some(shader.binary().to_vec())
        });
    }
}

/// Like [`find_binary`], by debug name. A shader with no full binary gives its ordinary one.
unsafe extern "C" fn find_full_binary(key: DataPtr, set: SetData, user: UserData) {
    // SAFETY: `key` points to an array of characters, and nothing is read past the first NUL.
    unsafe {
        answer(set, user, |lookups| {
            let name: Vec<u8> = (0..DEBUG_NAME_BYTES)
                .map(|at| *key.cast::<u8>().add(at))
                .take_while(|byte| *byte != 0)
                .collect();
            let shader = lookups.tracker.shader_by_debug_name(&String::from_utf8_lossy(&name))?;
            lookups.crash.add_shader(shader.id());
            Some(shader.full_binary().unwrap_or(shader.binary()).to_vec())
        });
    }
}
