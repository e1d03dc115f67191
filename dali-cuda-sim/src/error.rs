//! The driver's result codes, and errors that explain themselves.

use std::ffi::CStr;

macro_rules! codes {
    ($($variant:ident = $number:literal, $name:literal, $meaning:literal;)*) => {
        /// A `CUresult` other than success.
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub(crate) enum Code {
            $($variant = $number,)*
        }

        /// The name and the meaning of a `CUresult`.
        pub(crate) fn describe(result: u32) -> Option<(&'static CStr, &'static CStr)> {
            match result {
                0 => Some((c"CUDA_SUCCESS", c"no error")),
                $($number => Some(($name, $meaning)),)*
                _ => None,
            }
        }
    };
}

codes! {
    InvalidValue = 1, c"CUDA_ERROR_INVALID_VALUE", c"invalid argument";
    OutOfMemory = 2, c"CUDA_ERROR_OUT_OF_MEMORY", c"out of memory";
    NotInitialized = 3, c"CUDA_ERROR_NOT_INITIALIZED", c"the driver is not initialised";
    InvalidDevice = 101, c"CUDA_ERROR_INVALID_DEVICE", c"no such device";
    InvalidContext = 201, c"CUDA_ERROR_INVALID_CONTEXT", c"missing or wrong context";
    NoBinaryForGpu = 209, c"CUDA_ERROR_NO_BINARY_FOR_GPU", c"no code for this device";
    InvalidPtx = 218, c"CUDA_ERROR_INVALID_PTX", c"the PTX does not compile";
    UnsupportedPtxVersion = 222, c"CUDA_ERROR_UNSUPPORTED_PTX_VERSION", c"the PTX is too new";
    InvalidHandle = 400, c"CUDA_ERROR_INVALID_HANDLE", c"invalid handle";
    NotFound = 500, c"CUDA_ERROR_NOT_FOUND", c"no such symbol";
    NotReady = 600, c"CUDA_ERROR_NOT_READY", c"the work is not finished";
    IllegalAddress = 700, c"CUDA_ERROR_ILLEGAL_ADDRESS", c"illegal memory access";
    LaunchOutOfResources = 701, c"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES", c"wrong arguments";
    MisalignedAddress = 716, c"CUDA_ERROR_MISALIGNED_ADDRESS", c"misaligned memory access";
    LaunchFailed = 719, c"CUDA_ERROR_LAUNCH_FAILED", c"a kernel failed";
    NotSupported = 801, c"CUDA_ERROR_NOT_SUPPORTED", c"not supported";
}

#[derive(Debug)]
pub(crate) struct Error {
    pub code: Code,
    /// Absent for answers that a correct program also gets, such as "not ready".
    pub message: Option<String>,
}

pub(crate) type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    #[cold]
    pub fn new(code: Code, message: std::fmt::Arguments) -> Self {
        Self { code, message: Some(message.to_string()) }
    }

    /// Says where the error happened.
    #[cold]
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        Self { message: self.message.map(|message| format!("{place}: {message}")), ..self }
    }

    pub fn report(&self) {
        if let Some(message) = &self.message {
            eprintln!("dali-cuda-sim: {message}");
        }
    }
}

impl From<Code> for Error {
    fn from(code: Code) -> Self {
        Self { code, message: None }
    }
}

macro_rules! error {
    ($code:ident, $($message:tt)*) => {
        $crate::error::Error::new($crate::error::Code::$code, format_args!($($message)*))
    };
}

macro_rules! ensure {
    ($condition:expr, $($error:tt)*) => {
        if !$condition {
            return Err($crate::error::error!($($error)*));
        }
    };
}

pub(crate) use {ensure, error};
