//! Shrinks a SPIR-V module, a shader's source or any bytes while a predicate holds.
//!
//! Give it an input that triggers a bug, and a closure that says whether a candidate still does.
//! It proposes simpler and simpler candidates, and returns the last one that the closure accepted.
//! It runs no command and touches no file, so a fuzzer can call it in its own process.
//!
//! ```
//! use naga::valid::Validator;
//! use rspirv::spirv::Op;
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // A module to shrink. A fuzzer would have one already.
//! let shader = naga::front::wgsl::parse_str(
//!     "@group(0) @binding(0) var<storage, read_write> data: array<vec4<f32>>;
//!      @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) at: u32) {
//!          for (var i = 0u; i < at; i++) {
//!              if data[i].w > 0.0 { data[at].x += dot(data[i], data[at]); }
//!          }
//!      }",
//! )?;
//! let info = Validator::new(Default::default(), Default::default()).validate(&shader)?;
//! let words = naga::back::spv::write_vec(&shader, &info, &Default::default(), None)?;
//! let module: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
//!
//! // This stands for a compiler that loads a module, and then fails on any dot product.
//! let still_fails = |candidate: &[u8]| match rspirv::dr::load_bytes(candidate) {
//!     Ok(loaded) => loaded.all_inst_iter().any(|it| it.class.opcode == Op::Dot),
//!     Err(_) => false,
//! };
//!
//! let smallest = shaderdump_shrink::shrink_spirv(&module, still_fails)?;
//!
//! assert!(still_fails(&smallest));
//! assert!(smallest.len() < module.len() / 5);
//! # Ok(())
//! # }
//! ```
//!
//! | Function | Input | Predicate |
//! |---|---|---|
//! | [`shrink_spirv`] | a SPIR-V module, valid or not | a closure |
//! | [`shrink_text`] | WGSL, GLSL, HLSL, Slang, or text that goes by lines | a closure |
//! | [`shrink_bytes`] | anything else | a closure |
//! | [`shrink_parallel`] | any of those three | a [`Predicate`], which can fail and hears of progress |
//! | [`shrink_list`] | a list of any items, such as passes | a closure that can fail |
//!
//! # Writing a predicate
//!
//! The result has only the properties that the predicate checks. So check for the same failure,
//! such as the same message, and not for any failure: most broken candidates fail somehow. If the
//! result must be valid, run a validator in the predicate too. A validator accepts unset variables
//! and endless loops, so to shrink a miscompile of SPIR-V, use [`InputKind::DefinedSpirv`] as well.
//!
//! The predicate is never asked about the same bytes twice, so it should not be flaky. A panic in
//! it reaches the caller, so a predicate that looks for a panic must catch it.
//!
//! Shrinking always ends, and the same input and predicate always give the same result.

#![warn(missing_docs)]

mod chunks;
mod search;
mod spirv;
mod text;

pub use search::Predicate;
#[doc(hidden)]
pub use text::is_too_large as is_too_large_for_tokens;

use search::{Search, Stopped};
use spirv::Validity;
use std::fmt;

/// Shrinks a SPIR-V module, in either byte order, while `predicate` holds.
///
/// The module may be invalid or cut short, and may hold instructions that this crate does not know.
/// The result is valid only if `predicate` refuses invalid modules. Bytes that lack the header of a
/// module are shrunk by whole words, and keep their first word.
///
/// # Errors
///
/// `predicate` is first called with `module` itself. If it returns `false`, nothing is tried.
pub fn shrink_spirv(
    module: &[u8],
    mut predicate: impl FnMut(&[u8]) -> bool,
) -> Result<Vec<u8>, InputRejected> {
    shrink_on_this_thread(module, InputKind::Spirv, &mut predicate)
}

/// Shrinks source text while `predicate` holds.
///
/// The result is laid out for reading as far as `predicate` allows, so a text from which little can
/// be removed may gain white space. For text in an 8-bit encoding such as Latin-1, use
/// [`shrink_parallel`]. Decode UTF-16 first.
///
/// To bound the memory, a text of over 4 MiB or a million tokens loses only large stretches, until it
/// is below both limits. If no such stretch can go, that text is the result.
///
/// ```
/// let source = "fn main() { let a = 1; let b = a + 2; if b > 2 { discard; } }";
/// let smallest = shaderdump_shrink::shrink_text(source, |text| text.contains("discard"))?;
/// assert_eq!(smallest, "discard;\n");
/// # Ok::<(), shaderdump_shrink::InputRejected>(())
/// ```
///
/// # Errors
///
/// `predicate` is first called with `source` itself. If it returns `false`, nothing is tried.
pub fn shrink_text(
    source: &str,
    mut predicate: impl FnMut(&str) -> bool,
) -> Result<String, InputRejected> {
    let mut accepts = |candidate: &[u8]| str::from_utf8(candidate).is_ok_and(&mut predicate);
    let smallest = shrink_on_this_thread(source.as_bytes(), InputKind::Text, &mut accepts)?;
    Ok(String::from_utf8(smallest).expect("only UTF-8 was accepted"))
}

