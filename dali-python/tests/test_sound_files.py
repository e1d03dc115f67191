"""Sound files as libsndfile and FFmpeg write them."""

import functools
import io
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from damage import check_survives

from dali_rs import DaliError, eager, types

ID3 = b"ID3\3\0\0\0\0\0\20TIT2\0\0\0\6\0\0\0title"
ID3V1 = b"TAGtitle".ljust(128, b"\0")


def tones(channels, rate=16000, seconds=0.5):
    times = np.arange(int(rate * seconds))[:, None] / rate
    return 0.4 * np.sin(2 * np.pi * times * (60 + 45 * np.arange(channels) + 90 * times))


def decode(file, **arguments):
    sound, rate = eager.decoders.audio(file, **arguments)
    return np.asarray(sound), float(np.asarray(rate))


def written(channels, kind, subtype, endian=None, rate=16000, seconds=0.5):
    file = io.BytesIO()
    soundfile.write(file, tones(channels, rate, seconds), rate, subtype, endian, kind)
    return file.getvalue()


def ffmpeg(file, options, name=None, before=""):
    """With no `name`, it writes to a pipe."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_bytes(file)
        command = f"ffmpeg -nostdin -v error {before} -i in {options} {name or '-'}".split()
        piped = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
        return Path(folder, name).read_bytes() if name else piped


def by_ffmpeg(file, channels=2, options=""):
    return np.frombuffer(ffmpeg(file, f"{options} -f f32le"), np.float32).reshape(-1, channels)


WAV = written(2, "WAV", "PCM_16")
LONG = written(2, "WAV", "PCM_16", rate=48000, seconds=4)
INTEGERS = ["PCM_16", "PCM_24", "PCM_32", "ULAW", "ALAW"]
KINDS = [
    *((2, kind, subtype) for kind in ["WAV", "RF64", "AIFF"] for subtype in [*INTEGERS, "PCM_U8", "FLOAT", "DOUBLE"]),
    *((2, "NIST", subtype, endian) for subtype in INTEGERS[:3] for endian in ["BIG", "LITTLE"]),
    *[(1, "NIST", "ULAW"), (1, "AIFF", "PCM_S8"), (2, "AIFF", "PCM_16", "LITTLE"), (1, "WAV", "MS_ADPCM")],
    *[(40, "WAV", "PCM_16"), (19, "WAVEX", "PCM_24"), (2, "FLAC", "PCM_24")],
    *((channels, "OGG", "VORBIS") for channels in range(2, 9)),
    *(
        (channels, "OGG", "OPUS", None, rate)
        for channels, rate in [(1, 8000), (1, 16000), (2, 24000), (2, 48000), (6, 48000)]
    ),
]


@pytest.mark.parametrize("kind", KINDS, ids=str)
def test_samples_are_libsndfile_s(kind):
    file = written(*kind)
    (sound, rate), (expected, own_rate) = (
        decode(file),
        soundfile.read(io.BytesIO(file), dtype="float32", always_2d=True),
    )
    assert rate == own_rate
    np.testing.assert_allclose(sound, expected, atol={"VORBIS": 1e-5, "OPUS": 1e-4}.get(kind[2], 0), rtol=0)
    if kind[2] in INTEGERS:
        integers = soundfile.read(io.BytesIO(file), dtype="int16", always_2d=True)[0]
        np.testing.assert_array_equal(decode(file, dtype=types.INT16)[0], integers)
    np.testing.assert_array_equal(decode(file, offset=0.25, duration=0.125)[0], sound[int(rate / 4) :][: int(rate / 8)])


def test_a_sound_of_no_stated_length_runs_to_the_end():
    def stating(size):
        return b"RIFF" + struct.pack("<I", min(size + 36, 2**32 - 1)) + WAV[8:40] + struct.pack("<I", size) + WAV[44:]

    piped = [ffmpeg(WAV, options) for options in ["-f wav", "-rf64 always -f wav", "-f aiff", "-f flac"]]
    sizes = [0, 0x7FFF0000, 0x7FFFF000, 0x7FFFFFFF, 0x80000000, 0xFFFFFFD3, 0xFFFFFFFF]
    for file in [*piped, *map(stating, sizes), stating(0) + b"LIST\4\0\0\0INFO"]:
        np.testing.assert_array_equal(decode(file)[0], decode(WAV)[0])
    assert decode(stating(0)[:44] + b"LIST\4\0\0\0INFO")[0].shape == (0, 2)


def test_tags_around_flac_are_passed_over():
    flac = ffmpeg(WAV, "", "a.flac")
    for file in [ID3 + flac, flac + ID3V1, ID3 + ID3 + flac + ID3V1]:
        np.testing.assert_array_equal(decode(file)[0], decode(WAV)[0])


def test_joined_files_give_both_sounds():
    other = written(2, "WAV", "PCM_16", seconds=0.3)
    first, second, bare = ffmpeg(WAV, "", "a.mp3"), ffmpeg(other, "", "a.mp3"), ffmpeg(other, "-write_xing 0", "a.mp3")
    vorbis = [ffmpeg(file, "", "a.ogg") for file in (WAV, other)]
    for parts in [[first, second], [first + ID3V1, second, first], [first, bare], [bare, first], vorbis]:
        expected = np.concatenate([decode(part)[0] for part in parts])
        np.testing.assert_array_equal(decode(b"".join(parts))[0], expected)
        np.testing.assert_array_equal(decode(b"".join(parts), offset=0.25, duration=0.5)[0], expected[4000:12000])
    with pytest.raises(DaliError, match="differ"):
        decode(first + ffmpeg(WAV, "-ar 8000", "a.mp3"))


@pytest.mark.parametrize("options", ["-c:a aac -aac_pns 0", "-c:a alac"])
def test_m4a_has_its_length_and_no_delay(options):
    file = ffmpeg(LONG, options, "a.m4a")
    sound, rate = decode(file)
    assert (len(sound), rate) == (192000, 48000)
    np.testing.assert_allclose(sound, by_ffmpeg(file)[:192000], atol=1e-4)
    np.testing.assert_array_equal(decode(file, position=1, duration=0.5)[0], sound[-24000:])


@pytest.mark.parametrize("codec", ["libvorbis", "libopus"])
@pytest.mark.parametrize("before, after", [("-ss 1.3", "-t 1.5"), ("", "-ss 1.3"), ("-copyts", "-ss 1.3 -t 0.3")])
def test_ogg_that_is_cut_out_of_a_longer_one_is_read(codec, before, after):
    file = ffmpeg(ffmpeg(LONG, f"-c:a {codec}", "a.ogg"), f"{after} -c copy", "a.ogg", before)
    sound, expected = decode(file)[0], by_ffmpeg(file)
    # Decoders differ in how much of the first and the last packet they keep.
    assert abs(len(sound) - len(expected)) <= 2048
    middle = expected[len(expected) // 2 :][:500]
    starts = range(len(expected) // 2 - 2048, len(expected) // 2 + 2049)
    assert min(abs(sound[start:][:500] - middle).max() for start in starts) < 1e-3


@functools.cache
def files():
    kinds = [
        (2, "RF64", "FLOAT"),
        (2, "AIFF", "ULAW"),
        (2, "NIST", "PCM_16"),
        (1, "WAV", "IMA_ADPCM"),
        (6, "OGG", "OPUS"),
    ]
    names = {"a.m4a": "", "b.m4a": "-c:a alac -movflags faststart", "a.mp3": "", "a.opus": "", "a.ogg": ""}
    return {str(kind): written(*kind) for kind in kinds} | {
        name: ffmpeg(WAV, options, name) for name, options in names.items()
    }


def test_a_cut_file_is_an_error_or_the_whole_sound():
    for name, file in files().items():
        for length in range(12, len(file), 1 + len(file) // 40):
            try:
                cut = decode(file[:length])[0]
            except DaliError:
                continue
            assert np.array_equal(cut, decode(file)[0]), (name, length)


def with_checksums(file):
    """An Ogg file whose damage reaches its codec."""
    pages = [bytearray(b"OggS" + page) for page in file.split(b"OggS")[1:]]
    for page in pages:
        page[22:26], checksum = bytes(4), 0
        for byte in page:
            checksum = (checksum << 8 & 0xFFFFFFFF) ^ remainder(checksum >> 24 ^ byte)
        page[22:26] = struct.pack("<I", checksum)
    return b"".join(pages)


@functools.cache
def remainder(byte):
    return functools.reduce(lambda it, _: it << 1 ^ (it >> 31) * 0x104C11DB7, range(8), byte << 24)


def test_damage_gives_a_sound_or_an_error():
    assert with_checksums(files()["a.opus"]) == files()["a.opus"]
    check_survives(lambda file: decode(with_checksums(file) if file.startswith(b"OggS") else file), files(), 100)
