"""Makes one picture in each orientation. It needs a Pillow with AVIF, as PyPI's is."""

from pathlib import Path

import numpy as np
from PIL import Image

rows, columns = np.mgrid[:6, :10]
picture = Image.fromarray(np.dstack([20 * columns, 40 * rows, 250 - 9 * rows]).astype(np.uint8))
for orientation in range(1, 9):
    exif = Image.Exif()
    exif[274] = orientation
    picture.save(Path(__file__).with_name(f"{orientation}.avif"), exif=exif.tobytes(), subsampling="4:4:4")
