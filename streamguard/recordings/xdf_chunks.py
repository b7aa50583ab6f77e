"""The chunks of an XDF file that can be trusted. pyxdf skips damage quietly, and believes every clock offset."""

import io
import logging
import struct
import warnings
from collections import defaultdict
from collections.abc import Iterator
from logging.handlers import BufferingHandler
from typing import Any

import numpy as np
import pyxdf
from scipy import ndimage

from streamguard.config import StreamGuardError, StreamGuardWarning

_MAGIC = b"XDF:"
_CLOCK_OFFSET = struct.Struct("<HIdd")
"""The tag, the stream, when it was measured, and its value."""
_CLOCK_OFFSET_TAG = 4
_WILD_OFFSET_S = 0.01
_NEIGHBOURS = 5


def load(content: bytes, name: str) -> tuple[list[Any], Any]:
    """The streams and the header, with clocks aligned and stamps unsmoothed: smoothing hides short dropouts."""
    if not content.startswith(_MAGIC):
        raise StreamGuardError("it is not an XDF file")
    chunks = list(_chunks(memoryview(content), name))
    wild = _wild_offsets([body for _, body in chunks])
    kept = b"".join([_MAGIC, *(chunk for place, (chunk, _) in enumerate(chunks) if place not in wild)])
    logger, errors = logging.getLogger("pyxdf"), BufferingHandler(len(chunks) + 1)
    logger.setLevel(logging.ERROR)
    logger.addHandler(errors)
    try:
        streams, header = pyxdf.load_xdf(io.BytesIO(kept), dejitter_timestamps=False)
    finally:
        logger.removeHandler(errors)
    if errors.buffer:
        raise StreamGuardError(f"it is damaged, and only a part can be read: {errors.buffer[0].getMessage():.200}")
    return streams, header


def _chunks(content: memoryview, name: str) -> Iterator[tuple[memoryview, memoryview]]:
    """Each whole, and from its tag on. A chunk begins with the size of its length, and that length."""
    at = len(_MAGIC)
    while at < len(content):
        body = at + 1 + content[at]
        end = body + int.from_bytes(content[at + 1 : body], "little")
        if content[at] not in (1, 4, 8) and any(content[at:]):
            raise StreamGuardError(f"it is damaged at byte {at} of {len(content)}, and only a part can be read")
        if end > len(content) or not content[at]:
            message = (
                f"{name} is cut short or damaged at byte {at} of {len(content)}, and only what comes before is read"
            )
            warnings.warn(message, StreamGuardWarning, stacklevel=2)
            return
        yield content[at:end], content[body:end]
        at = end


def _wild_offsets(bodies: list[memoryview]) -> set[int]:
    """The places of those that differ from their neighbours on both sides. A clock's reset lasts, and is kept."""
    by_stream: defaultdict[int, dict[int, float]] = defaultdict(dict)
    for place, body in enumerate(bodies):
        if len(body) == _CLOCK_OFFSET.size:
            tag, stream, _, offset_s = _CLOCK_OFFSET.unpack(body)
            if tag == _CLOCK_OFFSET_TAG:
                by_stream[stream][place] = offset_s
    wild: set[int] = set()
    for offsets in (one for one in by_stream.values() if len(one) > 2):
        values = np.array(list(offsets.values()))
        usual = ndimage.median_filter(
            np.nan_to_num(values), _NEIGHBOURS if len(values) >= _NEIGHBOURS else 3, mode="mirror"
        )
        wild |= set(np.array(list(offsets))[~(np.abs(values - usual) <= _WILD_OFFSET_S)].tolist())
    return wild
