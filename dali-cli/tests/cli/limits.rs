//! Absurd work is refused before its memory is allocated.
#![cfg(target_os = "linux")]

use super::*;

/// Runs `p.json` with 256 MiB of writable memory.
fn capped(bench: &Bench) -> Outcome {
    let script =
        format!("ulimit -d 262144 && exec '{}' run p.json --threads 2", env!("CARGO_BIN_EXE_dali"));
    run(Command::new("sh").args(["-c", &script]).current_dir(bench.path("")))
}

#[test]
fn each_limit_holds_under_a_memory_cap() {
    let bench = Bench::new();
    let attempt = |op, args| {
        bench.decoding(op, args);
        bench.write(
            "p.json",
            fs::read_to_string(bench.path("p.json")).unwrap().replace("samples\":1", "samples\":0"),
        );
        capped(&bench)
    };
    bench.images(&[("data/a.png", "png_rgb.png")]);
    attempt("resize", json!({"size": 100})).succeeds();
    attempt("resize", json!({"size": 1e9})).fails(1, &["max_sample_bytes"]);
    attempt("resize", json!({"size": 20_000})).fails(1, &["out of memory"]);
    attempt("gaussian_blur", json!({"sigma": 1e5})).fails(1, &["max_window"]);
    for image in ["broken_huge.png", "broken_huge.jpg"] {
        bench.images(&[("data/a.png", image)]);
        attempt("resize", json!({"size": 100})).fails(1, &["max_pixels", "a.png"]);
    }
    let nodes = vec![json!({"op": "random.uniform", "outputs": ["x"]}); 10_001];
    bench.write(
        "p.json",
        json!({"version": 1, "batch_size": 1, "nodes": nodes, "outputs": ["x"]}).to_string(),
    );
    capped(&bench).fails(1, &["max_nodes"]);
    bench.write("p.json", format!("{{\"nodes\": [{{\"args\": {{\"a\": {}", "[".repeat(100_000)));
    capped(&bench).fails(1, &["p.json", "line 1"]);
}
