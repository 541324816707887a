//! The shader database: shaders with their compile products, and the driver's debug information. A
//! crash folder gets its files from here. The database stays within a memory limit.

use shaderdump_format::hash::Hash;
use shaderdump_format::names::{full_binary_file, other_file};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

/// What an entry costs beside its bytes, so that many empty ones also reach the limit.
const OVERHEAD_BYTES: usize = 128;

/// Identifies a shader in a tracker, by the XXH3-64 hash of its binary. An empty tracker gives 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShaderId(pub u64);

impl ShaderId {
    pub(super) fn hash(self) -> Hash {
        Hash(self.0)
    }
}

/// One file of a shader, such as its binary, its source or a source map.
#[derive(Clone, Debug)]
pub(super) struct Product {
    pub(super) file_name: String,
    pub(super) bytes: Arc<[u8]>,
}

/// A shader as the database held it when it was looked up.
#[derive(Clone, Debug)]
pub struct StoredShader {
    pub(super) id: ShaderId,
    pub(super) name: String,
    /// The binary that the GPU runs comes first.
    pub(super) products: Vec<Product>,
    /// Every hash that the shader can be looked up by, starting with its id.
    pub(super) hashes: Vec<u64>,
    pub(super) debug_names: Vec<String>,
}

impl StoredShader {
    pub(super) fn new(name: &str, binary: Product) -> Self {
        let id = ShaderId(Hash::of(&binary.bytes).0);
        Self {
            id,
            name: name.to_owned(),
            products: vec![binary],
            hashes: vec![id.0],
            debug_names: vec![name.to_owned()],
        }
    }

    /// The hash of the shader's binary.
    pub fn id(&self) -> ShaderId {
        self.id
    }

    /// The name that the shader was added under.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The binary that the GPU runs, which may be stripped.
    pub fn binary(&self) -> &[u8] {
        &self.products[0].bytes
    }

    /// The same binary with its debug information, if that was added.
    pub fn full_binary(&self) -> Option<&[u8]> {
        let name = self.full_binary_name();
        self.products().find(|(found, _)| *found == name).map(|(_, bytes)| bytes)
    }

    /// Every file, by name: the binaries, the source, maps.
    pub fn products(&self) -> impl Iterator<Item = (&str, &[u8])> {
        self.products.iter().map(|product| (product.file_name.as_str(), &*product.bytes))
    }

    pub(super) fn full_binary_name(&self) -> String {
        full_binary_file(&self.products[0].file_name)
    }

    /// Adds a product, or replaces the one with the same file name in any case of letters. The binary
    /// is never replaced: a different product with its file name is added under another name.
    ///
    /// A further binary, such as the DXIL beside the SPIR-V, also lets the shader be found by that
    /// binary's hash.
    pub(super) fn add(&mut self, product: Product) {
        if is_binary(&product.file_name) {
            self.add_hash(Hash::of(&product.bytes).0);
        }
        match self
            .products
            .iter()
            .position(|known| known.file_name.to_lowercase() == product.file_name.to_lowercase())
        {
            Some(0) if self.products[0].bytes == product.bytes => {}
            Some(0) => self.add(Product { file_name: other_file(&product.file_name), ..product }),
            Some(at) => self.products[at] = product,
            None => self.products.push(product),
        }
    }

    pub(super) fn add_hash(&mut self, hash: u64) {
        if !self.hashes.contains(&hash) {
            self.hashes.push(hash);
        }
    }

    pub(super) fn add_debug_name(&mut self, name: &str) {
        if !self.debug_names.iter().any(|known| known == name) {
            self.debug_names.push(name.to_owned());
        }
    }

    /// What the shader counts towards the memory limit.
    fn size(&self) -> usize {
        let names = self.debug_names.iter().map(String::len);
        let products = self.products.iter().map(|product| product.bytes.len());
        names.chain(products).map(|bytes| bytes + OVERHEAD_BYTES).sum::<usize>()
            + 8 * self.hashes.len()
    }
}

pub(super) fn is_binary(file_name: &str) -> bool {
    let extension = file_name.rsplit('.').next().unwrap_or_default();
    ["spv", "dxil", "dxbc"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    Shader(ShaderId),
    DebugInfo(u128),
}

/// There is no index by a vendor's hash or by debug name. Those lookups scan all shaders, since they
/// happen only after a crash.
#[derive(Default)]
pub(super) struct ShaderDatabase {
    pub(super) shaders: BTreeMap<ShaderId, StoredShader>,
    pub(super) debug_info: BTreeMap<u128, Arc<[u8]>>,
    oldest_first: VecDeque<Key>,
    /// The sum of `size_of` over all entries.
    bytes: usize,
}

impl ShaderDatabase {
    /// Adds `shader`. If its binary is already known, the known shader gains its name and products.
    pub(super) fn insert(&mut self, shader: StoredShader) {
        if self.shaders.contains_key(&shader.id) {
            return self.edit(shader.id, |known| {
                known.add_debug_name(&shader.name);
                for product in shader.products.into_iter().skip(1) {
                    known.add(product);
                }
            });
        }
        self.bytes += shader.size();
        self.oldest_first.push_back(Key::Shader(shader.id));
        self.shaders.insert(shader.id, shader);
    }

    pub(super) fn edit(&mut self, id: ShaderId, edit: impl FnOnce(&mut StoredShader)) {
        if let Some(shader) = self.shaders.get_mut(&id) {
            self.bytes -= shader.size();
            edit(shader);
            self.bytes += shader.size();
        }
    }

    pub(super) fn insert_debug_info(&mut self, id: u128, bytes: Arc<[u8]>) {
        self.bytes += bytes.len() + OVERHEAD_BYTES;
        match self.debug_info.insert(id, bytes) {
            Some(old) => self.bytes -= old.len() + OVERHEAD_BYTES,
            None => self.oldest_first.push_back(Key::DebugInfo(id)),
        }
    }

    fn size_of(&self, key: Key) -> usize {
        match key {
            Key::Shader(id) => self.shaders.get(&id).map_or(0, StoredShader::size),
            Key::DebugInfo(id) => {
                self.debug_info.get(&id).map_or(0, |bytes| bytes.len() + OVERHEAD_BYTES)
            }
        }
    }

    /// Drops the oldest entries until the rest fit in `limit` bytes. Returns whether any was dropped.
    pub(super) fn evict_to(&mut self, limit: usize) -> bool {
        let was_over = self.bytes > limit;
        // If the newest entry alone is over the limit, it goes first, so that the others can stay.
        if self.oldest_first.back().is_some_and(|newest| self.size_of(*newest) > limit) {
            self.oldest_first.rotate_right(1);
        }
        while self.bytes > limit {
            let Some(key) = self.oldest_first.pop_front() else { break };
            self.bytes -= self.size_of(key);
            match key {
                Key::Shader(id) => drop(self.shaders.remove(&id)),
                Key::DebugInfo(id) => drop(self.debug_info.remove(&id)),
            }
        }
        was_over
    }
}
