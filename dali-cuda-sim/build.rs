//! Gives the library the driver's name.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        // cudarc opens and closes the library to probe for it, and the signal handler must stay.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcuda.so,-z,nodelete");
    }
}
