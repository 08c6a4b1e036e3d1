"""`Intervention`: one change at one site."""

import hashlib
import numbers
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from interp.core.errors import InterpError
from interp.core.extensions import Extension
from interp.core.files import digest
from interp.core.fingerprints import fingerprint
from interp.data.prompts.places import ALL, Place
from interp.model.sites import Site

if TYPE_CHECKING:  # settings import this module, and `interp --help` must stay quick
    import numpy as np

ADD = "add"
REPLACE = "replace"
SCALE = "scale"


@dataclass(frozen=True, eq=False)
class Mean:
    """Stands for a site's mean until a job, which knows the prompts, has computed it.

    Attributes:
        dataset: The data set, or None for the job's own.
        found: The means that earlier jobs have computed, by a digest of their model and their prompts.
    """

    dataset: Any = None
    found: "dict[str, np.ndarray]" = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Intervention(Extension):
    """It needs no torch, so settings hold it, and workers are sent it.

    Attributes:
        site: Where it acts.
        operation: `ADD`, `REPLACE` or `SCALE`.
        value: A number, one vector, or a row for each position, in float64.
        mean_of: For a mean, the digest of its prompts. It counts by those, since machines round differently.
    """

    kind: ClassVar[str] = "intervention"

    site: Site
    operation: str
    value: "np.ndarray | Mean"
    mean_of: str | None = None

    @classmethod
    def of(cls, site: Site, given: dict[str, Any], dataset: Any) -> "Intervention":
        """`given` has each operation's argument, of which all but one are None."""
        chosen = [(operation, value) for operation, value in given.items() if value is not None]
        if len(chosen) != 1:
            raise InterpError("Give one of add=, replace= and scale=. For several, open a `with` block for each.")
        ((operation, value),) = chosen
        if operation == REPLACE and isinstance(value, str) and value == "mean":
            return cls(site, operation, Mean(dataset))
        if dataset is not None:
            raise InterpError('dataset= is what replace="mean" takes the mean over. Leave it out.')
        return cls(site, operation, _as_an_array(operation, value))

    @cached_property
    def name(self) -> str:  # type: ignore[override]
        """What the manifest holds: what it does in words, and a hash of all that those leave out."""
        site = self.site
        if isinstance(self.value, Mean):
            return f"{site}: its mean"
        content = self.mean_of or [self.value.shape, hashlib.sha256(self.value.tobytes()).hexdigest()]
        at = fingerprint(site.at) if callable(site.at) else site.at
        operand = f"{float(self.value):g}" if self.value.ndim == 0 else f"a tensor {list(self.value.shape)}"
        action = "its mean" if self.mean_of else f"{self.operation} {operand}"
        return f"{site}: {action} ({digest([at, site.index, content])[:12]})"

    @property
    def place(self) -> Place | None:
        """None if it treats all positions alike."""
        if not isinstance(self.value, Mean) and self.value.ndim == 2:
            return Place(self.site.at, len(self.value))
        return None if self.site.at == ALL else Place(self.site.at)

    def with_mean(self, mean: "np.ndarray", prompts_digest: str) -> "Intervention":
        return replace(self, value=mean, mean_of=prompts_digest)

    def require_width(self, width: int) -> None:
        if not isinstance(self.value, Mean) and self.value.ndim and self.value.shape[-1] != width:
            raise InterpError(
                f"{self.site!r} is {width:,} wide, and the tensor of {self.operation}= has the shape "
                f"{list(self.value.shape)}. Give it as [{width}], or as [position, {width}]."
            )


def _as_an_array(operation: str, value: Any) -> "np.ndarray":
    """A copy, so that the run's identity holds though the user changes the tensor. One row is one vector."""
    import numpy as np

    if hasattr(value, "detach"):
        value = value.detach().cpu().double().numpy()
    array = np.asarray(value) if isinstance(value, numbers.Real | np.ndarray | list | tuple) else np.asarray(None)
    if array.dtype.kind not in "fiu":
        also = ', or "mean"' if operation == REPLACE else ""
        raise InterpError(f"{operation}= takes a number or a tensor of numbers{also}; not {value!r:.60}.")
    if array.ndim > 2 or not array.size or (operation == SCALE and array.ndim):
        shapes = "one number" if operation == SCALE else "a number, a tensor [width] or a tensor [position, width]"
        raise InterpError(f"{operation}= takes {shapes}; not the shape {list(array.shape)}.")
    if not np.isfinite(array).all():
        raise InterpError(f"{operation}= holds a value that is not finite. Correct it.")
    return np.array(array[0] if array.ndim == 2 and len(array) == 1 else array, dtype=np.float64, order="C")
