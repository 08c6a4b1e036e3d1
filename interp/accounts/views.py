"""How accounts are shown: their figures, their section of the page, and their tables in a terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rich.console import Console

from interp.accounts import text_tables
from interp.accounts.findings import account_sentences
from interp.accounts.head_summaries import SCORES
from interp.accounts.tables import AccountTables
from interp.accounts.text_tables import shown_parts
from interp.core.errors import InterpError, unknown_name
from interp.display.findings import paragraphs_of
from interp.display.sections import Drawing, Section
from interp.display.terminal import print_claims, print_short_table, print_text_table, text

if TYPE_CHECKING:
    import plotly.graph_objects as go


_IN_PLAIN_WORDS = {"clean": "With the passages as given", "counter-all": "With a false answer in every passage"}


class AccountPlots(AccountTables):
    """In every figure, above 0 favours the gold answer. Plotly is imported only when something is drawn."""

    def plot_account(self, example_id: str | None = None) -> "go.Figure":
        """Draw one example's account as a waterfall through the layers, with a panel for each condition.

        Args:
            example_id: Its id, as in `accounts`. By default it is the first that has the most accounts.

        Returns:
            A Plotly figure.
        """
        from interp.accounts import figures

        rows = self._account_arrays
        self._require_accounts()
        if example_id is None:
            example_id = str(rows["example_id"].value_counts(sort=False).idxmax())
        if example_id not in set(rows["example_id"]):
            raise InterpError(f"{self.path} has no account of {example_id!r}. Its ids are in its `accounts` table.")
        question = self.contexts.loc[self.contexts["example_id"] == example_id, "question"].iloc[0]
        return figures.waterfall_figure(rows[rows["example_id"] == example_id], question, self.model_name)

    def plot_account_heads(self, score: str = "term", by: str | None = None) -> "go.Figure":
        """Draw `account_heads` as a map over layers and heads.

        Args:
            score: "term" for each head's direct term, or "effect" for the estimated effect of silencing it.
            by: "known", as for `account`.

        Returns:
            A Plotly figure.
        """
        from interp.accounts import figures

        if score not in SCORES:
            raise unknown_name("head score", score, SCORES)
        self._require_accounts(by)
        return figures.head_map_figure(self.account_heads(by), score, self.model_name)

    def plot_sources(self, by: str | None = None) -> "go.Figure":
        """Draw `account` as bars: what the heads read from each source, and what the FFNs add.

        Args:
            by: "known", as for `account`.

        Returns:
            A Plotly figure.
        """
        from interp.accounts import figures

        self._require_accounts(by)
        return figures.sources_figure(shown_parts(self.account(by)), self.model_name)

    def plot_logit_lens(self, by: str | None = None) -> "go.Figure":
        """Draw `logit_lens`: the two tokens' logit difference and their ranks, before and after each FFN.

        Args:
            by: "known", as for `account`.

        Returns:
            A Plotly figure.
        """
        from interp.accounts import figures

        self._require_accounts(by)
        return figures.lens_figure(self.logit_lens(by), self.model_name)

    def _require_accounts(self, by: str | None = None) -> None:
        if self.accounts.empty:
            raise InterpError(f"{self.path} holds no accounts. Make them with interp.account, or `interp account`.")
        if by == "known" and self._known.empty:
            raise InterpError(f"{self.path} holds no closed-book answers. Run it again with known=True, or --known.")


def account_sections(run: AccountPlots) -> Iterator[Section]:
    if run.accounts.empty:
        return
    about = (
        "The model is read at the token where it chooses between the true answer and the false one. The difference "
        "between those two tokens' logits is split exactly into what each attention head and each feed-forward "
        "network (FFN) added."
    )
    drawings = [
        Drawing("sources", run.plot_sources),
        Drawing("account", run.plot_account),
        Drawing("account-heads", run.plot_account_heads),
        Drawing("logit-lens", run.plot_logit_lens),
    ]
    tables = [*text_tables.all_tables(run), text_tables.origins_table(run)]
    yield Section("accounts", "Where the answers came from", about, [*drawings, *tables])


def print_results(out: Console, run: AccountTables) -> None:
    for table in text_tables.all_tables(run):
        print_text_table(out, table)
    if paragraphs := paragraphs_of(list(account_sentences(run))):
        out.print(text("\nIn each condition", "bold"))
    for name, paragraph in paragraphs.items():
        out.print(text(f"{_IN_PLAIN_WORDS.get(name, name)}:", "cyan"), text(paragraph))


def print_summary(out: Console, run: Any) -> None:
    """`run` is a `Run`."""
    print_claims(out, run._headline()[:1])
    print_short_table(out, text_tables.main_parts_table(run))
