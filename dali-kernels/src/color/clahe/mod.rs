//! Contrast-limited adaptive histogram equalisation, as OpenCV defines it.

mod gpu;
mod lab;

use dali_core::Result;

use crate::geometry::warp::Border;
use crate::scratch::Scratch;
use crate::simd::dispatch;
use crate::{Cpu, Grid};

pub use gpu::launch;

/// The equalisation of one sample of bytes.
#[derive(Clone, Copy, Debug)]
pub struct Clahe {
    /// The sample, of depth 1.
    pub grid: Grid,
    /// The tiles down and across.
    pub tiles: [usize; 2],
    /// The most that a level may count, as a multiple of the mean. 0 is no limit.
    pub clip_limit: f64,
    /// Whether three channels are sRGB, of which only the lightness changes.
    pub is_of_lightness: bool,
}

impl Clahe {
    /// A tile's height and width. Unless the tiles fit both ways, the image is reflected at its far edges.
    pub fn tile(&self) -> [usize; 2] {
        let fits = (0..2).all(|axis| self.grid.size[1 + axis].is_multiple_of(self.tiles[axis]));
        [0, 1].map(|axis| self.grid.size[1 + axis] / self.tiles[axis] + usize::from(!fits))
    }

    fn ceiling(&self) -> u32 {
        let area = self.tile().iter().product::<usize>() as f64;
        if self.clip_limit > 0.0 {
            ((self.clip_limit * area / 256.0) as u32).max(1)
        } else {
            u32::MAX
        }
    }

    /// Writes `output`, which is as long as `input`. A tile has under 2^32 pixels.
    pub fn run(&self, cpu: &Cpu, input: &[u8], output: &mut [u8]) -> Result<()> {
        if input.is_empty() {
            return Ok(());
        }
        let (len, channels) = (self.grid.volume_len(), self.grid.channels);
        let pixels = len / channels;
        let new = |planes: usize| Scratch::<u8>::new(&[planes, pixels], &cpu.limits);
        for (from, to) in input.chunks(len).zip(output.chunks_mut(len)) {
            if channels == 1 {
                self.equalize(cpu, from, to)?;
                continue;
            }
            let (mut own, mut changed) = (new(1)?, new(1)?);
            if self.is_of_lightness {
                let mut colors = new(2)?;
                let (a, b) = colors.split_at_mut(pixels);
                dispatch!(cpu.isa, _simd => lab::from_rgb(from, [&mut own, a, b]));
                self.equalize(cpu, &own, &mut changed)?;
                dispatch!(cpu.isa, _simd => lab::to_rgb([&changed, a, b], to));
                continue;
            }
            for channel in 0..channels {
                own.iter_mut()
                    .zip(from.chunks_exact(channels))
                    .for_each(|(to, from)| *to = from[channel]);
                self.equalize(cpu, &own, &mut changed)?;
                to.chunks_exact_mut(channels)
                    .zip(&*changed)
                    .for_each(|(to, from)| to[channel] = *from);
            }
        }
        Ok(())
    }

    fn equalize(&self, cpu: &Cpu, plane: &[u8], output: &mut [u8]) -> Result<()> {
        let ([down, across], width) = (self.tiles, self.grid.size[2]);
        let mut tables = Scratch::<u8>::new(&[down, across, 256], &cpu.limits)?;
        let tables = tables.as_chunks_mut::<256>().0;
        for (tile, table) in tables.iter_mut().enumerate() {
            *table = self.table(plane, [tile / across, tile % across]);
        }
        // The tile after a pixel's centre, which may be one past the last, and its share.
        let locate = |axis: usize, at: usize| {
            let place = at as f32 * (1.0 / self.tile()[axis] as f32) - 0.5;
            (((place.floor() + 1.0) as usize).min(self.tiles[axis]), place - place.floor())
        };
        let (cells, shares): (Vec<_>, Vec<_>) = (0..width).map(|x| locate(1, x)).unzip();
        let runs: Vec<_> = cells.chunk_by(|a, b| a == b).map(|run| (run[0], run.len())).collect();
        // One look-up gives a level's entries in all four tables around it.
        let mut quads = Scratch::<u32>::new(&[across + 1, 256], &cpu.limits)?;
        let quads = quads.as_chunks_mut::<256>().0;
        let (mut found, mut band) = (vec![0u32; width], usize::MAX);
        dispatch!(cpu.isa, _simd => for (y, (from, to)) in plane.chunks(width).zip(output.chunks_mut(width)).enumerate() {
            let (row, lower) = locate(0, y);
            if std::mem::replace(&mut band, row) != row {
                for (column, quads) in quads.iter_mut().enumerate() {
                    let [a, b, c, d] = [0, 1, 2, 3].map(|corner| {
                        &tables[((row + corner / 2).clamp(1, down) - 1) * across + (column + corner % 2).clamp(1, across) - 1]
                    });
                    for level in 0..256 {
                        quads[level] = u32::from_le_bytes([a[level], b[level], c[level], d[level]]);
                    }
                }
            }
            let mut x = 0;
            for &(cell, len) in &runs {
                let quads = &quads[cell];
                found[x..x + len].iter_mut().zip(&from[x..]).for_each(|(to, &level)| *to = quads[usize::from(level)]);
                x += len;
            }
            for ((to, &quad), &right) in to.iter_mut().zip(&found).zip(&shares) {
                let entry = |corner: u32| (quad >> (8 * corner) & 255) as i32 as f32;
                let line = |first: u32| entry(first) * (1.0 - right) + entry(first + 1) * right;
                *to = lab::rounded(line(0) * (1.0 - lower) + line(2) * lower, 255.0) as u8;
            }
        });
        Ok(())
    }

    fn table(&self, plane: &[u8], [row, column]: [usize; 2]) -> [u8; 256] {
        let ([tall, wide], [_, height, width]) = (self.tile(), self.grid.size);
        let mirrored = |at: usize, extent| Border::Reflect101.resolve_wide(at as i128, extent);
        let (left, right) = (column * wide, (column + 1) * wide);
        // Neighbours are often equal, so they count in different histograms.
        let mut spread = [[0u32; 256]; 4];
        for y in row * tall..(row + 1) * tall {
            let line = &plane[mirrored(y, height) * width..][..width];
            let (fours, rest) = line[left.min(width)..right.min(width)].as_chunks::<4>();
            for four in fours {
                (0..4).for_each(|place| spread[place][usize::from(four[place])] += 1);
            }
            let past = (left.max(width)..right).map(|x| &line[mirrored(x, width)]);
            rest.iter().chain(past).for_each(|&level| spread[0][usize::from(level)] += 1);
        }
        let (ceiling, area) = (self.ceiling(), (tall * wide) as u32);
        let counts: [u32; 256] = std::array::from_fn(|level| {
            spread.iter().map(|it| it[level]).sum::<u32>().min(ceiling)
        });
        let excess = area - counts.iter().sum::<u32>();
        let (mut counts, rest) = (counts.map(|count| count + excess / 256), excess as usize % 256);
        counts.iter_mut().step_by(256 / rest.max(1)).take(rest).for_each(|count| *count += 1);
        let (scale, mut sum) = (255.0 / area as f32, 0);
        counts.map(|count| {
            sum += count;
            lab::rounded(sum as f32 * scale, 255.0) as u8
        })
    }
}
