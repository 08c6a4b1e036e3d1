"""How many statements with one wrong word are flagged, and how many of their faithful twins.

python analyses/one_word.py [MODEL] [PART]

The pairs are in one_word_pairs.toml. PART is held_out, the default, or tuning.
"""

import re
import sys
import tomllib
import warnings
from collections.abc import Iterator
from pathlib import Path

import interp
from interp.core import statistics

KINDS = ("number", "unit", "name", "role", "negation")
_CHOICE = re.compile(r"\{(?P<faithful>.*?)\|(?P<wrong>.*?)\}")


def rows_of(part: str) -> Iterator[dict[str, str | list[str]]]:
    for topic in tomllib.loads(Path(__file__).with_name("one_word_pairs.toml").read_text())[part]:
        for kind in KINDS:
            for twin in ("faithful", "wrong"):
                response = _CHOICE.sub(rf"\g<{twin}>", topic[kind])
                shared = {"question": topic["question"], "passages": [topic["passage"]]}
                yield shared | {"response": response, "kind": kind, "twin": twin}


def main(model: str | None = None, part: str = "held_out") -> None:
    with warnings.catch_warnings(action="ignore"):  # about the columns that are only kept
        responses = interp.detect(dataset=list(rows_of(part)), model=model).responses
    for twin, rows in responses.groupby("twin"):
        for name, outcomes in (
            ("flagged", rows["verdict"] == "unsupported"),
            ("contradicted", rows["reason"] == "contradicted"),
        ):
            share = statistics.share(outcomes)
            by_kind = outcomes.groupby(rows["kind"]).sum().to_dict()
            print(f"{twin}, {name}: {share.mean:.0%} [{share.low:.1%}, {share.high:.1%}] of {share.n}; {by_kind}")
        print(f"{twin}, with a word that the passage lacks: {(rows['novel_words'] > 0).mean():.0%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
