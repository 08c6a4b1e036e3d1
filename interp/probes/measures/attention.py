"""Where attention goes. Each measure is a mean over the heads, and over the positions that predict the target."""

from interp.probes.measure import Measure

# The sum of the probabilities on a passage's tokens, from 0 to 1.
ON_PASSAGES = Measure("attention", lambda capture: capture.mean_passage_attention, axes=("layer", "passage"))

# The same for the text of each earlier stage.
ON_SECTIONS = Measure("section_attention", lambda capture: capture.mean_section_attention, axes=("layer", "section"))

# -sum(p log p) over the keys, in nats.
ENTROPY = Measure("attention_entropy", lambda capture: capture.attention_entropy, axes=("layer",))
