//! The tracker: markers, shaders and the description, ready for a crash on any thread.

use super::crash::{Crash, Event, Progress};
use super::database::{Product, ShaderId, StoredShader, is_binary};
use super::markers::{MarkerId, Name, Resolved};
use super::state::Tracker;
use super::state::TrackerOptions;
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
/// a process on the deny list, it is empty and does nothing.
#[derive(Clone)]
pub struct CrashTracker(Slot<Arc<Tracker>>);

fn product(label: &str, artifact: Artifact<'_>) -> Product {
    (label_file(label, 1, artifact.extension), artifact.to_bytes().into())
}

impl CrashTracker {
    /// Starts tracking. This is the opt-in: a crash is saved under `FAIL_DUMP_PATH`, or without
    /// that in the process's dump folder. While it lives, `registry`'s shaders keep their inputs.
    #[inline(always)]
    pub fn start(registry: &'static Registry, options: TrackerOptions<'_>) -> Self {
        Self(Slot::new(if FAILURES { Tracker::start(registry, options) } else { None }))
    }

    #[inline(always)]
    pub(super) fn live(&self) -> Option<&Arc<Tracker>> {
        self.0.get()
    }

    #[inline(always)]
    fn edit(&self, id: ShaderId, edit: impl FnOnce(&mut StoredShader)) {
        if let Some(tracker) = self.live() {
            tracker.store(|database| database.edit(id, edit));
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

    /// Marks some GPU work, and the shaders that it uses. Once the history has gone round, this
    /// allocates nothing, also with `format_args!` as the name.
    #[inline(always)]
    pub fn marker(&self, name: impl Display, shaders: &[ShaderId]) -> MarkerId {
        let Some(tracker) = self.live() else { return MarkerId(0) };
        let name = Name::of(&name);
        tracker.markers.lock().push(&name, shaders)
    }

    /// Begins the next frame. The markers of the oldest one expire.
    #[inline(always)]
    pub fn next_frame(&self) {
        if let Some(tracker) = self.live() {
            let mut markers = tracker.markers.lock();
            let next = markers.frame + 1;
            markers.go_to(next);
        }
    }

    /// For the Vulkan layer, which counts frames itself and makes its markers only at a loss.
    #[doc(hidden)]
    pub fn go_to_frame(&self, frame: u64) {
        if let Some(mut markers) = self.live().map(|tracker| tracker.markers.lock()) {
            if markers.frame != frame {
                markers.go_to(frame);
            }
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
        self.live().map_or(ShaderId(0), |tracker| {
            tracker.insert(StoredShader::new(name, product(label, binary)))
        })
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
                stored.add((input_file(&inputs.input.extension), inputs.input.bytes));
                inputs.attachments.into_iter().for_each(|attachment| stored.add(attachment));
            }
            None => tracker.notice("a shader's source is not in the shader database; start the tracker before compiling, on the same registry"),
        }
        tracker.insert(stored)
    }

    /// Adds a compile product to a shader, such as its DXIL or a source map.
    #[inline(always)]
    pub fn add_product(&self, id: ShaderId, label: &str, artifact: Artifact<'_>) {
        self.edit(id, |shader| shader.add(product(label, artifact)));
    }

    /// Pairs a stripped binary with the one that has its debug information.
    #[inline(always)]
    pub fn add_full_binary(&self, id: ShaderId, binary: Artifact<'_>) {
        self.edit(id, |shader| shader.add((shader.full_name(), binary.to_bytes().into())));
    }

    /// Lets a shader be found by a vendor's hash of its binary.
    #[inline(always)]
    pub fn add_hash(&self, id: ShaderId, hash: u64) {
        self.edit(id, |shader| shader.add_hash(hash));
    }

    /// Lets a shader be found by a further debug name.
    #[inline(always)]
    pub fn add_debug_name(&self, id: ShaderId, name: &str) {
        self.edit(id, |shader| shader.add_debug_name(name));
    }

    /// Adds the shaders in a folder and those below it, and gives their number.
    ///
    /// Each `.spv`, `.dxil` or `.dxbc` file is a shader, named by its path without the extension.
    /// Files with its stem are its products, and `x.full.spv` is the full binary of `x.spv`. An
    /// obfuscated map goes with all shaders beside it, and `.nvdbg` files are debug information.
    #[inline(always)]
    pub fn load_shaders(&self, folder: impl AsRef<Path>) -> io::Result<usize> {
        self.live().map_or(Ok(0), |tracker| load_folder(tracker, folder.as_ref(), ""))
    }

    /// The shader with this [`ShaderId`], this vendor's hash, or a product with this XXH3-64 hash.
    #[inline(always)]
    pub fn shader_by_hash(&self, hash: u64) -> Option<StoredShader> {
        let tracker = self.live()?;
        let by_id = tracker.database.lock().shaders.get(&ShaderId(hash)).cloned();
        by_id.or_else(|| tracker.find(|shader| shader.hashes.contains(&hash)))
    }

    /// The shader with this debug name.
    #[inline(always)]
    pub fn shader_by_debug_name(&self, name: &str) -> Option<StoredShader> {
        self.live()?.find(|shader| shader.debug_names.iter().any(|known| known == name))
    }

    /// Takes the driver's debug information on a shader. It is saved with a crash, also with one
    /// that has just been reported, since drivers may hand it over only then.
    #[inline(always)]
    pub fn add_debug_info(&self, id: u128, bytes: &[u8]) {
        if let Some(tracker) = self.live() {
            tracker.store(|database| database.insert_debug_info(id, bytes.into()));
            let latest = tracker.latest.lock().clone();
            Crash::of(tracker, latest.filter(|incident| incident.is_fresh()))
                .add_file(&debug_info_file(id), bytes);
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
        self.live().map_or_else(Crash::none, |tracker| {
            Crash::report(tracker, Event::Dump { extension, bytes })
        })
    }

    /// Reports a lost device, and writes the report, the markers and the shaders involved.
    #[inline(always)]
    pub fn device_lost(&self, reason: impl Display, progress: Progress) -> Crash {
        self.live().map_or_else(Crash::none, |tracker| {
            Crash::report(tracker, Event::Loss { reason: display(&reason), progress })
        })
    }
}

#[cfg(feature = "aftermath")]
impl CrashTracker {
    /// The crash whose loss was just reported. If none was, this reports it.
    pub(super) fn latest_loss(&self) -> Crash {
        let Some(tracker) = self.live() else { return Crash::none() };
        let latest = tracker.latest.lock().clone();
        match latest.filter(|incident| {
            incident.is_fresh() && incident.has_heard(super::state::Witness::Loss)
        }) {
            Some(incident) => Crash::of(tracker, Some(incident)),
            None => self.device_lost("the device was lost", Progress::default()),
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

const MAX_DEPTH: usize = 8;

/// `fragment-0` for `fragment-0.spv`, `fragment-0.full.spv`, `fragment-0.map` and `fragment-0.spv.map`.
fn shader_of(file_name: &str) -> &str {
    let without_extension = |name| str::rsplit_once(name, '.').map_or(name, |(stem, _)| stem);
    let stem = without_extension(file_name);
    let stem = if is_binary(stem) && stem.contains('.') { without_extension(stem) } else { stem };
    stem.strip_suffix(".full").unwrap_or(stem)
}

/// Gives the number of shaders found. `prefix` is the path below the first folder.
pub(super) fn load_folder(tracker: &Tracker, folder: &Path, prefix: &str) -> io::Result<usize> {
    let _error = KeptError::new();
    let named =
        |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", folder.display()));
    let (mut groups, mut shared, mut found) =
        (BTreeMap::<String, Vec<PathBuf>>::new(), Vec::new(), 0);
    for entry in folder.read_dir().map_err(named)?.flatten() {
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            if prefix.matches('/').count() < MAX_DEPTH {
                let below = load_folder(tracker, &path, &format!("{prefix}{name}/"));
                found += below
                    .inspect_err(|error| {
                        tracker.notice(&format!("shaders are not loaded from {error}"))
                    })
                    .unwrap_or(0);
            }
        } else if let Some(id) = debug_info_id(&name) {
            read_product(tracker, &path)
                .into_iter()
                .for_each(|(_, bytes)| tracker.store(|db| db.insert_debug_info(id, bytes)));
        } else if name.ends_with("obfuscated.map") {
            // It is named after a module, which any shader here may come from.
            shared.extend(read_product(tracker, &path));
        } else {
            groups.entry(shader_of(&name).to_owned()).or_default().push(path);
        }
    }
    for (name, mut paths) in groups {
        let rank = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            (!is_binary(&name), name.contains(".full."), !name.ends_with(".spv"), name.into_owned())
        };
        paths.sort_by_cached_key(rank);
        let Some(binary) =
            paths.first().filter(|path| !rank(path).0).and_then(|path| read_product(tracker, path))
        else {
            continue;
        };
        let mut shader = StoredShader::new(&format!("{prefix}{name}"), binary);
        paths[1..]
            .iter()
            .filter_map(|path| read_product(tracker, path))
            .chain(shared.iter().cloned())
            .for_each(|p| shader.add(p));
        tracker.store(|db| db.insert(shader));
        found += 1;
    }
    Ok(found)
}

fn read_product(tracker: &Tracker, path: &Path) -> Option<Product> {
    let bytes = read_limited(path, tracker.memory_limit as u64)
        .inspect_err(|error| {
            tracker.notice(&format!("{} is not in the shader database: {error}", path.display()))
        })
        .ok()?;
    let extension = path.extension().unwrap_or_default().to_string_lossy();
    Some((label_file(&path.file_stem()?.to_string_lossy(), 1, &extension), bytes.into()))
}
