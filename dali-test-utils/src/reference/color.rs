//! References for colours, neighbourhoods and the primitives of augmentation policies.

use ndarray::{ArrayD, Axis, Dimension, IxDyn};

fn map_pixels(
    image: &ArrayD<f64>,
    channels: usize,
    map: impl Fn(&[f64]) -> Vec<f64>,
) -> ArrayD<f64> {
    let mut shape = image.shape().to_vec();
    let last = shape.len() - 1;
    shape[last] = channels;
    let values =
        image.lanes(Axis(last)).into_iter().flat_map(|pixel| map(&pixel.to_vec())).collect();
    ArrayD::from_shape_vec(shape, values).expect("every pixel has that many channels")
}

fn luma(rgb: &[f64]) -> f64 {
    0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]
}

/// Turns the chroma of RGB pixels by `degrees` in YIQ, and scales it by `saturation`.
pub fn turn_chroma(image: &ArrayD<f64>, degrees: f64, saturation: f64) -> ArrayD<f64> {
    let to_yiq = |p: &[f64]| {
        [
            luma(p),
            0.596 * p[0] - 0.274 * p[1] - 0.321 * p[2],
            0.211 * p[0] - 0.523 * p[1] + 0.311 * p[2],
        ]
    };
    map_pixels(image, 3, |pixel| {
        let [y, i, q] = to_yiq(pixel);
        let (radius, angle) = (saturation * i.hypot(q), q.atan2(i) - degrees.to_radians());
        let (wanted, mut rgb) = ([y, radius * angle.cos(), radius * angle.sin()], vec![0.0; 3]);
        // The published inverse has three digits, so its error is corrected a few times.
        for _ in 0..6 {
            let reached = to_yiq(&rgb);
            let [y, i, q] = [0, 1, 2].map(|place| wanted[place] - reached[place]);
            rgb[0] += y + 0.956 * i + 0.621 * q;
            rgb[1] += y - 0.272 * i - 0.647 * q;
            rgb[2] += y - 1.107 * i + 1.705 * q;
        }
        rgb
    })
}

/// Converts levels from 0 to 255 between `rgb`, `bgr`, `gray` and studio-range `ycbcr`.
pub fn convert_colors(image: &ArrayD<f64>, from: &str, to: &str) -> ArrayD<f64> {
    map_pixels(image, if to == "gray" { 1 } else { 3 }, |p| {
        let [r, g, b] = match from {
            "rgb" => [p[0], p[1], p[2]],
            "bgr" => [p[2], p[1], p[0]],
            "gray" => [p[0]; 3],
            _ => {
                let y = (p[0] - 16.0) * 255.0 / 219.0;
                let [b, r] = [(p[1], 1.772), (p[2], 1.402)]
                    .map(|(c, k)| y + k * (c - 128.0) * 255.0 / 224.0);
                [r, (y - 0.299 * r - 0.114 * b) / 0.587, b]
            }
        };
        let y = luma(&[r, g, b]);
        let chroma = |difference: f64| 128.0 + difference * 224.0 / 255.0;
        match to {
            "rgb" => vec![r, g, b],
            "bgr" => vec![b, g, r],
            "gray" => vec![y],
            _ => vec![16.0 + y * 219.0 / 255.0, chroma((b - y) / 1.772), chroma((r - y) / 1.402)],
        }
    })
}

/// Maps each element by `map`, which also gets all that differ from it only along `axes`.
pub fn map_in_groups(
    data: &ArrayD<f64>,
    axes: &[usize],
    map: impl Fn(f64, &[f64]) -> f64,
) -> ArrayD<f64> {
    let key = |index: IxDyn| {
        (0..data.ndim())
            .filter(|axis| !axes.contains(axis))
            .map(|axis| index[axis])
            .collect::<Vec<_>>()
    };
    let mut groups = std::collections::BTreeMap::<_, Vec<f64>>::new();
    data.indexed_iter()
        .for_each(|(index, &value)| groups.entry(key(index)).or_default().push(value));
    ArrayD::from_shape_fn(data.raw_dim(), |index| map(data[&index], &groups[&key(index)]))
}

fn extremes(group: &[f64]) -> (f64, f64) {
    group.iter().fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)))
}

fn count(group: &[f64], holds: impl Fn(f64) -> bool) -> f64 {
    group.iter().filter(|&&value| holds(value)).count() as f64
}

/// OpenCV's equalisation of one value of a group, before rounding.
pub fn equalized(value: f64, group: &[f64]) -> f64 {
    let (low, high) = extremes(group);
    if low == high {
        value
    } else {
        255.0 * count(group, |other| low < other && other <= value)
            / count(group, |other| low < other)
    }
}

