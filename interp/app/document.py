"""What `--json` prints of a run."""

from typing import Any

from interp.app.run_tables import RunTables
from interp.probes.measure_view import own_views
from interp.runs.results.judging import PUBLISHED


def document(run: RunTables) -> dict[str, Any]:
    return {
        "run": str(run.path),
        "model": run.manifest["model"],
        "data": run.manifest["data"],
        "unfinished": run.unfinished(),
        "conditions": run.eligibility(),
        "pks": run.pks(),
        "pks_by_answer": run.pks("answer"),
        "pks_by_token": run.pks("token"),
        "pks_controls": run.pks_controls(),
        "css": run.css(),
        "margin": run.margin(),
        "attention": run.attention(),
        "attention_by_layer": run.attention_by_layer(),
        "against_control": run.against_control(),
        "pks_against_control": run.pks_against_control(),
        "heads": run.rank_heads(),
        "patching": run.patching(),
        "patch_map": run.patch_map() if len(run.maps) else run.patch_map().iloc[:0],
        "patch_agreement": run.patch_agreement(),
        "passage_effects": run.passage_effects(),
        "attribution": run.attribution(),
        "account": run.account(),
        "account_by_known": run.account("known"),
        "account_by_layer": run.account_by_layer(),
        "account_heads": run.account_heads(),
        "preferences": run.preferences(),
        "origins": run.origins(),
        "logit_lens": run.logit_lens(),
        "head_agreement": run.head_agreement(),
        "head_confirmation": run.head_confirmation(),
        "accuracy": run.accuracy(),
        "scoring_rules": run.scoring_rules,
        "accuracy_as_published": run.accuracy(measures=PUBLISHED),
        "accuracy_by_known": run.accuracy("known"),
        "accuracy_between_methods": run.compare("accuracy", "method"),
        "strict_accuracy_between_methods": run.compare("strict_accuracy", "method"),
        "rates": run.rates(),
        "cells": run.cells(),
        "containment": run.containment(),
        "citations": run.citations,
        "statements": run.statements(),
        "evidence": run.evidence,
        "cited_support": run.cited_support(),
        "faithfulness": run.faithfulness(),
        "measures": {view.name: run.measure_summary(view.name, axes=view.axes) for view in own_views(run)},
    }
