"""What part each stored response plays in its method. That comes from the manifest, and never from a user's code."""

from collections.abc import Iterable

import pandas as pd

from interp.core.errors import InterpError
from interp.core.manifests import Manifest
from interp.data.methods.built_in import KNOWLEDGE, UNAIDED
from interp.runs.migrations import method_outlines

_UNAIDED = UNAIDED.method, UNAIDED.name
_USUAL_LAST_STAGES = ("answer", "rationale", "link")

StageKey = tuple[str, str]  # the method that it is stored under, and its name


class Stages:
    """`outlines` holds each method's stages in order, and whether its last one reasons before it answers."""

    def __init__(self, manifest: Manifest) -> None:
        self.outlines = method_outlines(manifest)

    def of_method(self, method: str) -> list[StageKey]:
        if not self.outlines.get(method, {}).get("stages"):
            raise InterpError(f"The run's manifest.json does not describe its method {method}. Restore it.")
        return [(stage["stored_under"], stage["name"]) for stage in self.outlines[method]["stages"]]

    def taken_by(self, method: str, *, is_gated: bool) -> list[tuple[StageKey, bool]]:
        """The stages that one answer takes, and whether each is written anew for every condition."""
        per_condition = (stage["per_condition"] for stage in self.outlines[method]["stages"])
        own = list(zip(self.of_method(method), per_condition, strict=True))
        return [(_UNAIDED, False), *own] if is_gated else own

    def reads_knowledge(self, method: str) -> bool:
        return (KNOWLEDGE.method, KNOWLEDGE.name) in self.of_method(method)

    def serves(self, responses: pd.DataFrame, methods: Iterable[str]) -> list[bool]:
        """Whether each is read by one of these methods. The answer that decides "known" serves all."""
        used = {_UNAIDED}.union(*(self.of_method(method) for method in methods if method in self.outlines))
        return [key in used for key in _keys(responses)]

    def serves_every_condition(self, responses: pd.DataFrame) -> list[bool]:
        stages = (stage for outline in self.outlines.values() for stage in outline["stages"])
        shared = {(stage["stored_under"], stage["name"]) for stage in stages if not stage["per_condition"]}
        return [key == _UNAIDED or key in shared for key in _keys(responses)]

    def is_unaided(self, responses: pd.DataFrame) -> list[bool]:
        return [key == _UNAIDED for key in _keys(responses)]

    def is_final(self, responses: pd.DataFrame) -> list[bool]:
        return [key != _UNAIDED and key == self.of_method(key[0])[-1] for key in _keys(responses)]

    def in_order(self, responses: pd.DataFrame) -> pd.DataFrame:
        """Those that serve every condition, then the other earlier stages, then the answers."""

        def place(key: StageKey, is_shared: bool) -> tuple[int, int]:
            if key == _UNAIDED:
                return 0, 0
            stages = self.of_method(key[0])
            if key not in stages:  # a training's, which has seen the answer
                return 4, 0
            if key == stages[-1]:
                return 3, (*_USUAL_LAST_STAGES, key[1]).index(key[1])
            return (1 if is_shared else 2), stages.index(key)

        places = list(map(place, _keys(responses), self.serves_every_condition(responses)))
        return responses.iloc[sorted(range(len(places)), key=places.__getitem__)].reset_index(drop=True)


def _keys(responses: pd.DataFrame) -> list[StageKey]:
    return list(zip(responses["method"], responses["stage"], strict=True))
