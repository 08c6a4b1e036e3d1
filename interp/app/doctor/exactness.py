"""Whether probes agree with the oracle, and batches with their prompts alone, on this device and in this dtype."""

from collections.abc import Sequence
from dataclasses import replace

import torch

from interp.app.doctor.findings import Finding
from interp.app.doctor.oracle import Scores, in_float32, plain_scores
from interp.model.forward.items import Item
from interp.model.forward.runner import Runner
from interp.model.lens import Lens
from interp.model.loaded import Model
from interp.model.prober import Prober
from interp.model.recording import Recorded, Recorder
from interp.model.requests import Request

# In float32, log-probabilities drift by 1e-4 over thousands of tokens.
_TOLERANCES = {"logprobs": 1e-3, "pks": 1e-4, "attention": 1e-4}
_NAMES = {"logprobs": "log-probabilities", "pks": "PKS", "attention": "attention"}
# With fewer bits no fixed bound suits every model. The plain pass's own error is the yardstick.
_TIMES_THE_PLAIN_ERROR = 4


class Exactness:
    """Compares the first target of each request."""

    def __init__(self, model: Model, job: Sequence[Request]) -> None:
        self._model = model
        self._job = [replace(request, wanted=tuple(request.targets)) for request in job]
        self._lens = Lens(model.network, model.family)
        with in_float32(model.network):
            self._expected = self._plain()
        self._tolerances = dict(_TOLERANCES)
        if model.network.dtype.itemsize < 4:
            for name, error in _largest_differences(self._plain(), self._expected).items():
                self._tolerances[name] = max(_TOLERANCES[name], _TIMES_THE_PLAIN_ERROR * error)
        elif model.quantization == "8bit":  # activations are rounded too, so a last bit can move one by a whole step
            self._tolerances = dict.fromkeys(_TOLERANCES, 0.1)

    def against_the_oracle(self) -> Finding:
        probed = dict(Prober(self._model).run(self._job))
        found = [self._scores(next(iter(probed[index].recorded.values()))) for index in range(len(self._job))]
        opening = f"On {len(found)} prompts, probes in {self._model.dtype} differ from a plain float32 pass"
        return self._finding("Oracle", opening, _largest_differences(found, self._expected))

    def batch_against_single(self) -> Finding:
        model = self._model
        if not all(Runner(model.backend).packs(request.length) for request in self._job):
            return Finding("Probe batch", "This model is probed one prompt at a time.")
        together = self._in_one_pass(self._job)
        alone = [self._in_one_pass([request])[0] for request in self._job]
        opening = f"In one pass, {len(alone)} prompts differ from the same prompts alone"
        return self._finding("Probe batch", opening, _largest_differences(together, alone))

    def _in_one_pass(self, requests: Sequence[Request]) -> list[Scores]:
        items = []
        recorders = []
        for request in requests:
            target = next(iter(request.targets.values()))
            recorders.append(Recorder(request.prompt, target))
            items.append(Item(request.prompt, target, recorders[-1].hooks))
        outputs = Runner(self._model.backend).forward(items)
        device = self._model.network.device
        return [self._scores(one.recorded(output, device)) for one, output in zip(recorders, outputs, strict=True)]

    def _plain(self) -> list[Scores]:
        model = self._model
        return [
            plain_scores(model.network, model.family, request.prompt, next(iter(request.targets.values())))
            for request in self._job
        ]

    def _scores(self, recorded: Recorded) -> Scores:
        pks = self._lens.pks(recorded.pre_ffn, recorded.post_ffn)
        found = {"logprobs": recorded.logprobs, "pks": pks, "attention": recorded.span_attention}
        return {name: value.cpu().double() for name, value in found.items()}

    def _finding(self, topic: str, opening: str, differences: dict[str, float]) -> Finding:
        beyond = [name for name, difference in differences.items() if not difference <= self._tolerances[name]]
        listed = ", ".join(f"{difference:.0e} in {_NAMES[name]}" for name, difference in differences.items())
        text = f"{opening} by at most {listed}."
        if beyond:
            text += (
                f" For {_NAMES[beyond[0]]}, rounding explains only {self._tolerances[beyond[0]]:.0e}. "
                "Do not publish these scores; try --dtype float32 or another --device."
            )
        return Finding(topic, text, not beyond, {"differences": differences, "tolerances": self._tolerances})


def _largest_differences(found: Sequence[Scores], expected: Sequence[Scores]) -> dict[str, float]:
    largest = {}
    for name in _TOLERANCES:
        differences = [
            (one[name] - other[name])[~(one[name].isnan() & other[name].isnan())]  # a hybrid's layer may have none
            for one, other in zip(found, expected, strict=True)
        ]
        largest[name] = float(torch.cat([torch.zeros(1), *differences]).abs().max())
    return largest
