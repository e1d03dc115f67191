use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;

fn pass(bench: &Bench, file: &[u8]) -> Outcome {
    bench.pass_through(&["x"], 1);
    bench.write("in/a.npy", file);
    bench.dali("run p.json --feed x=in --out out")
}

#[test]
fn big_endian_and_fortran_order_are_converted() {
    let bench = Bench::new();
    pass(&bench, &npy(">u2", true, "(2, 1, 3)", &[0, 1, 0, 4, 0, 2, 0, 5, 0, 3, 1, 0])).succeeds();
    assert_eq!(bench.data("out/x"), [1u16, 2, 3, 4, 5, 256].map(u16::to_ne_bytes).concat());
    let written = fs::read(bench.path("out/x/000000.npy")).unwrap();
    assert_eq!((written.len() - 12) % 64, 0);
    pass(&bench, &written).succeeds();
    assert_eq!(fs::read(bench.path("out/x/000000.npy")).unwrap(), written);
}

#[test]
fn bad_files_are_named_with_their_fault() {
    for (file, fault) in [
        (vec![], "empty"),
        (b"PK\x03\x04".to_vec(), "not a .npy"),
        (npy("<f4", false, "(2,)", &[0; 7]), "truncated"),
        (npy("<f4", false, "(1,)", &[0; 7]), "too long"),
        (npy("<f4", false, "(4294967296, 4294967296)", &[]), "truncated"),
        (npy("<f4", false, "(-1,)", &[]), "shape"),
        (npy("<c8", false, "()", &[0; 8]), "<c8"),
        (npy("|O", false, "()", &[]), "|O"),
    ] {
        pass(&Bench::new(), &file).fails(1, &["a.npy", fault]);
    }
}

#[test]
fn damaged_files_never_panic() {
    let (bench, mut random) = (Bench::new(), Xoshiro256PlusPlus::seed_from_u64(0));
    for _ in 0..150 {
        let mut file = npy(">i2", true, "(2, 3)", &[7; 12]);
        let at = random.random_range(6..file.len() - 12);
        file[at] =
            if random.random() { random.random() } else { b"0,()'"[random.random_range(0..5)] };
        let outcome = pass(&bench, &file);
        assert!(
            matches!(outcome.status, Some(0 | 1)) && !outcome.stderr.contains("panic"),
            "{}",
            outcome.stderr
        );
    }
}
