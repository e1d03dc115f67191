//! Results from an installed OpenCV. Images are `HWC`, of `uint8` or `float32`.

use dali_core::{DType, Error, Result, Tensor};
use opencv::core::{self, BORDER_REFLECT_101, Mat, Scalar, Size};
use opencv::prelude::*;
use opencv::{imgcodecs, imgproc};

/// `GaussianBlur`, with a window of `[height, width]`. Always give `sigma`: with 0, OpenCV takes
/// small windows from fixed tables.
pub fn gaussian_blur(image: &Tensor, [height, width]: [usize; 2], sigma: f64) -> Result<Tensor> {
    let mut blurred = Mat::default();
    imgproc::gaussian_blur_def(
        &to_mat(image)?,
        &mut blurred,
        Size::new(width as i32, height as i32),
        sigma,
    )
    .map_err(Error::user)?;
    to_tensor(&blurred, image.dtype())
}

/// `Laplacian`, times `scale`, as `dtype`.
pub fn laplacian(image: &Tensor, window: usize, scale: f64, dtype: DType) -> Result<Tensor> {
    // OpenCV scales last, so its 8-bit path would saturate inside; floats do not.
    let (mut edges, mut converted) = (Mat::default(), Mat::default());
    imgproc::laplacian(
        &to_mat(image)?,
        &mut edges,
        core::CV_32F,
        window as i32,
        scale,
        0.0,
        BORDER_REFLECT_101,
    )
    .map_err(Error::user)?;
    edges.convert_to_def(&mut converted, depth(dtype)?).map_err(Error::user)?;
    to_tensor(&converted, dtype)
}

/// `getDerivKernels`, normalised: the window of a second derivative, and that of smoothing.
pub fn second_derivative_kernels(window: usize) -> Result<[Vec<f64>; 2]> {
    let (mut derivative, mut smoothing) = (Mat::default(), Mat::default());
    imgproc::get_deriv_kernels(
        &mut derivative,
        &mut smoothing,
        2,
        0,
        window as i32,
        true,
        core::CV_64F,
    )
    .map_err(Error::user)?;
    let values =
        |kernel: &Mat| kernel.data_typed::<f64>().map(<[f64]>::to_vec).map_err(Error::user);
    Ok([values(&derivative)?, values(&smoothing)?])
}

/// `imdecode`, to BGR with the orientation applied.
pub fn decode_bgr(file: &[u8]) -> Result<Tensor> {
    let image = imgcodecs::imdecode(&core::Vector::from_slice(file), imgcodecs::IMREAD_COLOR)
        .map_err(Error::user)?;
    if image.empty() {
        Err(Error::input("OpenCV cannot decode the file"))
    } else {
        to_tensor(&image, DType::U8)
    }
}

fn depth(dtype: DType) -> Result<i32> {
    match dtype {
        DType::U8 => Ok(core::CV_8U),
        DType::F32 => Ok(core::CV_32F),
        other => Err(Error::input(format!("expected uint8 or float32, but the type is {other}"))),
    }
}

fn to_mat(image: &Tensor) -> Result<Mat> {
    let &[height, width, channels] = image.shape() else {
        return Err(Error::input(format!(
            "expected an HWC image, but the shape is {:?}",
            image.shape()
        )));
    };
    let kind = core::CV_MAKETYPE(depth(image.dtype())?, channels as i32);
    let mut mat =
        Mat::new_rows_cols_with_default(height as i32, width as i32, kind, Scalar::all(0.0))
            .map_err(Error::user)?;
    mat.data_bytes_mut().map_err(Error::user)?.copy_from_slice(image.bytes()?);
    Ok(mat)
}

fn to_tensor(mat: &Mat, dtype: DType) -> Result<Tensor> {
    let shape = [mat.rows(), mat.cols(), mat.channels()].map(|extent| extent as usize);
    Tensor::from_bytes(dtype, &shape, mat.data_bytes().map_err(Error::user)?)?.with_layout("HWC")
}
