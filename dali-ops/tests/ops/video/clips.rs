//! Clips that the `ffmpeg` command makes, and what it decodes them to.

use std::process::Command;
use std::sync::OnceLock;

use dali_ops::ndarray::Array4;

use super::*;

/// Thirty frames, each unlike the others.
const PICTURES: &str = "-f lavfi -i testsrc2=size=52x36:rate=10:duration=3,hue=h=n*11";

pub static H264: Clip = Clip::new(
    "h264.mp4",
    "-x264-params keyint=8:bframes=3:b-adapt=0:open-gop=1:scenecut=0 -movflags faststart",
);
pub static VARIABLE_RATE: Clip =
    Clip::new("variable.mkv", "-vf setpts=N*N -vsync passthrough -c:v libx264 -g 7 -bf 2");
pub static AVI: Clip = Clip::new("mpeg4.avi", "-c:v mpeg4 -g 6 -bf 2");
pub static TURNED: Clip = Clip::copy_of(&H264, "turned.mp4", "", "-metadata:s:v rotate=90");

/// Every kind of container, order of frames and colour coding that takes its own path.
pub static ALL: [&Clip; 12] = {
    static CUT: Clip = Clip::copy_of(&H264, "cut.mp4", "-ss 1.1", "");
    static LATE: Clip = Clip::copy_of(&VARIABLE_RATE, "late.mkv", "", "-ss 0.5 -copyinkf");
    static RAW: Clip = Clip::copy_of(&H264, "raw.h264", "", "");
    static UPSIDE_DOWN: Clip =
        Clip::copy_of(&H264, "upside_down.mov", "", "-metadata:s:v rotate=180");
    static HEVC: Clip = Clip::new(
        "hevc.mp4",
        "-c:v libx265 -x265-params keyint=8:log-level=0 -pix_fmt yuv420p10le -colorspace bt709",
    );
    static VP9: Clip = Clip::new("vp9.webm", "-s 51x35 -g 9 -cpu-used 8 -color_range pc");
    static MPEG2: Clip = Clip::new("mpeg2.ts", "-f lavfi -i sine=duration=3 -g 6 -bf 2");
    static MJPEG: Clip = Clip::new("mjpeg.mov", "-c:v mjpeg");
    [
        &H264,
        &VARIABLE_RATE,
        &AVI,
        &TURNED,
        &CUT,
        &LATE,
        &RAW,
        &UPSIDE_DOWN,
        &HEVC,
        &VP9,
        &MPEG2,
        &MJPEG,
    ]
};

pub struct Clip {
    pub name: &'static str,
    /// The clip whose packets it copies, and the options for reading that.
    original: Option<(&'static Clip, &'static str)>,
    options: &'static str,
    made: OnceLock<(PathBuf, Array4<u8>)>,
}

fn ffmpeg() -> Command {
    let mut command = Command::new("ffmpeg");
    command.args(["-nostdin", "-y", "-v", "error"]);
    command
}

fn output_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().expect("these tests need `ffmpeg`; run scripts/install-ffmpeg");
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

impl Clip {
    const fn new(name: &'static str, options: &'static str) -> Self {
        Self { name, original: None, options, made: OnceLock::new() }
    }

    const fn copy_of(
        original: &'static Self,
        name: &'static str,
        reading: &'static str,
        options: &'static str,
    ) -> Self {
        Self { name, original: Some((original, reading)), options, made: OnceLock::new() }
    }

    fn make(&self) -> (PathBuf, Array4<u8>) {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(self.name);
        let mut command = ffmpeg();
        match self.original {
            Some((clip, reading)) => command
                .args(reading.split_whitespace())
                .arg("-i")
                .arg(clip.path())
                .args(["-c", "copy"]),
            None => command.args(PICTURES.split(' ')),
        };
        // Some tests run in processes of their own, which make the clips again while others read them.
        let draft = path.with_file_name(format!("{}-{}", std::process::id(), self.name));
        output_of(command.args(self.options.split_whitespace()).arg(&draft));
        std::fs::rename(draft, &path).unwrap();

        let pictures = decode(&path, "-c:v ppm -pix_fmt rgb24 -f image2pipe");
        let header: Vec<&[u8]> = pictures.splitn(5, u8::is_ascii_whitespace).collect();
        let [width, height] = [1, 2].map(|at| str::from_utf8(header[at]).unwrap().parse().unwrap());
        let (start, len) = (pictures.len() - header[4].len(), width * height * 3);
        let pixels: Vec<u8> =
            pictures.chunks(start + len).flat_map(|it| &it[start..]).copied().collect();
        (path, Array4::from_shape_vec((pixels.len() / len, height, width, 3), pixels).unwrap())
    }

    pub fn path(&self) -> &Path {
        &self.made.get_or_init(|| self.make()).0
    }

    pub fn frames(&self) -> &Array4<u8> {
        &self.made.get_or_init(|| self.make()).1
    }

    pub fn bytes(&self) -> Vec<u8> {
        std::fs::read(self.path()).unwrap()
    }

    pub fn file(&self) -> Batch {
        encoded(&self.bytes())
    }

    #[track_caller]
    pub fn assert_frames(&self, actual: &Tensor, frames: &[usize]) {
        assert_eq!(actual.layout(), "FHWC");
        let expected = self.frames().select(Axis(0), frames).into_dyn();
        assert!(actual.view::<u8>().unwrap() == expected, "{}, frames {frames:?}", self.name);
    }
}

/// Each frame once, however long it lasts.
pub fn decode(path: &Path, format: &str) -> Vec<u8> {
    output_of(
        ffmpeg()
            .arg("-i")
            .arg(path)
            .args(["-vsync", "passthrough"])
            .args(format.split(' '))
            .arg("-"),
    )
}
