//! The derives and the attribute of `shaderdump`. Use them through that crate.

mod derives;
mod shader_compile;

use proc_macro::TokenStream;
use syn::{DeriveInput, parse_macro_input};

fn derive(
    input: TokenStream,
    expand: fn(&DeriveInput) -> syn::Result<proc_macro2::TokenStream>,
) -> TokenStream {
    expand(&parse_macro_input!(input)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Declares a compiler's debug flags as an enum. Doc comments are the help text.
///
/// ```
/// #[derive(Clone, Copy, shaderdump::DebugFlags)]
/// enum Flag {
///     /// Leave instructions in their order.
///     #[shaderdump(changes_code)]
///     NoSchedule,
///     /// Have the assembler write its listing.
///     #[shaderdump(causes_dumps, name = "listing")]
///     AssemblerListing,
/// }
///
/// static DUMPS: shaderdump::Registry = shaderdump::Registry::new("MYCC").with_flags::<Flag>();
/// assert!(!DUMPS.flag(Flag::NoSchedule));   // until MYCC_FLAGS=no_schedule
/// ```
#[proc_macro_derive(DebugFlags, attributes(shaderdump))]
pub fn debug_flags(input: TokenStream) -> TokenStream {
    derive(input, derives::debug_flags)
}

/// Declares a compiler's dump types as an enum. Doc comments are the help text.
///
/// ```
/// #[derive(Clone, Copy, shaderdump::DumpTypes)]
/// enum Dump {
///     /// The register allocator's intervals.
///     IntervalsText,
///     /// The control-flow graph after each pass.
///     #[shaderdump(per_pass)]
///     CfgText,
/// }
/// ```
#[proc_macro_derive(DumpTypes, attributes(shaderdump))]
pub fn dump_types(input: TokenStream) -> TokenStream {
    derive(input, derives::dump_types)
}

/// Declares a compiler's typed options as a struct, and implements `Default` for it.
///
/// ```
/// #[derive(shaderdump::Options)]
/// struct Options {
///     /// The most iterations to unroll.
///     #[shaderdump(default = 8, changes_code)]
///     unroll: u32,
///     /// Where the assembler is.
///     assembler: Option<std::path::PathBuf>,
/// }
///
/// static DUMPS: shaderdump::Registry = shaderdump::Registry::new("MYCC").with_options::<Options>();
/// assert_eq!(DUMPS.options::<Options>().unroll, 8);   // until MYCC_OPT_UNROLL=4
/// ```
#[proc_macro_derive(Options, attributes(shaderdump))]
pub fn options(input: TokenStream) -> TokenStream {
    derive(input, derives::options)
}

/// Lets an enum without fields be the type of an option. A user types the variant `ListScheduler`
/// as `list_scheduler`.
#[proc_macro_derive(OptionValue, attributes(shaderdump))]
pub fn option_value(input: TokenStream) -> TokenStream {
    derive(input, derives::option_value)
}

/// Treats a whole function as the compile of one shader. If the function returns `Ok`, the shader
/// is finished. If it returns `Err`, by any path, the shader fails with that error.
///
/// The attribute takes the same arguments as `shader!`. Add `handle = name` to use the shader's
/// handle in the body.
///
/// ```
/// use shaderdump::{message, shader_compile, text};
///
/// #[shader_compile(name, text("txt", source), handle = sh)]
/// fn compile(name: &str, source: &str) -> Result<u32, std::num::ParseIntError> {
///     let value: u32 = source.parse()?;
///     message!(sh, "parsed {value}");
///     Ok(value * 2)
/// }
/// # assert_eq!(compile("answer", "21"), Ok(42));
/// ```
#[proc_macro_attribute]
pub fn shader_compile(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let item = proc_macro2::TokenStream::from(item);
    // Emit the function along with the error, so that its callers cause no further errors.
    let keep =
        |error: syn::Error| error.into_compile_error().into_iter().chain(item.clone()).collect();
    shader_compile::expand(arguments.into(), item.clone()).unwrap_or_else(keep).into()
}
