//! Choosing among NVRTCs, and drivers that are older than they are.

use std::os::unix::fs::symlink;

use super::*;

/// The folder of the NVRTC 12 that the simulator's script has found, or of the NVRTC 13.
fn folder_of(major: u32) -> PathBuf {
    let installed =
        Command::new("../scripts/install-nvrtc").arg(major.to_string()).output().unwrap();
    assert!(installed.status.success(), "{}", String::from_utf8_lossy(&installed.stderr));
    Path::new(str::from_utf8(&installed.stdout).unwrap().trim()).parent().unwrap().into()
}

/// Hides every NVRTC but those in `folders`, and any kernel that was compiled before.
fn only(command: &mut Command, driver: &str, home: &Path, folders: &[PathBuf]) {
    std::fs::create_dir(home.join("lib")).unwrap();
    for entry in folders.iter().flat_map(|folder| folder.read_dir().unwrap().flatten()) {
        _ = symlink(entry.path(), home.join("lib").join(entry.file_name()));
    }
    let simulator = std::env::split_paths(&std::env::var_os("LD_LIBRARY_PATH").unwrap())
        .find(|folder| folder.join("libcuda.so").exists());
    command.env_remove("DALI_NVRTC").env("LD_LIBRARY_PATH", simulator.unwrap()).env("HOME", home);
    command.env_remove("PATH").env_remove("VIRTUAL_ENV").env_remove("CONDA_PREFIX");
    command.env("CUDA_HOME", home).env("DALI_CACHE_DIR", home).env("DALI_SIM_DRIVER", driver);
}

fn flips_on_both_devices() -> Result<()> {
    let input = random_batch(1).layout("HWC").make::<u8>();
    for device in Device::all()? {
        assert_eq!(Flip::new().run(input.to_device(device)?)?, Flip::new().run(&input)?);
    }
    Ok(())
}

/// How many of the compiled kernels in the cache hold `text`.
fn compiled(text: &str) -> usize {
    let cache = PathBuf::from(std::env::var_os("DALI_CACHE_DIR").unwrap());
    let files = cache.read_dir().unwrap().flat_map(|entry| std::fs::read(entry.unwrap().path()));
    files.filter(|bytes| String::from_utf8_lossy(bytes).contains(text)).count()
}

fn with_compilers(driver: &str, majors: &[u32], test: impl FnOnce()) {
    let home = tempfile::tempdir().unwrap();
    let folders = || Vec::from_iter(majors.iter().copied().map(folder_of));
    alone_with(|command| only(command, driver, home.path(), &folders()), test);
}

#[test]
fn an_older_driver_gets_machine_code_from_the_compiler_of_its_major_version() {
    with_compilers("12.2", &[12, 13], || {
        flips_on_both_devices().unwrap();
        assert_eq!([compiled("\x7fELF"), compiled("release 13.")], [2, 0]);
    });
}

#[test]
fn a_driver_for_13_takes_the_ptx_of_13() {
    with_compilers("13.0", &[12, 13], || {
        flips_on_both_devices().unwrap();
        training(true).build().unwrap().run().unwrap();
        assert_eq!([compiled("\x7fELF"), compiled("release 12.")], [0, 0]);
    });
}

#[test]
fn a_compiler_that_is_too_new_is_named() {
    with_compilers("12.8", &[13], || {
        let words = ["libnvrtc.so.13", "too new for the driver", "12.8", "pip install"];
        assert_mentions(flips_on_both_devices(), &words);
    });
}

#[test]
fn a_compiler_that_another_package_has_loaded_finds_its_builtins() {
    let home = tempfile::tempdir().unwrap();
    let preload = |command: &mut Command| {
        only(command, "13.0", home.path(), &[]);
        command.env("LD_PRELOAD", folder_of(12).join("libnvrtc.so.12"));
    };
    alone_with(preload, || flips_on_both_devices().unwrap());
}
