//! The arguments that both video readers have.

use dali_core::Rule;

pub(super) const VIDEO_FILES: [&str; 12] = [
    "*.mp4", "*.m4v", "*.mov", "*.mkv", "*.webm", "*.avi", "*.mpg", "*.mpeg", "*.ts", "*.flv",
    "*.wmv", "*.y4m",
];
pub(super) const LABEL: Rule = Rule::new("within int32", |label| f64::from(label as i32) == label);

macro_rules! video_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            /// The folder of class folders, which is searched as by `readers.file`.
            file_root: Option<std::path::PathBuf>,
            /// Glob patterns for the names of the files to take from `file_root`.
            file_filters: Vec<String> = super::arguments::VIDEO_FILES,
            /// The files to read, in place of a search.
            filenames: Option<Vec<std::path::PathBuf>>,
            /// The labels of `filenames`.
            labels: Option<Vec<i64>> => super::arguments::LABEL,
            /// A list with a path and a label on each line, in place of a search. A start and an end in seconds
            /// may follow. Below 0 they count from the video's end. The paths are relative to the list's folder.
            file_list: Option<std::path::PathBuf>,
            /// Reads those starts and ends as the numbers of frames.
            file_list_frame_num: bool = false,
            /// Rounds a start in seconds down to a frame and an end up, in place of the reverse.
            file_list_include_preceding_frame: bool = false,
            /// The number of frames in a sequence. Required.
            sequence_length: Option<i64> => dali_core::Rule::POSITIVE,
            /// The distance between the frames of a sequence.
            stride: i64 = 1 => dali_core::Rule::POSITIVE,
            /// The distance between the starts of sequences. Below 1, it is `sequence_length * stride`.
            step: i64 = -1,
            /// Unless it is `none`, a file's first sequence that runs past its end is kept, and padded so.
            pad_mode: crate::VideoPadding = crate::VideoPadding::None,
            /// The colour of `constant` padding: one value, or one for each channel.
            fill_value: Vec<i64> = [0] => crate::codecs::video::padding::BYTE,
            /// The frames' colour space: `rgb`, or `ycbcr` with luma from 16 to 235.
            image_type: crate::ColorSpace = crate::ColorSpace::Rgb,
            /// Turns the frames upright, as the file says.
            adjust_orientation: bool = true,
            /// Adds an output: the number of the sequence's first frame, as `int32` of shape `[1]`.
            enable_frame_num: bool = false,
            /// Adds an output: each frame's seconds since the file's first, as `float64`. Constant
            /// padding has -1.
            enable_timestamps: bool = false,
            $($fields)*
        });
    };
}
pub(super) use video_arguments;
