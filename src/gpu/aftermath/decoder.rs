//! Decodes a dump to JSON, and answers the decoder's three lookups.

use super::sdk::{Bytes, Sdk, SetData, User, check, joined_id};
use super::session::Session;
use crate::gpu::{Crash, CrashTracker, StoredShader};
use crate::host_call::host_call;

const FORMAT_UTF8: u32 = 2;
const DEBUG_NAME_BYTES: usize = 128;

struct Lookups {
    tracker: CrashTracker,
    crash: Crash,
}

#[cold]
pub(super) fn decode_pending(session: &'static Session) {
    let pending = std::mem::take(&mut *session.pending.lock());
    for (crash, dump) in pending {
        let Some(tracker) = session.tracker() else { return };
        let lookups = Lookups { tracker, crash: crash.clone() };
        crash.decode(move || {
            add_vendor_keys(&session.sdk, &lookups.tracker);
            decode(session, &dump, &lookups)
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

/// Asks the SDK what it calls each shader. That waits until now, so a run with no crash never pays.
fn add_vendor_keys(sdk: &Sdk, tracker: &CrashTracker) {
    let shaders: Vec<StoredShader> = tracker
        .live()
        .map(|live| live.database.lock().shaders.values().cloned().collect())
        .unwrap_or_default();
    for shader in shaders.iter().filter(|shader| shader.products[0].0.ends_with(".spv")) {
        sdk.spirv_hash(shader.binary())
            .into_iter()
            .for_each(|hash| tracker.add_hash(shader.id(), hash));
        let name =
            shader.full_binary().and_then(|full| sdk.spirv_debug_name(full, shader.binary()));
        name.iter().for_each(|name| tracker.add_debug_name(shader.id(), name));
    }
}

/// Hands the decoder what `find` gives. Not calling `set` means "not found".
///
/// # Safety
/// `set` and `user` are a lookup's arguments.
unsafe fn answer(set: SetData, user: User, find: impl FnOnce(&Lookups) -> Option<Vec<u8>>) {
    // SAFETY: by this function's contract `user` is the `Lookups` of `decode`, and `set` copies.
    unsafe {
        if let Ok(Some(bytes)) = host_call(|| find(user.cast::<Lookups>().as_ref()?)) {
            u32::try_from(bytes.len())
                .into_iter()
                .for_each(|size| set(bytes.as_ptr().cast(), size));
        }
    }
}

impl Lookups {
    /// A shader that the decoder asks for is one that the dump names.
    fn involved(&self, shader: Option<StoredShader>) -> Option<StoredShader> {
        shader.inspect(|shader| self.crash.add_shader(shader.id()))
    }
}

unsafe extern "C" fn find_debug_info(key: Bytes, set: SetData, user: User) {
    // SAFETY: the key is two 64-bit numbers.
    unsafe {
        answer(set, user, |lookups| {
            Some(
                lookups
                    .tracker
                    .debug_info(joined_id(key.cast::<[u64; 2]>().read_unaligned()))?
                    .to_vec(),
            )
        })
    }
}

unsafe extern "C" fn find_binary(key: Bytes, set: SetData, user: User) {
    // SAFETY: the key is one 64-bit number.
    unsafe {
        answer(set, user, |lookups| {
            Some(
                lookups
                    .involved(lookups.tracker.shader_by_hash(key.cast::<u64>().read_unaligned()))?
                    .binary()
                    .to_vec(),
            )
        });
    }
}

unsafe extern "C" fn find_full_binary(key: Bytes, set: SetData, user: User) {
    // SAFETY: the key is an array of characters, of which none is read past the first NUL.
    unsafe {
        answer(set, user, |lookups| {
            let name: Vec<u8> = (0..DEBUG_NAME_BYTES)
                .map(|at| *key.cast::<u8>().add(at))
                .take_while(|byte| *byte != 0)
                .collect();
            let shader = lookups
                .involved(lookups.tracker.shader_by_debug_name(&String::from_utf8_lossy(&name)))?;
            Some(shader.full_binary().unwrap_or(shader.binary()).to_vec())
        });
    }
}
