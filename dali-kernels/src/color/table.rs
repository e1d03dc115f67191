//! Looking up each element in a table.

use std::sync::Arc;

use bytemuck::Pod;
use dali_core::DType;
use fearless_simd::prelude::*;

use super::bytes::{Thirds, load, map_groups};
use crate::simd::{Lanes, Stores, dispatch};
use crate::tensors::cast::cast;
use crate::{Isa, View, ViewMut};

/// What each byte becomes.
pub(super) type ByteTable = [u8; 256];

/// Integers that are converted to indices at a time.
const CHUNK: usize = 1024;

/// An entry for each integer from 0 on. The last entry serves all other integers.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    /// Words, so that the entries are aligned.
    pub(super) words: Arc<[u64]>,
    pub(super) last: usize,
}

impl Table {
    /// Rounds `entries`, of which there are more than 256, to `dtype`.
    pub fn new(isa: Isa, entries: &[f32], dtype: DType) -> Self {
        assert!(entries.len() > 256);
        let len = entries.len() * dtype.size();
        let mut words = vec![0u64; len.div_ceil(8)];
        let rounded = ViewMut::new(dtype, &mut bytemuck::cast_slice_mut(&mut words)[..len]);
        cast(isa, View { dtype: DType::F32, bytes: bytemuck::cast_slice(entries) }, rounded);
        Self { words: words.into(), last: entries.len() - 1 }
    }

    fn of_bytes<W: Pod>(&self) -> &[W; 256] {
        bytemuck::cast_slice(&self.words).first_chunk().expect("every byte has an entry")
    }

    pub(super) fn run(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        match (input.dtype, output.dtype.size()) {
            (DType::U8, 1) => look_up_bytes(isa, &[*self.of_bytes()], input.bytes, output),
            (DType::U8, 4) => {
                dispatch!(isa, simd => look_up_words(simd, self.of_bytes(), input.bytes, output))
            }
            (_, 1) => self.gather::<u8>(isa, input, output),
            (_, 2) => self.gather::<u16>(isa, input, output),
            (_, 4) => self.gather::<u32>(isa, input, output),
            _ => self.gather::<u64>(isa, input, output),
        }
    }

    fn gather<W: Pod>(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        let entries: &[W] = &bytemuck::cast_slice(&self.words)[..=self.last];
        let mut keys = [0u32; CHUNK];
        for (place, to) in
            bytemuck::cast_slice_mut::<u8, W>(output.bytes).chunks_mut(CHUNK).enumerate()
        {
            // Negative keys are then past the table too.
            let signed = ViewMut::new(DType::I32, bytemuck::cast_slice_mut(&mut keys[..to.len()]));
            cast(isa, input.part(place * CHUNK, to.len()), signed);
            to.iter_mut()
                .zip(&keys)
                .for_each(|(to, &key)| *to = entries[self.last.min(key as usize)]);
        }
    }
}

/// Looks up each byte in the table of its channel.
pub(super) fn look_up_bytes(isa: Isa, tables: &[ByteTable], input: &[u8], output: ViewMut<'_>) {
    let has_shuffles = isa.lanes::<u8>() > 16 || cfg!(target_arch = "aarch64");
    match tables {
        [table] if has_shuffles => dispatch!(isa, simd => one_channel(simd, table, input, output)),
        [_, _, _] if has_shuffles => {
            dispatch!(isa, simd => three_channels(simd, tables, input, output))
        }
        _ => {
            let pairs = output.bytes.iter_mut().zip(input).zip(tables.iter().cycle());
            pairs.for_each(|((to, &from), table)| *to = table[usize::from(from)]);
        }
    }
}

#[inline(always)]
fn one_channel<S: Lanes>(simd: S, table: &ByteTable, input: &[u8], output: ViewMut<'_>) {
    let rows = TableRows::new(simd, table);
    map_groups::<S, 1, 1>(
        simd,
        input,
        output,
        #[inline(always)]
        |bytes| [rows.look_up(load(simd, bytes, 0))],
    );
}

#[inline(always)]
fn three_channels<S: Lanes>(simd: S, tables: &[ByteTable], input: &[u8], output: ViewMut<'_>) {
    let (thirds, len) = (Thirds::new(simd), S::u8s::LEN);
    let rows = [
        TableRows::new(simd, &tables[0]),
        TableRows::new(simd, &tables[1]),
        TableRows::new(simd, &tables[2]),
    ];
    map_groups::<S, 3, 3>(
        simd,
        input,
        output,
        #[inline(always)]
        |bytes| {
            let pixels = [load(simd, bytes, 0), load(simd, bytes, len), load(simd, bytes, 2 * len)];
            thirds.pixels([
                rows[0].look_up(thirds.channel(0, pixels)),
                rows[1].look_up(thirds.channel(1, pixels)),
                rows[2].look_up(thirds.channel(2, pixels)),
            ])
        },
    );
}

/// A table in rows of 16. A byte's low half shuffles every row, and its high half selects one.
struct TableRows<S: Lanes>([S::u8s; 16]);

impl<S: Lanes> TableRows<S> {
    #[inline(always)]
    fn new(simd: S, table: &ByteTable) -> Self {
        let mut rows = [S::u8s::splat(simd, 0); 16];
        for (row, entries) in rows.iter_mut().zip(table.as_chunks::<16>().0) {
            *row = S::u8s::block_splat(fearless_simd::u8x16::from_slice(simd, entries));
        }
        Self(rows)
    }

    #[inline(always)]
    fn look_up(&self, bytes: S::u8s) -> S::u8s {
        let (column, mut found) = (bytes & 15, [bytes; 4]);
        let (bit_4, bit_5) = ((bytes & 16).simd_eq(16), (bytes & 32).simd_eq(32));
        for (found, rows) in found.iter_mut().zip(self.0.as_chunks::<4>().0) {
            let low = bit_4.select(
                rows[1].swizzle_dyn_within_blocks(column),
                rows[0].swizzle_dyn_within_blocks(column),
            );
            let high = bit_4.select(
                rows[3].swizzle_dyn_within_blocks(column),
                rows[2].swizzle_dyn_within_blocks(column),
            );
            *found = bit_5.select(high, low);
        }
        let bit_6 = (bytes & 64).simd_eq(64);
        bytes
            .simd_ge(128)
            .select(bit_6.select(found[3], found[2]), bit_6.select(found[1], found[0]))
    }
}

#[inline(always)]
fn look_up_words<S: Lanes>(simd: S, table: &[u32; 256], input: &[u8], output: ViewMut<'_>) {
    let stores = Stores::for_rows(&output, 0);
    let mut inputs = input.chunks_exact(S::u32s::LEN);
    let mut outputs =
        bytemuck::cast_slice_mut::<u8, u32>(output.bytes).chunks_exact_mut(S::u32s::LEN);
    for (from, to) in (&mut inputs).zip(&mut outputs) {
        let words = S::u32s::from_fn(
            simd,
            #[inline(always)]
            |lane| table[usize::from(from[lane])],
        );
        stores.put(simd, [words.bitcast()], to);
    }
    stores.finish();
    let rest = outputs.into_remainder().iter_mut().zip(inputs.remainder());
    rest.for_each(|(to, &from)| *to = table[usize::from(from)]);
}
