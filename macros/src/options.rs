//! `derive(Options)` and `derive(OptionValue)`.

use crate::declaration::{Declaration, check_distinct, check_not_generic, plain_variants};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DataStruct, DeriveInput, Error, Expr, ExprLit, Fields, Lit, Result};

pub(crate) fn options(input: &DeriveInput) -> Result<TokenStream> {
    check_not_generic(input, "Options")?;
    let ty = &input.ident;
    let Data::Struct(DataStruct { fields: Fields::Named(fields), .. }) = &input.data else {
        return Err(Error::new(
            ty.span(),
            "`Options` is derived for a struct, with a named field for each option",
        ));
    };
    let named = fields.named.iter().filter_map(|field| Some((field.ident.as_ref()?, field)));
    let read = named
        .map(|(ident, field)| Declaration::read(ident, &field.attrs, &["default", "changes_code"]));
    let options = read.collect::<Result<Vec<_>>>()?;
    check_distinct(&options, &[])?;

    let defaults = options.iter().map(|option| match &option.default {
        // Lets a string be the default of a `String` or a `PathBuf`.
        Some(Expr::Lit(ExprLit { lit: Lit::Str(text), .. })) => {
            quote!(::core::convert::From::from(#text))
        }
        Some(default) => quote!(#default),
        None => quote_spanned!(option.ident.span()=> ::core::default::Default::default()),
    });
    let infos = options.iter().zip(&fields.named).map(|(option, field)| {
        let (Declaration { ident, name, help, .. }, field_ty) = (option, &field.ty);
        let mark = option.is_marked("changes_code").then(|| quote!(.changing_code()));
        quote_spanned! {field_ty.span()=>
            ::shaderdump::OptionInfo::new::<#field_ty>(#name, #help, || {
                <#field_ty as ::shaderdump::OptionValue>::spell(&<#ty as ::core::default::Default>::default().#ident)
            }) #mark
        }
    });
    let updates = options.iter().zip(&fields.named).map(|(Declaration { ident, name, .. }, field)| {
        let field_ty = &field.ty;
        let get = quote_spanned!(field_ty.span()=> get::<#field_ty>);
        quote!(if let ::core::option::Option::Some(value) = values.#get(#name) { self.#ident = value; })
    });
    let idents = options.iter().map(|option| &option.ident);
    Ok(quote! {
        #[automatically_derived]
        impl ::core::default::Default for #ty {
            #[inline]
            fn default() -> Self {
                Self { #(#idents: #defaults),* }
            }
        }

        impl ::shaderdump::Options for #ty {
            const ALL: &'static [::shaderdump::OptionInfo] = &[#(#infos),*];

            fn update(&mut self, values: &::shaderdump::OptionValues) {
                #(#updates)*
            }
        }
    })
}

pub(crate) fn option_value(input: &DeriveInput) -> Result<TokenStream> {
    let ty = &input.ident;
    let variants = plain_variants(input, "OptionValue", &[])?;
    check_distinct(&variants, &[])?;
    let Some((last, others)) = variants.split_last() else {
        return Err(Error::new(ty.span(), "`OptionValue` needs at least one variant"));
    };
    let names: Vec<_> = variants.iter().map(|variant| variant.name.as_str()).collect();
    let idents = variants.iter().map(|variant| &variant.ident);
    let (indices, other_idents, last) =
        (0..others.len(), others.iter().map(|v| &v.ident), &last.ident);
    let expects = names.join("|");
    Ok(quote! {
        impl ::shaderdump::OptionValue for #ty {
            fn parse(text: &::shaderdump::__private::OsStr) -> ::core::result::Result<Self, ::shaderdump::SettingError> {
                ::shaderdump::__private::variant_index(text, &[#(#names),*]).map(|index| match index {
                    #(#indices => Self::#other_idents,)*
                    _ => Self::#last,
                })
            }

            fn spell(&self) -> ::shaderdump::__private::OsString {
                ::core::convert::From::from(match self { #(Self::#idents => #names,)* })
            }

            fn expects() -> ::shaderdump::__private::String {
                ::core::convert::From::from(#expects)
            }
        }
    })
}
