"""The strongest attack on a witness that we can make, judged by the real streaming guard.

Its gradients come from autograd through the twin, so it shares nothing with the witness's own bound.
"""

from dataclasses import replace

import numpy as np
import torch

from streamguard.attacks.job import lead
from streamguard.attacks.pgd import ascend
from streamguard.guard.pipeline import CallTime, Pipeline
from streamguard.networks.twin import Twin
from streamguard.preprocessing.epoching.stream import Format
from streamguard.preprocessing.recorded.prepared import prepare


def proof_at(bundle, recording, start):
    """The streaming guard's proof for the epoch whose first sample is `start`, or None."""
    pipeline = Pipeline(bundle, Format(recording.channels, recording.sfreq), 0)
    history, times = pipeline._stream.history, recording.times()
    stop = history.resampler.needed(start + history.n_times)
    list(pipeline.push(recording.samples[:stop], times[:stop], CallTime()))
    return pipeline._judge(history.cut(start)).proof


def forged(bundle, recording, start, epsilon, lead_s=4, steps=25):
    """The recording with the perturbation that most nearly turns the witness. `epsilon` is the calibration's."""
    prepared = prepare(recording, bundle.config, bundle.baseline)
    twin, (decoder, weights) = (
        Twin(bundle.config, recording.sfreq, lead_s=lead_s),
        (bundle.witness.decoder, {name: torch.tensor(one) for name, one in bundle.witness.weights.items()}),
    )
    spans = twin.spans(prepared, np.array([start] * (decoder.n_classes - 1)))
    first, unit_uv = int(spans.firsts[0]), torch.tensor(bundle.baseline.unit_uv).float()[:, None]
    # The filter starts from its first sample's level, as if that sample had always been there.
    begins = max([0, *(sample for sample, _ in recording.gaps if sample < prepared.resampler.to_input(start))])
    held = torch.arange(twin.length).clamp_min(begins - first)

    mixing = torch.tensor(bundle.baseline.repair.mixing).float() if bundle.rebuilt else torch.eye(decoder.n_channels)

    def logits(perturbation):
        filtered = twin.filtered(spans, mixing @ (perturbation[..., held] * unit_uv))[:, 0]
        return decoder.logits(weights, decoder.project(filtered / torch.tensor(bundle.amplitude_uv).float()[:, None]))

    zeros = torch.zeros(decoder.n_classes - 1, decoder.n_channels, twin.length)
    own = logits(zeros).argmax(1)
    rivals = (own + torch.arange(1, decoder.n_classes)) % decoder.n_classes

    def gain(perturbation):
        moved = logits(perturbation)
        return moved.gather(1, rivals[:, None]) - moved.gather(1, own[:, None])

    found = ascend(gain, zeros, epsilon, [2 * epsilon * 0.85**step for step in range(steps)])
    best = found[lead(logits(found)[:, None], own).argmin()].double().clamp(-epsilon, epsilon)[:, held]
    change = (best.numpy().T * bundle.baseline.unit_uv)[max(-first, 0) :][: len(recording.samples) - max(first, 0)]
    samples = recording.samples.astype(float)
    samples[max(first, 0) :][: len(change), prepared.picks] += change
    return replace(recording, samples=samples)


def turns(bundle, recording, start, share):
    """Whether an attack of this share of the epoch's radius changes the witness's answer; None if it has no radius."""
    proof = proof_at(bundle, recording, start)
    if proof is None or not proof.radius:
        return None
    after = proof_at(bundle, forged(bundle, recording, start, share * proof.radius), start)
    return after is not None and after.label != proof.label
