"""The kinds of witness by name."""

from streamguard.witness.beamformer import Beamformer
from streamguard.witness.decoder import Decoder
from streamguard.witness.flicker import Flicker
from streamguard.witness.rhythm import Rhythm
from streamguard.witness.waveform import Waveform

DECODERS: dict[str, type[Decoder]] = {kind.name: kind for kind in (Waveform, Beamformer, Flicker, Rhythm)}
