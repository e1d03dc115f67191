//! `check`, `explain`, `preview` and `--profile`.

use super::*;

#[test]
fn check_reports_classes_sizes_and_ignored_and_bad_files() {
    let bench = Bench::new();
    bench.images(&[
        ("data/cat/a.jpg", "jpeg_1x1.jpg"),
        ("data/cat/b.png", "png_rgb.png"),
        ("data/cover.png", "png_rgb.png"),
        ("data/dog/c.heic", "png_rgb.png"),
    ]);
    let report = bench.dali("check data").succeeds();
    for part in [
        "files: 2, of which 2",
        "smallest 1x1",
        "largest 48x32",
        "0 cat: 2\n  1 dog: 0",
        "ignored files: 2",
        "c.heic",
        "cover.png",
        "bad files: 0",
    ] {
        assert!(report.contains(part), "{part} is not in: {report}");
    }
    bench.images(&[("data/dog/d.jpg", "broken_html.jpg")]);
    bench.write("list.csv", "path,label\ncat/a.jpg,5\ndog/d.jpg,6\ngone.jpg,6\ncat/a.jpg,5");
    let outcome = bench.dali("check list.csv --root data");
    for part in
        ["5: 2", "more than once: 1", "d.jpg: the file is an HTML page", "gone.jpg is missing"]
    {
        assert!(outcome.stdout.contains(part), "{part} is not in: {}", outcome.stdout);
    }
    outcome.fails(1, &["2 of 4 files are bad"]);
}

#[test]
fn a_pipeline_is_explained_drawn_profiled_and_traced() {
    let bench = Bench::new();
    bench.decoding("crop_mirror_normalize", json!({"mean": 100}));
    assert!(
        bench
            .dali("explain p.json")
            .succeeds()
            .contains("image = crop_mirror_normalize(whole, mean=[")
    );
    assert!(bench.dali("explain p.json --dot").succeeds().starts_with("digraph"));

    bench.images(&[("data/a.png", "png_rgb.png")]);
    assert!(bench.dali("preview p.json").succeeds().contains("3 samples, in rows of image"));
    assert!(fs::read(bench.path("dali-preview.png")).unwrap().len() > 5000);

    let report = bench.dali("run p.json --profile --trace trace.json").succeeds();
    assert!(
        ["readers.file (node 0)", "queue: ", "bottleneck: "]
            .iter()
            .all(|part| report.contains(part)),
        "{report}"
    );
    let trace: Value =
        serde_json::from_slice(&fs::read(bench.path("trace.json")).unwrap()).unwrap();
    let reads = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|event| event["name"] == "readers.file (node 0)");
    let timed = reads.filter(|event| event["ph"] == "X" && event["dur"].is_number()).count();
    assert!((3..=6).contains(&timed), "one epoch, and what was prefetched of the next: {timed}");
}

#[test]
fn index_counts_the_samples_and_writes_beside_the_shards() {
    let bench = Bench::new();
    for name in ["0.tar", "1.tar"] {
        let shard = fs::read(format!("../dali-ops/tests/records/webdataset/{name}")).unwrap();
        bench.write(&format!("data/{name}"), shard);
    }
    assert_eq!(bench.dali("index data/{0..1}.tar").succeeds(), "shards: 2\nsamples: 6\n");
    assert!(["dali-index.json", "1.tar.idx"].iter().all(|it| bench.path("data").join(it).exists()));
    assert_eq!(bench.dali("index data").succeeds(), "shards: 2\nsamples: 6\n");
    let refusal = bench.dali("index data --storage SECRET").stderr;
    assert!(refusal.contains("NAME=VALUE") && !refusal.contains("SECRET"), "{refusal}");
}

#[cfg(unix)]
#[test]
fn control_characters_in_names_are_written_out() {
    let bench = Bench::new();
    bench
        .images(&[("data/a/\u{1b}[2J\n.jpg", "broken_half.jpg"), ("data/a/b.jpg", "jpeg_1x1.jpg")]);
    bench.decoding("random_resized_crop", json!({"size": 4}));
    for command in ["check data", "run p.json"] {
        let outcome = bench.dali(command);
        let shown = outcome.stdout + &outcome.stderr;
        assert!(shown.contains(r"\u{1b}[2J\n.jpg") && !shown.contains('\u{1b}'), "{shown}");
    }
}
