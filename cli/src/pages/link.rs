//! Links the ES modules in `assets/` into the one script that a page holds.
//!
//! A browser cannot be left to load the modules. A page is a single file, so there is nothing to
//! import from. `data:` URLs would need a weaker Content-Security-Policy. And a module script runs only
//! once the whole file is parsed, whereas a report must show before its megabytes of dumps are read.
//!
//! So [`link`] wraps each module in a function, which gives the module a scope of its own, and puts the
//! module after those that it imports:
//!
//! ```text
//! import { el } from "./dom.js";         linkedModules["shell/chip.js"] = (() => {
//! export const chip = () => el("b");     const { el } = linkedModules["shell/dom.js"];
//!                                        const chip = () => el("b");
//!                                        return { chip };
//!                                        })();
//! ```
//!
//! This is not a JavaScript parser. It looks only at how each line starts, so the modules keep to
//! these rules, of which [`link`] checks all but the last:
//! - An import is `import { a, b } from "./x.js";` or `… from "../folder/x.js";`, with no `as`.
//! - An export is `export` before `const`, `class`, `function` or `async function`, and has one name.
//!   There is no `export let`, because an importer gets a copy and would miss a later assignment.
//! - Imports form no circle.
//! - No string runs over several lines, unless its white space does not matter.
//!
//! Indentation, and comments that start a line, are dropped, because the script counts towards the
//! `--max-size` of every page.

use anyhow::{Context, Result, bail, ensure};
use std::collections::HashMap;

/// A file's path within `assets/`, and its text.
type Module = (&'static str, &'static str);

macro_rules! modules {
    ($($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../../assets/", $path))),)*]
    };
}

/// Every script of every page. A page gets only those that its entry point imports, directly or not.
const MODULES: &[Module] = modules![
    "crash/main.js",
    "report/data.js",
    "report/diff.js",
    "report/follow.js",
    "report/graph-history.js",
    "report/graph-layout.js",
    "report/graph-pane.js",
    "report/main.js",
    "report/model.js",
    "report/occurrences.js",
    "report/overview.js",
    "report/pipeline.js",
    "report/references.js",
    "report/shader-list.js",
    "report/summary.js",
    "report/viewer.js",
    "shell/code-pane.js",
    "shell/dom.js",
    "shell/finder.js",
    "shell/highlight.js",
    "shell/page.js",
    "shell/virtual-list.js",
    "waves/data.js",
    "waves/listing.js",
    "waves/main.js",
    "waves/registers.js",
    "waves/tree.js",
];

/// Returns a script that runs the module `entry`, such as `report/main.js`, and defines no global name.
pub fn link(entry: &str) -> Result<String> {
    link_among(MODULES, entry)
}

fn link_among(modules: &[Module], entry: &str) -> Result<String> {
    let mut linker = Linker { modules, exports: HashMap::new(), script: String::new() };
    linker.add(entry)?;
    Ok(format!("\"use strict\";\n{{\nconst linkedModules = {{}};\n{}}}", linker.script))
}

struct Linker<'a> {
    modules: &'a [Module],
    /// The names that each module exports, by its path. `None` while its imports are being added.
    exports: HashMap<String, Option<Vec<&'static str>>>,
    script: String,
}

