"""The bundle: a guard as users keep it. `contents` has its state, `file` its format, and `validation` its checks."""

import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from streamguard.bundle import file
from streamguard.bundle.contents import BUNDLE_FORMAT, Contents
from streamguard.bundle.validation import validate
from streamguard.config import Config, StreamGuardError, revised
from streamguard.config.errors import explain
from streamguard.config.files import AnyPath
from streamguard.detectors.fusion import Fusion


class Bundle(Contents):
    @cached_property
    def checksum(self) -> str:
        return self.known_as or file.checksum_of(self)

    @cached_property
    def basis(self) -> bytes:
        return file.basis_of(self)

    def save(self, path: AnyPath) -> None:
        file.write(self, Path(path))

    @staticmethod
    def load(path: AnyPath) -> "Bundle":
        path = Path(path)
        if not path.is_file():
            raise StreamGuardError(f"bundle {path} does not exist; `streamguard fit` makes one")
        try:
            bundle = Bundle(**vars(file.read(path)))
            validate(bundle)
        except StreamGuardError as error:
            raise StreamGuardError(f"bundle {path}: {error}") from error
        except ValidationError as error:
            raise StreamGuardError(f"bundle {path} has invalid settings: {explain(error)}") from error
        except Exception as error:  # Whatever a damaged file makes of the parsers, the answer is the same.
            cause = " ".join(str(error).split())[:200]
            raise StreamGuardError(f"{path} is not a StreamGuard bundle, or is damaged ({cause})") from error
        return bundle

    # New bundles, with checksums of their own.

    def child(self, **parts: Any) -> Self:
        """A bundle made from this one, which it names as its parent."""
        return replace(self, **parts).recording(parent=self.checksum)

    def recording(self, **facts: Any) -> Self:
        """With these facts in its provenance."""
        provenance = self.provenance.model_copy(update=facts)
        return replace(self, provenance=provenance, format=BUNDLE_FORMAT, known_as=None)

    # The same guard, under the same checksum, as one run uses it.

    def under(self, config: Config) -> Self:
        return self if config is self.config else replace(self, config=config, known_as=self.checksum)

    def with_hop(self, hop_s: float | None) -> Self:
        """On sliding windows this far apart, as `--hop` asks. None changes nothing."""
        return self if hop_s is None else self.under(revised(self.config, epochs={"hop_s": hop_s}))

    def for_source(self, sfreq: float) -> Self:
        """Without the detectors whose thresholds do not carry over to a source at this rate."""
        kept = {name: one for name, one in self.panel.detectors.items() if not one.rate_bound}
        if math.isclose(sfreq, self.provenance.sfreq, rel_tol=0.01) or len(kept) in (0, len(self.panel.detectors)):
            return self
        fusion = Fusion(kept, self.config.detectors.weights, self.fusion.scores)
        return replace(self, panel=replace(self.panel, detectors=kept), fusion=fusion, known_as=self.checksum)
