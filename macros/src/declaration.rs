//! What all derives read from a variant or field: its name, help and marks.

use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Attribute, Data, DeriveInput, Error, Expr, ExprLit, Fields, Ident, Lit, LitStr, Meta, Result,
};

pub(crate) struct Declaration {
    pub(crate) ident: Ident,
    pub(crate) name: String,
    pub(crate) help: String,
    pub(crate) default: Option<Expr>,
    marks: Vec<String>,
}

impl Declaration {
    /// `allowed` lists what `#[shaderdump(..)]` may hold here, beside `name`.
    pub(crate) fn read(ident: &Ident, attributes: &[Attribute], allowed: &[&str]) -> Result<Self> {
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

    pub(crate) fn is_marked(&self, mark: &str) -> bool {
        self.marks.iter().any(|found| found == mark)
    }
}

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

/// Names are compared without case, `-` and `_`, so two must differ in more than those.
pub(crate) fn check_distinct(declarations: &[Declaration], reserved: &[&str]) -> Result<()> {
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

pub(crate) fn check_not_generic(input: &DeriveInput, derive: &str) -> Result<()> {
    match input.generics.params.first() {
        Some(parameter) => {
            Err(Error::new(parameter.span(), format!("`{derive}` takes no generic parameters")))
        }
        None => Ok(()),
    }
}

/// The variants of an enum that has no fields.
pub(crate) fn plain_variants(
    input: &DeriveInput,
    derive: &str,
    allowed: &[&str],
) -> Result<Vec<Declaration>> {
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
