//! What `preview` draws of the recipes' targets, and their pipeline files.

use super::*;

const BLACK: [u8; 3] = [0; 3];
const FIRST: [u8; 3] = [255, 40, 70];
const SECOND: [u8; 3] = [0, 230, 90];

/// A black image of 40 x 80 and one more output. On the sheet it is twice as large, and 40 lower.
fn with_target(descr: &str, shape: &str, data: &[u8]) -> Bench {
    let bench = Bench::new();
    bench.pass_through(&["target", "image"], 1);
    bench.write("image/0.npy", npy("|u1", false, "(40, 80, 3)", &[0; 9600]));
    bench.write("target/0.npy", npy(descr, false, shape, data));
    bench
}

fn with_numbers(shape: &str, values: &[f32]) -> Bench {
    with_target("<f4", shape, &values.iter().flat_map(|v| v.to_le_bytes()).collect::<Vec<_>>())
}

fn preview(bench: &Bench, flags: &str) -> Outcome {
    bench.dali(&format!("preview p.json --feed image=image --feed target=target {flags}"))
}

/// The colours at places `(x, y)` of the sheet's first cell.
fn colors<const N: usize>(bench: &Bench, places: [(usize, usize); N]) -> [[u8; 3]; N] {
    let sheet = fs::read(bench.path("dali-preview.png")).unwrap();
    let mut reader = png::Decoder::new(std::io::Cursor::new(sheet)).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut pixels).unwrap().width as usize;
    places.map(|(x, y)| pixels.as_chunks::<3>().0[(6 + y) * width + 6 + x])
}

#[test]
fn preview_outlines_a_box_in_every_format() {
    for (format, unit, numbers) in [
        ("ltrb", "pixels", [20.0, 10.0, 60.0, 20.0]),
        ("xywh", "pixels", [20.0, 10.0, 40.0, 10.0]),
        ("cxcywh", "pixels", [40.0, 15.0, 40.0, 10.0]),
        ("ltrb", "relative", [0.25, 0.25, 0.75, 0.5]),
    ] {
        let bench = with_numbers("(1, 4)", &numbers);
        let flags = format!("--boxes target --box-format {format} --coordinates {unit}");
        assert!(preview(&bench, &flags).succeeds().ends_with("in rows of image\n"));
        assert_eq!(colors(&bench, [(40, 70), (119, 70), (80, 60), (80, 79)]), [FIRST; 4]);
        let beside = [(39, 70), (120, 70), (80, 59), (80, 80), (80, 70)];
        assert_eq!(colors(&bench, beside), [BLACK; 5], "{flags}");
    }
}

#[test]
fn preview_colours_boxes_by_label() {
    let bench = with_numbers("(1, 4)", &[20.0, 10.0, 60.0, 20.0]);
    bench.pass_through(&["target", "image", "class"], 1);
    bench.feed("class", &[2]);
    let flags = "--feed class=class --boxes target --box-format ltrb --coordinates pixels";
    preview(&bench, &format!("{flags} --labels class")).succeeds();
    assert_eq!(colors(&bench, [(40, 70)]), [SECOND]);
    preview(&bench, &format!("{flags} --labels target")).fails(1, &["--labels", "[1, 4]"]);
}

#[test]
fn preview_takes_no_boxes_and_wild_ones() {
    let wild = [f32::NAN, 0.0, 9.0, 9.0, -1e30, -1e30, f32::INFINITY, 1e30];
    for bench in [with_numbers("(0, 4)", &[]), with_numbers("(2, 4)", &wild)] {
        preview(&bench, "--boxes target --box-format ltrb --coordinates pixels").succeeds();
        assert_eq!(colors(&bench, [(0, 40), (17, 50), (159, 119)]), [BLACK; 3]);
        assert!(preview(&bench, "").succeeds().ends_with("in rows of image\n"));
    }
}

#[test]
fn preview_tints_classes_and_instances() {
    let band = |at: usize| (at % 80 / 20 % 3) as u8;
    let classes: Vec<u8> = (0..3200).map(band).collect();
    let instances: Vec<u8> =
        (0..6400).map(|at| u8::from(usize::from(band(at)) == 1 + at / 3200)).collect();
    for (shape, mask) in [("(40, 80)", classes), ("(2, 40, 80)", instances)] {
        let bench = with_target("|u1", shape, &mask);
        preview(&bench, "--mask target").succeeds();
        let [first, second] = [FIRST, SECOND].map(|color| color.map(|value| value / 2));
        let found = colors(&bench, [(39, 50), (40, 50), (119, 50), (120, 50)]);
        assert_eq!(found, [BLACK, first, second, BLACK], "{shape}");
    }
}

#[test]
fn preview_marks_visible_keypoints() {
    let bench = with_numbers("(1, 2, 3)", &[10.0, 30.0, 2.0, 50.0, 10.0, 0.0]);
    preview(&bench, "--keypoints target --coordinates pixels --over image").succeeds();
    assert_eq!(colors(&bench, [(20, 100), (100, 60)]), [[255; 3], BLACK]);
}

#[test]
fn preview_assumes_nothing_about_targets() {
    let bench = with_numbers("(1, 5)", &[0.0; 5]);
    for (flags, status, word) in [
        ("--boxes target --coordinates pixels", 2, "--box-format"),
        ("--boxes target --box-format ltrb", 2, "--coordinates"),
        ("--keypoints target", 2, "--coordinates"),
        ("--boxes target --box-format ltrb --coordinates pixels", 1, "[1, 5]"),
        ("--keypoints target --coordinates pixels", 1, "[1, 5]"),
        ("--mask target", 1, "40 x 80"),
        ("--mask masks", 1, "no output `masks`"),
        ("--mask target --over target", 1, "not an image"),
    ] {
        preview(&bench, flags).fails(status, &[word]);
    }
}

#[test]
fn preview_fills_a_cell_with_a_spectrogram_whose_low_bands_are_low() {
    for (layout, shape, fortran) in [("ft", "(2, 50)", false), ("tf", "(50, 2)", true)] {
        let bench = Bench::new();
        let node =
            json!({"op": "external_source", "outputs": ["mels"], "args": {"layout": layout}});
        let file = json!({"version": 1, "batch_size": 1, "nodes": [node], "outputs": ["mels"]});
        bench.write("p.json", file.to_string());
        bench.write("mels/0.npy", npy("|u1", fortran, shape, &[[200; 50], [0; 50]].concat()));
        bench.dali("preview p.json --feed mels=mels").succeeds();
        assert_eq!(colors(&bench, [(0, 0), (159, 159)]), [BLACK, [200; 3]], "{layout}");
    }
}

#[test]
fn the_detection_recipe_previews_from_its_file() {
    let bench = Bench::new();
    bench.write("p.json", fs::read("../examples/pipelines/detection.json").unwrap());
    let fixture = |name: &str| fs::read(format!("../dali-ops/tests/records/coco/{name}")).unwrap();
    for name in ["4.png", "11.png", "12.png", "30.png"] {
        bench.write(&format!("data/coco/train2017/{name}"), fixture(name));
    }
    bench.write("data/coco/annotations/instances_train2017.json", fixture("instances.json"));
    let sheet = |flags: &str| {
        let report = bench.dali(&format!("preview p.json {flags}")).succeeds();
        assert!(report.ends_with("4 samples, in rows of image\n"), "{report}");
        fs::read(bench.path("dali-preview.png")).unwrap()
    };
    let flags = "--boxes boxes --labels labels --box-format ltrb --coordinates pixels";
    assert_ne!(sheet(flags), sheet(""));
}
