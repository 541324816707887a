//! [`CrashTracker`], through which an application registers markers and shaders and reports a crash.

use super::crash::{Crash, CrashEvent, Progress};
use super::database::{Product, ShaderId, StoredShader, is_binary};
use super::markers::{MarkerId, MarkerName, Resolved};
use super::state::{TrackerOptions, TrackerState};
use crate::compile::Artifact;
use crate::gate::{FAILURES, Slot};
use crate::host_call::display;
use crate::os::KeptError;
use crate::registry::Registry;
use crate::settings::text_file::read_limited;
use crate::shader::Shader;
use shaderdump_format::names::{debug_info_file, debug_info_id, input_file, label_file};
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Keeps what is needed to explain a lost device, and writes a crash folder when one is reported.
///
/// Every method may be called on any thread. Clones share one tracker. In a stripped build, and in
/// a process on the deny list, the tracker is empty and does nothing.
#[derive(Clone)]
pub struct CrashTracker(Slot<Arc<TrackerState>>);

fn product(label: &str, artifact: Artifact<'_>) -> Product {
    Product {
        file_name: label_file(label, 1, artifact.extension),
        bytes: artifact.to_bytes().into(),
    }
}

impl CrashTracker {
    /// Starts tracking. No setting is needed: a crash is saved under `FAIL_DUMP_PATH` if that is set,
    /// and otherwise in the process's dump folder. While the tracker lives, the shaders of `registry`
    /// keep their inputs for [`add_compiled`](Self::add_compiled).
    #[inline(always)]
    pub fn start(registry: &'static Registry, options: TrackerOptions<'_>) -> Self {
        Self(Slot::new(if FAILURES { TrackerState::start(registry, options) } else { None }))
    }

    #[inline(always)]
    pub(super) fn live(&self) -> Option<&Arc<TrackerState>> {
        self.0.get()
    }

    #[inline(always)]
    fn edit_shader(&self, id: ShaderId, edit: impl FnOnce(&mut StoredShader)) {
        if let Some(tracker) = self.live() {
            tracker.edit_database(|database| database.edit(id, edit));
        }
    }

    /// Sets one of the application's own keys, such as the level that is loaded.
    #[inline(always)]
    pub fn describe(&self, key: &str, value: impl Display) {
        if let Some(tracker) = self.live() {
            let value = display(&value);
            tracker.keys.lock().insert(key.to_owned(), value);
        }
    }

    /// What a driver's description callback should give: `application`, `version` and
    /// `command line`, then the application's own keys.
    #[inline(always)]
    pub fn description(&self) -> Vec<(String, String)> {
        let Some(tracker) = self.live() else { return Vec::new() };
        let command_line = tracker.registry.setup().host().command_line.join(" ");
        let fixed = [
            ("application", tracker.application.clone()),
            ("version", tracker.version.clone()),
            ("command line", command_line),
        ];
        fixed
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .chain(tracker.keys.lock().clone())
            .collect()
    }

    /// Marks some GPU work, and the shaders that it uses. Once the history is full of frames, this
    /// reuses their memory and allocates nothing, even with `format_args!` as the name.
    #[inline(always)]
    pub fn marker(&self, name: impl Display, shaders: &[ShaderId]) -> MarkerId {
        let Some(tracker) = self.live() else { return MarkerId(0) };
        let name = MarkerName::of(&name);
        tracker.markers.lock().push(&name, shaders)
    }

    /// Begins the next frame. The markers of the oldest one expire.
    #[inline(always)]
    pub fn next_frame(&self) {
        if let Some(tracker) = self.live() {
            let mut markers = tracker.markers.lock();
            let next = markers.frame + 1;
            markers.begin_frame(next);
        }
    }

    /// Sets the number of the current frame. This is for the Vulkan layer, which counts frames itself
    /// and makes its markers only after a loss.
    #[doc(hidden)]
    pub fn go_to_frame(&self, frame: u64) {
        let Some(tracker) = self.live() else { return };
        let mut markers = tracker.markers.lock();
        if markers.frame != frame {
            markers.begin_frame(frame);
        }
    }

    /// Looks a marker up.
    #[inline(always)]
    pub fn resolve(&self, id: MarkerId) -> Resolved {
        self.live().map_or(Resolved::Unknown, |tracker| tracker.markers.lock().resolve(id))
    }

    /// Adds a shader by the binary that the GPU will run. `label` names its file, as in
    /// `fragment-0.spv`, and `name` is its first debug name.
    #[inline(always)]
    pub fn add_shader(&self, name: &str, label: &str, binary: Artifact<'_>) -> ShaderId {
        let Some(tracker) = self.live() else { return ShaderId(0) };
        tracker.add_shader(StoredShader::new(name, product(label, binary)))
    }

