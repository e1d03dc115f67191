import numpy as np
from PIL import Image, ImageFilter


def picture(height=61, width=84, seed=0):
    """Colours that change smoothly, with edges and grain, as in a photograph."""
    random = np.random.default_rng(seed)
    coarse = Image.fromarray(random.integers(0, 256, (5, 6, 3), np.uint8)).resize((width, height), Image.BICUBIC)
    levels = np.array(coarse, float) * 0.8 + random.normal(20, 9, (height, width, 3))
    levels[height // 4 : height // 2, width // 3 : width // 2] *= 0.3
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8)).filter(ImageFilter.GaussianBlur(0.6))
