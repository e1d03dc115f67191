use super::*;

#[test]
fn epochs_keep_short_batches_and_iterations_fill_them() {
    let bench = Bench::new();
    bench.pass_through(&["x"], 2);
    bench.feed("in", &[1, 2, 3]);
    bench.dali("run p.json --feed x=in --epochs 2 --out out").succeeds();
    assert_eq!(bench.data("out/x"), [1, 2, 3, 1, 2, 3]);
    bench.dali("run p.json --feed x=in --iterations 2 --threads 3 --out out").succeeds();
    assert_eq!(bench.data("out/x"), [1, 2, 3, 1], "nothing of the earlier run is left");
    let summary: Value =
        serde_json::from_slice(&fs::read(bench.path("out/outputs.json")).unwrap()).unwrap();
    assert_eq!(summary, json!({"x": {"dtype": "uint8", "layout": "", "samples": 4}}));
    assert!(bench.dali("run p.json --feed x=in").succeeds().starts_with("3 samples in"));
}

/// Files that users have stored must keep giving the same results.
#[test]
fn the_version_1_sample_file_still_runs() {
    let bench = Bench::new();
    run(dali().args(["run", "tests/samples/pipeline-v1.json", "--out"]).arg(bench.path("out")))
        .succeeds();
    let labels: Vec<i32> = bench
        .data("out/label")
        .as_chunks()
        .0
        .iter()
        .map(|bytes| i32::from_ne_bytes(*bytes))
        .collect();
    let first: Vec<f32> = bench.data("out/small").as_chunks().0[..3]
        .iter()
        .map(|bytes| f32::from_ne_bytes(*bytes).round())
        .collect();
    assert_eq!((labels, first), (vec![1, 0, 2, 2], vec![114.0; 3]));
}

#[test]
fn wrong_usage_is_status_2() {
    for arguments in [
        "run",
        "walk",
        "run p.json --epochs 1 --iterations 1",
        "run p.json --threads 0",
        "run p.json --feed x",
    ] {
        Bench::new().dali(arguments).fails(2, &[]);
    }
}

#[test]
fn bad_input_is_status_1_and_says_what_to_do() {
    let bench = Bench::new();
    bench.dali("run p.json").fails(1, &["cannot read p.json"]);
    bench.pass_through(&["x", "y"], 2);
    bench.feed("three", &[1, 2, 3]);
    bench.feed("two", &[1, 2]);
    bench.dali("run p.json --feed x=two").fails(1, &["--feed y=DIR"]);
    bench.dali("run p.json --feed x=two --feed z=two").fails(1, &["`z`"]);
    bench.dali("run p.json --feed x=two --feed x=two").fails(1, &["twice"]);
    bench.dali("run p.json --feed x=two --feed y=.").fails(1, &["no .npy files"]);
    bench.dali("run p.json --feed x=two --feed y=three").fails(1, &["has 2", "has 3"]);
    bench.write("p.json", json!({"version": 1, "batch_size": 1, "nodes": [{"op": "random.uniform", "outputs": ["y"]}], "outputs": ["y"]}).to_string());
    bench.dali("run p.json").fails(1, &["--iterations"]);
}

#[test]
fn an_output_s_name_cannot_leave_the_folder() {
    let bench = Bench::new();
    bench.feed("in", &[1]);
    let absolute = bench.path("escaped");
    for name in ["../escaped", "..", ".", "a/b", "a/", "outputs.json", absolute.to_str().unwrap()] {
        bench.pass_through(&[name], 1);
        bench
            .dali(&format!("run p.json --feed {name}=in --out out"))
            .fails(1, &["cannot name a folder"]);
    }
    assert!(!absolute.exists());
}

#[test]
fn an_unknown_instruction_set_is_refused() {
    run(dali().args(["run", "tests/samples/pipeline-v1.json"]).env("DALI_SIMD", "mmx"))
        .fails(1, &["DALI_SIMD", "mmx"]);
}
