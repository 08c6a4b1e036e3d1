"""One raw prompt, or one conversation, that is given as keywords."""

from collections.abc import Mapping, Sequence
from typing import Any

from interp.core.errors import InterpError
from interp.data.answers import read_answers
from interp.data.messages import text_in
from interp.data.methods.conversation import conversation_prompt
from interp.data.notes import Notes
from interp.data.records import ASSISTANT, USER, Conflict, Example, Passage, Turn
from interp.data.rows import Row

_OF_A_RAW_PROMPT = {"prompt", "corrupted", "answers", "substitute", "response"}
_OF_A_CONVERSATION = {"messages", "question", "passages", "answers", "substitute", "response"}


def raw_prompt_source(given: Mapping[str, Any]) -> Any:
    """A row, as a file would hold it. Without both answers no file may, so it is then the example itself."""
    if other := sorted(given.keys() - _OF_A_RAW_PROMPT):
        raise InterpError(f"A raw prompt= is all that the model is shown. Leave out {other[0]}=.")
    if {"answers", "substitute"} <= given.keys():
        return [dict(given)]
    if "answers" not in given and not given.keys().isdisjoint({"substitute", "corrupted"}):
        raise InterpError("A raw prompt= needs its answers= beside that. Give the true continuation.")
    notes = Notes()
    example = Row({field: (field, value) for field, value in given.items()}, "prompt=", notes).example(1)
    notes.warn("prompt=")
    return example


def conversation_example(given: Mapping[str, Any], *, reads_a_response: bool) -> Example:
    """A last message of the assistant's is the response, where one is read. Otherwise the answers continue it."""
    if other := sorted(given.keys() - _OF_A_CONVERSATION):
        raise InterpError(f"messages= is all that the model is shown. Leave out {other[0]}=.")
    turns = _turns(given["messages"])
    response = given.get("response")
    if reads_a_response and response is None and turns[-1].role == ASSISTANT:
        response = turns.pop().text
    asked = [turn.text.strip() for turn in turns if turn.role == USER]
    if not asked or not asked[-1]:
        raise InterpError("messages= needs a message of the user's, with some text. Add one.")
    question = str(given.get("question", asked[-1])).strip()
    texts = _passage_texts(given["passages"]) if "passages" in given else _whole_messages(turns, given.get("question"))
    passages = tuple(Passage("", text, name=str(number)) for number, text in enumerate(texts, 1))
    conversation_prompt(turns, question, passages)  # it refuses a passage that is in no message
    substitutes = read_answers(given.get("substitute"), "messages=", "the substitute").aliases
    return Example(
        id="1",
        question=question,
        answers=read_answers(given.get("answers"), "messages=").aliases,
        passages=passages,
        substitute=next(iter(substitutes), None),
        response=None if response is None else str(response).strip() or None,
        conflict=Conflict(substitutes, ()),
        is_raw=True,
        history=tuple(turns),
    )


def _turns(messages: Any) -> list[Turn]:
    """Roles and texts stay as they are, since they go to the model's own template."""
    if not isinstance(messages, Sequence) or isinstance(messages, str) or not messages:
        raise InterpError('messages= takes a list such as [{"role": "user", "content": "..."}].')
    turns = []
    for number, message in enumerate(messages, 1):
        is_plain = isinstance(message, Mapping) and message.keys() == {"role", "content"}
        content = message["content"] if is_plain else None
        text = text_in(content) if isinstance(content, list) else content
        if not (isinstance(text, str) and isinstance(message["role"], str)):
            raise InterpError(f"Message {number} must have a 'role' and a text as its 'content', and nothing else.")
        turns.append(Turn(message["role"], text))
    return turns


def _passage_texts(given: Any) -> list[str]:
    texts = [given] if isinstance(given, str) else list(given)
    if not (texts and all(isinstance(text, str) and text.strip() for text in texts)):
        raise InterpError("Beside messages=, passages= takes plain texts, each exactly as a message has it.")
    return [text.strip() for text in texts]


def _whole_messages(turns: Sequence[Turn], question: str | None) -> list[str]:
    """Each message before the reply is a passage. The last one of the user's is cut around a question that is given."""
    earlier = turns[:-1] if turns[-1].role == ASSISTANT else turns
    asking = max(number for number, turn in enumerate(earlier) if turn.role == USER)
    texts = []
    for number, turn in enumerate(earlier):
        texts += turn.text.rsplit(str(question).strip(), 1) if question and number == asking else [turn.text]
    if not any(text.strip() for text in texts):
        return [earlier[asking].text.strip()]
    return [text.strip() for text in texts if text.strip()]
