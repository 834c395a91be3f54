"""Small PNGs of figures, for notebooks that are read without a kernel."""

import io
import os
from collections.abc import Sequence
from typing import Any

from PIL import Image

from spkbench.errors import InputError
from spkbench.figures.export import image_bytes
from spkbench.notebook.running import PICTURES_VARIABLE

_SCALE = 1.5
_PAGE_WIDTH = 1000


def picture_of(figures: Sequence[dict[str, Any]]) -> tuple[bytes, int] | None:
    """A PNG of the figures, in as many rows as they need, and its width on screen. None without Chrome or Chromium."""
    if os.environ.get(PICTURES_VARIABLE) == "off":
        return None
    try:
        images = [Image.open(io.BytesIO(image_bytes(figure, "png", scale=_SCALE))) for figure in figures]
    except InputError:
        return None
    placed, left, top, right, bottom = [], 0, 0, 0, 0
    for image in images:
        if left and left + image.width > _SCALE * _PAGE_WIDTH:
            left, top = 0, bottom
        placed.append((image, (left, top)))
        left += image.width
        right, bottom = max(right, left), max(bottom, top + image.height)
    page, file = Image.new("RGB", (right, bottom), "white"), io.BytesIO()
    for image, corner in placed:
        page.paste(image, corner)
    page.quantize(method=Image.Quantize.MAXCOVERAGE).save(file, "PNG", optimize=True)  # a third of the bytes
    return file.getvalue(), round(right / _SCALE)
