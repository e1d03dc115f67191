//! Six training recipes. Each is a file here, and a pipeline file in `examples/pipelines`.
//!
//! `cargo run --release --example recipes -- NAME DATA` runs one for an epoch. With no arguments, it
//! runs all on data that it makes up, and checks them against their pipeline files.

mod detection;
mod imagenet;
mod made_up;
mod segmentation;
mod simclr;
mod speech;
mod volume;

use std::path::Path;
use std::time::Instant;

use dali_ops::prelude::*;
use dali_test_utils::check_batch;

struct Recipe {
    name: &'static str,
    wire: fn(&Graph, &Path) -> Vec<Node>,
    /// The folder that its pipeline file reads.
    data: &'static str,
    /// The shape of a sample of each output.
    shapes: &'static [&'static [usize]],
}

/// An extent that depends on the sample.
const ANY: usize = usize::MAX;

const RECIPES: [Recipe; 6] = [
    Recipe {
        name: "imagenet",
        wire: |graph, data| imagenet::wire(graph, data).into(),
        data: "data/train",
        shapes: &[&[3, 224, 224], &[1000]],
    },
    Recipe {
        name: "simclr",
        wire: |graph, data| simclr::wire(graph, data).into(),
        data: "data/train",
        shapes: &[&[3, 224, 224], &[3, 224, 224]],
    },
    Recipe {
        name: "detection",
        wire: |graph, data| detection::wire(graph, data).into(),
        data: "data/coco",
        shapes: &[&[3, 640, 640], &[ANY, 4], &[ANY]],
    },
    Recipe {
        name: "segmentation",
        wire: |graph, data| segmentation::wire(graph, data).into(),
        data: "data/segmentation",
        shapes: &[&[3, 512, 512], &[512, 512, 1]],
    },
    Recipe {
        name: "volume",
        wire: |graph, data| volume::wire(graph, data).into(),
        data: "data/volumes",
        shapes: &[&[1, 96, 96, 96], &[1, 96, 96, 96]],
    },
    Recipe {
        name: "speech",
        wire: |graph, data| speech::wire(graph, data).into(),
        data: "data/speech",
        shapes: &[&[80, ANY], &[2], &[1]],
    },
];

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let usage = || {
        let names = RECIPES.map(|recipe| recipe.name).join(", ");
        Error::argument(format!("pass nothing, or NAME DATA, where NAME is one of {names}"))
    };
    match arguments.as_slice() {
        [] => check_all(),
        [name, data] => {
            let recipe = RECIPES.iter().find(|recipe| name == recipe.name).ok_or_else(usage)?;
            recipe.run(Path::new(data))
        }
        _ => Err(usage()),
    }
}

fn check_all() -> Result<()> {
    // The paths in the pipeline files are relative to the working folder.
    let (before, scratch) = (std::env::current_dir()?, tempfile::tempdir()?);
    std::env::set_current_dir(&scratch)?;
    made_up::write(Path::new("data"))?;
    let checked = RECIPES.iter().try_for_each(Recipe::check);
    std::env::set_current_dir(before)?;
    checked
}

impl Recipe {
    fn pipeline(&self, data: &Path, batch_size: usize) -> Result<Pipeline> {
        let graph = Graph::new();
        graph.pipeline((self.wire)(&graph, data)).batch_size(batch_size).build()
    }

    fn run(&self, data: &Path) -> Result<()> {
        let (start, mut samples) = (Instant::now(), 0);
        for outputs in self.pipeline(data, 16)?.epoch() {
            let outputs = outputs?;
            if samples == 0 {
                for batch in &outputs {
                    println!("{} {:?} {}", batch.dtype(), batch[0].shape(), &*batch.layout());
                }
            }
            samples += outputs[0].len();
        }
        println!("{samples} samples in {:.2?}", start.elapsed());
        Ok(())
    }

    fn check(&self) -> Result<()> {
        const BATCH_SIZE: usize = 4;
        // Enough to take every random branch.
        const EPOCHS: usize = 3;
        let path = format!("{}/pipelines/{}.json", env!("CARGO_MANIFEST_DIR"), self.name);
        let mut file =
            PipelineFile::load(path)?.wire(&registry())?.batch_size(BATCH_SIZE).build()?;
        let mut rust = self.pipeline(Path::new(self.data), BATCH_SIZE)?;
        print!("{}: ", self.name);
        for _ in 0..EPOCHS {
            let of_file = file.epoch().collect::<Result<Vec<_>>>()?.concat();
            let of_rust = rust.epoch().collect::<Result<Vec<_>>>()?.concat();
            let batches = made_up::SAMPLES / BATCH_SIZE * self.shapes.len();
            assert_eq!([of_file.len(), of_rust.len()], [batches; 2]);
            let shapes = self.shapes.iter().cycle();
            for ((of_file, of_rust), shape) in of_file.iter().zip(&of_rust).zip(shapes) {
                check_batch(of_file, of_rust).layout(&of_rust.layout()).assert();
                for found in of_rust.iter().map(Tensor::shape) {
                    let fits =
                        |(&found, &wanted): (&usize, &usize)| wanted == ANY || found == wanted;
                    let is_right = found.len() == shape.len() && found.iter().zip(*shape).all(fits);
                    assert!(is_right, "the shape is {found:?}, not {shape:?}");
                }
            }
        }
        println!("the pipeline file gives the same batches");
        Ok(())
    }
}
