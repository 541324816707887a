//! The Rust side of the types and constants in `shaderdump.h`. `c/tests/c/agreement.rs` checks that
//! the two sides agree.

pub use std::ffi::{c_char, c_int, c_uint, c_void};

/// A C string, or null.
pub type Text = *const c_char;

/// The address of one of the library's `AtomicBool`s. The header keeps it in a variable that any
/// thread may read, and tests the flag without a call.
pub type FlagAddress = *const c_char;

macro_rules! codes {
    ($($name:ident($int:ty) { $($code:ident = $value:expr,)* })*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub $int);

        impl $name {
            $(pub const $code: Self = Self($value);)*
        })*

        /// Every constant, by its name in the header without `SHADERDUMP_`.
        pub const CONSTANTS: &[(&str, u64)] = &[$($((stringify!($code), $name::$code.0 as u64),)*)*];
    };
}

codes! {
    Status(c_int) { OK = 0, NULL_ARGUMENT = 1, UNKNOWN_NAME = 2, BAD_VALUE = 3, STRIPPED = 4, }
    Kind(c_uint) {
        KIND_FLAG = 1,
        KIND_DUMP_TYPE = 2,
        KIND_BOOL_OPTION = 3,
        KIND_INT_OPTION = 4,
        KIND_TEXT_OPTION = 5,
        KIND_PATH_OPTION = 6,
        KIND_HIGHER_IS_BETTER = 7,
        KIND_DENIED_PROGRAM = 8,
    }
    Marks(c_uint) {
        CHANGES_CODE = 1,
        CAUSES_DUMPS = 2,
        PER_PASS = 4,
        OWN_PREFIX_ONLY = 8,
        WITHOUT_ENVIRONMENT = 16,
        WAS_STRIPPED_ = 32,
        DEBUG_BUILD_ = 64,
        RELEASE_BUILD_ = 128,
    }
    StepEnding(c_int) { DONE = 0, CHANGED = 1, UNCHANGED = 2, ABANDONED = 3, LEFT = 4, }
    Step(u64) { NO_STEP = 0, SKIPPED = u64::MAX, }
    Offset(usize) { NO_OFFSET = usize::MAX, }
}

impl Marks {
    pub(super) fn has(self, mark: Self) -> bool {
        self.0 & mark.0 != 0
    }
}

/// The `shaderdump_shader *` of C. It holds the serial number of a unit, and points to nothing.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct Handle(pub *mut c_void);

/// Collects what a printer or a verifier writes. C sees it as the opaque `shaderdump_writer`.
pub struct Writer {
    pub(super) bytes: Vec<u8>,
    pub(super) failure: Option<String>,
    pub(super) context: *const c_void,
}

pub type PrintFn = Option<unsafe extern "C" fn(*const c_void, *mut Writer)>;
pub type VerifyFn = Option<unsafe extern "C" fn(*const c_void, *mut Writer) -> bool>;
pub type HookFn = Option<unsafe extern "C" fn(*const Failure, *mut c_void)>;
pub type SinkFn = Option<unsafe extern "C" fn(Text, bool, *mut c_void)>;

/// A struct that C fills in, and to which a later version of the header may add fields.
///
/// # Safety
/// The struct must start with its size as a `usize`, and must be valid when all its bytes are zero.
pub(super) unsafe trait Extensible: Copy {
    /// The struct's size in the first release that had it. When you add a field, set this to the
    /// size before that field.
    const FIRST_SIZE: usize = size_of::<Self>();
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Printer {
    pub size: usize,
    pub extension: Text,
    pub print: PrintFn,
    pub verify: VerifyFn,
    pub context: *const c_void,
    pub is_text: bool,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Declaration {
    pub size: usize,
    pub kind: Kind,
    pub marks: Marks,
    pub name: Text,
    pub help: Text,
    pub default_text: Text,
    pub default_number: i64,
}

/// The `shaderdump_registry` of C. Other threads may write `idle_` and `state_` at any time, so
/// never copy this struct or take a reference to it. Read it field by field.
#[repr(C)]
pub struct HostRegistry {
    pub size: usize,
    pub idle_: FlagAddress,
    pub state_: *mut c_void,
    pub prefix: Text,
    pub declarations: *const *const Declaration,
    pub marks: Marks,
}

#[repr(C)]
pub struct Failure {
    pub size: usize,
    pub shader: Text,
    pub stage: Text,
    pub error: Text,
    pub folder: Text,
    pub hash: u64,
}

// SAFETY: `Printer` starts with its size, and holds only numbers, pointers, optional functions and a `bool`.
unsafe impl Extensible for Printer {}
// SAFETY: `Declaration` starts with its size, and holds only numbers and pointers.
unsafe impl Extensible for Declaration {}
