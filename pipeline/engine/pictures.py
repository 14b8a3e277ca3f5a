"""Pictures as the model API takes them."""

import base64
import io
from dataclasses import dataclass

from pipeline.ports.model import Block

MAX_FILE_BYTES = 10_000_000  # GitHub's own limit on a pasted picture.
MAX_PIXELS = 50_000_000
FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
EXTENSIONS = (".png", ".jpg", ".jpeg", ".gif", ".webp")

# The API scales a larger picture down itself, or refuses it when a request has many.
MAX_EDGE = 1568
MAX_BYTES = 400_000
MAX_TOKENS = 3300  # What a picture of that size can be billed as.

_JPEG_QUALITIES = (85, 60, 30, 10)


class UnreadablePicture(Exception):
    """The message completes "It cannot be read, as"."""


@dataclass(frozen=True)
class Picture:
    media_type: str
    content: bytes

    @property
    def block(self) -> Block:
        data = base64.b64encode(self.content).decode()
        source = {"type": "base64", "media_type": self.media_type, "data": data}
        return {"type": "image", "source": source}


def fitted(content: bytes) -> Picture:
    """Scale an untrusted file to the API's limits. It can take a second, so use a thread.

    The result is always encoded anew, so no metadata of the file reaches the model.
    """
    from PIL import Image, ImageOps  # Most runs have no picture, and do not pay for the import.

    if len(content) > MAX_FILE_BYTES:
        raise UnreadablePicture(f"it is over {MAX_FILE_BYTES // 1_000_000} MB")
    too_many_pixels = UnreadablePicture(f"it has over {MAX_PIXELS // 1_000_000} million pixels")
    try:
        with Image.open(io.BytesIO(content), formats=FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise too_many_pixels
            image = ImageOps.exif_transpose(opened).convert("RGBA")
    except Image.DecompressionBombError as error:
        raise too_many_pixels from error
    except (OSError, ValueError, SyntaxError) as error:
        raise UnreadablePicture("it is not a whole PNG, JPEG, GIF or WebP file") from error

    image.thumbnail((MAX_EDGE, MAX_EDGE))
    on_white = Image.new("RGB", image.size, "white")
    on_white.paste(image, mask=image)

    def encoded(format: str, **options: int) -> Picture:
        file = io.BytesIO()
        on_white.save(file, format, **options)
        return Picture(f"image/{format.lower()}", file.getvalue())

    picture = encoded("PNG")  # It keeps small text sharp.
    for quality in _JPEG_QUALITIES:
        if len(picture.content) <= MAX_BYTES:
            break
        picture = encoded("JPEG", quality=quality)
    return picture


def images_in(blocks: list[Block]) -> list[Block]:
    """The image blocks among these, with those inside tool results."""
    images = []
    for block in blocks:
        if block["type"] == "image":
            images.append(block)
        elif block["type"] == "tool_result" and isinstance(block["content"], list):
            images += images_in(block["content"])
    return images
