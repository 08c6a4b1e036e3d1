"""The methods of a run that draw its accounts. Plotly is imported only when something is drawn."""

from typing import TYPE_CHECKING

from interp.errors import InterpError, unknown_name
from interp.results.account_heads import SCORES
from interp.results.account_tables import AccountTables
from interp.views.tables.accounts import shown_parts

if TYPE_CHECKING:
    import plotly.graph_objects as go


class AccountPlots(AccountTables):
    """In every figure, above 0 favours the gold answer."""

    def plot_account(self, example_id: str | None = None) -> "go.Figure":
        """Draw one example's account as a waterfall through the layers, with a panel for each condition.

        Args:
            example_id: Its id, as in `accounts`. By default it is the first that has the most accounts.

        Returns:
            A Plotly figure.
        """
        from interp.views.figures import accounts

        rows = self._account_arrays
        self._require_accounts()
        if example_id is None:
            example_id = str(rows["example_id"].value_counts(sort=False).idxmax())
        if example_id not in set(rows["example_id"]):
            raise InterpError(f"{self.path} has no account of {example_id!r}. Its ids are in its `accounts` table.")
        question = self.contexts.loc[self.contexts["example_id"] == example_id, "question"].iloc[0]
        return accounts.waterfall_figure(rows[rows["example_id"] == example_id], question, self.model_name)

    def plot_account_heads(self, score: str = "term", by: str | None = None) -> "go.Figure":
        """Draw `account_heads` as a map over layers and heads.

        Args:
            score: "term" for each head's direct term, or "effect" for the estimated effect of silencing it.
            by: "known", as for `account`.

        Returns:
            A Plotly figure.
        """
        from interp.views.figures import accounts

        if score not in SCORES:
            raise unknown_name("head score", score, SCORES)
        self._require_accounts(by)
        return accounts.head_map_figure(self.account_heads(by), score, self.model_name)

    def plot_sources(self, by: str | None = None) -> "go.Figure":
        """Draw `account` as bars: what the heads read from each source, and what the FFNs add.

        Args:
            by: "known", as for `account`.

        Returns:
            A Plotly figure.
        """
        from interp.views.figures import accounts

        self._require_accounts(by)
        return accounts.sources_figure(shown_parts(self.account(by)), self.model_name)

    def plot_logit_lens(self, by: str | None = None) -> "go.Figure":
        """Draw `logit_lens`: the two tokens' logit difference and their ranks, before and after each FFN.

        Args:
            by: "known", as for `account`.

        Returns:
            A Plotly figure.
        """
        from interp.views.figures import accounts

        self._require_accounts(by)
        return accounts.lens_figure(self.logit_lens(by), self.model_name)

    def _require_accounts(self, by: str | None = None) -> None:
        if self.accounts.empty:
            raise InterpError(f"{self.path} holds no accounts. Make them with interp.account, or `interp account`.")
        if by == "known" and self._known.empty:
            raise InterpError(f"{self.path} holds no closed-book answers. Run it again with known=True, or --known.")