    /// Like [`add_shader`](Self::add_shader), with the name, the input and the attachments of a
    /// compile that began after this tracker started, in the same registry.
    #[inline(always)]
    pub fn add_compiled(&self, shader: &Shader, label: &str, binary: Artifact<'_>) -> ShaderId {
        let Some(tracker) = self.live() else { return ShaderId(0) };
        let unit = shader.live();
        let mut stored =
            StoredShader::new(unit.map_or(label, |unit| unit.name()), product(label, binary));
        match unit.and_then(|unit| unit.inputs()) {
            Some(inputs) => {
                let file_name = input_file(&inputs.input.extension);
                stored.add(Product { file_name, bytes: inputs.input.bytes });
                for (file_name, bytes) in inputs.attachments {
                    stored.add(Product { file_name, bytes });
                }
            }
            None => tracker.notice("a shader's source is not in the shader database; start the tracker before compiling, on the same registry"),
        }
        tracker.add_shader(stored)
    }

    /// Adds a compile product to a shader, such as its DXIL or a source map.
    #[inline(always)]
    pub fn add_product(&self, id: ShaderId, label: &str, artifact: Artifact<'_>) {
        self.edit_shader(id, |shader| shader.add(product(label, artifact)));
    }

    /// Pairs a stripped binary with the one that has its debug information.
    #[inline(always)]
    pub fn add_full_binary(&self, id: ShaderId, binary: Artifact<'_>) {
        self.edit_shader(id, |shader| {
            let file_name = shader.full_binary_name();
            shader.add(Product { file_name, bytes: binary.to_bytes().into() });
        });
    }

    /// Lets a shader be found by a vendor's hash of its binary.
    #[inline(always)]
    pub fn add_hash(&self, id: ShaderId, hash: u64) {
        self.edit_shader(id, |shader| shader.add_hash(hash));
    }

    /// Lets a shader be found by a further debug name.
    #[inline(always)]
    pub fn add_debug_name(&self, id: ShaderId, name: &str) {
        self.edit_shader(id, |shader| shader.add_debug_name(name));
    }

    /// Adds the shaders in a folder and those below it, and returns how many there were.
    ///
    /// Each `.spv`, `.dxil` or `.dxbc` file is a shader, named by its path without the extension.
    /// Files with its stem are its products, and `x.full.spv` is the full binary of `x.spv`. An
    /// obfuscated map goes with all shaders beside it, and `.nvdbg` files are debug information.
    #[inline(always)]
    pub fn load_shaders(&self, folder: impl AsRef<Path>) -> io::Result<usize> {
        let Some(tracker) = self.live() else { return Ok(0) };
        load_folder(tracker, folder.as_ref(), "")
    }

    /// The shader with this [`ShaderId`], this vendor's hash, or a product with this XXH3-64 hash.
    #[inline(always)]
    pub fn shader_by_hash(&self, hash: u64) -> Option<StoredShader> {
        let tracker = self.live()?;
        let by_id = tracker.database.lock().shaders.get(&ShaderId(hash)).cloned();
        by_id.or_else(|| tracker.find_shader(|shader| shader.hashes.contains(&hash)))
    }

    /// The shader with this debug name.
    #[inline(always)]
    pub fn shader_by_debug_name(&self, name: &str) -> Option<StoredShader> {
        self.live()?.find_shader(|shader| shader.debug_names.iter().any(|known| known == name))
    }

    /// Takes the driver's debug information on a shader. It is saved with each later crash, and also
    /// with a crash of the last minute, since a driver may hand it over only after the crash.
    #[inline(always)]
    pub fn add_debug_info(&self, id: u128, bytes: &[u8]) {
        if let Some(tracker) = self.live() {
            tracker.edit_database(|database| database.insert_debug_info(id, bytes.into()));
            let latest = tracker.latest_crash.lock().clone();
            if let Some(crash) = latest.filter(|crash| crash.is_recent()) {
                Crash::new(tracker, crash).add_file(&debug_info_file(id), bytes);
            }
        }
    }

    /// The debug information with this id.
    #[inline(always)]
    pub fn debug_info(&self, id: u128) -> Option<Arc<[u8]>> {
        self.live()?.database.lock().debug_info.get(&id).cloned()
    }

    /// Takes a driver's raw crash dump. It is on disk, as `<application>-<pid>-<n>.<extension>`,
    /// before anything else is done. A dump and a loss that come within a minute share a folder.
    #[inline(always)]
    pub fn add_crash_dump(&self, extension: &str, bytes: &[u8]) -> Crash {
        let Some(tracker) = self.live() else { return Crash::none() };
        Crash::report(tracker, CrashEvent::Dump { extension, bytes })
    }

