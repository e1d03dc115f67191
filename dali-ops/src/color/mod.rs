//! Operators on colours and on neighbourhoods of pixels.

operators!();
