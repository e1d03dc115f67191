//! The entropy stage: from coded bits to rows of quantised coefficients.
//!
//! It *walks* the bits to find the code words, and *replays* only the words of the blocks in the
//! region. To keep a core busy, it walks several legs of the data at once. All but the first start
//! at a guess, and read nonsense until they fall into step with the real words, as Huffman codes
//! soon do. A leg is trusted from an MCU that starts at the very bit where the leg before it ended,
//! so a bad guess costs time and never changes the result.

mod bookmarks;
mod code;
mod entry;
mod needs;
mod replay;
mod scan;
mod standard;
mod state;
mod stream;
mod tables;
mod trail;
mod walk;

pub use bookmarks::Bookmarks;
pub(crate) use code::{Code, Finder};
pub(crate) use needs::Needs;
pub(crate) use scan::Cursor;
pub(crate) use stream::Intervals;

use self::replay::ROW_SLACK;
use self::scan::{LEGS, Scan};
use self::tables::Tables;
use self::trail::Trail;
use self::walk::Walker;
use crate::error::Result;
use crate::header::Image;
use crate::layout;
use crate::region::Region;
use crate::simd::{Isa, MAX_VECTOR, aligned};

pub(crate) struct EntropyStage {
    isa: Isa,
    /// The coded data as plain bits.
    bits: Vec<u8>,
    intervals: Intervals,
    tables: Box<Tables>,
    trails: Box<[Trail; LEGS]>,
    /// For the walk from the end of one leg to where the next can be trusted.
    bridge: Box<[Trail; 1]>,
    row: Vec<i16>,
}

impl EntropyStage {
    pub fn new(isa: Isa) -> Self {
        Self {
            isa,
            bits: Vec::new(),
            intervals: Intervals::default(),
            tables: Tables::new(),
            trails: bytemuck::zeroed_box(),
            bridge: bytemuck::zeroed_box(),
            row: Vec::new(),
        }
    }

    /// Gives each of the region's rows of MCUs to `on_row`, which must leave it all zeros.
    ///
    /// `start` is the default, or a place of the same file before this region.
    pub fn decode(
        &mut self,
        image: &Image<'_>,
        region: &Region,
        (start, bookmarks): (Cursor, &mut Bookmarks),
        on_row: &mut dyn FnMut(&mut [i16]),
    ) -> Result<Cursor> {
        self.bits.resize(self.bits.len().max(image.scan.len() + MAX_VECTOR), 0);
        self.intervals.load(self.isa, image, &mut self.bits)?;
        self.tables.load(self.isa, image);
        let row_len = layout::row_len(region.mcus[1].len(), region.mcu_blocks);
        let row = aligned(&mut self.row, row_len + ROW_SLACK);
        row[..row_len].fill(0);
        let intervals = &self.intervals;
        let walker =
            Walker { image, tables: &self.tables, bytes: &self.bits[..intervals.written()] };
        let mut scan = Scan {
            isa: self.isa,
            walker,
            intervals,
            region,
            cursor: start,
            bookmarks,
            row,
            on_row,
        };
        scan.run(&mut self.trails, &mut self.bridge)?;
        Ok(scan.cursor)
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::Level;

    use super::*;
    use crate::request::{Color, Request};

    /// The coefficients of some rows of pixels, and where decoding stopped.
    fn rows(
        file: &[u8],
        rows: std::ops::Range<usize>,
        start: Cursor,
    ) -> Result<(Vec<i16>, Cursor)> {
        let image = Image::parse(file)?;
        let request = Request::new(Color::Gray).window(rows, 0..image.size()[1]);
        let (region, mut all) = (Region::new(&image, &request)?, Vec::new());
        let mut stage = EntropyStage::new(Isa::best_within(Level::new()));
        let end = stage.decode(
            &image,
            &region,
            (start, &mut bytemuck::Zeroable::zeroed()),
            &mut |row| {
                all.extend(row.iter_mut().map(std::mem::take));
            },
        )?;
        Ok((all, end))
    }

    #[test]
    fn resumes_from_a_saved_cursor_without_reading_what_came_before() {
        let mut file = include_bytes!("../../tests/fixtures/444.jpg").to_vec();
        let (_, saved) = rows(&file, 0..16, Cursor::default()).unwrap();
        let expected = rows(&file, 24..41, Cursor::default());
        assert!(expected.is_ok());
        let data = file.len() - Image::parse(&file).unwrap().scan.len();
        let spoiled = file[data..data + 500].iter_mut().filter(|byte| !matches!(byte, 0 | 0xFF));
        spoiled.for_each(|byte| *byte = 0xFE);
        assert!(rows(&file, 24..41, Cursor::default()) != expected);
        assert!(rows(&file, 24..41, saved) == expected);
    }
}
