"""Made-up inputs that calibrate the int8 graphs and check them.

Outlier channels belong to the weights, not the input, so these calibrate as well as photos do, for any checkpoint.
"""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from crosslens.base.arrays import Array

TEXTS = (
    "cat",
    "a red bicycle leaning against a brick wall",
    "sunset",
    "two women laughing in a kitchen while a pot of soup boils over on the stove behind them.",
    "screenshot of a spreadsheet with sales figures for 2021",
    "aerial view of a harbour",
    "ein alter Mann liest Zeitung im Park",
    "a photo of a giraffe.",
    "雪の中の神社",
    "birthday cake with seven candles",
    "black leather office chair, adjustable, on a white background",
    "дети играют в футбол во дворе",
    "close-up of a bee on lavender",
    "a crowd waits on the platform as the evening train pulls in, and a man in a yellow coat waves to someone inside",
    "oil painting",
    "una playa vacía con palmeras",
    "a girl is climbing a tree",
    "foggy mountain road at dawn",
    "receipt",
    "three horses grazing beside a wooden fence",
)


def images(count: int, size: int) -> Array:
    """(count, size, size, 3) pixels of overlapping shapes ("dead leaves"), with the edges and spectrum of photos."""
    random = np.random.default_rng(0)
    return np.stack([_dead_leaves(random, size) for _ in range(count)])


def _dead_leaves(random: np.random.Generator, size: int) -> Array:
    side, tint = 448, random.uniform(40, 200, 3)
    image = Image.new("RGB", (side, side), tuple(random.integers(0, 256, 3)))
    draw = ImageDraw.Draw(image)
    for leaf in range(int(2 ** random.uniform(4, 11))):
        radius = min(200, (6 + 200 / (leaf + 1) ** 0.7) * random.lognormal(0, 0.5))
        x, y = random.uniform(0, side, 2)
        colour = np.clip(tint + random.normal(0, 60) + random.normal(0, 25, 3), 0, 255).astype(int)
        shape = draw.ellipse if random.random() < 0.5 else draw.rectangle
        shape([x - radius, y - radius * random.random(), x + radius, y + radius], fill=tuple(colour))
    image = image.rotate(random.uniform(-20, 20)).filter(ImageFilter.GaussianBlur(random.uniform(0, 2)))
    grain = random.normal(0, random.uniform(0, 8), (size, size, 1))
    return np.clip(np.asarray(image.resize((size, size))) + grain, 0, 255).astype(np.uint8)
