//! The types and constants of `shaderdump.h`. A test compiles each against the header.

pub use std::ffi::{c_char, c_int, c_uint, c_void};

/// A C string, or null.
pub type Text = *const c_char;

/// The address of one of our flags, in a variable of the host's that any thread may read.
pub type FlagAddress = *const c_char;

macro_rules! codes {
    ($($name:ident($int:ty) { $($code:ident = $value:expr,)* })*) => {$(
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub struct $name(pub $int);

        impl $name {
            $(pub const $code: Self = Self($value);)*
        })*

        /// Each by its name in the header, less `SHADERDUMP_`.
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

/// What C takes for a `shaderdump_shader *`. It is a number, and points to nothing.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct Handle(pub *mut c_void);

/// What a printer or a verifier has written.
pub struct Writer {
    pub(super) bytes: Vec<u8>,
    pub(super) failure: Option<String>,
    pub(super) context: *const c_void,
}

pub type PrintFn = Option<unsafe extern "C" fn(*const c_void, *mut Writer)>;
pub type VerifyFn = Option<unsafe extern "C" fn(*const c_void, *mut Writer) -> bool>;
pub type HookFn = Option<unsafe extern "C" fn(*const Failure, *mut c_void)>;
pub type SinkFn = Option<unsafe extern "C" fn(Text, bool, *mut c_void)>;

/// A struct that C fills in, and that a later version may lengthen.
///
/// # Safety
/// It starts with its size as a `usize`, and all zeros are a value of it.
pub(super) unsafe trait Growing: Copy {
    /// Its size in the first release that had it. Once it grows, this becomes a number.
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

/// Other threads write `idle_` and `state_`, so this is read field by field.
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

// SAFETY: it starts with its size, and holds only numbers, pointers, optional functions and a `bool`.
unsafe impl Growing for Printer {}
// SAFETY: it starts with its size, and holds only numbers and pointers.
unsafe impl Growing for Declaration {}