impl Linker<'_> {
    /// Appends the module at `path` after its imports, unless the script has that module already.
    /// Returns the names that the module exports.
    fn add(&mut self, path: &str) -> Result<Vec<&'static str>> {
        if let Some(exports) = self.exports.get(path) {
            return exports.clone().with_context(|| format!("{path} is in a circle of imports"));
        }
        let Some(&(_, source)) = self.modules.iter().find(|(known, _)| *known == path) else {
            bail!("{path} is not in MODULES");
        };
        self.exports.insert(path.to_owned(), None);

        let (mut body, mut exports) = (String::new(), Vec::new());
        let mut rest = source.trim_start();
        while !rest.is_empty() {
            if rest.starts_with("//") {
                take_until(&mut rest, "\n");
            } else if rest.starts_with("/*") {
                take_until(&mut rest, "*/");
            } else if rest.starts_with("import ") {
                body += &self.import(path, take_until(&mut rest, ";"))?;
            } else {
                let mut line = take_until(&mut rest, "\n");
                if let Some(declaration) = line.strip_prefix("export ") {
                    let name = declared_name(declaration);
                    exports.push(name.with_context(|| format!("{path}: cannot link `{line}`"))?);
                    line = declaration;
                }
                body += line;
                body += "\n";
            }
        }

        let names = exports.join(", ");
        self.script +=
            &format!("linkedModules[{path:?}] = (() => {{\n{body}return {{ {names} }};\n}})();\n");
        self.exports.insert(path.to_owned(), Some(exports.clone()));
        Ok(exports)
    }

    /// Adds the module that `statement` imports from, and returns the line that replaces `statement`.
    fn import(&mut self, importer: &str, statement: &str) -> Result<String> {
        let (names, path) = parse_import(importer, statement)
            .with_context(|| format!("{importer}: cannot link `{statement}`"))?;
        let exports = self.add(&path)?;
        for name in &names {
            ensure!(exports.contains(name), "{importer}: {path} does not export `{name}`");
        }
        Ok(format!("const {{ {} }} = linkedModules[{path:?}];\n", names.join(", ")))
    }
}

/// Returns the text before `end`, and moves `rest` past `end` and any white space after it.
fn take_until<'a>(rest: &mut &'a str, end: &str) -> &'a str {
    let (taken, after) = rest.split_once(end).unwrap_or((rest, ""));
    *rest = after.trim_start();
    taken
}

/// Returns the names in an import statement, and the path within `assets/` that they come from.
fn parse_import<'a>(importer: &str, statement: &'a str) -> Option<(Vec<&'a str>, String)> {
    let (names, from) = statement.strip_prefix("import {")?.split_once("} from ")?;
    let names = names.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    let from = from.trim_matches('"');
    let (folder, _) = importer.split_once('/')?;
    let path = match from.strip_prefix("./") {
        Some(file) => format!("{folder}/{file}"),
        None => from.strip_prefix("../")?.to_owned(),
    };
    Some((names, path))
}

/// Returns `None` for a kind of declaration that cannot be exported.
fn declared_name(declaration: &str) -> Option<&str> {
    let keywords = ["const ", "class ", "function ", "async function "];
    let rest = keywords.iter().find_map(|keyword| declaration.strip_prefix(keyword))?;
    rest.split([' ', '(']).next().filter(|name| name.starts_with(char::is_alphabetic))
}

#[cfg(test)]
mod tests {
    use super::link_among;

    #[test]
    fn a_module_comes_once_and_before_its_importers() {
        let modules = [
            ("a/main.js", "import { x } from \"../b/x.js\";\nimport {\n  y,\n} from \"./y.js\";\n"),
            ("a/y.js", "import { x } from \"../b/x.js\";\nexport function y() {\n  x; // z\n}\n"),
            ("a/unused.js", "unused();\n"),
            ("b/x.js", "// One.\n\n/**\n * Two.\n */\nexport const x = 1;\n"),
        ];
        let expected = r#""use strict";
{
const linkedModules = {};
linkedModules["b/x.js"] = (() => {
const x = 1;
return { x };
})();
linkedModules["a/y.js"] = (() => {
const { x } = linkedModules["b/x.js"];
function y() {
x; // z
}
return { y };
})();
linkedModules["a/main.js"] = (() => {
const { x } = linkedModules["b/x.js"];
const { y } = linkedModules["a/y.js"];
return {  };
})();
}"#;
        assert_eq!(link_among(&modules, "a/main.js").unwrap(), expected);
    }

    #[test]
    fn what_cannot_be_linked_is_an_error() {
        for (source, error) in [
            (r#"import { y } from "./x.js";"#, "a/x.js does not export `y`"),
            (r#"import { x } from "./gone.js";"#, "a/gone.js is not in MODULES"),
            (r#"import { x } from "./main.js";"#, "a/main.js is in a circle"),
            (r#"import * as x from "./x.js";"#, "cannot link `import * as x"),
            ("export let y = 1;", "cannot link `export let y"),
            ("export const { y } = z;", "cannot link `export const { y }"),
        ] {
            let modules = [("a/main.js", source), ("a/x.js", "export const x = 1;")];
            let found = link_among(&modules, "a/main.js").unwrap_err().to_string();
            assert!(found.contains(error), "{found}");
        }
    }
}
