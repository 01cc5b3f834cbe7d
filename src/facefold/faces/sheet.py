"""A page of crops, to check detection and alignment by eye."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

CELL, GAP, CAPTION, COLUMNS = 112, 6, 16, 10


def contact_sheet(crops: Sequence[np.ndarray], captions: Sequence[str]) -> Image.Image:
    """uint8 (H, W[, 3]) crops in rows of ten, each over its caption."""
    width, height = CELL + GAP, CELL + CAPTION + GAP
    columns, rows = min(len(crops), COLUMNS), math.ceil(len(crops) / COLUMNS)
    sheet = Image.new("RGB", (columns * width + GAP, rows * height + GAP), "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(11)
    for index, (crop, caption) in enumerate(zip(crops, captions, strict=True)):
        x, y = GAP + index % COLUMNS * width, GAP + index // COLUMNS * height
        sheet.paste(Image.fromarray(crop).resize((CELL, CELL)), (x, y))
        text = " ".join(caption.split())[-CELL:]
        while font.getlength(text) > CELL:  # Paths differ at their ends, so the start gives way.
            text = "…" + text[2:]
        draw.text((x, y + CELL + 2), text, fill="black", font=font)
    return sheet
