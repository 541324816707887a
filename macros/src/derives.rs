//! The four derives: `DebugFlags`, `DumpTypes`, `Options` and `OptionValue`. Each reads a
//! [`Declaration`] from every variant or field, checks the names, and writes the trait's `impl`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DataStruct, DeriveInput, Error, Expr, ExprLit, Fields, Ident, Lit, LitStr,
    Meta, Result,
};

/// Words that already have a meaning in `FLAGS` and `DUMP`, and so cannot name a flag or a dump
/// type.
const RESERVED: &[&str] =
    &["all", "help", "none", "on", "off", "true", "false", "yes", "no", "y", "n", "ods", "file"];

pub(crate) fn debug_flags(input: &DeriveInput) -> Result<TokenStream> {
    expand_set(
        input,
        "DebugFlag",
        &[("changes_code", "changing_code"), ("causes_dumps", "causing_dumps")],
    )
}

pub(crate) fn dump_types(input: &DeriveInput) -> Result<TokenStream> {
    expand_set(input, "DumpType", &[("per_pass", "per_pass")])
}

/// Expands `DebugFlags` or `DumpTypes`. `item` is the type of one element, such as `DebugFlag`.
/// `marks` pairs each allowed attribute with the builder method that it stands for.
fn expand_set(input: &DeriveInput, item: &str, marks: &[(&str, &str)]) -> Result<TokenStream> {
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
            // Mentioning each variant prevents a dead-code warning for one that only settings refer
            // to.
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
        // `From` lets a string literal be the default of a `String` or a `PathBuf`.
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

/// What a derive reads from one variant or field: its name in settings, its doc comment, and its
/// `#[shaderdump(..)]` attributes.
struct Declaration {
    ident: Ident,
    name: String,
    help: String,
    default: Option<Expr>,
    marks: Vec<String>,
}

impl Declaration {
    /// `allowed` lists the keys that `#[shaderdump(..)]` may hold here, besides `name`.
    fn read(ident: &Ident, attributes: &[Attribute], allowed: &[&str]) -> Result<Self> {
        let name = snake_case(&ident.unraw().to_string());
        let mut this = Self {
            ident: ident.clone(),
            name,
            help: help(attributes),
            default: None,
            marks: Vec::new(),
        };
        for attribute in
            attributes.iter().filter(|attribute| attribute.path().is_ident("shaderdump"))
        {
            attribute.parse_nested_meta(|meta| {
                let key = meta.path.get_ident().map(Ident::to_string).unwrap_or_default();
                if key == "name" {
                    this.name = checked_name(&meta.value()?.parse()?)?;
                } else if !allowed.contains(&key.as_str()) {
                    let known: Vec<_> =
                        ["name"].iter().chain(allowed).map(|key| format!("`{key}`")).collect();
                    return Err(meta.error(format!("expected one of {}", known.join(", "))));
                } else if key == "default" {
                    this.default = Some(meta.value()?.parse()?);
                } else {
                    this.marks.push(key);
                }
                Ok(())
            })?;
        }
        Ok(this)
    }

    fn is_marked(&self, mark: &str) -> bool {
        self.marks.iter().any(|found| found == mark)
    }
}

/// Joins the lines of a doc comment into one line of help text.
fn help(attributes: &[Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        Meta::NameValue(doc) if doc.path.is_ident("doc") => match &doc.value {
            Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value()),
            _ => None,
        },
        _ => None,
    });
    lines.collect::<Vec<_>>().join(" ").split_whitespace().collect::<Vec<_>>().join(" ")
}

fn checked_name(name: &LitStr) -> Result<String> {
    let text = name.value();
    let is_word = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'));
    if is_word {
        Ok(text)
    } else {
        Err(Error::new(name.span(), "a name holds letters, digits, `_` and `-`"))
    }
}

/// `NoSchedule` and `NO_SCHEDULE` both give `no_schedule`; `DumpSSAForm` gives `dump_ssa_form`.
fn snake_case(ident: &str) -> String {
    let chars: Vec<char> = ident.chars().collect();
    let mut name = String::new();
    for (at, c) in chars.iter().enumerate() {
        let before = at.checked_sub(1).map(|before| chars[before]).filter(|before| *before != '_');
        let ends_acronym = chars.get(at + 1).is_some_and(|next| next.is_lowercase());
        if c.is_uppercase() && before.is_some_and(|before| before.is_lowercase() || ends_acronym) {
            name.push('_');
        }
        name.extend(c.to_lowercase());
    }
    name
}

/// Refuses names that are `reserved`, or that settings could not tell apart. Settings ignore letter
/// case, `-` and `_`.
fn check_distinct(declarations: &[Declaration], reserved: &[&str]) -> Result<()> {
    let fold = |name: &str| name.replace(['_', '-'], "").to_ascii_lowercase();
    for (at, this) in declarations.iter().enumerate() {
        let refuse = |why: String| {
            Err(Error::new(
                this.ident.span(),
                why + "; rename it, or add `#[shaderdump(name = \"..\")]`",
            ))
        };
        if reserved.contains(&fold(&this.name).as_str()) {
            return refuse(format!("`{}` already has a meaning in settings", this.name));
        }
        if let Some(other) =
            declarations[..at].iter().find(|other| fold(&other.name) == fold(&this.name))
        {
            return refuse(format!("settings cannot tell this from `{}`", other.ident));
        }
    }
    Ok(())
}

fn check_not_generic(input: &DeriveInput, derive: &str) -> Result<()> {
    match input.generics.params.first() {
        Some(parameter) => {
            Err(Error::new(parameter.span(), format!("`{derive}` takes no generic parameters")))
        }
        None => Ok(()),
    }
}

/// Reads the variants of an enum, and refuses any that has fields.
fn plain_variants(input: &DeriveInput, derive: &str, allowed: &[&str]) -> Result<Vec<Declaration>> {
    check_not_generic(input, derive)?;
    let Data::Enum(data) = &input.data else {
        return Err(Error::new(
            input.ident.span(),
            format!("`{derive}` is derived for an enum, with a variant for each name"),
        ));
    };
    let read = |variant: &syn::Variant| match &variant.fields {
        Fields::Unit => Declaration::read(&variant.ident, &variant.attrs, allowed),
        _ => {
            Err(Error::new(variant.ident.span(), format!("a variant of `{derive}` holds no data")))
        }
    };
    data.variants.iter().map(read).collect()
}
