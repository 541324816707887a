//! The attribute `shader_compile`. It moves a function's body into a closure, so that every
//! `return` and `?` comes back to one place, where the shader is failed or finished.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Error, Expr, Ident, ItemFn, Result, ReturnType, Token};

const USAGE: &str =
    "expected `#[shader_compile(name, input)]`, such as `#[shader_compile(name, spirv(words))]`";

struct Arguments {
    registry: Option<Expr>,
    name: Expr,
    input: Expr,
    variant: Option<Expr>,
    handle: Option<Ident>,
}

impl Parse for Arguments {
    fn parse(tokens: ParseStream<'_>) -> Result<Self> {
        let expression = || {
            if tokens.is_empty() {
                return Err(Error::new(Span::call_site(), USAGE));
            }
            let expression = tokens.parse::<Expr>()?;
            if matches!(expression, Expr::Assign(_)) {
                return Err(Error::new_spanned(expression, USAGE));
            }
            comma_or_end(tokens)?;
            Ok(expression)
        };
        let has_registry = tokens.parse::<Option<Token![in]>>()?.is_some();
        let registry = if has_registry { Some(expression()?) } else { None };
        let mut this = Self {
            registry,
            name: expression()?,
            input: expression()?,
            variant: None,
            handle: None,
        };
        while !tokens.is_empty() {
            let key: Ident = tokens.parse()?;
            if key != "variant" && key != "handle" {
                return Err(Error::new(key.span(), "expected `variant = ..` or `handle = ..`"));
            }
            tokens.parse::<Token![=]>()?;
            if key == "variant" {
                this.variant = Some(expression()?);
            } else {
                this.handle = Some(tokens.parse()?);
                comma_or_end(tokens)?;
            }
        }
        Ok(this)
    }
}

fn comma_or_end(tokens: ParseStream<'_>) -> Result<()> {
    if tokens.is_empty() { Ok(()) } else { tokens.parse::<Token![,]>().map(drop) }
}

fn mentions_impl(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions_impl(group.stream()),
        TokenTree::Ident(ident) => ident == "impl",
        _ => false,
    })
}

pub(crate) fn expand(arguments: TokenStream, item: TokenStream) -> Result<TokenStream> {
    let mut function: ItemFn = syn::parse2(item).map_err(|error| {
        Error::new(error.span(), "`shader_compile` goes on a function with a body")
    })?;
    let Arguments { registry, name, input, variant, handle } = syn::parse2(arguments)?;
    let signature = &function.sig;
    if let Some(keyword) =
        signature.asyncness.map(|k| k.span).or(signature.constness.map(|k| k.span))
    {
        return Err(Error::new(
            keyword,
            "`shader_compile` cannot wrap an async or const function; use `shader!` in its body",
        ));
    }
    let ReturnType::Type(_, returned) = &signature.output else {
        return Err(Error::new(
            signature.ident.span(),
            "`shader_compile` needs a function that returns a `Result`",
        ));
    };

    // These identifiers are hygienic, so they cannot shadow any of the function's own names.
    let [shader, result, error] =
        ["shader", "result", "error"].map(|name| Ident::new(name, Span::mixed_site()));
    let (registry, variant) =
        (registry.map(|r| quote!(in #r,)), variant.map(|v| quote!(, variant = #v)));
    let handle = handle.map(|handle| quote!(let #handle = &#shader;));
    let body = &function.block;
    // A closure's return type cannot contain `impl Trait`. In that case, a `return` that never runs
    // ties the closure's type to the function's, so that `?` can infer the error type.
    let run = if mentions_impl(returned.to_token_stream()) {
        quote! {
            let mut #result = ::core::option::Option::None;
            if let ::core::option::Option::Some(#error) = #result.take() { return #error; }
            let #result = #result.unwrap_or_else(|| #body);
        }
    } else {
        quote!(let #result = ::shaderdump::__private::call_once(|| -> #returned #body);)
    };
    let as_result = quote_spanned!(returned.span()=> ::core::result::Result::as_ref(&#result));
    *function.block = syn::parse2(quote!({
        let #shader = ::shaderdump::shader!(#registry #name, #input #variant);
        #handle
        #run
        if let ::core::result::Result::Err(#error) = #as_result {
            ::shaderdump::fail!(#shader, *#error);
        }
        #shader.finish();
        #result
    }))?;
    Ok(function.into_token_stream())
}
