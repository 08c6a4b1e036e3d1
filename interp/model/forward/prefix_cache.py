"""The prefix cache: keys and values that later prompts, or later passes over one prompt, take up again."""

from interp.data.prompts.tokens import Prompt
from interp.model.forward.items import Item
from interp.model.forward.key_values import NO_PREFIX, KeyValues
from interp.model.forward.runner import Runner

Ids = tuple[int, ...]


class PrefixCache:
    """It lives no longer than a run, since the user may change the model after it.

    Only the very same ids find an entry, so what a prompt builds on never depends on which others came before it.
    """

    def __init__(self, runner: Runner, room: int = 0) -> None:
        """The latest entry is always held, and earlier ones until they take `room` bytes."""
        self._runner = runner
        self._room = room
        self._held: dict[Ids, KeyValues] = {}
        self._latest: dict[Ids, KeyValues] = {}

    def __contains__(self, ids: Ids) -> bool:
        return ids in self._held or ids in self._latest

    def entry(self, ids: Ids) -> KeyValues:
        """The keys and values of these ids. A new entry is empty, until it has been some item's `keep`."""
        if ids not in self:
            for earlier, key_values in self._latest.items():
                if 0 < key_values.nbytes <= self._room:
                    self._room -= key_values.nbytes
                    self._held[earlier] = key_values
            self._latest = {ids: KeyValues(len(ids))}
        return self._held[ids] if ids in self._held else self._latest[ids]

    def filled(self, ids: Ids, known: KeyValues = NO_PREFIX) -> KeyValues:
        """The entry, computed now if need be. `known` is the keys and values of the first of the ids."""
        prompt = Prompt(ids)
        if not (ids and self._runner.resumes(prompt, len(ids) + 1)):
            return NO_PREFIX
        key_values = self.entry(ids)
        if not key_values.by_layer:
            self._runner.forward([Item(prompt, prefix=known, keep=key_values)])
        return key_values

    def shared_by(self, *prompts: Prompt) -> KeyValues:
        """The instruction and the demonstrations, as far as all of these have them."""
        return self.filled(shared_ids(*prompts))


def shared_ids(*prompts: Prompt) -> Ids:
    """As much as all of these share with other questions' prompts, short of their last tokens."""
    first = prompts[0]
    return first.ids[: min(min(prompt.shared, len(prompt.ids) - 1, first.in_common(prompt)) for prompt in prompts)]
