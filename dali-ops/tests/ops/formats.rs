//! Images as they are stored, their shapes, and windows of them.

use dali_ops::ndarray::s;

use super::decoders::good_files;
use super::*;

fn stored(name: &str) -> Batch {
    DecodeImage::new().output_type(ColorSpace::AnyData).run(file(name)).unwrap()
}

#[test]
fn any_data_keeps_depth_alpha_and_indices() {
    for name in ["deep.png", "deep.tif"] {
        assert_eq!(
            stored(&format!("stored/{name}")),
            sample(&[2, 2, 1], "HWC", &[0u16, 255, 1000, 65535])
        );
    }
    for name in ["alpha.png", "alpha.tif", "alpha.webp"] {
        assert_eq!(
            stored(&format!("stored/{name}")),
            sample(&[2, 2, 4], "HWC", &Vec::from_iter(1..=16u8))
        );
    }
    for name in ["png", "tif", "bmp", "gif"].map(|extension| format!("stored/mask.{extension}")) {
        assert_eq!(stored(&name), sample(&[2, 2, 1], "HWC", &[0u8, 3, 2, 1]));
        let colors = DecodeImage::new().run(file(&name)).unwrap();
        assert_eq!(
            colors,
            sample(&[2, 2, 3], "HWC", &[9u8, 9, 9, 0, 0, 200, 0, 200, 0, 200, 0, 0])
        );
    }
    assert_eq!(stored("stored/depths.tif"), sample(&[2, 2, 1], "HWC", &[-1.5f32, 0.0, 2.25, 1e6]));
    assert_mentions(DecodeImage::new().run(file("stored/depths.tif")), &["float32", "any_data"]);
    let twelve_bits = DecodeImage::new()
        .output_type(ColorSpace::AnyData)
        .run(encoded(b"P2 3 1 4095 1 2047 4095\n"));
    assert_eq!(twelve_bits.unwrap(), sample(&[1, 3, 1], "HWC", &[1u16, 2047, 4095]));
}

#[test]
fn a_peeked_shape_is_the_decoded_one() {
    for ((name, _), color) in good_files()
        .iter()
        .flat_map(|file| [ColorSpace::Gray, ColorSpace::AnyData].map(|color| (file, color)))
    {
        let peeked = PeekImageShape::new().image_type(color).run(file(name)).unwrap();
        let decoded = DecodeImage::new().output_type(color).run(file(name)).unwrap();
        assert!(
            peeked[0].as_slice::<i64>().unwrap().iter().map(|&extent| extent as usize).eq(decoded
                [0]
            .shape()
            .iter()
            .copied()),
            "{name}"
        );
    }
    let huge = file("broken_huge.png");
    assert_eq!(
        PeekImageShape::new().run(&huge).unwrap()[0].as_slice::<i64>().unwrap(),
        [60000, 60000, 3]
    );
    assert_mentions(PeekImageShape::new().dtype(DType::U8).run(&huge), &["cannot hold"]);
}

#[test]
fn crops_and_slices_are_windows_of_the_upright_image() {
    let files = good_files()
        .into_iter()
        .filter(|(_, image)| image.shape()[..2].iter().all(|&extent| extent >= 31));
    for ((name, _), color) in
        files.zip([ColorSpace::Rgb, ColorSpace::AnyData, ColorSpace::Gray].into_iter().cycle())
    {
        let (file, slice) = (file(&name), DecodeImageSlice::new().output_type(color));
        let whole =
            reference::to_array(&DecodeImage::new().output_type(color).run(&file).unwrap()[0]);
        let [height, width] = [0, 1].map(|axis| whole.shape()[axis] as f32);
        let crop = DecodeImageCrop::new()
            .output_type(color)
            .crop([20, 11])
            .crop_pos_y(3.0 / (height - 20.0))
            .crop_pos_x(9.0 / (width - 11.0));
        let (start, shape) =
            (sample(&[2], "", &[9, 3]), sample(&[2], "", &[11.0 / width, 20.0 / height]));
        for window in [
            crop.run(&file),
            slice.clone().start([9, 3]).end([20, 23]).run(&file),
            slice
                .clone()
                .axes([0, 1])
                .rel_start([3.0 / height, 9.0 / width])
                .shape([20, 11])
                .run(&file),
            slice.run([&file, &start, &shape]),
        ] {
            assert_eq!(
                reference::to_array(&window.unwrap()[0]),
                whole.slice(s![3..23, 9..20, ..]).into_dyn(),
                "{name}"
            );
        }
    }
}

#[test]
fn a_window_outside_the_image_is_refused() {
    let (file, slice) = (file("jpeg_baseline_420.jpg"), DecodeImageSlice::new);
    assert_mentions(DecodeImageCrop::new().crop([33, 5]).run(&file), &["height of 33", "is 32"]);
    assert_mentions(slice().start([-1, 0]).run(&file), &["-1..48", "width"]);
    assert_mentions(slice().start([5, 0]).end([4, 9]).run(&file), &["starts at 5 and ends at 4"]);
    assert_mentions(slice().start([1, 2, 3]).run(&file), &["`start` has 3 values"]);
    assert_mentions(slice().end([1, 2]).rel_shape([1, 1]).run(&file), &["`end` and `rel_shape`"]);
    assert_eq!(slice().shape([0, 4]).run(&file).unwrap()[0].shape(), [4, 0, 3]);
}
