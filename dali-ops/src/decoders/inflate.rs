use std::ops::Range;

use dali_core::__internal::{Analysis, Facts, FrameArguments};
use dali_core::{
    Arg, DType, Error, ErrorKind, Layout, Node, Operator, Plan, Result, Rule, Sample, TensorMut,
    declare,
};

use super::encoded_bytes;

declare! {
    /// Unpacks bytes in LZ4's block format into a tensor of known shape.
    ///
    /// With `chunk_offsets` or `chunk_sizes`, a sample has several blocks, which become a first axis.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let packed = Batch::from(Tensor::new(&[3], &[0x20u8, 7, 8])?);
    /// assert_eq!(Inflate::new().shape(2).run(&packed)?[0].bytes()?, [7, 8]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Inflate: Operator("inflate", inputs: 1..=1) -> Node {
        /// The shape of one unpacked block. Required.
        shape: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// The output's type.
        dtype: DType = DType::U8,
        /// The layout of one unpacked block.
        layout: String = "",
        /// Where each block starts. If absent, they lie end to end.
        chunk_offsets: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// The length of each block. If absent, each reaches to the next.
        chunk_sizes: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// The name of the axis of blocks.
        sequence_axis_name: char = 'F',
        /// The compression, which must be `LZ4`.
        algorithm: String = "LZ4",
    }
}

impl Inflate {
    fn blocks(&self, len: usize, sample: &Sample<'_>) -> Result<Option<Vec<Range<usize>>>> {
        let list = |it: &Arg<Vec<i64>>| {
            Ok::<_, Error>(
                it.optional(sample)?.map(|it| Vec::from_iter(it.into_iter().map(|it| it as usize))),
            )
        };
        let blocks: Vec<_> = match (list(&self.chunk_offsets)?, list(&self.chunk_sizes)?) {
            (None, None) => return Ok(None),
            (Some(starts), None) => starts
                .iter()
                .zip(starts.iter().skip(1).chain([&len]))
                .map(|(&start, &end)| start..end)
                .collect(),
            (None, Some(lens)) => lens
                .iter()
                .scan(0, |end: &mut usize, &len| {
                    Some(std::mem::replace(end, end.saturating_add(len))..*end)
                })
                .collect(),
            (Some(starts), Some(lens)) if starts.len() == lens.len() => starts
                .iter()
                .zip(lens)
                .map(|(&start, len)| start..start.saturating_add(len))
                .collect(),
            _ => {
                return Err(Error::argument(
                    "`chunk_offsets` and `chunk_sizes` must have as many values",
                ));
            }
        };
        match blocks.iter().find(|block| block.start > block.end || block.end > len) {
            Some(block) => Err(Error::argument(format!(
                "a block has the bytes {block:?}, but the sample has {len}"
            ))),
            None => Ok(Some(blocks)),
        }
    }
}

impl Operator for Inflate {
    type Details = Vec<Range<usize>>;

    fn check(&self) -> Result<()> {
        match () {
            () if !self.algorithm.eq_ignore_ascii_case("lz4") => {
                Err(Error::argument("`algorithm` must be LZ4"))
            }
            () if self.dtype == DType::Bool => {
                Err(Error::argument("`dtype` cannot be bool; cast afterwards"))
            }
            () => Ok(()),
        }
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Self::Details>> {
        let len = encoded_bytes(sample.input(0))?.len();
        let mut shape = Vec::from_iter(self.shape.get(sample)?.into_iter().map(|it| it as usize));
        let (mut layout, blocks) = (Layout::new(&self.layout)?, self.blocks(len, sample)?);
        if let Some(blocks) = &blocks {
            shape.insert(0, blocks.len());
            layout = if layout.is_empty() {
                layout
            } else {
                layout.inserting(0, self.sequence_axis_name)?
            };
        }
        Ok(Plan::new(blocks.unwrap_or_else(|| std::iter::once(0..len).collect()))
            .output(self.dtype, &shape, layout))
    }

    fn execute(
        &self,
        blocks: Self::Details,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let (packed, output) = (sample.input(0).bytes()?, outputs[0].bytes_mut());
        let len = (output.len() / blocks.len().max(1)).max(1);
        for (number, (block, to)) in blocks.into_iter().zip(output.chunks_mut(len)).enumerate() {
            if lz4_flex::block::decompress_into(&packed[block], to).ok() != Some(len) {
                let message = format!(
                    "block {number} is damaged, or does not have the {len} bytes of `shape` and `dtype`"
                );
                return Err(Error::new(ErrorKind::Decode, message));
            }
        }
        Ok(())
    }
}

impl Analysis for Inflate {
    const FACTS: Facts = Facts { frames: FrameArguments::Plain, ..Facts::UPLOADS };
}
