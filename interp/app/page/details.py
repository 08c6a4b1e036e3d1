"""All that a page shows of single examples: their passages, responses, citations, accounts and token maps."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from interp.accounts.findings import origin_sentence
from interp.app.run_tables import RunTables
from interp.citations.statement_notes import NOTED, StatementNote, notes_on, verdict_on
from interp.citations.summaries import OF_A_RESPONSE
from interp.runs.results.arrays import over_layers

Row = dict[Any, Any]

_TOP_HEADS = 5


class Details:
    def __init__(self, run: RunTables) -> None:
        texts = run._texts
        probes = run._read("probes", [*OF_A_RESPONSE, "target", "target_tokens", "logprobs", "pks", "attention"])
        accounts = run._account_arrays
        self._contexts = _ByExample(run.contexts)
        self._stages = _ByExample(texts)
        self._probes = _ByExample(probes)
        self._accounts = _ByExample(
            accounts.assign(sentence=list(map(origin_sentence, run.origins().to_dict("records"))))
        )
        self._citations = {key: cited for rows, _ in run._carrying_parts() for key, cited in _by_response(rows)}
        self._evidence = _ByExample(run.evidence[[*OF_A_RESPONSE, *NOTED]])
        self._responses = _ByExample(run._cited_responses)
        self._risks = _ByExample(run.sentence_risks)

    def of(self, example_id: str) -> Row:
        """What example.js shows. `results` are by method, condition and target."""
        passages: dict[tuple[str, str], int] = {}  # most stand in several conditions
        conditions = [
            {
                **_picked(context, "condition", "baseline", "substitute", "response"),
                "history": [] if context["history"] is None else list(context["history"]),
                "flags": list(context["flags"]),
                "passages": [
                    [passages.setdefault((passage["title"], passage["text"]), len(passages)), passage["role"]]
                    for passage in context["passages"]
                ],
                "edits": _edits(context["edits"]),
            }
            for context in self._contexts[example_id]
        ]
        stages = self._stages[example_id]
        return {
            "passages": list(passages),
            "conditions": conditions,
            "stages": [_picked(row, "method", "condition", "stage", "text", "finish_reason") for row in stages],
            "probes": list(map(_probe, self._probes[example_id])),
            "accounts": list(map(_account, self._accounts[example_id])),
            "citations": self.citations(example_id),
        }

    def citations(self, example_id: str) -> list[Row]:
        def of(response: Row, table: _ByExample) -> list[Row]:
            return [row for row in table[example_id] if all(row[key] == response[key] for key in OF_A_RESPONSE)]

        shown = []
        for response in self._responses[example_id]:
            checks = {row["statement_start"]: row for row in of(response, self._evidence)}
            risks = {row["start"]: row for row in self._risks[example_id]}
            citations = self._citations[tuple(response[key] for key in OF_A_RESPONSE)]
            cited = citations.shown(notes_on(checks.values(), risks.values()))
            for statement in cited["statements"]:
                start, end = statement["span"]
                if start in checks:
                    statement["verdict"] = verdict_on(
                        response["response"][start:end], checks[start], risks.get(start, {})
                    )
            shown.append(_picked(response, "method", "condition", "response") | cited)
        return shown


class _ByExample:
    """A table's rows, which become dicts only when their example is asked for."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._places = table.groupby("example_id", sort=False).indices if len(table) else {}
        self._columns = {name: table[name].array for name in table}  # as objects, they would take far more memory

    def __getitem__(self, example_id: str) -> list[Row]:
        places = self._places.get(example_id, ())
        return [{name: _plain(cells[place]) for name, cells in self._columns.items()} for place in places]


def _plain(cell: Any) -> Any:
    return cell.item() if isinstance(cell, np.generic) else cell


def _picked(row: Mapping[str, Any], *names: str) -> Row:
    return {name: None if pd.isna(row[name]) else row[name] for name in names}


