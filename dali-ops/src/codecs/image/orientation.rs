//! The eight ways in which an image can be stored.

use std::ops::Range;

/// How the upright image maps to the stored one: first swap the axes, then reverse them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Orientation {
    pub swap: bool,
    /// Whether the stored rows, and the stored columns, run backwards.
    pub reverse: [bool; 2],
}

impl Orientation {
    pub const UPRIGHT: Self = Self { swap: false, reverse: [false; 2] };

    /// From the value of the EXIF tag. Values outside 1 to 8 mean upright.
    pub fn from_tag(value: u16) -> Self {
        Self {
            swap: matches!(value, 5..=8),
            reverse: [matches!(value, 3 | 4 | 6 | 7), matches!(value, 2 | 3 | 7 | 8)],
        }
    }

    pub fn upright_size(self, [height, width]: [usize; 2]) -> [usize; 2] {
        if self.swap { [width, height] } else { [height, width] }
    }

    /// The stored rows and columns of a window of the upright image.
    pub fn stored_window(
        self,
        size: [usize; 2],
        mut window: [Range<usize>; 2],
    ) -> [Range<usize>; 2] {
        if self.swap {
            window.reverse();
        }
        [0, 1].map(|axis| {
            let Range { start, end } = window[axis];
            if self.reverse[axis] { size[axis] - end..size[axis] - start } else { start..end }
        })
    }

    /// The stored index of upright pixel `(y, x)`, and the step to the pixel on its right.
    pub fn stored_run(self, size: [usize; 2], y: usize, x: usize) -> (usize, isize) {
        let (place, along) = if self.swap { ([x, y], 0) } else { ([y, x], 1) };
        let [row, column] =
            [0, 1].map(
                |axis| if self.reverse[axis] { size[axis] - 1 - place[axis] } else { place[axis] },
            );
        let step = [size[1] as isize, 1][along];
        (row * size[1] + column, if self.reverse[along] { -step } else { step })
    }
}
