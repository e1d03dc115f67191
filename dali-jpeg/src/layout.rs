//! How the entropy stage hands a row of coefficients to the pixel stage.
//!
//! The order is the one that the inverse DCT computes in, so that it starts without a shuffle. MCUs
//! go in groups of four. A *tile* holds the same block of each MCU in a group, as 8 lines; a line
//! has 8 coefficients of the first MCU, then the same 8 of the second, and so on. A vector of any
//! width therefore holds one block in each 128 bits.

/// The MCUs in a group.
pub(crate) const GROUP: usize = 4;
/// The coefficients in a line.
pub(crate) const LINE: usize = 8 * GROUP;
/// The coefficients in a tile.
pub(crate) const TILE: usize = 8 * LINE;

/// The line, and the place among the block's 8 there, of each coefficient in zigzag order.
pub(crate) const PLACES: [(usize, usize); 64] = {
    // Frequencies are multiplied in the pairs (0, 4), (2, 6), (1, 3) and (5, 7).
    const RANK: [usize; 8] = [0, 4, 2, 5, 1, 6, 3, 7];
    let mut places = [(0, 0); 64];
    let (mut k, mut row, mut column) = (0, 0, 0);
    while k < 64 {
        let (vertical, horizontal) = (RANK[row], RANK[column]);
        places[k] = (horizontal / 4 * 4 + vertical / 2, horizontal % 4 * 2 + vertical % 2);
        (row, column) = match ((row + column) % 2 == 0, row, column) {
            (true, _, 7) => (row + 1, column),
            (true, 0, _) | (false, 7, _) => (row, column + 1),
            (true, _, _) => (row - 1, column + 1),
            (false, _, 0) => (row + 1, column),
            (false, _, _) => (row + 1, column - 1),
        };
        k += 1;
    }
    places
};

/// Where an MCU's first coefficient is in the row.
pub(crate) fn mcu_offset(mcu: usize, mcu_blocks: usize) -> usize {
    mcu / GROUP * mcu_blocks * TILE + mcu % GROUP * 8
}

/// Where a block's coefficient `k`, in zigzag order, is from there.
pub(crate) fn coefficient_offset(block: usize, k: usize) -> usize {
    let (line, place) = PLACES[k];
    block * TILE + line * LINE + place
}

/// The coefficients in a row.
pub(crate) fn row_len(mcus: usize, mcu_blocks: usize) -> usize {
    mcus.div_ceil(GROUP) * mcu_blocks * TILE
}
