//! What the library and the `shaderdump` command must agree on about this machine: the default
//! folders, and whether the process that wrote a file still lives.

use shaderdump_format::hash::Hash;
use shaderdump_format::records::PidSpace;
use std::path::PathBuf;

/// The base folder when `DIR` is unset. Returns `None` if the user has no home folder.
pub fn default_base() -> Option<PathBuf> {
    if cfg!(target_os = "android") {
        return Some(crate::os::temp_folder().join("shaderdump"));
    }
    // A relative `HOME` must not mean the working folder.
    let base = directories::BaseDirs::new()?.cache_dir().join("shaderdump");
    base.is_absolute().then_some(base)
}

/// The private folder that stands in for one that cannot be written.
pub fn temp_fallback() -> PathBuf {
    let name = match crate::os::user_id() {
        Some(user) => format!("shaderdump-{user}"),
        None => "shaderdump".to_owned(),
    };
    crate::os::temp_folder().join(name)
}

/// Creates the [`temp_fallback`] if need be. Fails if it is someone else's.
pub fn make_temp_fallback() -> std::io::Result<PathBuf> {
    let folder = temp_fallback();
    crate::os::make_private_folder(&folder).map(|()| folder)
}

/// Whether a live process holds the lock on `file`, which is a run's index or a compile's `.stage`
/// file.
pub fn is_held(file: &std::fs::File) -> bool {
    crate::os::is_locked(file)
}

/// Whether `folder` exists, is not a link, and is accessible to this user alone.
pub fn is_private(folder: &std::path::Path) -> bool {
    folder.symlink_metadata().is_ok() && crate::os::make_private_folder(folder).is_ok()
}

/// The boot and the pid namespace of this process, within which a pid names one process. Returns
/// `None` if the system does not tell.
pub fn current_pid_space() -> Option<PidSpace> {
    let (boot, namespace) = crate::os::boot_and_pid_namespace()?;
    Some(PidSpace { boot: Hash::of(&boot), namespace: Hash::of(&namespace) })
}
