//! The segments before the scan (ITU-T T.81, annex B).

use crate::entropy::Code;
use crate::error::{Error, Result};
use crate::segments::{ADOBE, END_OF_IMAGE, Frame, PROGRESSIVE_FRAME, START_OF_SCAN, segments};

/// The most blocks that the standard allows in a minimum coded unit (MCU).
pub(crate) const MAX_MCU_BLOCKS: usize = 10;

const BASELINE_FRAME: u8 = 0xC0;
const EXTENDED_FRAME: u8 = 0xC1;
const HUFFMAN_TABLES: u8 = 0xC4;
const QUANTIZATION_TABLES: u8 = 0xDB;
const RESTART_INTERVAL: u8 = 0xDD;
const JFIF: u8 = 0xE0;

const SHORT_SEGMENT: Error = Error::Damaged("a segment is too short for its contents");

/// A file whose headers have been read, and which is of a kind that this crate decodes.
#[derive(Clone, Debug)]
pub struct Image<'a> {
    size: [usize; 2],
    /// The rows and columns of MCUs.
    pub(crate) mcus: [usize; 2],
    pub(crate) components: Vec<Component<'a>>,
    pub(crate) is_rgb: bool,
    /// The MCUs between restart markers, or all of them.
    pub(crate) restart_interval: usize,
    /// From the first coded byte to the end of the file.
    pub(crate) scan: &'a [u8],
}

#[derive(Clone, Debug)]
pub(crate) struct Component<'a> {
    /// Its rows and columns of blocks in an MCU.
    pub blocks: [usize; 2],
    /// In zigzag order.
    pub quantization: [u16; 64],
    pub dc: Code<'a>,
    pub ac: Code<'a>,
}

impl Component<'_> {
    pub fn block_count(&self) -> usize {
        self.blocks[0] * self.blocks[1]
    }
}

impl<'a> Image<'a> {
    /// Reads the headers. Only this step reports [`Error::Unsupported`].
    pub fn parse(file: &'a [u8]) -> Result<Self> {
        match file {
            [0xFF, 0xD8, ..] => {}
            [] | [0xFF] => return Err(Error::Truncated),
            _ => return Err(Error::Damaged("it has no start marker")),
        }
        let mut seen = Definitions::default();
        for segment in segments(file) {
            let body = segment.body;
            match segment.marker {
                BASELINE_FRAME | EXTENDED_FRAME => {
                    seen.read_frame(segment.frame().ok_or(SHORT_SEGMENT)?)?
                }
                PROGRESSIVE_FRAME => return Err(Error::Unsupported("it is progressive")),
                HUFFMAN_TABLES => seen.read_codes(body)?,
                0xC3..=0xCF => {
                    return Err(Error::Unsupported(
                        "it is lossless, hierarchical or arithmetic-coded",
                    ));
                }
                QUANTIZATION_TABLES => seen.read_quantization(body)?,
                RESTART_INTERVAL => {
                    let interval = body.first_chunk().ok_or(SHORT_SEGMENT)?;
                    seen.restart_interval = u16::from_be_bytes(*interval).into();
                }
                JFIF if body.starts_with(b"JFIF\0") => seen.has_jfif = true,
                ADOBE if body.starts_with(b"Adobe") => seen.adobe_transform = body.get(11).copied(),
                START_OF_SCAN => return seen.into_image(body, segment.after),
                END_OF_IMAGE => return Err(Error::Damaged("it has no scan")),
                _ => {}
            }
        }
        Err(Error::Truncated)
    }

    /// The stored height and width. An Exif orientation is not applied.
    pub fn size(&self) -> [usize; 2] {
        self.size
    }

    /// The stored channels: 1 or 3.
    pub fn channels(&self) -> usize {
        self.components.len()
    }

    pub(crate) fn mcu_count(&self) -> usize {
        self.mcus[0] * self.mcus[1]
    }
}

