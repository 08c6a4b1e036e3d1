"""`Measure`: a function from a capture to numbers."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from interp.core.errors import InterpError, unknown_name
from interp.core.extensions import Extension, require_function, require_name
from interp.core.statistics.paired import CHANGE, CORRECTED, ESTIMATE
from interp.runs.schemas import OF_A_TARGET

if TYPE_CHECKING:
    from interp.probes.capture import Capture

POSITIONS = ("target", "all")
_TAKEN_COLUMNS = (
    *OF_A_TARGET,
    *ESTIMATE,
    *CHANGE,
    *CORRECTED,
    *("value", "baseline", "passage_number", "run", "known", "answer", "grid", "model", "dataset", "source"),
)


@dataclass(frozen=True, eq=False)
class Measure(Extension):
    """A score of your own. A run computes it on every probe, stores it, and tests it against the baseline.

    Args:
        name: What `Run.measure` and the page call it.
        function: Takes a `Capture`, and returns a number, or a tensor or array of numbers.
            NaN marks a value as undefined. Raise `Ineligible` to leave an example out.
        axes: A name for each axis of the result: "layer", "head", "token", "passage", "key", or any other.
            Without it, interp finds them once, by calling the function on a capture with one more layer, head,
            token or passage, and seeing which axis grows.
        unit: The unit, for the axes of figures.
        description: A sentence for the page.
        positions: "target" for the positions that predict the target, or "all", which takes a further whole pass.
        version: Change this when the result changes for a reason that interp cannot see, such as an edited file.
    """

    kind: ClassVar[str] = "measure"

    name: str
    function: "Callable[[Capture], Any]"
    _: KW_ONLY
    axes: Sequence[str] | None = None
    unit: str = ""
    description: str = ""
    positions: str = "target"
    version: str | int | None = None

    def __post_init__(self) -> None:
        require_name(self.kind, self.name)
        require_function(self.kind, self.name, self.function)
        if self.positions not in POSITIONS:
            raise unknown_name("positions", str(self.positions), POSITIONS)
        if not (isinstance(self.unit, str) and isinstance(self.description, str)):
            raise InterpError(f"The unit and the description of the measure {self.name} must be texts.")
        if self.axes is not None:
            object.__setattr__(self, "axes", self._checked_axes(self.axes))

    def __repr__(self) -> str:
        return f"Measure({self.name!r})"

    def __call__(self, capture: "Capture") -> Any:
        """Try the measure on one capture.

        Args:
            capture: What `interp.capture` returns.

        Returns:
            What the function returns.
        """
        return self.function(capture)

    def _checked_axes(self, given: Sequence[str]) -> tuple[str, ...]:
        """`pos`, as a capture calls that axis, is the target's `token` or, over all of them, the `position`."""
        pos = "token" if self.positions == "target" else "position"
        names = given.replace(",", " ").split() if isinstance(given, str) else given
        axes = tuple(pos if axis == "pos" else axis for axis in names)
        for axis in axes:
            if not (isinstance(axis, str) and axis.isidentifier()) or axis in _TAKEN_COLUMNS or axes.count(axis) > 1:
                raise InterpError(
                    f"{axis!r} cannot name an axis of the measure {self.name}. Each axis becomes a column, so give "
                    "it one word that no other column has."
                )
        return axes

    def _fingerprint_parts(self) -> list[Any]:
        """Rewording its unit or its description changes no value. See `interp.core.fingerprints`."""
        return [self.name, self.function, self.axes, self.positions, self.version]

    def _entry(self) -> dict[str, Any]:
        return {"unit": self.unit, "description": self.description}
