"""The before and after of a visible change, as the store keeps them."""

from dataclasses import dataclass

import msgspec

from pipeline.engine.pictures import Picture


@dataclass(frozen=True)
class TakenPictures:
    caption: str
    before: Picture
    after: Picture


def stored_name(commit: str) -> str:
    return f"pictures/{commit}"


def decode_pictures(stored: bytes) -> TakenPictures:
    return msgspec.msgpack.decode(stored, type=TakenPictures)
