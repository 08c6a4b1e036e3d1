"""`interp.capture`."""

from collections.abc import Iterable
from typing import Any, Literal

from interp.app.api.arguments import Folder, inputs_and_settings, working_folder
from interp.app.api.signatures import with_options
from interp.core.errors import unknown_name
from interp.core.progress import showing
from interp.model.sites import Site, as_sites
from interp.probes.capture import Capture
from interp.probes.measure import POSITIONS
from interp.probes.one_capture import capture_one
from interp.probes.settings import CaptureSettings


@with_options(CaptureSettings)
def capture(
    dataset: Any = None,
    model: Any = None,
    *,
    sites: Site | Iterable[Site] = (),
    positions: Literal["target", "all"] = "target",
    layers: int | str | Iterable[int] | None = None,
    attention: bool = True,
    account: bool = False,
    tokenizer: Any = None,
    out: Folder | None = None,
    progress: bool = True,
    **settings: Any,
) -> Capture:
    """Get the activations of one prompt and its target: residuals, attention matrices, token ids, spans and the lens.

    Give a question with its answers and passages, or a data set with an `example`. Without one, the first example of
    the seeded sample is taken. The prompt is that of one `method` in one `condition`, exactly as a run would probe it.

    Args:
        sites: What else to read. `capture[site]` then gives each, and nothing is kept of any other position.
        positions: "target" keeps the positions that predict the target's tokens. "all" keeps every position, with
            whole attention matrices. A capture that would not fit in memory is refused before it is made.
        layers: The layers to keep, counting from 0: `20`, `[4, -1]` or `"24-29"`. By default all are kept.
        attention: Whether to keep the attention matrices, which grow with the square of the positions.
        account: Whether to make `Capture.account` too, which splits the choice between gold and substitute.
        out: A run folder. What a method's earlier stages wrote is taken from there, or generated and stored there.
        **settings: The options.

    Returns:
        The capture. Its `repr` shows the axes of each tensor.
    """
    if positions not in POSITIONS:
        raise unknown_name("positions", str(positions), POSITIONS)
    wanted = as_sites(sites)
    inputs, chosen = inputs_and_settings(dataset, model, tokenizer, settings, CaptureSettings)
    with showing(progress), working_folder(out) as (path, _):
        return capture_one(
            chosen,
            path,
            inputs,
            every_position=positions == "all",
            layers=layers,
            attention=attention,
            account=account,
            sites=wanted,
        )
