"""Trained networks in NumPy, for one epoch at a time.

On a single epoch nearly all of torch's time is overhead for each operator and for autograd. These forms fold the
weights once and write the one backward pass out by hand. The torch networks are their test oracles.
"""

from streamguard.models.classifier import Classifier
from streamguard.models.frozen.deepcnn import FrozenDeepCNN
from streamguard.models.frozen.eegnet import FrozenEEGNet
from streamguard.models.frozen.shallowcnn import FrozenShallowCNN
from streamguard.models.frozen.slowwave import FrozenSlowWave
from streamguard.networks.deepcnn import DeepCNN
from streamguard.networks.eegnet import EEGNet
from streamguard.networks.network import Network
from streamguard.networks.shallowcnn import ShallowCNN
from streamguard.networks.slowwave import SlowWave

_LONGEST_EEGNET = 512
"""Its second convolution is a dense product here, which stops paying on longer epochs."""


def freeze(network: Network, n_times: int) -> Classifier | None:
    """The NumPy form of a trained network, if it has one."""
    if isinstance(network, EEGNet) and n_times <= _LONGEST_EEGNET:
        return FrozenEEGNet(network, n_times)
    if isinstance(network, DeepCNN):
        return FrozenDeepCNN(network)
    if isinstance(network, SlowWave):
        return FrozenSlowWave(network)
    return FrozenShallowCNN(network) if isinstance(network, ShallowCNN) else None
