//! Keeps the layer in memory when the loader unloads it. Many applications create one instance just to
//! look at the devices, and would otherwise get a second run folder and every notice twice.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux" || os == "android") {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
