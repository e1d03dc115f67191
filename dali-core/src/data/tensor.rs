//! One sample.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use smallvec::SmallVec;

use super::place::Data;
use crate::memory::RegionMut;
use crate::{DType, Element, Error, Layout, Result, with_element};

/// Where a sample came from. Operators pass it on to their outputs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub(crate) path: Option<Arc<Path>>,
    pub(crate) index: u64,
    pub(crate) padding: bool,
}

impl Origin {
    /// The file that the sample was read from.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The sample's index in its reader's data set; for other sources, its place in the epoch.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// Whether the sample is a repeat that fills the last batch.
    pub fn is_padding(&self) -> bool {
        self.padding
    }
}

/// All that describes a tensor's bytes.
#[derive(Clone, PartialEq)]
pub(crate) struct Header {
    pub dtype: DType,
    pub shape: SmallVec<[usize; 5]>,
    pub layout: Layout,
    pub is_text: bool,
}

impl Header {
    pub fn new(dtype: DType, shape: &[usize], layout: Layout) -> Self {
        Self { dtype, shape: SmallVec::from_slice(shape), layout, is_text: false }
    }

    /// A header with no layout, if `len` bytes fill its shape exactly.
    pub fn checked(dtype: DType, shape: &[usize], len: usize) -> Result<Self> {
        let header = Self::new(dtype, shape, Layout::NONE);
        let bound =
            shape.iter().try_fold(dtype.size(), |bytes, &extent| bytes.checked_mul(extent.max(1)));
        if bound.is_some_and(|bound| isize::try_from(bound).is_ok()) && header.byte_len() == len {
            return Ok(header);
        }
        Err(Error::input(format!("{} values do not make a tensor of {header}", len / dtype.size())))
    }

    pub fn byte_len(&self) -> usize {
        self.shape.iter().product::<usize>() * self.dtype.size()
    }

    pub fn expect<T: Element>(&self) -> Result<()> {
        if self.dtype == T::DTYPE {
            return Ok(());
        }
        Err(Error::input(format!("the data is {}, not {}", self.dtype, T::DTYPE)))
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", if self.is_text { "text" } else { self.dtype.name() }, self.shape)?;
        if self.layout.is_empty() { Ok(()) } else { write!(f, " {}", self.layout) }
    }
}

/// One sample: a dense, row-major, immutable array of any rank, on the host or on a GPU. Cloning
/// shares the data.
///
/// Tensors are equal when type, shape, layout and bytes are, wherever they are. So NaN equals the
/// same NaN.
#[derive(Clone)]
pub struct Tensor {
    pub(crate) header: Header,
    pub(crate) origin: Origin,
    pub(crate) data: Data,
}

impl Tensor {
    /// Copies `values`, given in row-major order, into a tensor of `shape`.
    pub fn new<T: Element>(shape: &[usize], values: &[T]) -> Result<Self> {
        Self::from_bytes(T::DTYPE, shape, bytemuck::cast_slice(values))
    }

    /// Copies elements in the machine's byte order into a tensor of `shape`.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let header = Header::checked(dtype, shape, bytes.len())?;
        let mut tensor = TensorMut::new(header, RegionMut::zeroed(bytes.len())?);
        tensor.bytes_mut().copy_from_slice(bytes);
        if dtype == DType::Bool {
            tensor.bytes_mut().iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        Ok(tensor.freeze())
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(value: T) -> Self {
        Self::new(&[], &[value]).expect("one element fits in memory")
    }

    /// The UTF-8 of `text`, as `uint8` of rank 1. It stays [text](Self::as_text) until an operator
    /// makes something else of it.
    pub fn text(text: &str) -> Result<Self> {
        let mut tensor = Self::new(&[text.len()], text.as_bytes())?;
        tensor.header.is_text = true;
        Ok(tensor)
    }

    /// The text, if it is [one](Self::text) and on the host.
    pub fn as_text(&self) -> Option<&str> {
        self.header.is_text.then(|| str::from_utf8(self.bytes().ok()?).ok())?
    }

    /// The same data with its axes named. An empty layout removes the names.
    pub fn with_layout(mut self, layout: &str) -> Result<Self> {
        self.header.layout = Layout::new(layout)?;
        self.header.layout.check_rank(self.rank())?;
        Ok(self)
    }

    /// The same data, marked as coming from a file, which errors will then name.
    pub fn with_path(mut self, path: impl AsRef<Path>) -> Self {
        self.origin.path = Some(path.as_ref().into());
        self
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.header.dtype
    }

    /// The extent of each axis, outermost first.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// The number of axes.
    pub fn rank(&self) -> usize {
        self.header.shape.len()
    }

    /// The names of the axes.
    pub fn layout(&self) -> Layout {
        self.header.layout
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape().iter().product()
    }

    /// Whether an axis has extent 0.
    pub fn is_empty(&self) -> bool {
        self.shape().contains(&0)
    }

    /// Where the sample came from.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The elements as bytes, aligned for their type, or an error if they are on a GPU.
    pub fn bytes(&self) -> Result<&[u8]> {
        Ok(self.data.host()?.bytes())
    }

    /// The elements, or an error if they are not of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.header.expect::<T>()?;
        elements(self.bytes()?)
    }

