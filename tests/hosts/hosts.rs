//! The library under rayon and tokio.
#![cfg(all(not(shaderdump_off), debug_assertions))]

use rayon::prelude::*;
use serde_json::Value;
use shaderdump::{MemorySink, Printer, Registry, Shader, check, opt_pass, shader, text};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use tempfile::TempDir;

struct Host {
    registry: Registry,
    sink: MemorySink,
    folder: TempDir,
}

impl Host {
    fn new(dump: &str) -> Arc<Self> {
        let (registry, folder) =
            (Registry::new("HOST").without_environment(), TempDir::new().unwrap());
        let sink = MemorySink::default();
        registry.set_sink(sink.clone());
        registry.set_output_folder(folder.path().join("run"));
        registry.set("FAIL_DUMP_PATH", folder.path().join("fails")).unwrap();
        registry.set("DUMP", dump).unwrap();
        Arc::new(Self { registry, sink, folder })
    }

    fn folders(&self, below: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.folder.path().join(below)).unwrap();
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
    }

    fn failures(&self) -> Vec<Value> {
        let record = |folder: PathBuf| {
            serde_json::from_slice(&fs::read(folder.join("failure.json")).unwrap())
        };
        self.folders("fails").into_iter().map(|folder| record(folder).unwrap()).collect()
    }

    /// Those beyond where the files go.
    fn warnings(&self) -> Vec<String> {
        let is_place = |notice: &String| {
            notice.starts_with("dumping to") || notice.starts_with("failing shaders go")
        };
        self.sink.notices().into_iter().filter(|notice| !is_place(notice)).collect()
    }
}

fn files_below(root: &Path, folder: &Path) -> BTreeMap<PathBuf, String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| match path.is_dir() {
        true => files_below(root, &path),
        false => {
            [(path.strip_prefix(root).unwrap().into(), fs::read_to_string(&path).unwrap())].into()
        }
    };
    paths.flat_map(read).collect()
}

/// A library's pass, which finds its shader by itself. It fails on reaching 13. Returns whether to go on.
fn halve(value: &mut u32) -> Result<bool, String> {
    let passes = Shader::current().passes(Printer::display("ir"));
    opt_pass!(passes, "halve", ir = &mut *value, {
        *ir /= 2;
        if *ir == 13 { Err("unlucky".to_owned()) } else { Ok(true) }
    })?;
    Ok(*value > 1)
}

fn compile_on_rayon(
    host: &Host,
    pool: &rayon::ThreadPool,
    functions: &[u32],
) -> Result<(), String> {
    let sh = shader!(in host.registry, "module", text("txt", "source"));
    let optimize = |&(mut value): &u32| {
        let part = sh.part(&format!("f{value}"));
        let _entered = part.enter();
        while halve(&mut value)? {}
        part.finish();
        Ok::<(), String>(())
    };
    check!(sh, "optimize", pool.install(|| functions.par_iter().try_for_each(optimize)))?;
    sh.finish();
    Ok(())
}

fn four_threads() -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap()
}

#[test]
fn rayon_gives_the_same_folder_a_hundred_times() {
    let (host, pool) = (Host::new("all"), four_threads());
    for _ in 0..100 {
        compile_on_rayon(&host, &pool, &[4, 8, 16, 32, 64, 9, 17, 33]).unwrap();
    }
    let compiles =
        Vec::from_iter(host.folders("run").iter().map(|folder| files_below(folder, folder)));
    assert_eq!(
        (compiles.len(), compiles[0][Path::new("part-f64/0003-halve@3.ir")].as_str()),
        (100, "8")
    );
    assert!(compiles.iter().all(|files| *files == compiles[0]));
    assert_eq!(host.warnings(), [""; 0]);
}

#[test]
fn rayon_files_an_error_under_its_function() {
    let (host, pool) = (Host::new("off"), four_threads());
    for _ in 0..20 {
        assert!(compile_on_rayon(&host, &pool, &[4, 8, 16, 52, 64, 9, 17, 33]).is_err());
    }
    let [failure] = &host.failures()[..] else { panic!("{:#?}", host.failures()) };
    let place = ["stage", "run", "part", "later_errors"].map(|field| failure[field].to_string());
    assert_eq!(place, [r#""halve""#, "2", r#""f52""#, "[]"]);
}

#[test]
fn tokio_keeps_each_tasks_dumps_and_errors_with_its_shader() {
    let one_thread = tokio::runtime::Builder::new_current_thread().build();
    let four_threads = tokio::runtime::Builder::new_multi_thread().worker_threads(4).build();
    for runtime in [one_thread.unwrap(), four_threads.unwrap()] {
        let host = Host::new("pass_ir");
        let task = |mut value: u32| {
            let host = host.clone();
            runtime.spawn(async move {
                let sh = shader!(in host.registry, &value.to_string(), text("txt", "source"));
                let compile = async {
                    let stage = Shader::current().stage("optimize");
                    while halve(&mut value) == Ok(true) {
                        tokio::task::yield_now().await;
                    }
                    stage.end();
                };
                sh.instrument(compile).await;
                sh.finish();
            })
        };
        for task in Vec::from_iter((40..80).map(task)) {
            runtime.block_on(task).unwrap();
        }
        let mut failed =
            Vec::from_iter(host.failures().iter().map(|failure| failure["name"].to_string()));
        failed.sort();
        assert_eq!(failed, [r#""52""#, r#""53""#, r#""54""#, r#""55""#]);
        assert_eq!(host.folders("run").len(), 40);
        for folder in host.folders("run") {
            let name: u32 = folder.file_name().unwrap().to_str().unwrap()[..2].parse().unwrap();
            let dumps = files_below(&folder, &folder).into_values();
            assert!(
                dumps.zip(1..).all(|(ir, halvings)| ir == (name >> halvings).to_string()),
                "{folder:?}"
            );
        }
        assert_eq!(host.warnings(), [""; 0]);
    }
}
