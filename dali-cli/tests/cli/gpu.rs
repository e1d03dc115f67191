//! What takes a process of its own: finding the driver and NVRTC, and the cache of kernels.

use std::path::Path;

use super::*;

/// A bench whose `p.json` casts three bytes on the GPU.
fn casting() -> Bench {
    let bench = Bench::new();
    let cast = json!({"op": "cast", "device": "gpu", "inputs": ["x"], "outputs": ["y"], "args": {"dtype": "int8"}});
    let nodes = json!([{"op": "external_source", "outputs": ["x"]}, cast]);
    bench.write(
        "p.json",
        json!({"version": 1, "batch_size": 2, "nodes": nodes, "outputs": ["y"]}).to_string(),
    );
    bench.feed("in", &[1, 2, 200]);
    bench
}

/// The command, with nothing in its environment that leads to NVRTC.
fn cast(bench: &Bench, out: &str) -> Command {
    let search = std::env::var_os("LD_LIBRARY_PATH").unwrap();
    let simulator =
        std::env::split_paths(&search).find(|folder| folder.join("libcuda.so").exists());
    let mut command = dali();
    command.args(["run", "p.json", "--feed", "x=in", "--out", out]).current_dir(bench.path(""));
    command.env_clear().env("LD_LIBRARY_PATH", simulator.unwrap()).env("HOME", bench.path("home"));
    command
}

fn nvrtc() -> PathBuf {
    std::env::var_os("DALI_NVRTC").expect("run this test through scripts/with-cuda-sim").into()
}

#[test]
fn a_missing_driver_or_compiler_is_a_clear_error() {
    let bench = casting();
    run(cast(&bench, "out").env("DALI_NVRTC", "nowhere.so"))
        .fails(1, &["cast", "DALI_NVRTC", "nowhere.so"]);
    run(cast(&bench, "out").args(["--device", "7"])).fails(1, &["there is no GPU 7"]);
    // A file that is no library hides the system's own, where there is one.
    for name in ["libcuda.so", "libcuda.so.1"] {
        bench.write(&format!("broken/{name}"), "");
    }
    run(cast(&bench, "out").env("LD_LIBRARY_PATH", bench.path("broken")))
        .fails(1, &["no GPU is available", "libcuda"]);
}

#[test]
fn nvrtc_is_found_in_a_wheel() {
    let bench = casting();
    let package = bench.path("venv/lib/python3.12/site-packages/nvidia/cuda_nvrtc");
    fs::create_dir_all(&package).unwrap();
    std::os::unix::fs::symlink(nvrtc().parent().unwrap(), package.join("lib")).unwrap();
    run(cast(&bench, "out").env("VIRTUAL_ENV", bench.path("venv"))).succeeds();
    assert_eq!(bench.data("out/y"), [1, 2, 127]);
}

#[test]
fn processes_share_the_cache_and_survive_damage_to_it() {
    let bench = casting();
    let race = || {
        std::thread::scope(|scope| {
            for out in ["a", "b", "c", "d"] {
                let bench = &bench;
                scope.spawn(move || {
                    run(cast(bench, out).env("DALI_NVRTC", nvrtc())).succeeds();
                    assert_eq!(bench.data(&format!("{out}/y")), [1, 2, 127]);
                });
            }
        });
        let files = bench.path("home/.cache/dali-rs").read_dir().unwrap();
        let files: Vec<PathBuf> = files.map(|entry| entry.unwrap().path()).collect();
        assert_eq!(files.len(), 1);
        files[0].clone()
    };
    let modified = |path: &Path| path.metadata().unwrap().modified().unwrap();
    let file = race();
    let (whole, written) = (fs::read(&file).unwrap(), modified(&file));
    assert_eq!(modified(&race()), written, "a kernel in the cache is not compiled again");
    fs::write(&file, &whole[..whole.len() / 2]).unwrap();
    assert_eq!(fs::read(race()).unwrap(), whole);
}
