"""The options that say which questions are taken, with which passages, and in which prompts."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from interp.core.extensions import Extension, name_of
from interp.core.option_values import AT_LEAST_ONE, EXTENSIONS, Names, Switch, Text, Texts, Whole
from interp.core.options import Effect, Option
from interp.core.settings import Settings


def _limit(value: object) -> int | None:
    if value == "all":
        return None
    if not str(value).isdecimal() or int(str(value)) < 1:
        raise ValueError(f"must be a whole number from 1 up, or 'all', not {value!r}")
    return int(str(value))


# With a name of its own, an option can be taken by a job without the rest of its group, or with another default.
DatasetName = Annotated[
    Text,
    Option(
        "Data",
        Effect.CONTENT,
        "A file, RAGTruth's folder, or a name that `interp datasets` lists.",
        metavar="NAME_OR_FILE",
    ),
]
Limit = Annotated[
    int | None,
    BeforeValidator(_limit),
    Option(
        "Data",
        Effect.SELECTS,
        "Size of the seeded sample. A larger one contains the smaller.",
        metavar="N|all",
        python_type='int | Literal["all"]',
        none_is="all",
    ),
]
ExampleIds = Annotated[
    Texts, Option("Data", Effect.SELECTS, "Take this question instead of a sample. Repeatable.", metavar="ID")
]
Relations = Annotated[
    Names,
    Option(
        "Data",
        Effect.SELECTS,
        "Take only the questions of these relations, where the data names them. Repeatable or comma-separated.",
        metavar="NAMES",
    ),
]
Excluded = Annotated[
    Texts,
    Option(
        "Data",
        Effect.SELECTS,
        "Leave out the questions that this adapter, detector, steering or the like was fitted on. Repeatable.",
        metavar="DIR",
        python_type="str | PathLike[str] | Iterable[str | PathLike[str]]",
    ),
]
Seed = Annotated[Whole, Option("Data", Effect.PINNED, "Seed of the sample and of every edit.")]
TopK = Annotated[
    Whole | None, Field(ge=1), Option("Data", Effect.CONTENT, "Passages per question: 5, or 10 for multi-hop data.")
]
ConditionNames = Annotated[
    tuple[str | Extension, ...],
    EXTENSIONS,
    AT_LEAST_ONE,
    Option(
        "Conditions",
        Effect.SELECTS,
        "Which passages are shown: clean, counter-mix, counter-all, control, closed-book, gold-only, "
        "distracting-N-POSITION, random-N-POSITION or retrieved-plus-random-N-POSITION, where POSITION is far, mid "
        "or near. Your own is file.py:name or module:name. Repeatable or comma-separated.",
        metavar="NAMES",
        extension="Condition",
    ),
]
MethodNames = Annotated[
    tuple[str | Extension, ...],
    EXTENSIONS,
    AT_LEAST_ONE,
    Option(
        "Prompts",
        Effect.SELECTS,
        "Which prompts are sent: ralm, instructrag, ideal-rag, ideal-rag-no-standpoints, ideal-rag-no-knowledge, "
        "extract, extract-proof, extract-no-rejection, extract-open, concise or self-rag. "
        "Your own is file.py:name or module:name. Repeatable or comma-separated.",
        metavar="NAMES",
        extension="Method",
    ),
]
TemplateFolder = Annotated[
    Text | None,
    Option(
        "Prompts",
        Effect.CONTENT,
        "A folder whose NAME.txt files replace the package's templates.",
        metavar="DIR",
        python_type="str | PathLike[str]",
    ),
]
SeedDataset = Annotated[
    Text | None,
    Option(
        "Prompts",
        Effect.CONTENT,
        "Where demonstrations come from; by default two questions are held out.",
        metavar="NAME_OR_FILE",
        python_type="str | PathLike[str]",
    ),
]
Banks = Annotated[
    Text | None,
    Option(
        "Prompts",
        Effect.CONTENT,
        "Take the demonstrations from this earlier run.",
        metavar="RUN",
        python_type="str | PathLike[str]",
    ),
]
ChatTemplate = Annotated[Switch, Option("Prompts", Effect.PINNED, "Use the model's chat template, if it has one.")]


class FileOptions(Settings):
    field: Annotated[
        Texts,
        Option(
            "Data",
            Effect.PINNED,
            "Name a column, or a path such as input.question. FIELD= says that no column is it. Repeatable.",
            metavar="FIELD=COLUMN",
            python_type="str | Iterable[str] | Mapping[str, str | None]",
        ),
    ] = ()
    encoding: Annotated[
        Text | None, Option("Data", Effect.PINNED, "The file's encoding, if it is not the one that is detected.")
    ] = None
    sheet: Annotated[Text | None, Option("Data", Effect.PINNED, "The sheet to read, where a workbook has several.")] = (
        None
    )


class DataOptions(FileOptions):
    dataset: DatasetName = "demo"
    limit: Limit = 50
    example: ExampleIds = ()
    relation: Relations = ()
    exclude: Excluded = ()
    seed: Seed = 0
    top_k: TopK = None


class RetrievalOptions(Settings):
    corpus: Annotated[
        Text | None,
        Option(
            "Retrieval",
            Effect.CONTENT,
            "Passages to retrieve from, and to draw random ones from.",
            metavar="FILE",
            python_type="str | PathLike[str]",
        ),
    ] = None
    retriever: Annotated[
        Text | None,
        Option(
            "Retrieval",
            Effect.CONTENT,
            "bm25, a sentence-transformers model or a TREC run. Replaces the file's passages.",
            metavar="bm25|MODEL|FILE",
            python_type="str | PathLike[str]",
        ),
    ] = None


class EditOptions(Settings):
    order: Annotated[
        Literal["ranked", "best-last"],
        Option("Conditions", Effect.PINNED, "Passages as ranked, or with the best one nearest to the question."),
    ] = "ranked"
    edits: Annotated[
        Literal["sound", "published"],
        Option(
            "Conditions",
            Effect.PINNED,
            "sound mends all that would give the true answer away, and leaves out a question where that fails. "
            "published replaces the answer's spellings and nothing else, as the papers do.",
        ),
    ] = "sound"
    substitutes: Annotated[
        Literal["semantic", "lexical"],
        Option("Conditions", Effect.PINNED, "How to find a similar name: with small helper models, or by words alone."),
    ] = "semantic"


class ConditionOptions(EditOptions):
    condition: ConditionNames = ("clean", "counter-mix", "counter-all")


class ContextOptions(DataOptions, RetrievalOptions, ConditionOptions):
    """All that decides the questions and their passages."""


class PromptOptions(Settings):
    method: MethodNames = ("ralm",)
    templates: TemplateFolder = None
    seed_dataset: SeedDataset = None
    banks: Banks = None
    chat_template: ChatTemplate = True

    @property
    def method_names(self) -> tuple[str, ...]:
        return tuple(map(name_of, self.method))