    /// Reports a lost device, and writes the report, the markers and the shaders involved.
    #[inline(always)]
    pub fn device_lost(&self, reason: impl Display, progress: Progress) -> Crash {
        let Some(tracker) = self.live() else { return Crash::none() };
        Crash::report(tracker, CrashEvent::Loss { reason: display(&reason), progress })
    }
}

#[cfg(feature = "aftermath")]
impl CrashTracker {
    /// Returns the crash whose loss was reported in the last minute. If there is none, this reports a loss.
    pub(super) fn latest_loss(&self) -> Crash {
        let Some(tracker) = self.live() else { return Crash::none() };
        let latest = tracker.latest_crash.lock().clone();
        match latest {
            Some(crash)
                if crash.is_recent() && crash.has_source(super::state::CrashSource::Loss) =>
            {
                Crash::new(tracker, crash)
            }
            _ => self.device_lost("the device was lost", Progress::default()),
        }
    }
}

impl fmt::Debug for CrashTracker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CrashTracker")
            .field(&self.live().map(|tracker| &tracker.application))
            .finish()
    }
}

/// How many levels of subfolders `load_shaders` enters.
const MAX_DEPTH: usize = 8;

/// Returns the name of the shader that a file belongs to. That is `fragment-0` for `fragment-0.spv`,
/// `fragment-0.full.spv`, `fragment-0.map` and `fragment-0.spv.map`.
fn shader_of(file_name: &str) -> &str {
    let without_extension = |name| str::rsplit_once(name, '.').map_or(name, |(stem, _)| stem);
    let stem = without_extension(file_name);
    let stem = if is_binary(stem) && stem.contains('.') { without_extension(stem) } else { stem };
    stem.strip_suffix(".full").unwrap_or(stem)
}

/// Does the work of [`CrashTracker::load_shaders`]. `prefix` is the path of `folder` below the folder
/// that the application named, and starts each shader's name.
fn load_folder(tracker: &TrackerState, folder: &Path, prefix: &str) -> io::Result<usize> {
    let _error = KeptError::new();
    let with_path =
        |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", folder.display()));
    let mut files_by_shader = BTreeMap::<String, Vec<PathBuf>>::new();
    let mut shared_products = Vec::new();
    let mut count = 0;
    for entry in folder.read_dir().map_err(with_path)?.flatten() {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if prefix.matches('/').count() < MAX_DEPTH {
                match load_folder(tracker, &path, &format!("{prefix}{name}/")) {
                    Ok(below) => count += below,
                    Err(error) => tracker.notice(&format!("shaders are not loaded from {error}")),
                }
            }
        } else if let Some(id) = debug_info_id(&name) {
            if let Some(product) = read_product(tracker, &path) {
                tracker.edit_database(|database| database.insert_debug_info(id, product.bytes));
            }
        } else if name.ends_with("obfuscated.map") {
            // Such a map is named after a module, and any shader in the folder may come from that module.
            shared_products.extend(read_product(tracker, &path));
        } else {
            files_by_shader.entry(shader_of(&name).to_owned()).or_default().push(path);
        }
    }
    let file_name =
        |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    for (name, mut paths) in files_by_shader {
        // The binary that the GPU runs sorts first: a stripped one before a full one, and then SPIR-V.
        paths.sort_by_cached_key(|path| {
            let name = file_name(path);
            (!is_binary(&name), name.contains(".full."), !name.ends_with(".spv"), name)
        });
        let [binary, others @ ..] = &paths[..] else { continue };
        if !is_binary(&file_name(binary)) {
            continue;
        }
        let Some(binary) = read_product(tracker, binary) else { continue };
        let mut shader = StoredShader::new(&format!("{prefix}{name}"), binary);
        for path in others {
            if let Some(product) = read_product(tracker, path) {
                shader.add(product);
            }
        }
        for product in &shared_products {
            shader.add(product.clone());
        }
        tracker.add_shader(shader);
        count += 1;
    }
    Ok(count)
}

/// If the file cannot be read or is larger than the whole database may be, a notice says so.
fn read_product(tracker: &TrackerState, path: &Path) -> Option<Product> {
    let bytes = match read_limited(path, tracker.memory_limit as u64) {
        Ok(bytes) => bytes,
        Err(error) => {
            tracker.notice(&format!("{} is not in the shader database: {error}", path.display()));
            return None;
        }
    };
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    let file_name = label_file(&path.file_stem()?.to_string_lossy(), 1, &extension);
    Some(Product { file_name, bytes: bytes.into() })
}
