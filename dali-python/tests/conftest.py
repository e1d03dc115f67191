import shutil
from pathlib import Path

import pytest

IMAGES = Path(__file__).parents[2] / "dali-ops/tests/images"


@pytest.fixture
def photos(tmp_path):
    """Eleven files in two classes."""
    for number in range(11):
        folder = tmp_path / "photos" / f"class{number % 2}"
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(IMAGES / ["jpeg_baseline_420.jpg", "jpeg_grey.jpg"][number % 2], folder / f"{number:02}.jpg")
    return tmp_path / "photos"
