//! Both ends of the line to a worker process.
//!
//! Requests and the descriptions of answers are lines of JSON on a socket, and the arrays' bytes
//! follow each other in a file in shared memory. The pipeline's end needs no GIL.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dali_core::__internal::{Fetch, Fetched, Item, Memory, Request};
use dali_ops::{Batch, DType, Error, ErrorKind, Result, Tensor};
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};

use crate::callbacks::Held;
use crate::errors::OrRaise;
use crate::graph::Graph;
use crate::lock;
use crate::sources::{Fetcher, item};

/// How often each end looks whether the other is still alive.
const POLL: Duration = Duration::from_millis(200);

#[derive(Serialize, Deserialize)]
enum Answer {
    End,
    /// A pickled exception.
    Raised(Vec<u8>),
    /// The samples of each output.
    Item(Vec<Vec<Described>>),
}

/// The type, shape and layout, and whether it is text.
#[derive(Serialize, Deserialize)]
struct Described(String, Vec<usize>, String, bool);

struct Line {
    socket: BufReader<UnixStream>,
    memory: File,
}

impl Line {
    fn new((socket, memory): (RawFd, RawFd)) -> io::Result<Self> {
        // SAFETY: the caller's objects keep both open during the call.
        let [socket, memory] = [socket, memory].map(|fd| unsafe { BorrowedFd::borrow_raw(fd) });
        let socket = UnixStream::from(socket.try_clone_to_owned()?);
        socket.set_nonblocking(false)?;
        Ok(Self { socket: BufReader::new(socket), memory: memory.try_clone_to_owned()?.into() })
    }

    fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.socket.get_mut().write_all(&line)
    }

    /// Goes on waiting after a timeout if `is_alive`.
    fn receive<T: for<'a> Deserialize<'a>>(
        &mut self,
        is_alive: impl Fn() -> bool,
    ) -> io::Result<T> {
        let mut line = Vec::new();
        loop {
            match self.socket.read_until(b'\n', &mut line) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && is_alive() => {}
                read => return read.and_then(|_| Ok(serde_json::from_slice(&line)?)),
            }
        }
    }
}

struct Processes {
    lines: Vec<Mutex<Line>>,
    is_batchwise: bool,
    /// Takes a worker's number and seconds to wait, and says how it has ended, if it has.
    ending: Held,
    /// Raises a pickled exception.
    raise: Held,
}

/// `lines` has each worker's socket and file.
#[pyfunction]
pub fn fetcher_in_processes(
    graph: &Graph,
    lines: Vec<(RawFd, RawFd)>,
    is_batchwise: bool,
    ending: Py<PyAny>,
    raise: Py<PyAny>,
) -> PyResult<Fetcher> {
    let open = |descriptors| {
        let line = Line::new(descriptors)?;
        line.socket.get_ref().set_read_timeout(Some(POLL)).map(|()| Mutex::new(line))
    };
    let lines = lines.into_iter().map(open).collect::<io::Result<_>>()?;
    let (ending, raise) = (graph.keeper.hold(ending), graph.keeper.hold(raise));
    Ok(Fetcher { fetch: Arc::new(Processes { lines, is_batchwise, ending, raise }), is_batchwise })
}

impl Fetch for Processes {
    fn workers(&self) -> usize {
        self.lines.len()
    }

    fn fetch(&self, worker: usize, requests: &[Request], memory: &Memory) -> Vec<Fetched> {
        let ending =
            |wait: f64| self.ending.call((worker, wait), |it| it.extract::<Option<String>>());
        let line = &mut *lock(&self.lines[worker]);
        let mut exchange = || -> io::Result<Vec<Fetched>> {
            line.send(&Vec::from_iter(requests.iter().map(|it| (it.epoch, it.index, it.seed))))?;
            let answers: Vec<Answer> = line.receive(|| matches!(ending(0.0), Ok(None)))?;
            line.memory.rewind()?;
            let mut bytes = BufReader::new(&line.memory);
            answers.into_iter().map(|answer| self.unpack(answer, &mut bytes, memory)).collect()
        };
        exchange().unwrap_or_else(|cause| {
            // An answer that comes late must not be taken for that of a later request.
            _ = line.socket.get_ref().shutdown(std::net::Shutdown::Both);
            let how =
                ending(1.0).ok().flatten().unwrap_or_else(|| format!("cannot be reached: {cause}"));
            // It is no bad sample, so its kind is one that is never skipped.
            let error = Error::new(ErrorKind::Panic, format!("worker process {worker} {how}"));
            vec![Err(error); requests.len()]
        })
    }
}