def _edits(edits: Iterable[Mapping[str, Any]]) -> list[Row]:
    """Each one's span of characters after the edit, and before it."""
    shifts = Counter[tuple[int, str]]()
    spans = []
    for edit in edits:
        place = (int(edit["passage"]), edit["field"])
        start = int(edit["start"])
        end = int(edit["end"])
        before = [start - shifts[place], start - shifts[place] + len(edit["original"])]
        spans.append({"passage": place[0], "field": place[1], "before": before, "after": [start, end]})
        shifts[place] += end - start - len(edit["original"])
    return spans


def _probe(probe: Row) -> Row:
    return _picked(probe, "method", "condition", "target") | {
        "tokens": list(probe["target_tokens"]),
        "logprobs": _rounded(probe["logprobs"]),
        "pks": _rounded(np.stack(probe["pks"])),
        "attention": _rounded(over_layers(np.stack(probe["attention"]))),
    }


def _account(account: Row) -> Row:
    heads = account["heads"]
    largest = np.argsort(-np.abs(heads), axis=None, kind="stable")[:_TOP_HEADS]
    places = zip(*np.unravel_index(largest, heads.shape), strict=True)
    return _picked(account, "method", "condition", "target", "sentence") | {
        "start": _rounded(account["embedding"] + account["bias"]),
        "heads": _rounded(heads.sum(1)),
        "recurrent": None if account["recurrent"] is None else _rounded(account["recurrent"]),
        "ffn": _rounded(account["ffn"]),
        "top_heads": [
            [f"{layer}.{head}", _rounded(heads[layer, head])]
            for layer, head in places
            if not np.isnan(heads[layer, head])
        ],
    }


@dataclass(frozen=True, slots=True)
class _Cited:
    """One response's citations, in a hundredth of the memory that their rows take."""

    way: str
    sources: Int[np.ndarray, "source 3"]  # its passage, its start and its end
    spans: Int[np.ndarray, "statement 2"]
    reliances: Float[np.ndarray, " statement"]
    scores: Float[np.ndarray, "statement source"]
    carries: Bool[np.ndarray, "statement source"]

    def shown(self, notes: Mapping[int, StatementNote]) -> Row:
        statements = zip(self.spans.tolist(), self.reliances, self.scores.tolist(), self.carries, strict=True)
        return {
            "way": self.way,
            "sources": self.sources.tolist(),
            "statements": [
                {
                    "span": span,
                    "reliance": _rounded(reliance),
                    **vars(notes.get(span[0], StatementNote())),
                    "carriers": np.flatnonzero(carries).tolist(),
                    "scores": [float(f"{score:.4g}") for score in scores],
                }
                for span, reliance, scores, carries in statements
            ],
        }


def _by_response(rows: pd.DataFrame) -> Iterator[tuple[Any, _Cited]]:
    """The rows of each are in order, statement by statement."""
    sources = rows[["passage", "source_start", "source_end"]].to_numpy()
    spans = rows[["statement_start", "statement_end"]].to_numpy()
    ways, numbers, reliances, carries = (
        rows[name].to_numpy() for name in ("cited_by", "statement_number", "reliance", "carries")
    )
    scores = rows["score"].to_numpy(np.float32)
    for key, places in rows.groupby(OF_A_RESPONSE, sort=False).indices.items():
        grid = np.reshape(places, (numbers[places[-1]], -1))
        first = grid[:, 0]
        yield key, _Cited(ways[first[0]], sources[grid[0]], spans[first], reliances[first], scores[grid], carries[grid])


def _rounded(values: Any) -> Any:
    """JSON has no NaN, so what is absent becomes null."""
    rounded = np.asarray(values, dtype=np.float64).round(4)
    is_absent = np.isnan(rounded)
    if not is_absent.any():
        return rounded.tolist()
    cells = rounded.astype(object)
    cells[is_absent] = None
    return cells.tolist()