/// Deletes bytes while `predicate` holds, until no single byte can go.
///
/// ```
/// use shaderdump_shrink::shrink_bytes;
///
/// assert_eq!(shrink_bytes(b"haystack", |bytes| bytes.contains(&b'y')), Ok(b"y".to_vec()));
/// assert!(shrink_bytes(b"haystack", |bytes| bytes.contains(&b'n')).is_err());
/// ```
///
/// # Errors
///
/// `predicate` is first called with `input` itself. If it returns `false`, nothing is tried.
pub fn shrink_bytes(
    input: &[u8],
    mut predicate: impl FnMut(&[u8]) -> bool,
) -> Result<Vec<u8>, InputRejected> {
    shrink_on_this_thread(input, InputKind::Bytes, &mut predicate)
}

/// The predicate does not hold for the input itself, so there is nothing to preserve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputRejected;

impl fmt::Display for InputRejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the predicate does not hold for the input itself")
    }
}

impl std::error::Error for InputRejected {}

/// Chooses the reducer that [`shrink_parallel`] uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputKind {
    /// Any SPIR-V module, as for [`shrink_spirv`].
    Spirv,
    /// A valid SPIR-V module, with a predicate that refuses invalid ones. No try is spent on the
    /// changes that break a module on purpose. The predicate must still do the validating.
    ValidSpirv,
    /// As `ValidSpirv`, and the result is as defined as the input, so that it can show a
    /// miscompile. The predicate never sees a candidate that is found to have gained a variable
    /// that is read before it is set, a used `OpUndef`, a loop that may not end, a reached
    /// `OpUnreachable`, a constant index, divisor or shift out of range, or an unguarded index into
    /// a variable of its own. Data races, indices into buffers that are not constant, and the
    /// domains of float operations are not checked.
    ///
    /// If the input has the decorations and execution modes that Vulkan requires, they stay too.
    DefinedSpirv,
    /// Source text, as for [`shrink_text`]. It may hold bytes that are not UTF-8, but its ASCII
    /// characters must be single bytes, which rules out UTF-16.
    Text,
    /// Data of unknown structure, as for [`shrink_bytes`].
    Bytes,
}

/// Shrinks `input` with a predicate that is slow or can fail, such as one that runs a compiler.
///
/// Up to `jobs` candidates are tested at once, each on a thread of its own. The result does not
/// depend on `jobs`, and 0 counts as 1.
///
/// Since a call may be costly, `predicate` is not asked about `input` itself: the caller must know
/// that it holds. If it accepts no candidate, the result is `input`.
///
/// ```
/// use shaderdump_shrink::{InputKind, Predicate, shrink_parallel};
///
/// struct HasNeedle;
///
/// impl Predicate for HasNeedle {
///     type Error = std::io::Error;
///
///     fn accepts(&self, candidate: &[u8]) -> std::io::Result<bool> {
///         Ok(candidate.contains(&b'!'))
///     }
///
///     fn on_progress(&self, best: &[u8]) -> std::io::Result<()> {
///         eprintln!("down to {} bytes", best.len());
///         Ok(())
///     }
/// }
///
/// assert_eq!(shrink_parallel(b"hay!stack", InputKind::Bytes, 4, &HasNeedle)?, b"!");
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
///
/// The first error of `predicate` ends the search, once the calls that are under way have returned.
/// To keep the best candidate up to then, save it in [`Predicate::on_progress`].
pub fn shrink_parallel<P: Predicate>(
    input: &[u8],
    kind: InputKind,
    jobs: usize,
    predicate: &P,
) -> Result<Vec<u8>, P::Error> {
    search::run_parallel(input, jobs, predicate, |search| run_reducer(search, kind))
}

/// Deletes items while `predicate` holds, until no single item can go. The rest keep their order.
///
/// As with [`shrink_parallel`], up to `jobs` candidates are tested at once, and the caller must
/// know that `predicate` holds for all of `items`.
///
/// ```
/// let passes = ["inline", "fold", "unroll", "dce"];
/// let still_fails = |kept: &[&str]| -> std::io::Result<bool> {
///     Ok(kept.contains(&"fold") && kept.contains(&"dce"))
/// };
/// assert_eq!(shaderdump_shrink::shrink_list(&passes, 2, still_fails)?, ["fold", "dce"]);
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// # Errors
///
/// The first error of `predicate` ends the search.
pub fn shrink_list<T: Clone + Sync, E: Send>(
    items: &[T],
    jobs: usize,
    predicate: impl Fn(&[T]) -> Result<bool, E> + Sync,
) -> Result<Vec<T>, E> {
    chunks::shrink_list(items, jobs, predicate)
}

fn shrink_on_this_thread(
    input: &[u8],
    kind: InputKind,
    predicate: &mut dyn FnMut(&[u8]) -> bool,
) -> Result<Vec<u8>, InputRejected> {
    if !predicate(input) {
        return Err(InputRejected);
    }
    let mut search = Search::on_this_thread(input, predicate);
    run_reducer(&mut search, kind).expect("a closure has no way to stop the search");
    Ok(search.best().to_vec())
}

fn run_reducer(search: &mut Search<'_>, kind: InputKind) -> Result<(), Stopped> {
    match kind {
        InputKind::Spirv => spirv::shrink(search, Validity::Ignore),
        InputKind::ValidSpirv => spirv::shrink(search, Validity::Keep),
        InputKind::DefinedSpirv => spirv::shrink(search, Validity::KeepDefined),
        InputKind::Text => text::shrink(search),
        InputKind::Bytes => chunks::shrink_bytes(search),
    }
}
