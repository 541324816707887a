//! A shader cache on disk, which steps aside when someone is debugging.

use shaderdump::Registry;
use std::error::Error;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

type Code = Result<Vec<u8>, Box<dyn Error>>;

pub fn get_or_compile(
    dumps: &Registry,
    folder: Option<&Path>,
    name: &str,
    input: &[u8],
    compile: impl FnOnce() -> Code,
) -> Code {
    let Some(folder) = folder else { return compile() };
    if dumps.should_bypass_cache() {
        return compile();
    }
    let mut hasher = DefaultHasher::new();
    (name, input, dumps.cache_key()).hash(&mut hasher);
    let path = folder.join(format!("{:016x}.spv", hasher.finish()));
    if let Ok(code) = fs::read(&path) {
        return Ok(code);
    }
    let code = compile()?;
    fs::create_dir_all(folder)?;
    fs::write(path, &code)?;
    Ok(code)
}