/// What the segments so far have defined.
#[derive(Default)]
struct Definitions<'a> {
    frame: Option<Frame<'a>>,
    quantization: [Option<[u16; 64]>; 4],
    /// For DC, then for AC.
    codes: [[Option<Code<'a>>; 4]; 2],
    restart_interval: usize,
    has_jfif: bool,
    adobe_transform: Option<u8>,
}

fn nibbles(byte: u8) -> [usize; 2] {
    [byte >> 4, byte & 15].map(usize::from)
}

impl<'a> Definitions<'a> {
    fn read_frame(&mut self, frame: Frame<'a>) -> Result<()> {
        let (Frame { precision, size, components }, count) = (frame, frame.components.len());
        if self.frame.replace(frame).is_some() {
            Err(Error::Damaged("it has two frame headers"))
        } else if size[1] == 0 || count == 0 {
            Err(Error::Damaged("it has no columns or no components"))
        } else if components.iter().flat_map(|c| nibbles(c[1])).any(|n| !(1..=4).contains(&n)) {
            Err(Error::Damaged("a sampling factor is not 1 to 4"))
        } else if size[0] == 0 {
            Err(Error::Unsupported("its height follows its data"))
        } else if precision != 8 {
            Err(Error::Unsupported("its samples do not have 8 bits"))
        } else if !matches!(count, 1 | 3) {
            Err(Error::Unsupported("it has neither 1 nor 3 components"))
        } else {
            Ok(())
        }
    }

    fn read_quantization(&mut self, mut body: &[u8]) -> Result<()> {
        while let Some(&kind) = body.split_off_first() {
            let [is_wide @ 0..2, slot @ 0..4] = nibbles(kind) else {
                return Err(Error::Damaged("a quantisation table has an invalid number"));
            };
            let values = body.split_off(..64 << is_wide).ok_or(SHORT_SEGMENT)?;
            self.quantization[slot] = Some(std::array::from_fn(|k| match is_wide {
                0 => values[k].into(),
                _ => u16::from_be_bytes([values[2 * k], values[2 * k + 1]]),
            }));
        }
        Ok(())
    }

    fn read_codes(&mut self, mut body: &'a [u8]) -> Result<()> {
        while let Some((&kind, rest)) = body.split_first() {
            let [class @ 0..2, slot @ 0..4] = nibbles(kind) else {
                return Err(Error::Damaged("a Huffman table has an invalid number"));
            };
            let (counts, mut rest) = rest.split_first_chunk::<16>().ok_or(SHORT_SEGMENT)?;
            let total: usize = counts.iter().copied().map(usize::from).sum();
            let symbols = rest.split_off(..total).ok_or(SHORT_SEGMENT)?;
            self.codes[class][slot] = Some(Code { is_dc: class == 0, counts, symbols });
            body = rest;
        }
        Ok(())
    }

    fn code(&self, class: usize, slot: usize) -> Result<Code<'a>> {
        let defined = self.codes[class].get(slot).copied().flatten();
        let code = defined.or_else(|| Code::standard(class == 0, slot));
        code.filter(Code::is_valid).ok_or(Error::Damaged("a Huffman table is missing or invalid"))
    }

    fn into_image(self, scan_header: &[u8], scan: &'a [u8]) -> Result<Image<'a>> {
        let frame = self.frame.ok_or(Error::Damaged("it has no frame header"))?;
        let (&count, rest) = scan_header.split_first().ok_or(SHORT_SEGMENT)?;
        let selectors = rest.as_chunks::<2>().0.get(..count.into()).ok_or(SHORT_SEGMENT)?;
        let identifiers = || frame.components.iter().map(|component| component[0]);
        if !identifiers().eq(selectors.iter().map(|selector| selector[0])) {
            return Err(Error::Unsupported("its first scan does not hold each component in order"));
        }
        let mut components = Vec::with_capacity(selectors.len());
        for (&[_, sampling, table], &[_, codes]) in frame.components.iter().zip(selectors) {
            let ([columns, rows], [dc, ac]) = (nibbles(sampling), nibbles(codes));
            let quantization = self.quantization.get(usize::from(table)).copied().flatten();
            components.push(Component {
                // A lone component is coded block by block, whatever its factors.
                blocks: if count == 1 { [1, 1] } else { [rows, columns] },
                quantization: quantization
                    .ok_or(Error::Damaged("a quantisation table is missing"))?,
                dc: self.code(0, dc)?,
                ac: self.code(1, ac)?,
            });
        }
        check_sampling(&components)?;
        let is_rgb = count == 3
            && !self.has_jfif
            && self.adobe_transform.map_or_else(|| identifiers().eq(*b"RGB"), |kind| kind == 0);
        let mcus = [0, 1].map(|axis| frame.size[axis].div_ceil(8 * components[0].blocks[axis]));
        let restart_interval = match self.restart_interval {
            0 => mcus[0] * mcus[1],
            interval => interval,
        };
        Ok(Image { size: frame.size, mcus, components, is_rgb, restart_interval, scan })
    }
}

fn check_sampling(components: &[Component<'_>]) -> Result<()> {
    let first = components[0].blocks;
    let fits = |component: &Component<'_>| {
        (0..2).all(|axis| first[axis] != 3 && first[axis].is_multiple_of(component.blocks[axis]))
    };
    if components.iter().map(Component::block_count).sum::<usize>() > MAX_MCU_BLOCKS {
        Err(Error::Unsupported("it has more than 10 blocks in a unit"))
    } else if !components.iter().all(fits) {
        Err(Error::Unsupported("its sampling factors are unusual"))
    } else {
        Ok(())
    }
}
