//! A grid of pictures in one PNG file.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use dali_ops::ndarray::{Array3, s};
use dali_ops::prelude::*;

const CELL: usize = 160;
const GAP: usize = 6;
const BACKGROUND: u8 = 32;

/// The images at the size that they have on a sheet.
pub fn fit(images: &[Tensor]) -> Result<Vec<Tensor>> {
    resized(Resize::new().resize_longer(CELL), images)
}

/// The images stretched over a whole cell.
pub fn stretch(images: &[Tensor]) -> Result<Vec<Tensor>> {
    resized(Resize::new().size([CELL, CELL]), images)
}

fn resized(resize: Resize, images: &[Tensor]) -> Result<Vec<Tensor>> {
    Ok(resize.run(&Batch::new(images.iter().cloned())?)?.into_iter().collect())
}

/// Writes rows of RGB images with layout `HWC`, each scaled to fit its cell.
pub fn write(path: &Path, rows: &[&[Tensor]]) -> Result<()> {
    let columns = rows.iter().map(|row| row.len()).max().unwrap_or(0);
    let extent = |cells: usize| GAP + cells * (CELL + GAP);
    let mut sheet = Array3::from_elem((extent(rows.len()), extent(columns), 3), BACKGROUND);
    for (row, images) in rows.iter().enumerate() {
        for (column, thumbnail) in fit(images)?.iter().enumerate() {
            let (height, width) = (thumbnail.shape()[0], thumbnail.shape()[1]);
            let (top, left) =
                (extent(row) + (CELL - height) / 2, extent(column) + (CELL - width) / 2);
            sheet
                .slice_mut(s![top..top + height, left..left + width, ..])
                .assign(&thumbnail.view::<u8>()?);
        }
    }
    let encode = || {
        let mut encoder = png::Encoder::new(
            BufWriter::new(File::create(path)?),
            extent(columns) as u32,
            extent(rows.len()) as u32,
        );
        encoder.set_color(png::ColorType::Rgb);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(sheet.as_slice().expect("a new array is contiguous"))?;
        Ok(writer.finish()?)
    };
    encode().map_err(|error| Error::io("write", path, error))
}
