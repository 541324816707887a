//! Folders that belong to someone else, and processes that run as someone else.
#![allow(unsafe_code)]

use crate::support::*;
use shaderdump::internal::machine::temp_fallback;
use shaderdump::{DebugFlag, registry};
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

const NOBODY: u32 = 65534;
const BOTH: [&str; 3] =
    ["SHADERDUMP_DUMP=all", "SHADERDUMP_DIR=shut/dumps", "FAIL_DUMP_PATH=shut/fails"];

fn user() -> u32 {
    // SAFETY: takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

fn chmod(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

fn compile_both() {
    for _ in 0..2 {
        compile_well(registry(), "a");
        compile_badly(registry(), "b");
    }
}

/// `private` is `owner`'s alone, holds all that [`compile_both`] made, and the notices lead there.
fn check_fallback(private: &Path, owner: u32, notices: &[String]) {
    let found = private.symlink_metadata().unwrap();
    assert_eq!((found.is_dir(), found.uid(), found.mode() & 0o777), (true, owner, 0o700));
    let [failures, run] = &folders(private)[..] else { panic!("{:?}", names(private)) };
    assert_eq!(read(only(entries(failures)).join("input.src")), "bad");
    assert_eq!(names(run.join(stem("a"))), ALL_DUMPS);
    assert_notices(notices, &[failures.to_str().unwrap(), run.to_str().unwrap()]);
}

#[test]
fn a_read_only_folder_gives_the_temp_fallback() {
    let sandbox = Sandbox::new(|_| {
        // Root writes anywhere.
        if user() == 0 {
            // SAFETY: an empty list of groups needs no pointer.
            let dropped = unsafe {
                [libc::setgroups(0, std::ptr::null()), libc::setgid(NOBODY), libc::setuid(NOBODY)]
            };
            assert_eq!(dropped, [0; 3]);
        }
        compile_both();
    });
    let owner = if user() == 0 { NOBODY } else { user() };
    chown(sandbox.path("temp"), Some(owner), None).unwrap();
    fs::create_dir_all(sandbox.path("work/shut/fails")).unwrap();
    for (folder, mode) in
        [("", 0o755), ("work", 0o755), ("work/shut/fails", 0o555), ("work/shut", 0o555)]
    {
        chmod(sandbox.path(folder), mode);
    }
    let notices = sandbox.run("", &BOTH);
    chmod(sandbox.path("work/shut"), 0o755);
    check_fallback(&only(entries(sandbox.path("temp"))), owner, &notices);
    notices.iter().for_each(|notice| assert_has(notice, "Permission denied"));
    assert_eq!(names(sandbox.path("work/shut")), ["fails"]);
    assert_eq!(names(sandbox.path("work/shut/fails")), [""; 0]);
}

/// `squat` takes the fallback's usual name, and gives the folder that must stay empty.
fn check_squatter(sandbox: &Sandbox, squat: impl FnOnce(&Path) -> PathBuf) {
    write(sandbox.path("work/shut"), "");
    let usual = sandbox.path("temp").join(format!("shaderdump-{}", user()));
    let theirs = squat(&usual);
    let notices = sandbox.run("", &BOTH);
    assert_eq!(names(theirs), [""; 0]);
    let others = entries(sandbox.path("temp")).into_iter().filter(|path| *path != usual);
    check_fallback(&only(others), user(), &notices);
}

fn folder_with_mode(path: &Path, mode: u32) -> PathBuf {
    fs::create_dir(path).unwrap();
    chmod(path, mode);
    path.to_owned()
}

#[test]
fn a_temp_fallback_that_is_a_link_is_not_used() {
    let sandbox = Sandbox::new(|_| compile_both());
    check_squatter(&sandbox, |usual| {
        let target = folder_with_mode(&sandbox.path("target"), 0o700);
        symlink(&target, usual).unwrap();
        target
    });
}

#[test]
fn a_temp_fallback_that_others_can_enter_is_not_used() {
    check_squatter(&Sandbox::new(|_| compile_both()), |usual| folder_with_mode(usual, 0o755));
}

#[test]
#[ignore = "needs root"]
fn a_temp_fallback_that_another_user_made_is_not_used() {
    check_squatter(&Sandbox::new(|_| compile_both()), |usual| {
        let theirs = folder_with_mode(usual, 0o700);
        chown(&theirs, Some(NOBODY), None).unwrap();
        theirs
    });
}

#[test]
fn a_temp_fallback_that_is_cleaned_away_comes_back_private_or_not_at_all() {
    let sandbox = Sandbox::new(|_| {
        let usual = temp_fallback();
        compile_well(registry(), "first");
        fs::remove_dir_all(&usual).unwrap();
        compile_well(registry(), "second");
        assert_eq!(usual.metadata().unwrap().mode() & 0o777, 0o700);
        assert_eq!(names(only(folders(&usual)).join(stem("second"))), ALL_DUMPS);

        fs::remove_dir_all(&usual).unwrap();
        let target = folder_with_mode(&std::path::absolute("target").unwrap(), 0o700);
        symlink(&target, &usual).unwrap();
        compile_well(registry(), "third");
        assert_eq!(names(target), [""; 0]);
    });
    write(sandbox.path("work/shut"), "");
    let expected = ["dumping to", "was deleted", "not this user's private folder"];
    assert_notices(&sandbox.run("", &BOTH[..2]), &expected);
}

#[test]
#[ignore = "needs root"]
fn a_set_uid_process_ignores_the_environment() {
    let sandbox = Sandbox::new(|role| {
        let is_plain = role == "plain";
        assert_eq!(user() == 0, is_plain, "is the temp folder mounted nosuid?");
        assert_eq!(registry().flag(DebugFlag::VERIFY_PROGRESS), is_plain);
    });
    // Nobody else can reach the copy, and it has fewer rights than this test.
    chmod(sandbox.path(""), 0o700);
    let copy = sandbox.copy_of_this_program("program");
    let run = |role| {
        let mut command =
            sandbox.program(copy.clone(), role, &["SHADERDUMP_FLAGS=verify_progress"]);
        Sandbox::run_command(command.args(Sandbox::this_test()))
    };
    assert_notices(&run("plain"), &[]);
    chown(&copy, Some(NOBODY), None).unwrap();
    chmod(&copy, 0o4500);
    assert_notices(&run("set-uid"), &["SHADERDUMP_FLAGS and other variables are ignored"]);
}
