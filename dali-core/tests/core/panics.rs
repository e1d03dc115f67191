//! What a panic leaves on standard error.

use std::process::Command;

use dali_core::{Batch, Eager, map_samples};

#[test]
fn a_caught_panic_is_an_error_with_its_place_and_others_are_still_printed() {
    if std::env::var_os("DALI_TEST_PANICS").is_some() {
        let failing = map_samples("failing", |_| -> dali_core::Result<dali_core::Tensor> {
            panic!("the caught one")
        });
        println!("{}", failing.run(Batch::from_scalars([1; 4]).unwrap()).unwrap_err());
        panic!("the loose one");
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
        .envs([("DALI_TEST_PANICS", "1"), ("RUST_BACKTRACE", "1")])
        .output()
        .unwrap();
    let [told, printed] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(told.contains(&format!("panicked: the caught one (at {}:", file!())), "{told}");
    assert!(printed.contains("the loose one") && !printed.contains("the caught one"), "{printed}");
}
