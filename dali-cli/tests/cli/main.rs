//! The `dali` command, run as a user runs it.

mod checkpoints;
#[cfg(feature = "gpu-tests")]
mod gpu;
mod inspection;
mod limits;
mod npy_files;
mod recipes;
mod run;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

/// A scratch folder to run the command in.
struct Bench(tempfile::TempDir);

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Bench {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    fn dali(&self, arguments: &str) -> Outcome {
        run(dali().args(arguments.split_whitespace()).current_dir(self.0.path()))
    }

    /// Writes `p.json`, in which each of `names` is a fed source and an output.
    fn pass_through(&self, names: &[&str], batch_size: usize) {
        let nodes: Vec<Value> =
            names.iter().map(|name| json!({"op": "external_source", "outputs": [name]})).collect();
        self.write(
            "p.json",
            json!({"version": 1, "batch_size": batch_size, "nodes": nodes, "outputs": names})
                .to_string(),
        );
    }

    /// Writes one `uint8` scalar for each value.
    fn feed(&self, folder: &str, values: &[u8]) {
        values.iter().for_each(|value| {
            self.write(&format!("{folder}/{value}.npy"), npy("|u1", false, "()", &[*value]))
        });
    }

    /// Copies test images to new names.
    fn images(&self, copies: &[(&str, &str)]) {
        for (name, image) in copies {
            self.write(name, fs::read(format!("../dali-ops/tests/images/{image}")).unwrap());
        }
    }

    /// Writes `p.json`, which decodes the files in `data` and applies one more operator.
    fn decoding(&self, op: &str, args: Value) {
        let nodes = json!([
            {"op": "readers.file", "outputs": ["file", "label"], "args": {"file_root": "data", "random_shuffle": true}},
            {"op": "decoders.image", "inputs": ["file"], "outputs": ["whole"]},
            {"op": op, "inputs": ["whole"], "outputs": ["image"], "args": args},
        ]);
        let file = json!({"version": 1, "batch_size": 3, "max_bad_samples": 1, "last_batch": "pad", "nodes": nodes, "outputs": ["image", "label"]});
        self.write("p.json", file.to_string());
    }

    /// The data of all the files in a folder, in name order.
    fn data(&self, folder: &str) -> Vec<u8> {
        let mut paths: Vec<PathBuf> =
            self.path(folder).read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
            .iter()
            .map(|path| fs::read(path).unwrap())
            .flat_map(|bytes| bytes[10 + usize::from(bytes[8])..].to_vec())
            .collect()
    }
}

fn dali() -> Command {
    Command::new(env!("CARGO_BIN_EXE_dali"))
}

fn run(command: &mut Command) -> Outcome {
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Outcome {
        status: output.status.code(),
        stdout: text(&output.stdout),
        stderr: text(&output.stderr),
    }
}

impl Outcome {
    #[track_caller]
    fn succeeds(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        self.stdout
    }

    #[track_caller]
    fn fails(self, status: i32, words: &[&str]) {
        let Self { stderr, .. } = &self;
        assert!(
            self.status == Some(status) && stderr.starts_with("error: "),
            "status {:?}: {stderr}",
            self.status
        );
        assert!(
            words.iter().all(|word| stderr.contains(word)),
            "{words:?} are not all in: {stderr}"
        );
    }
}

fn npy(descr: &str, fortran: bool, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{{'descr': '{descr}', 'fortran_order': {}, 'shape': {shape}, }}\n",
        if fortran { "True" } else { "False" }
    );
    [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), data].concat()
}

#[test]
fn ops_lists_and_describes() {
    let bench = Bench::new();
    let list = bench.dali("ops").succeeds();
    assert!(dali_ops::registry().schemas().all(|schema| list.contains(schema.name)));
    assert!(
        bench
            .dali("ops laplacian")
            .succeeds()
            .contains("window_size (integer or list; per sample; default [3])")
    );
    bench.dali("ops resise").fails(1, &["did you mean `resize`"]);
}

#[test]
fn the_operator_reference_is_up_to_date() {
    let page = fs::read_to_string("../docs/operators.md").unwrap().replace('\r', "");
    let made = Bench::new().dali("ops --markdown").succeeds();
    assert!(made == page, "run: dali ops --markdown > docs/operators.md");
}

#[test]
fn the_demo_draws_its_own_pictures() {
    let bench = Bench::new();
    assert!(bench.dali("demo --iterations 1").succeeds().contains("64 images in"));
    let sheet = fs::read(bench.path("dali-demo.png")).unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(sheet)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    assert!(pixels.iter().filter(|&&value| value != pixels[0]).count() > pixels.len() / 2);
    bench.dali("demo nowhere").fails(1, &["nowhere"]);
}
