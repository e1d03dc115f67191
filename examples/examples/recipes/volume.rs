//! Patches of 3-D scans with their masks. The two share the random nodes, and so move together.

use std::path::Path;

use dali_ops::prelude::*;

/// `data/images` and `data/masks` have `.npy` files with matching names, each of channels, depth,
/// height and width. Gives `float32[channels, 96, 96, 96]` and the same patch of the mask.
pub fn wire(graph: &Graph, data: &Path) -> [Node; 2] {
    // One seed gives the two readers one order.
    let volumes = |folder: &str| {
        let reader = NumpyReader::new().file_root(data.join(folder)).random_shuffle(true).seed(1);
        graph.source(reader).apply(Reshape::new().layout("CDHW"))
    };
    let image = volumes("images").apply(Normalize::new().axis_names("DHW"));
    let mask = volumes("masks");

    let [x, y, z] = [(); 3].map(|()| graph.source(Uniform::new().range([0, 1])));
    let crop = Crop::new().crop([96, 96, 96]).out_of_bounds_policy(OutOfBounds::Pad);
    let crop = crop.crop_pos_x(x).crop_pos_y(y).crop_pos_z(z);
    let [x, y, z] = [(); 3].map(|()| graph.source(CoinFlip::new()));
    let flip = Flip::new().horizontal(x).vertical(y).depthwise(z);
    let [image, mask] = [image, mask].map(|whole| whole.apply(crop.clone()).apply(flip.clone()));
    [image.apply(with_probability(0.15, GaussianNoise::new().stddev(0.1))), mask]
}
