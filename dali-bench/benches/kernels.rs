//! Each kernel on one thread and one 640x480 picture, beside its rivals and a copy of as many bytes.

use std::hint::black_box;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion};
use dali_ops::prelude::*;
use fast_image_resize as fir;
use opencv::core::{self as cv, Mat, Scalar, Size};
use opencv::imgproc;
use opencv::prelude::*;

fn picture(height: usize, width: usize) -> Batch {
    let pixels: Vec<u8> =
        (0..height * width * 3).map(|at| (at * at / 1021 + at / 7) as u8).collect();
    Tensor::new(&[height, width, 3], &pixels).and_then(|it| it.with_layout("HWC")).unwrap().into()
}

fn as_mat(picture: &Batch) -> Mat {
    let (&[height, width, _], bytes) = (picture[0].shape(), picture[0].bytes().unwrap()) else {
        unreachable!("it is an image")
    };
    let kind = if picture.dtype() == DType::U8 { cv::CV_8UC3 } else { cv::CV_32FC3 };
    let mut mat =
        Mat::new_rows_cols_with_default(height as i32, width as i32, kind, Scalar::all(0.0))
            .unwrap();
    mat.data_bytes_mut().unwrap().copy_from_slice(bytes);
    mat
}

/// The rivals of one kernel.
struct Race<'a> {
    group: BenchmarkGroup<'a, WallTime>,
    input: Batch,
}

fn race<'a>(
    criterion: &'a mut Criterion,
    name: &str,
    operator: impl Eager<Outputs = Node>,
    inputs: &[&Batch],
) -> Race<'a> {
    let inputs: Vec<Batch> = inputs.iter().copied().cloned().collect();
    race_call(criterion, name, &inputs, || operator.run(&inputs[..]).unwrap())
}

/// Times `call`, and a copy that reads and writes as many bytes in all.
fn race_call<'a>(
    criterion: &'a mut Criterion,
    name: &str,
    inputs: &[Batch],
    call: impl Fn() -> Batch,
) -> Race<'a> {
    let mut group = criterion.benchmark_group(name);
    group.bench_function("dali-rs", |bencher| bencher.iter(&call));
    let touched: usize =
        inputs.iter().chain([&call()]).map(|batch| batch[0].bytes().unwrap().len()).sum();
    let (from, mut to) = (vec![1u8; touched / 2], vec![1u8; touched / 2]);
    group.bench_function("copy", |bencher| {
        bencher.iter(|| black_box(&mut to).copy_from_slice(black_box(&from)))
    });
    Race { group, input: inputs[0].clone() }
}

impl Race<'_> {
    fn opencv(mut self, call: impl Fn(&Mat, &mut Mat) -> opencv::Result<()>) -> Self {
        let (from, mut to) = (as_mat(&self.input), Mat::default());
        self.group
            .bench_function("opencv", |bencher| bencher.iter(|| call(&from, &mut to).unwrap()));
        self
    }

    fn fast_image_resize(mut self, side: u32, filter: fir::FilterType) -> Self {
        let (shape, bytes) = (self.input[0].shape(), self.input[0].bytes().unwrap());
        let from = fir::images::ImageRef::new(
            shape[1] as u32,
            shape[0] as u32,
            bytes,
            fir::PixelType::U8x3,
        )
        .unwrap();
        let (mut to, mut resizer) =
            (fir::images::Image::new(side, side, fir::PixelType::U8x3), fir::Resizer::new());
        let options = fir::ResizeOptions::new().resize_alg(fir::ResizeAlg::Convolution(filter));
        self.group.bench_function("fast_image_resize", |bencher| {
            bencher.iter(|| resizer.resize(&from, &mut to, &options).unwrap())
        });
        self
    }
}

fn kernels(criterion: &mut Criterion) {
    let (photo, small) = (&picture(480, 640), &picture(224, 224));
    let floats = &Cast::new().dtype(DType::F32).run(photo).unwrap();
    for (name, window, sigma, input) in
        [("blur-7", 7, 1.0, photo), ("blur-19", 19, 3.0, photo), ("blur-float", 7, 1.0, floats)]
    {
        race(criterion, name, GaussianBlur::new().sigma(sigma), &[input]).opencv(|from, to| {
            imgproc::gaussian_blur_def(from, to, Size::new(window, window), sigma)
        });
    }
    for window in [3, 5] {
        race(
            criterion,
            &format!("laplacian-{window}"),
            Laplacian::new().window_size(window).dtype(DType::F32),
            &[photo],
        )
        .opencv(|from, to| {
            imgproc::laplacian(from, to, cv::CV_32F, window, 1.0, 0.0, cv::BORDER_DEFAULT)
        });
    }
    race(criterion, "resize-down", Resize::new().size(224), &[photo])
        .fast_image_resize(224, fir::FilterType::Bilinear);
    race(
        criterion,
        "resize-lanczos",
        Resize::new().size(224).interp_type(Interp::Lanczos3),
        &[photo],
    )
    .fast_image_resize(224, fir::FilterType::Lanczos3);
    race(criterion, "resize-up", Resize::new().size(512), &[small])
        .fast_image_resize(512, fir::FilterType::Bilinear)
        .opencv(|from, to| imgproc::resize_def(from, to, Size::new(512, 512)));
    race(criterion, "normalize", CropMirrorNormalize::new().mean(128).std(64), &[small])
        .opencv(|from, to| from.convert_to(to, cv::CV_32F, 1.0 / 64.0, -2.0));
    race(criterion, "cat-channels", Cat::new().axis_name('C'), &[photo, photo]);
    race(
        criterion,
        "one-hot",
        OneHot::new().num_classes(100_000),
        &[&Batch::from_scalars([7]).unwrap()],
    );
    let matrix = [[0.9, 0.2, -10.0], [-0.2, 0.9, 70.0]];
    race(
        criterion,
        "warp",
        WarpAffine::new().matrix(matrix.as_flattened()).fill_value(0),
        &[photo],
    )
    .opencv(|from, to| {
        let flags = imgproc::INTER_LINEAR | imgproc::WARP_INVERSE_MAP;
        imgproc::warp_affine(
            from,
            to,
            &Mat::from_slice_2d::<f64>(&matrix)?,
            from.size()?,
            flags,
            cv::BORDER_CONSTANT,
            Scalar::all(0.0),
        )
    });
    race(
        criterion,
        "brightness-contrast",
        BrightnessContrast::new().brightness(1.2).contrast(0.8),
        &[photo],
    )
    .opencv(|from, to| from.convert_to(to, -1, 0.96, 30.72));
    race(criterion, "color-twist", ColorTwist::new().hue(20).saturation(1.3), &[photo]).opencv(
        |from, to| {
            cv::transform(
                from,
                to,
                &Mat::from_slice_2d(&[[1.1f32, 0.2, -0.3], [-0.2, 1.0, 0.2], [0.4, -0.6, 1.2]])?,
            )
        },
    );
    let chain = jit(|x: Node| ((x * 0.5 + 1.0) * 3.0 - 2.0).max(0.0));
    race_call(criterion, "arithmetic", std::slice::from_ref(floats), || {
        chain.call(floats).unwrap()
    });
    race(criterion, "cast", Cast::new().dtype(DType::F32), &[photo])
        .opencv(|from, to| from.convert_to_def(to, cv::CV_32F));
}

fn main() {
    cv::set_num_threads(1).unwrap();
    rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global().unwrap();
    let quick = Criterion::default()
        .warm_up_time(Duration::from_millis(100))
        .measurement_time(Duration::from_millis(500));
    kernels(&mut quick.sample_size(20).nresamples(2000).configure_from_args());
}
