"""The Parametric Knowledge Score: how far each FFN moves the logit lens. `Capture.pks` has the formula."""

from interp.probes.measure import Measure


def pks(divergence: str) -> Measure:
    return Measure("pks", lambda capture: capture.pks(divergence), axes=("layer", "token"))