impl Processes {
    fn unpack(
        &self,
        answer: Answer,
        bytes: &mut BufReader<&File>,
        memory: &Memory,
    ) -> io::Result<Fetched> {
        let outputs = match answer {
            Answer::End => return Ok(Ok(None)),
            Answer::Raised(pickled) => return Ok(self.raise.call((pickled,), |_| Ok(None))),
            Answer::Item(outputs) => outputs,
        };
        let mut read = |samples: &Vec<Described>| -> io::Result<Result<Batch>> {
            let samples = samples.iter().map(|described| read_tensor(described, bytes, memory));
            let samples = samples.collect::<io::Result<Vec<_>>>()?;
            Ok(samples.into_iter().collect::<Result<Vec<_>>>().and_then(Batch::new))
        };
        let batches = outputs.iter().map(&mut read).collect::<io::Result<Vec<_>>>()?;
        Ok(batches.into_iter().collect::<Result<Vec<_>>>().map(|batches| match self.is_batchwise {
            true => Some(Item::Batches(batches)),
            false => Some(Item::Sample(batches.into_iter().flatten().collect())),
        }))
    }
}

/// Moves past the tensor's bytes even if it is refused.
fn read_tensor(
    Described(dtype, shape, layout, is_text): &Described,
    bytes: &mut BufReader<&File>,
    memory: &Memory,
) -> io::Result<Result<Tensor>> {
    let dtype: DType = dtype.parse().map_err(io::Error::other)?;
    match layout.parse().and_then(|layout| memory.allocate(dtype, shape, layout)) {
        Ok(mut tensor) => bytes.read_exact(tensor.bytes_mut()).map(|()| match is_text {
            true => Tensor::text(&String::from_utf8_lossy(tensor.bytes_mut())),
            false => Ok(tensor.freeze()),
        }),
        Err(error) => {
            let len = shape.iter().product::<usize>() * dtype.size();
            bytes.seek_relative(len as i64).map(|()| Err(error))
        }
    }
}

/// Ends this process soon after its `parent`. It may be stuck by then, with the GIL, and its
/// siblings may hold its line open.
#[pyfunction]
pub fn end_with(parent: u32) -> PyResult<()> {
    std::thread::Builder::new().spawn(move || {
        while std::os::unix::process::parent_id() == parent {
            std::thread::sleep(POLL);
        }
        // SAFETY: it ends the process at once, and runs none of its code.
        unsafe { libc::_exit(1) }
    })?;
    Ok(())
}

/// Answers requests until the line closes. `callback` takes the epoch, the index and a seed, and
/// gives a pickled exception as bytes.
#[pyfunction]
pub fn serve(
    descriptors: (RawFd, RawFd),
    is_batchwise: bool,
    callback: &Bound<'_, PyAny>,
) -> PyResult<()> {
    let (py, mut line) = (callback.py(), Line::new(descriptors)?);
    while let Ok(requests) = py.detach(|| line.receive::<Vec<(u64, usize, u64)>>(|| true)) {
        line.memory.rewind()?;
        let (mut answers, mut bytes) = (Vec::new(), BufWriter::new(&line.memory));
        for request in requests {
            let answer = callback.call1(request)?;
            answers.push(match answer.cast::<pyo3::types::PyBytes>() {
                Ok(pickled) => Answer::Raised(pickled.as_bytes().into()),
                Err(_) => pack(item(answer, is_batchwise)?, &mut bytes).or_raise()?,
            });
            if matches!(answers.last(), Some(Answer::End)) {
                break;
            }
        }
        bytes.into_inner().map_err(io::IntoInnerError::into_error)?;
        if line.send(&answers).is_err() {
            break;
        }
    }
    Ok(())
}

fn pack(item: Option<Item>, bytes: &mut impl Write) -> Result<Answer> {
    let outputs = match item {
        None => return Ok(Answer::End),
        Some(Item::Sample(tensors)) => tensors.into_iter().map(Batch::from).collect(),
        Some(Item::Batches(batches)) => batches,
    };
    let mut write = |tensor: &Tensor| {
        bytes.write_all(tensor.bytes()?)?;
        let (dtype, layout) = (tensor.dtype().name().into(), tensor.layout().to_string());
        Ok(Described(dtype, tensor.shape().into(), layout, tensor.as_text().is_some()))
    };
    let described = outputs.iter().map(|batch| batch.cpu()?.iter().map(&mut write).collect());
    described.collect::<Result<_>>().map(Answer::Item)
}
