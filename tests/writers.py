"""Small writers for the formats that no library here can write, from their specifications."""

import struct

import numpy as np


def write_xdf(path, streams):
    """Each stream is a dict: name, type, rate, stamps, values, and optionally labels and unit."""

    def chunk(tag, content):
        return b"\x04" + struct.pack("<IH", len(content) + 2, tag) + content

    parts = [b"XDF:", chunk(1, b"<info><version>1.0</version></info>")]
    for number, stream in enumerate(streams, 1):
        values = stream["values"]
        is_text = not isinstance(values, np.ndarray)
        unit = f"<unit>{stream['unit']}</unit>" if "unit" in stream else ""
        channels = "".join(f"<channel><label>{label}</label>{unit}</channel>" for label in stream.get("labels", ()))
        header = (
            f"<info><name>{stream['name']}</name><type>{stream['type']}</type>"
            f"<channel_count>{1 if is_text else values.shape[1]}</channel_count>"
            f"<nominal_srate>{stream['rate']}</nominal_srate>"
            f"<channel_format>{'string' if is_text else 'double64'}</channel_format>"
            f"<desc><channels>{channels}</channels></desc></info>"
        )
        rows = (bytes([1, len(v.encode())]) + v.encode() if is_text else v.astype("<f8").tobytes() for v in values)
        samples = b"".join(b"\x08" + struct.pack("<d", t) + row for t, row in zip(stream["stamps"], rows, strict=True))
        own = struct.pack("<I", number)
        parts += [chunk(2, own + header.encode()), chunk(3, own + b"\x04" + struct.pack("<I", len(values)) + samples)]
    path.write_bytes(b"".join(parts))


def xdf_streams(recording, **eeg):
    times = 1000 + recording.times()
    return [
        {"name": "amp", "type": "EEG", "rate": recording.sfreq, "stamps": times, "values": recording.samples}
        | {"labels": recording.channels}
        | eeg,
        {"name": "cues", "type": "Markers", "rate": 0}
        | {"stamps": [times[e.sample] for e in recording.events], "values": [e.marker for e in recording.events]},
    ]


def write_gdf(path, labels, samples_uv, sfreq, events):
    """GDF 1.25 in one-second records of 16-bit samples. `events` are (sample, code)."""
    count, records = len(labels), len(samples_uv) // sfreq
    header = b"GDF 1.25" + b" " * 160 + b"2005011712000000" + struct.pack("<q", 256 * (count + 1)) + bytes(44)
    header += struct.pack("<qIII", records, 1, 1, count)
    header += b"".join(label.encode().ljust(16) for label in labels) + b" " * 80 * count + b"uV      " * count
    for kind, value in (("d", -3276.7), ("d", 3276.7), ("q", -32767), ("q", 32767)):
        header += struct.pack(f"<{kind}", value) * count
    header += b" " * 80 * count + struct.pack("<I", sfreq) * count + struct.pack("<I", 3) * count + bytes(32 * count)
    body = (samples_uv[: records * sfreq] * 10).round().astype("<i2").reshape(records, sfreq, count).swapaxes(1, 2)
    positions, codes = np.array(events).T
    table = b"\x01" + sfreq.to_bytes(3, "little") + struct.pack("<I", len(events))
    path.write_bytes(
        header + body.tobytes() + table + (positions + 1).astype("<u4").tobytes() + codes.astype("<u2").tobytes()
    )
