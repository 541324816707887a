//! Withdraws the compiles that an application leaves open when it quits.
//!
//! Games compile pipelines in the background, and do not wait for that when the user quits. The files of such a compile
//! read as those of an unfinished one. They stay if anything speaks for a fault: an exit status other than 0, an exit from
//! within the compile, or a compile so long that it may hang. Only glibc tells an exit handler the status, so elsewhere they
//! always stay.
//!
//! The application's own exit handlers may wait for the compile, which may yet crash or hang. So the layer's handler only
//! notes the status. The compiles are withdrawn by the layer's destructor, which runs after those handlers.

use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use shaderdump::Shader;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

const MAY_HANG_AFTER: Duration = Duration::from_secs(10);
const LOCK_TIMEOUT: Duration = Duration::from_millis(100);

struct OpenCompile {
    shader: Shader,
    since: Instant,
    process: u32,
    /// `None` once any thread may go on with the compile.
    thread: Option<usize>,
}

static OPEN: Mutex<BTreeMap<u64, OpenCompile>> = Mutex::new(BTreeMap::new());

/// The [`thread`] that has begun to exit with 0, or else 0.
static QUITTING_THREAD: AtomicUsize = AtomicUsize::new(0);

/// Set once the compiles have been withdrawn.
static HAS_QUIT: AtomicBool = AtomicBool::new(false);

static EXIT_DELAY: RwLock<()> = RwLock::new(());

thread_local!(static IS_JOINING: Cell<bool> = const { Cell::new(false) });

/// Whether another thread has quit the application. This one may go on compiling until the process is gone.
pub(crate) fn has_quit() -> bool {
    HAS_QUIT.load(Relaxed) && QUITTING_THREAD.load(Relaxed) != thread()
}

/// Keeps the destructor waiting while a compile begins or ends, so that it meets none that is half recorded.
pub(crate) fn delay_exit() -> RwLockReadGuard<'static, ()> {
    EXIT_DELAY.read()
}

/// Runs `join`, in which this thread works on a deferred operation. An exit from there is one from within a compile.
pub(crate) fn while_joining<T>(join: impl FnOnce() -> T) -> T {
    IS_JOINING.set(true);
    let result = join();
    IS_JOINING.set(false);
    result
}

/// While this lives, an exit withdraws its compile.
pub(crate) struct ExitWatch(u64);

impl ExitWatch {
    pub(crate) fn new(shader: &Shader) -> Self {
        static LAST: AtomicU64 = AtomicU64::new(0);
        let key = LAST.fetch_add(1, Relaxed);
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(register_handler);
        let open = OpenCompile {
            shader: shader.clone(),
            since: Instant::now(),
            process: std::process::id(),
            thread: Some(thread()),
        };
        OPEN.lock().insert(key, open);
        Self(key)
    }

    /// Notes that the call has returned, and that a deferred operation goes on with the compile.
    pub(crate) fn leave_thread(&self) {
        if let Some(compile) = OPEN.lock().get_mut(&self.0) {
            compile.thread = None;
            compile.shader.leave_thread();
        }
    }
}

impl Drop for ExitWatch {
    fn drop(&mut self) {
        let _open = OPEN.lock().remove(&self.0);
    }
}

/// Tells the calling thread from all other live ones. Unlike `std::thread::current`, this works in an exit handler.
fn thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
}

extern "C" fn note_status(status: std::ffi::c_int, _: usize) {
    if status == 0 && !IS_JOINING.get() {
        QUITTING_THREAD.store(thread(), Relaxed);
    }
}

#[used]
#[cfg_attr(all(target_os = "linux", target_env = "gnu"), unsafe(link_section = ".fini_array"))]
static DESTRUCTOR: extern "C" fn() = withdraw_open_compiles;

extern "C" fn withdraw_open_compiles() {
    if QUITTING_THREAD.load(Relaxed) == 0 {
        return;
    }
    HAS_QUIT.store(true, Relaxed);
    // In a forked child, a lock may be held for ever.
    let _delay = EXIT_DELAY.try_write_for(LOCK_TIMEOUT);
    let Some(open) = OPEN.try_lock_for(LOCK_TIMEOUT) else { return };
    for compile in open.values() {
        if compile.process == std::process::id()
            && compile.thread != Some(thread())
            && compile.since.elapsed() < MAY_HANG_AFTER
        {
            crate::settings::catch_panic(|| compile.shader.withdraw());
        }
    }
}

fn register_handler() {
    let _handler: extern "C" fn(std::ffi::c_int, usize) = note_status;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        unsafe extern "C" {
            safe fn on_exit(
                handler: extern "C" fn(std::ffi::c_int, usize),
                argument: usize,
            ) -> std::ffi::c_int;
        }
        on_exit(_handler, 0);
    }
}
