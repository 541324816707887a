//! The facts about the host's process and the library's build that go into every record.

use crate::gate::FULL;
use crate::machine;
use crate::os;
use crate::per_process::PerProcess;
use once_cell::race::OnceBox;
use shaderdump_format::records::{Host, PidSpace, VersionInfo};
use shaderdump_format::text::mask_secrets;

/// The program's name, without `.exe`.
pub(crate) fn exe_name() -> &'static str {
    static NAME: OnceBox<String> = OnceBox::new();
    NAME.get_or_init(|| {
        let path = std::env::current_exe().unwrap_or_default();
        let name = path.file_name().map_or("unknownProcess".into(), |name| name.to_string_lossy());
        // Linux appends " (deleted)" if the program was rebuilt while it ran.
        Box::new(without_exe(name.trim_end_matches(" (deleted)")).to_owned())
    })
}

fn without_exe(name: &str) -> &str {
    match name.rsplit_once('.') {
        Some((stem, extension)) if extension.eq_ignore_ascii_case("exe") => stem,
        _ => name,
    }
}

/// Whether this program's name is among `programs`, ignoring letter case and `.exe`.
pub(crate) fn is_one_of(programs: &[&str]) -> bool {
    programs.iter().any(|program| without_exe(program).eq_ignore_ascii_case(exe_name()))
}

/// Describes this process. `command_line` is what the host wants recorded in place of the real one.
pub(crate) fn describe(command_line: Option<&[String]>) -> Host {
    static PID_SPACE: PerProcess<Option<PidSpace>> = PerProcess::new();
    let real = std::env::args_os().map(|arg| arg.to_string_lossy().into_owned());
    Host {
        exe: exe_name().to_owned(),
        pid: os::process_id(),
        os: std::env::consts::OS.to_owned(),
        arch: std::env::consts::ARCH.to_owned(),
        command_line: mask_secrets(command_line.map_or_else(|| real.collect(), <[String]>::to_vec)),
        working_folder: std::env::current_dir().unwrap_or_default().display().to_string(),
        pid_space: *PID_SPACE.get_or_init(|_| machine::current_pid_space()),
    }
}

/// `is_debug_build` is about the host, which need not be built as this library is.
pub(crate) fn version(build_id: &str, is_debug_build: bool) -> VersionInfo {
    let configuration = match (FULL, is_debug_build) {
        (true, true) => "debug",
        (true, false) => "release",
        (false, _) => "release-failures",
    };
    let mut version = VersionInfo::default();
    version.shaderdump = env!("CARGO_PKG_VERSION").to_owned();
    version.build_id = build_id.to_owned();
    version.configuration = configuration.to_owned();
    version.pointer_width = usize::BITS;
    version
}
