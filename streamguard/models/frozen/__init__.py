"""The built-in models in NumPy, for one epoch at a time: what a guard runs.

These forms fold the weights once and write the one backward pass out by hand. The torch networks, which are what is
trained and attacked, are their test oracles.
"""

from collections.abc import Callable

from streamguard.arrays import Array
from streamguard.config import Config
from streamguard.models.frozen.bandpower import FrozenBandPower
from streamguard.models.frozen.base import Frozen
from streamguard.models.frozen.decoder import FrozenDecoder, FrozenSlowWave
from streamguard.models.frozen.deepcnn import FrozenDeepCNN
from streamguard.models.frozen.eegnet import FrozenEEGNet
from streamguard.models.frozen.fbcca import FrozenFbcca
from streamguard.models.frozen.shallowcnn import FrozenShallowCNN
from streamguard.models.frozen.symbols import FrozenSymbols
from streamguard.witness.registry import DECODERS

FORMS: dict[str, Callable[[Config, dict[str, Array]], Frozen]] = {
    "eegnet": FrozenEEGNet,
    "deepcnn": FrozenDeepCNN,
    "shallowcnn": FrozenShallowCNN,
    "fbcca": FrozenFbcca,
    "symbols": FrozenSymbols,
    "bandpower": FrozenBandPower,
    "slowwave": FrozenSlowWave,
    **dict.fromkeys(DECODERS, FrozenDecoder),
}
