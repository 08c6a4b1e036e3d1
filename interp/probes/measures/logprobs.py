"""The log-probability of each target token, in nats. CSS and the margin are sums of these."""

from interp.probes.measure import Measure

LOGPROBS = Measure("logprobs", lambda capture: capture.logprobs, axes=("token",))
