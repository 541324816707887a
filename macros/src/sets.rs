//! `derive(DebugFlags)` and `derive(DumpTypes)`.

use crate::declaration::{Declaration, check_distinct, plain_variants};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{DeriveInput, Result};

/// Words that `FLAGS` and `DUMP` read as something else.
const RESERVED: &[&str] =
    &["all", "help", "none", "on", "off", "true", "false", "yes", "no", "y", "n", "ods", "file"];

pub(crate) fn debug_flags(input: &DeriveInput) -> Result<TokenStream> {
    expand(
        input,
        "DebugFlag",
        &[("changes_code", "changing_code"), ("causes_dumps", "causing_dumps")],
    )
}

pub(crate) fn dump_types(input: &DeriveInput) -> Result<TokenStream> {
    expand(input, "DumpType", &[("per_pass", "per_pass")])
}

/// `marks` pairs each attribute with the method that sets it.
fn expand(input: &DeriveInput, item: &str, marks: &[(&str, &str)]) -> Result<TokenStream> {
    let (ty, item, set) = (&input.ident, format_ident!("{item}"), format_ident!("{item}s"));
    let allowed: Vec<&str> = marks.iter().map(|(mark, _)| *mark).collect();
    let variants = plain_variants(input, &set.to_string(), &allowed)?;
    check_distinct(&variants, RESERVED)?;
    let declare = |variant: &Declaration| {
        let Declaration { name, help, .. } = variant;
        let methods = marks.iter().filter(|(mark, _)| variant.is_marked(mark));
        let methods = methods.map(|(_, method)| format_ident!("{method}"));
        quote!(::shaderdump::#item::new(#name, #help) #(.#methods())*)
    };
    let items = variants.iter().map(declare);
    let idents: Vec<_> = variants.iter().map(|variant| &variant.ident).collect();
    let indices = 0..variants.len();
    Ok(quote! {
        impl ::shaderdump::#set for #ty {
            // Naming the variants keeps those that only settings use from counting as dead code.
            const ALL: &'static [::shaderdump::#item] = &[#({ let _ = #ty::#idents; #items }),*];
        }

        impl ::core::convert::From<#ty> for ::shaderdump::#item {
            #[inline]
            fn from(value: #ty) -> Self {
                match value {
                    #(#ty::#idents => <#ty as ::shaderdump::#set>::ALL[#indices],)*
                }
            }
        }
    })
}
