//! Readers of record formats.

operators!();
