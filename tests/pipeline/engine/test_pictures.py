"""Pictures on their way to the model."""

import base64
import io
import random

import pytest
from PIL import Image

from evals.replies import run
from evals.simulator.model.rules import images
from evals.simulator.model.script import call, say
from pipeline.engine import history, pictures
from pipeline.engine.journal import Attachment
from pipeline.engine.pictures import UnreadablePicture, fitted

DONE = call("task_complete", summary="Done.")


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


RED = encoded(Image.new("RGB", (8, 4), "red"))
WRITE_RED = run(f"echo {base64.b64encode(RED).decode()} | base64 -d > shot.png")


def opened(picture):
    return Image.open(io.BytesIO(picture.content))


def pictures_in(request):
    return [image for message in request["messages"] for image in images(message["content"])]


def test_a_large_noisy_picture_is_brought_within_the_limits():
    noise = Image.frombytes("L", (3000, 1500), random.Random(0).randbytes(3000 * 1500))
    picture = fitted(encoded(noise, compress_level=0))
    assert opened(picture).size == (1568, 784)
    assert len(picture.content) <= pictures.MAX_BYTES


def test_a_picture_is_shown_as_a_browser_would_show_it():
    turned = Image.Exif()
    turned[0x0112] = 6  # The camera was held upright.
    photo = encoded(Image.new("RGB", (8, 4)), "JPEG", exif=turned)
    assert opened(fitted(photo)).size == (4, 8)
    transparent = encoded(Image.new("RGBA", (1, 1)))
    assert opened(fitted(transparent)).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"<svg/>", "not a whole PNG"),
        (RED[:45], "not a whole PNG"),
        (encoded(Image.new("1", (8000, 8000))), "million pixels"),
        (bytes(10_000_001), "over 10 MB"),
    ],
    ids=["svg", "cut short", "pixels", "bytes"],
)
def test_a_file_that_cannot_be_shown_is_refused_with_the_reason(content, reason):
    with pytest.raises(UnreadablePicture, match=reason):
        fitted(content)


async def test_file_read_shows_a_picture_and_names_a_file_that_is_none(rig):
    await rig.run(
        WRITE_RED + run("echo text > fake.png"),
        call("file_read", path="shot.png") + call("file_read", path="fake.png"),
        DONE,
    )
    assert pictures_in(rig.requests[-1]) == [fitted(RED).block]
    assert "fake.png cannot be shown, as it is not a whole PNG" in rig.told()


async def test_an_attachment_is_shown_once_and_outlives_a_compaction(rig, monkeypatch):
    monkeypatch.setattr(history, "MAX_PICTURES", 2)
    mock_up = Attachment("mock-up", "The mock-up:", fitted(RED))
    look = call("file_read", path="shot.png")
    await rig.run(WRITE_RED, look + look, say("A summary."), DONE, attachments=[mock_up])
    assert [len(pictures_in(request)) for request in rig.requests] == [1, 1, 3, 1]


async def test_a_picture_is_reserved_for_by_its_pixels_and_not_by_its_bytes(rig):
    noise = Image.frombytes("L", (300, 300), random.Random(0).randbytes(300 * 300))
    process = await rig.run(DONE, attachments=[Attachment("a", "A:", fitted(encoded(noise)))])
    assert process.picture_bytes > 100_000
    assert history.prompt(process).size < 30_000
