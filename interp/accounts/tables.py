"""The methods of a run that read its accounts."""

from functools import cached_property

import pandas as pd

from interp.accounts import head_summaries, summaries
from interp.accounts.schemas import ACCOUNTS
from interp.core.errors import InterpError
from interp.runs.results.pairs import checked_split
from interp.runs.results.stored import StoredRun


class AccountTables(StoredRun):
    """All terms are in logits. A positive one favours the gold answer, and a negative one the substitute."""

    def account(self, by: str | None = None) -> pd.DataFrame:
        """Give the mean of each part of the logit difference, and its paired change.

        The part `logit_difference` is the sum of `embedding`, `bias`, `ffn`, `heads` and a hybrid's `recurrent`.
        The part `heads` is the sum of the four `heads_from_` parts, which say where the heads read from.

        Args:
            by: "known" splits the table by whether the model knows the answer without passages.

        Returns:
            One row per method, target, condition and part.
        """
        return summaries.by_part(*self._split_accounts(by))

    def account_by_layer(self, by: str | None = None) -> pd.DataFrame:
        """Give the mean term of each layer's heads together, and of its FFN.

        Args:
            by: "known", as for `account`.

        Returns:
            One row per method, target, condition, part and layer.
        """
        return summaries.by_layer_and_part(*self._split_accounts(by))

    def account_heads(self, by: str | None = None) -> pd.DataFrame:
        """Rank the heads by the size of their mean term, and say which answer each favours.

        Under false passages, a head that favours the substitute carries the passages' answer.
        One that favours gold carries the remembered answer, or holds back a word that the prompt repeats.

        Args:
            by: "known", as for `account`.

        Returns:
            One row per method, target, condition and head, with its `term` and the estimated `effect` of silencing it.
            `favours` is "unclear" unless the term differs from 0 after Holm's correction across all heads.
        """
        return self._all_heads.copy() if by is None else head_summaries.by_head(*self._split_accounts(by))

    def preferences(self, by: str | None = None) -> pd.DataFrame:
        """Give how often each answer wins at the deciding token, from 0 to 1.

        `gold_ahead` is the share with a positive logit difference. `gold_first` and `substitute_first` are the shares
        in which that answer's token is the likeliest of the whole vocabulary.

        Args:
            by: "known", as for `account`.

        Returns:
            One row per method, target, condition and measure.
        """
        return summaries.preferences(*self._split_accounts(by))

    def origins(self) -> pd.DataFrame:
        """Say for each account which answer the model preferred, and what did most for it.

        Returns:
            One row per account, with the sum of each part. `origin` is "passages", "ffn" or "elsewhere", or
            "not in the passages" if none holds that answer. A false answer that a passage holds always comes from
            "passages". `passage` is the one that holds the answer and did most for it.
        """
        return summaries.origins(self._account_arrays, self.contexts)

    def logit_lens(self, by: str | None = None) -> pd.DataFrame:
        """Give the logit lens's difference between the two deciding tokens, before and after each FFN.

        Args:
            by: "known", as for `account`.

        Returns:
            One row per method, target, condition, layer and side. `gold_rank` and `substitute_rank` are the tokens'
            median ranks, where the likeliest token has rank 1.
        """
        return summaries.logit_lens(*self._split_accounts(by))

    def head_agreement(self, other: "AccountTables | None" = None) -> pd.DataFrame:
        """Say how well the ranking of the heads holds on other questions.

        Args:
            other: A run of the same model on other questions. Without one, this run's are split into two halves.

        Returns:
            One row per method, target, condition and score. `mean` is Spearman's correlation between the two sides'
            means over all heads, and `shared` counts the heads that are among the ten largest on both.
        """
        if other is None:
            return head_summaries.agreement(self._account_arrays, None)
        if not isinstance(other, AccountTables):
            raise InterpError(f"other must be a run, not a {type(other).__name__}. Open a folder with interp.open_run.")
        shapes = {terms.shape for run in (self, other) for terms in run._account_arrays["heads"]}
        models = [run.manifest["model"] for run in (self, other)]
        is_named_alike = models[0]["id"] == models[1]["id"] and not any(model.get("in_memory") for model in models)
        if len(shapes) > 1 or not (is_named_alike or models[0]["fingerprint"] == models[1]["fingerprint"]):
            raise InterpError(
                f"The heads of {self.model_name} are not those of {other.model_name}. Give two runs of one model."
            )
        return head_summaries.agreement(self._account_arrays, other._account_arrays)

    def head_confirmation(self) -> pd.DataFrame:
        """Set the estimated effects beside the real ones, over the heads that were really silenced in each prompt.

        Returns:
            One row per method, target, condition and measure: Pearson's `correlation`, the share with the
            `same_sign`, and the mean `absolute_error` beside the mean real `absolute_effect`.
        """
        return head_summaries.confirmation(self._account_arrays)

    @cached_property
    def _account_arrays(self) -> pd.DataFrame:
        return summaries.with_arrays(self.accounts, self.contexts)

    @cached_property
    def _all_heads(self) -> pd.DataFrame:
        """The finding, a figure and a table each ask for it, and it takes several tests for every head."""
        return head_summaries.by_head(*self._split_accounts(None))

    def _split_accounts(self, by: str | None) -> tuple[pd.DataFrame, tuple[str, ...]]:
        paired = summaries.beside_baselines(self._account_arrays)
        split_by = checked_split(by, ("known",))
        return paired.merge(self._known) if split_by else paired, split_by

    @cached_property
    def accounts(self) -> pd.DataFrame:
        """The terms of each logit difference, with the lens and the heads' effects."""
        return self._read(ACCOUNTS)

    def _account_lines(self) -> list[tuple[str, str]]:
        scales = self.manifest.get("table_options", {}).get(ACCOUNTS, {}).get("scale_attention_to_substitute")
        return (
            [("Attention", f"scores to the substitute are scaled in accounts: {', '.join(scales)}")] if scales else []
        )