    /// The only element, or an error if there are more, or none, or it is not of type `T`.
    pub fn item<T: Element>(&self) -> Result<T> {
        match self.as_slice()? {
            [value] => Ok(*value),
            _ => {
                Err(Error::input(format!("expected one element, but the data is {}", self.header)))
            }
        }
    }

    /// The elements of any type, converted as by [`Element::to_f64`].
    pub fn to_f64_vec(&self) -> Result<Vec<f64>> {
        with_element!(self.dtype(), T => Ok(self.as_slice::<T>()?.iter().map(|value| Element::to_f64(*value)).collect()))
    }

    /// This sample, copied into `region`.
    pub(crate) fn copied_into(&self, region: RegionMut) -> Result<Self> {
        self.copied_by(region, |input, output| output.copy_from_slice(input))
    }

    /// The same, with `copy` moving the bytes.
    pub(crate) fn copied_by(
        &self,
        mut region: RegionMut,
        copy: fn(&[u8], &mut [u8]),
    ) -> Result<Self> {
        copy(self.bytes()?, region.bytes_mut());
        Ok(Self {
            header: self.header.clone(),
            origin: self.origin.clone(),
            data: region.freeze().into(),
        })
    }
}

pub(super) fn elements<T: Element>(bytes: &[u8]) -> Result<&[T]> {
    bytemuck::checked::try_cast_slice(bytes).map_err(|_| not_a_bool())
}

fn not_a_bool() -> Error {
    Error::input("a bool tensor holds a byte that is neither 0 nor 1")
}

impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        let same_bytes = || Ok::<_, Error>(self.cpu()?.bytes()? == other.cpu()?.bytes()?);
        self.header == other.header && same_bytes().unwrap_or(false)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Tensor({}", self.header)?;
        match self.device() {
            Some(device) => write!(f, " on {device}")?,
            None if self.len() <= 16 => write!(f, " {:?}", self.to_f64_vec().unwrap_or_default())?,
            None => {}
        }
        f.write_str(")")
    }
}

/// An operator's output while it is being written.
///
/// The memory is recycled, so its first content is unspecified: write every element.
pub struct TensorMut {
    pub(super) header: Header,
    region: RegionMut,
    pub(crate) outlives_cache: bool,
}

impl TensorMut {
    pub(crate) fn new(header: Header, mut region: RegionMut) -> Self {
        if header.dtype == DType::Bool {
            region.bytes_mut().iter_mut().for_each(|byte| *byte &= 1);
        }
        Self { header, region, outlives_cache: false }
    }

    /// Whether it is part of a batch so large that it leaves the caches before it is read.
    #[doc(hidden)]
    pub fn outlives_cache(&self) -> bool {
        self.outlives_cache
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.header.dtype
    }

    /// The extent of each axis, outermost first.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// The elements as bytes, aligned for their type.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.region.bytes_mut()
    }

    /// The elements, or an error if they are not of type `T`.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        self.header.expect::<T>()?;
        bytemuck::checked::try_cast_slice_mut(self.bytes_mut()).map_err(|_| not_a_bool())
    }

    /// Ends the writing.
    pub fn freeze(self) -> Tensor {
        Tensor { header: self.header, origin: Origin::default(), data: self.region.freeze().into() }
    }
}

impl fmt::Debug for TensorMut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TensorMut({})", self.header)
    }
}
