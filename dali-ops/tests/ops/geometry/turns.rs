//! Flips, transposes and quarter turns of images that are large enough for the vector paths.

use super::*;

#[test]
fn they_move_each_pixel_to_its_place() {
    for mut case in cases(60) {
        let (dtype, channels) =
            (case.pick(&[DType::U8, DType::U8, DType::I16, DType::F32]), case.pick(&[1, 2, 3, 4]));
        let shape =
            random_batch(case.seed).samples(2).shape([1..=2, 1..=70, 1..=150, channels..=channels]);
        let input = shape.layout("FHWC").values(0..=127).make_as(dtype);
        let moved = |swaps: bool, reversed: &[usize]| {
            reference::map(&input, |mut array| {
                array.swap_axes(1, 1 + usize::from(swaps));
                reversed.iter().for_each(|&axis| array.invert_axis(Axis(axis)));
                array
            })
        };
        let turn = Rotate::new().interp_type(case.pick(&[Interp::Nearest, Interp::Linear]));
        for (found, expected) in [
            (Flip::new().run(&input), moved(false, &[2])),
            (Flip::new().vertical(true).run(&input), moved(false, &[1, 2])),
            (Transpose::new().perm([0, 2, 1, 3]).run(&input), moved(true, &[])),
            (turn.clone().angle(90).run(&input), moved(true, &[1])),
            (turn.clone().angle(180).run(&input), moved(false, &[1, 2])),
            (turn.angle(270).run(&input), moved(true, &[2])),
        ] {
            check_batch(&found.unwrap(), &expected).dtype(dtype).assert();
        }
    }
}
