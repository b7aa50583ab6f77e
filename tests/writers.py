"""Small writers for the formats that no library here can write, from their specifications."""

import struct

import numpy as np


def write_xdf(path, streams):
    """Each stream is a dict: name, type, rate, stamps, values, and optionally labels, unit and scale.

    Its `offsets` are the clock's, each with the time at which it was measured.
    """

    def chunk(tag, content):
        return b"\x04" + struct.pack("<IH", len(content) + 2, tag) + content

    parts = [b"XDF:", chunk(1, b"<info><version>1.0</version></info>")]
    for number, stream in enumerate(streams, 1):
        values = stream["values"]
        is_text = not isinstance(values, np.ndarray)
        unit = f"<unit>{stream['unit']}</unit>" if "unit" in stream else ""
        unit += f"<scaling_factor>{stream['scale']}</scaling_factor>" if "scale" in stream else ""
        channels = "".join(f"<channel><label>{label}</label>{unit}</channel>" for label in stream.get("labels", ()))
        header = (
            f"<info><name>{stream['name']}</name><type>{stream['type']}</type>"
            f"<channel_count>{1 if is_text else values.shape[1]}</channel_count>"
            f"<nominal_srate>{stream['rate']}</nominal_srate>"
            f"<channel_format>{'string' if is_text else 'double64'}</channel_format>"
            f"<desc><channels>{channels}</channels></desc></info>"
        )
        rows = (
            struct.pack("<BI", 4, len(v.encode())) + v.encode() if is_text else v.astype("<f8").tobytes()
            for v in values
        )
        samples = b"".join(b"\x08" + struct.pack("<d", t) + row for t, row in zip(stream["stamps"], rows, strict=True))
        own = struct.pack("<I", number)
        parts += [chunk(2, own + header.encode()), chunk(3, own + b"\x04" + struct.pack("<I", len(values)) + samples)]
        parts += [chunk(4, own + struct.pack("<dd", *measured)) for measured in stream.get("offsets", ())]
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


def write_edf(path, signals, sfreq, unit="uV", starts_s=None, notes=()):
    """One-second records of whole numbers. With the records' `starts_s` it is an EDF+D, and by its name a BDF."""
    width = 3 if path.suffix == ".bdf" else 2
    labels, count, top = (
        [*signals, *["EDF Annotations"] * bool(starts_s)],
        len(next(iter(signals.values()))) // sfreq,
        2 ** (8 * width - 1),
    )
    fields = [
        ("\xffBIOSEMI" if width == 3 else "0", 8),
        ("X X X X", 80),
        ("Startdate X X X X", 80),
        ("01.02.21", 8),
        ("10.00.00", 8),
    ]
    fields += [(256 * (len(labels) + 1), 8), ("EDF+D" * bool(starts_s), 44), (count, 8), (1, 8), (len(labels), 4)]
    fields += [(label, 16) for label in labels]
    for value, size in [("", 80), (unit, 8), *[(-top, 8), (top - 1, 8)] * 2, ("", 80), (sfreq, 8), ("", 32)]:
        fields += [(value, size)] * len(labels)
    parts = ["".join(str(value).ljust(size) for value, size in fields).encode("latin-1")]
    for record in range(count):
        for values in signals.values():
            own = np.round(values[record * sfreq : (record + 1) * sfreq]).astype(int).tolist()
            parts += [value.to_bytes(width, "little", signed=True) for value in own]
        if starts_s:
            said = [f"+{at}\x14{text}\x14\0" for at, text in notes if int(at) == starts_s[record]]
            parts.append("".join([f"+{starts_s[record]}\x14\x14\0", *said]).encode().ljust(width * sfreq, b"\0"))
    path.write_bytes(b"".join(parts))
