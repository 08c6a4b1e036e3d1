"""`Method` and `Stage`: the prompts that lead from a question to its answer."""

import os
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import ClassVar

from interp.core.errors import InterpError, unknown_name
from interp.core.extensions import Extension, require_name
from interp.data.prompts.templates import DEMONSTRATIONS, PACKAGED, REPLY, read_template, slots_of

# Slots that mean something else, and rows of the attention table that a stage's section would be taken for.
_RESERVED = ("question", "passages", "answer", "output", DEMONSTRATIONS, "entropy", "gold", "supporting", "edited")


@dataclass(frozen=True)
class Stage:
    """One prompt of a method, to which the model writes one text.

    Args:
        name: Its value in the column `stage`. A later stage reads this one's text through the slot `{name}`.
        template: The prompt, as text or as the `Path` of a file. It takes the slots `{question}` and `{passages}`,
            and one for each earlier stage that it reads. What follows a line `[[reply]]` opens the model's reply.
        max_new_tokens: The most tokens that it writes, unless the run sets `max_new_tokens` for all stages.
        demonstrations: The exemplar bank whose two demonstrations precede the prompt, such as "instructrag".
    """

    name: str
    template: str | os.PathLike[str]
    _: KW_ONLY
    max_new_tokens: int = 256
    demonstrations: str | None = None
    text: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        require_name("stage", self.name)
        if not isinstance(self.template, str | os.PathLike):
            raise InterpError(f"The template of the stage {self.name} must be a text or a Path.")
        text = self.template.strip() if isinstance(self.template, str) else read_template(Path(self.template))
        object.__setattr__(self, "text", text)
        if type(self.max_new_tokens) is not int or self.max_new_tokens < 1:
            raise InterpError(f"max_new_tokens of the stage {self.name} must be a whole number from 1 up.")
        if self.demonstrations is not None:
            banks = sorted(file.stem.removesuffix("-demo") for file in PACKAGED.glob("*-demo.txt"))
            if self.demonstrations not in banks:
                raise unknown_name("exemplar bank", str(self.demonstrations), banks)

    def _packaged_name(self) -> str | None:
        """The name under which `--templates` can replace its template, if that is one of the package's."""
        if isinstance(self.template, str) or Path(self.template).parent != PACKAGED:
            return None
        return Path(self.template).stem

    def _fingerprint_parts(self) -> list[object]:
        """Its text counts, and not where that was read from. See `interp.core.fingerprints`."""
        return [self.name, self.text, self.max_new_tokens, self.demonstrations]


@dataclass(frozen=True, eq=False)
class Method(Extension):
    """A chain of prompts. The last stage gives the answer, and its prompt is the one that is probed.

    An earlier stage that depends on no passage is generated once for a question, and serves every condition.

    Args:
        name: Its value in the column `method`.
        stages: The stages, in the order in which they are written.
        rationale: Whether the last stage reasons before it answers. If so, its conclusion is what follows its last
            "Answer:", or else its last sentence. If not, its conclusion is its first line.
    """

    kind: ClassVar[str] = "method"

    name: str
    stages: Sequence[Stage]
    _: KW_ONLY
    rationale: bool = False

    def __post_init__(self) -> None:
        require_name(self.kind, self.name)
        stages = tuple(self.stages) if isinstance(self.stages, Sequence) else ()
        if not stages or not all(isinstance(stage, Stage) for stage in stages):
            raise InterpError(f"The method {self.name} needs a list of interp.Stage after its name.")
        object.__setattr__(self, "stages", stages)
        for place, stage in enumerate(stages):
            self._check_name(stage, stages[:place], stages[place + 1 :])
            self._check_slots(stage, stages[:place])

    def __repr__(self) -> str:
        return f"Method({self.name!r}: {', '.join(stage.name for stage in self.stages)})"

    def _check_name(self, stage: Stage, earlier: Sequence[Stage], later: Sequence[Stage]) -> None:
        if stage.name in (other.name for other in earlier):
            raise InterpError(f"The method {self.name} has two stages called {stage.name}. Rename one.")
        if not later:
            return
        if stage.name in _RESERVED or slots_of(f"{{{stage.name}}}") != [stage.name]:
            raise InterpError(
                f"{stage.name!r} cannot name a stage that {self.name} reads later. Use lower-case letters and "
                f"underscores alone, and none of: {', '.join(_RESERVED)}."
            )
        if not any(stage.name in slots_of(other.text) for other in later):
            raise InterpError(f"No later stage of {self.name} reads {stage.name}. Put {{{stage.name}}} into one.")

    def _check_slots(self, stage: Stage, earlier: Sequence[Stage]) -> None:
        where = f"The stage {stage.name} of {self.name}"
        used = slots_of(stage.text)
        allowed = ["question", "passages", *(other.name for other in earlier)]
        allowed += [DEMONSTRATIONS] if stage.demonstrations else []
        allowed += ["length_limit"] if stage._packaged_name() else []
        misspelt = [slot for slot in re.findall(r"\{(\s*\w+\s*)\}", stage.text) if slot.strip().lower() in allowed]
        if unknown := [slot for slot in (*used, *misspelt) if slot not in allowed]:
            slots = ", ".join(f"{{{slot}}}" for slot in allowed)
            raise InterpError(f"{where} has the slot {{{unknown[0]}}}, but it can take only {slots}. Correct it.")
        if not set(used) - {DEMONSTRATIONS}:
            raise InterpError(f"{where} has no slot. Put {{question}} into it; to read a file, give its Path.")
        message, _, reply = stage.text.partition(REPLY)
        if used.count("passages") > 1 or "{passages}" in reply or not message.strip():
            raise InterpError(f"{where} needs its message before {REPLY}, with {{passages}} at most once. Move it.")
