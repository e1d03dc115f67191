//! Wiring operators into a graph.

mod branching;
mod external;
mod operand;
mod ports;
mod wiring;

pub use external::{BatchInfo, ExternalSource, SampleInfo, SourceBatch, SourceSample};
pub(crate) use external::{Callback, EXTERNAL_SOURCE, Expectations, External, Supply};
pub(crate) use operand::Kind;
pub use operand::{IntoOperand, Operand};
pub use ports::Ports;
pub(crate) use wiring::{COPY, NodeDef, Place, Port, Wiring, needed_nodes, output_names};
pub use wiring::{Definition, Graph, Node};
