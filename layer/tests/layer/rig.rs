//! A scratch folder that holds the command and the layer. Its shell variable `$APP` starts the current
//! test again, in the role of the Vulkan application.

use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use tempfile::TempDir;

const SCENE: &str = "TEST_SCENE";
pub const LAYER: &str = "libshaderdump_layer.so";

/// In the process that `$APP NAME` starts, this runs `scene` with that name and exits.
pub fn application(scene: impl FnOnce(&str)) {
    if let Ok(name) = std::env::var(SCENE) {
        scene(&name);
        std::process::exit(0);
    }
}

pub fn built_layer() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name(LAYER)
}

pub struct Lavapipe {
    pub is_new: bool,
    prefix: String,
}

pub fn tools() -> PathBuf {
    let default = || std::env::home_dir().unwrap().join(".cache/shaderdump-ci");
    std::env::var_os("CI_TOOLS").map_or_else(default, PathBuf::from)
}

/// The lavapipe of Debian, and the newer one of conda-forge. No test may reach a GPU.
pub fn lavapipes() -> [Lavapipe; 2] {
    let new = tools().join("lavapipe").display().to_string();
    [Lavapipe { is_new: false, prefix: "/usr".to_owned() }, Lavapipe { is_new: true, prefix: new }]
}

pub struct Rig {
    folder: TempDir,
    variables: String,
}

impl Rig {
    pub fn new() -> Self {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let (bin, builder) =
            (folder.path().join("bin"), Path::new(env!("CARGO_BIN_EXE_shaderdump-pipeline")));
        fs::create_dir(&bin).unwrap();
        // The command is there when the whole workspace is tested.
        for file in [built_layer(), builder.to_owned(), builder.with_file_name("shaderdump")] {
            _ = fs::hard_link(&file, bin.join(file.file_name().unwrap()));
        }
        let (test, name) =
            (std::env::current_exe().unwrap(), std::thread::current().name().unwrap().to_owned());
        let app = format!(
            "export {SCENE}=${{1:-none}}; exec '{}' --exact {name} --include-ignored --nocapture -q",
            test.display()
        );
        fs::write(folder.path().join("app.sh"), app).unwrap();
        Self { folder, variables: "VK_DRIVER_FILES=/dev/null".to_owned() }
    }

    pub fn on(lavapipe: &Lavapipe) -> Self {
        Self { variables: Self::variables_for(lavapipe), ..Self::new() }
    }

    pub fn variables_for(lavapipe: &Lavapipe) -> String {
        format!("VK_DRIVER_FILES={}/share/vulkan/icd.d/lvp_icd.x86_64.json", lavapipe.prefix)
    }

    /// RADV's null device, which compiles and runs nothing. It ignores any real GPU.
    pub fn on_radv() -> Self {
        let variables = "VK_DRIVER_FILES=/usr/share/vulkan/icd.d/radeon_icd.x86_64.json RADV_FORCE_FAMILY=navi21";
        Self { variables: variables.to_owned(), ..Self::new() }
    }

    /// `line` under the current validation layer, and the loader that goes with it.
    pub fn with_validation(&self, line: &str) -> String {
        let vulkan = tools().join("vulkan").display().to_string();
        if !self.path("validation").exists() {
            let manifest =
                format!("{vulkan}/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json");
            self.run(&format!(
                r#"mkdir validation; ln -s {vulkan}/lib/libvulkan.so.1 validation
                sed 's|"[^"]*libVkLayer|"{vulkan}/lib/libVkLayer|' {manifest} >validation/layer.json"#
            ));
        }
        let variables = "LD_LIBRARY_PATH=$PWD/validation VK_LAYER_PATH=$PWD/validation VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation";
        format!("{variables} LD_PRELOAD={vulkan}/lib/libstdc++.so.6 {line}; exit $?")
    }

    /// Like [`expect`](Self::expect), and the validation layer must find no error.
    #[track_caller]
    pub fn validated(&self, code: i32, line: &str) -> String {
        let said = self.expect(code, &self.with_validation(line));
        assert!(!said.contains("Validation Error") && !said.contains("VUID"), "{line}\n{said}");
        said
    }

    pub fn shell_text(&self, line: &str) -> String {
        let output = self.shell(line);
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
    }

    /// For programs from Debian, which load libraries that are too old for the new lavapipe.
    pub fn for_applications_on(lavapipe: &Lavapipe) -> Self {
        let (mut rig, lib) = (Self::on(lavapipe), format!("{}/lib", lavapipe.prefix));
        if lavapipe.is_new {
            let (source, driver) = (
                concat!(env!("CARGO_MANIFEST_DIR"), "/tests/layer/hiding.c"),
                format!("{lib}/libvulkan_lvp.so"),
            );
            rig.run(&format!(r#"cc -shared -fPIC -DDRIVER='"{driver}"' {source} -o hiding.so"#));
            rig.run(&format!(r#"sed "s|{driver}|$PWD/hiding.so|" $VK_DRIVER_FILES >hiding.json"#));
            rig.variables = format!(
                "VK_DRIVER_FILES=$PWD/hiding.json LD_PRELOAD={lib}/libxcb-dri3.so.0:{lib}/libstdc++.so.6"
            );
        }
        rig
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, line: &str) -> Command {
        let start = format!(
            "export {} PATH=$PWD/bin:$PATH HOME=$PWD XDG_RUNTIME_DIR=$PWD; APP='sh app.sh'",
            self.variables
        );
        let mut shell = Command::new("sh");
        shell.args(["-c", &format!("{start}; ulimit -c 0; {line}")]).current_dir(&self.folder);
        shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        shell
    }

    pub fn shell(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// Runs `line`, checks its exit code, and returns its stdout followed by its stderr.
    pub fn expect(&self, code: i32, line: &str) -> String {
        let output = self.shell(line);
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_eq!(output.status.code(), Some(code), "{line}\n{said}");
        said
    }

    pub fn run(&self, line: &str) -> String {
        self.expect(0, line)
    }

    /// The paths that a shell's pattern matches.
    pub fn glob(&self, pattern: &str) -> Vec<String> {
        let listed = self.shell(&format!("ls -d {pattern}")).stdout;
        String::from_utf8(listed).unwrap().lines().map(str::to_owned).collect()
    }

    /// Reads the one file that matches `pattern`.
    pub fn bytes(&self, pattern: &str) -> Vec<u8> {
        let [file] = &self.glob(pattern)[..] else {
            panic!("{pattern}: {}", self.run("find . -type f"))
        };
        fs::read(self.path(file)).unwrap()
    }

    pub fn text(&self, pattern: &str) -> String {
        String::from_utf8(self.bytes(pattern)).unwrap()
    }

    pub fn json(&self, pattern: &str) -> Value {
        serde_json::from_slice(&self.bytes(pattern)).unwrap()
    }
}

#[track_caller]
pub fn holds(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "no `{piece}` in:\n{text}");
    }
}
