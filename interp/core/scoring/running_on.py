"""Where a short answer ends, if the model goes on to write more of the prompt. Base models usually do."""

import regex

# How each instruction of a packaged short-answer prompt begins.
INSTRUCTIONS = (
    "Read the documents, then answer",
    "Answer the question from what you know",
    "Copy the answer to the question",
    "If no document holds it, reply",
    "Give a short answer to the question",
    "If they leave you in doubt",
)
# A model without a chat template has no token that ends its turn, so these end its generation.
STOP_STRINGS = ("\nQuestion:", "\nQ:", "\nDocument [", *INSTRUCTIONS)

_MORE_OF_THE_PROMPT = regex.compile(
    r"""\n[ \t]*(?:Question|Q):
      | (?<=[.!?])[ ]+Question:
      | (?<!:\s{0,3})\n[ \t]*Document[ ]\[\d+\](?:\(Title:|[ ]\p{Lu})  # unless a colon announces it as a quotation
      | \L<instructions>""",
    regex.VERBOSE,
    instructions=INSTRUCTIONS,
)


def before_running_on(response: str) -> str:
    """The response up to its next question, its next document or its echo of the instruction."""
    found = _MORE_OF_THE_PROMPT.search(response)
    return response[: found.start()].rstrip() if found else response
