use std::process::Stdio;

use rand::{RngExt, SeedableRng};

use super::*;

fn with_data() -> Bench {
    let bench = Bench::new();
    for number in 0..11 {
        let image = if number == 4 { "broken_half.jpg" } else { "jpeg_baseline_420.jpg" };
        bench.images(&[(&format!("data/{number}/a.jpg"), image)]);
    }
    bench.decoding("random_resized_crop", json!({"size": 4}));
    bench
}

#[test]
fn a_run_that_is_killed_again_and_again_writes_what_an_unbroken_one_does() {
    let mut random = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(0);
    for length in ["--epochs 40", "--iterations 150"] {
        let bench = with_data();
        bench.write(
            "p.json",
            fs::read_to_string(bench.path("p.json")).unwrap().replace("samples\":1", "samples\":2"),
        );
        bench.dali(&format!("run p.json {length} --out whole")).succeeds();
        let resumable =
            format!("run p.json {length} --out broken --checkpoint at.json --checkpoint-every 2");
        let written =
            || fs::read(bench.path("broken/samples.jsonl")).map_or(0, |lines| lines.len());
        let mut killed = 0;
        for threads in 1..=12 {
            let (mut command, goal) = (dali(), written() + random.random_range(1..1500));
            command
                .args(format!("{resumable} --threads {threads}").split(' '))
                .current_dir(bench.path(""));
            let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            while written() < goal && child.try_wait().unwrap().is_none() {
                std::thread::yield_now();
            }
            child.kill().unwrap();
            killed += usize::from(child.wait().unwrap().code().is_none());
        }
        assert!(killed > 0);
        bench.dali(&resumable).succeeds();
        assert!(bench.dali(&resumable).succeeds().starts_with("0 samples"));
        assert!(bench.data("broken/image") == bench.data("whole/image"));
        for name in ["samples.jsonl", "outputs.json"] {
            assert_eq!(
                fs::read_to_string(bench.path("broken").join(name)).unwrap(),
                fs::read_to_string(bench.path("whole").join(name)).unwrap()
            );
        }
    }
}

#[test]
fn a_run_that_resumes_into_a_new_folder_counts_what_is_there() {
    let bench = with_data();
    bench.dali("run p.json --checkpoint at.json --out first").succeeds();
    bench.write(".dali-0123456789abcdef.partial", "left by a killed run");
    for epochs in [2, 3] {
        bench
            .dali(&format!("run p.json --checkpoint at.json --out second --epochs {epochs}"))
            .succeeds();
        let read = |name| fs::read_to_string(bench.path("second").join(name)).unwrap();
        let summary: serde_json::Value = serde_json::from_str(&read("outputs.json")).unwrap();
        let files = fs::read_dir(bench.path("second/image")).unwrap().count();
        assert_eq!([files, read("samples.jsonl").lines().count()], [12 * (epochs - 1); 2]);
        assert_eq!(summary["image"]["samples"], files);
    }
    assert!(!bench.path(".dali-0123456789abcdef.partial").exists());
}

#[test]
fn a_trace_that_cannot_be_written_stops_the_run_before_it_starts() {
    let bench = with_data();
    bench.dali("run p.json --out out --trace missing/trace.json").fails(1, &["missing/trace.json"]);
    assert!(!bench.path("out").exists());
}

#[test]
fn the_data_may_move_but_not_change() {
    let bench = with_data();
    let first = bench.dali("run p.json --checkpoint at.json --out out");
    assert!(
        first.stderr.contains("4/a.jpg") && first.succeeds().contains("bad samples skipped: 1")
    );
    assert_eq!(
        fs::read_to_string(bench.path("out/samples.jsonl"))
            .unwrap()
            .matches("\"padding\":true")
            .count(),
        2
    );
    fs::rename(bench.path("data"), bench.path("moved")).unwrap();
    bench.write(
        "p.json",
        fs::read_to_string(bench.path("p.json")).unwrap().replace("data", "moved"),
    );
    assert!(
        bench
            .dali("run p.json --checkpoint at.json --epochs 2")
            .succeeds()
            .starts_with("12 samples")
    );
    fs::rename(bench.path("moved/7/a.jpg"), bench.path("moved/7/b.jpg")).unwrap();
    bench
        .dali("run p.json --checkpoint at.json --epochs 3")
        .fails(1, &["another pipeline", "names and labels"]);
    bench.dali("run p.json --checkpoint p.json").fails(1, &["p.json", "no checkpoint"]);
}

/// Checkpoints that users have stored must keep giving the same batches.
#[test]
fn the_sample_checkpoint_of_each_version_still_resumes() {
    let bench = Bench::new();
    let run_to = |out: &str, extra: &[&std::ffi::OsStr]| {
        run(dali()
            .args(["run", "tests/samples/pipeline-v1.json", "--iterations", "5", "--out"])
            .arg(bench.path(out))
            .args(extra))
        .succeeds();
        bench.data(&format!("{out}/small"))
    };
    let whole = run_to("whole", &[]);
    for name in ["checkpoint-v1", "checkpoint-v2"] {
        bench.write("at.json", fs::read(format!("tests/samples/{name}.json")).unwrap());
        let rest = run_to(name, &["--checkpoint".as_ref(), bench.path("at.json").as_ref()]);
        assert!(rest == whole[whole.len() * 3 / 5..], "{name}");
    }
}
