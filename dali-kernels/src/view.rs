//! What kernels are given.

use dali_core::{DType, Limits, Result, Tensor, TensorMut};

use crate::Isa;

/// How a CPU kernel is to run.
#[derive(Clone, Copy, Debug)]
pub struct Cpu {
    /// The instructions to use.
    pub isa: Isa,
    /// Bounds the scratch space.
    pub limits: Limits,
}

impl Cpu {
    /// Uses [`Isa::selected`].
    pub fn new(limits: &Limits) -> Result<Self> {
        Ok(Self { isa: Isa::selected()?, limits: *limits })
    }
}

/// Elements to read.
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// Their type.
    pub dtype: DType,
    /// Their bytes, aligned for the type.
    pub bytes: &'a [u8],
}

/// Elements to write.
pub struct ViewMut<'a> {
    /// Their type.
    pub dtype: DType,
    /// Their bytes, aligned for the type.
    pub bytes: &'a mut [u8],
    /// Whether they will have left the caches before anything reads them.
    pub outlives_cache: bool,
}

impl View<'_> {
    pub(crate) fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    pub(crate) fn part(self, start: usize, len: usize) -> Self {
        let size = self.dtype.size();
        Self { bytes: &self.bytes[start * size..][..len * size], ..self }
    }
}

impl<'a> ViewMut<'a> {
    /// Elements that will be read soon.
    pub fn new(dtype: DType, bytes: &'a mut [u8]) -> Self {
        Self { dtype, bytes, outlives_cache: false }
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    pub(crate) fn part(&mut self, start: usize, len: usize) -> ViewMut<'_> {
        let size = self.dtype.size();
        ViewMut { bytes: &mut self.bytes[start * size..][..len * size], ..*self }
    }
}

impl<'a> TryFrom<&'a Tensor> for View<'a> {
    type Error = dali_core::Error;

    fn try_from(tensor: &'a Tensor) -> Result<Self> {
        Ok(Self { dtype: tensor.dtype(), bytes: tensor.bytes()? })
    }
}

impl<'a> From<&'a mut TensorMut> for ViewMut<'a> {
    fn from(tensor: &'a mut TensorMut) -> Self {
        Self {
            dtype: tensor.dtype(),
            outlives_cache: tensor.outlives_cache(),
            bytes: tensor.bytes_mut(),
        }
    }
}

/// Any sample seen as a stack of volumes with interleaved channels. Absent axes have extent 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// Frames times leading channels.
    pub volumes: usize,
    /// Depth, height and width.
    pub size: [usize; 3],
    /// Trailing channels.
    pub channels: usize,
}

impl Grid {
    /// The elements in a row.
    pub fn row_len(&self) -> usize {
        self.size[2] * self.channels
    }

    /// The elements in a plane.
    pub fn plane_len(&self) -> usize {
        self.size[1] * self.row_len()
    }

    /// The elements in a volume.
    pub fn volume_len(&self) -> usize {
        self.size[0] * self.plane_len()
    }

    pub(crate) fn len(&self) -> usize {
        self.volumes * self.volume_len()
    }

    pub(crate) fn shape(&self) -> [usize; 5] {
        [self.volumes, self.size[0], self.size[1], self.size[2], self.channels]
    }

    /// The elements between neighbours along depth, height or width.
    pub(crate) fn stride(&self, axis: usize) -> usize {
        [self.plane_len(), self.row_len(), self.channels][axis]
    }
}