/// One value of a group whose range becomes 0 to 255, before rounding.
pub fn stretched(value: f64, group: &[f64]) -> f64 {
    let (low, high) = extremes(group);
    if low == high { value } else { value * (255.0 / (high - low)) - low * (255.0 / (high - low)) }
}

/// Reduces the window of each element. `window` and `anchor` have an entry for every axis. `border` is
/// a name that `filter` takes, and `constant` gives `fill`.
pub fn reduce_windows(
    data: &ArrayD<f64>,
    [window, anchor]: [&[usize]; 2],
    (border, fill): (&str, f64),
    reduce: impl Fn(Vec<f64>) -> f64,
) -> ArrayD<f64> {
    let fold = |mut at: i64, len: i64| {
        while !(0..len).contains(&at) {
            at = match border {
                "constant" => return None,
                _ if len == 1 => 0,
                "clamp" => at.clamp(0, len - 1),
                "wrap" => at - at.signum() * len,
                "reflect_101" => {
                    if at < 0 {
                        -at
                    } else {
                        2 * len - 2 - at
                    }
                }
                _ => {
                    if at < 0 {
                        -1 - at
                    } else {
                        2 * len - 1 - at
                    }
                }
            };
        }
        Some(at as usize)
    };
    ArrayD::from_shape_fn(data.raw_dim(), |centre| {
        let read = |tap: IxDyn| {
            let mut index = centre.clone();
            for (axis, at) in index.slice_mut().iter_mut().enumerate() {
                *at = fold(
                    (*at + tap[axis]) as i64 - anchor[axis] as i64,
                    data.shape()[axis] as i64,
                )?;
            }
            Some(data[index])
        };
        reduce(ndarray::indices(window).into_iter().map(|tap| read(tap).unwrap_or(fill)).collect())
    })
}

/// A primitive of the augmentation policies, by its name in snake case, on an `HWC` image of bytes.
/// `amount` is a slope, pixels, degrees, a factor minus 1, bits or a threshold. The fill is 0.
pub fn policy_primitive(image: &ArrayD<f64>, name: &str, amount: f64) -> ArrayD<f64> {
    let [height, width] = [0, 1].map(|axis| image.shape()[axis]);
    let warp = |source: &dyn Fn(f64, f64) -> [f64; 2]| {
        ArrayD::from_shape_fn(image.raw_dim(), |at| {
            let [x, y] = source(at[1] as f64 + 0.5, at[0] as f64 + 0.5)
                .map(|place| place.floor() as i64 as usize);
            image.get([y, x, at[2]]).copied().unwrap_or(0.0)
        })
    };
    let enhance = |plain: ArrayD<f64>| image + (image - plain) * amount;
    let gray = || map_pixels(image, 3, |pixel| vec![luma(pixel); 3]);
    let exact = match name {
        "identity" => image.clone(),
        "shear_x" => warp(&|x, y| [x + amount * y, y]),
        "shear_y" => warp(&|x, y| [x, y + amount * x]),
        "translate_x" => warp(&|x, y| [x - amount.trunc(), y]),
        "translate_y" => warp(&|x, y| [x, y - amount.trunc()]),
        "rotate" => warp(&|x, y| {
            let (x, y) = (x - width as f64 / 2.0, y - height as f64 / 2.0);
            let (radius, angle) = (x.hypot(y), y.atan2(x) + amount.to_radians());
            [width as f64 / 2.0 + radius * angle.cos(), height as f64 / 2.0 + radius * angle.sin()]
        }),
        "brightness" => image * (1.0 + amount),
        "color" => enhance(gray()),
        "contrast" => {
            enhance(ArrayD::from_elem(image.raw_dim(), (gray().sum() / image.len() as f64).round()))
        }
        "sharpness" => {
            let smooth = |taps: Vec<f64>| (taps.iter().sum::<f64>() + 4.0 * taps[4]) / 13.0;
            let mut plain =
                reduce_windows(image, [&[3, 3, 1], &[1, 1, 0]], ("constant", f64::NAN), smooth);
            plain.zip_mut_with(image, |plain, &own| {
                if plain.is_nan() {
                    *plain = own
                }
            });
            enhance(plain)
        }
        "posterize" => image.mapv(|level| level - level % (8.0 - amount).exp2()),
        "solarize" => image.mapv(|level| if level < amount { level } else { 255.0 - level }),
        "invert" => 255.0 - image,
        "auto_contrast" => map_in_groups(image, &[0, 1], stretched).floor(),
        "equalize" => map_in_groups(image, &[0, 1], |level, group| {
            let highest = extremes(group).1;
            let step = (count(group, |other| other < highest) / 255.0).floor();
            if step == 0.0 {
                level
            } else {
                ((count(group, |other| other < level) + (step / 2.0).floor()) / step).floor()
            }
        }),
        _ => panic!("{name} is no primitive"),
    };
    exact.mapv(|level| level.round().clamp(0.0, 255.0))
}
