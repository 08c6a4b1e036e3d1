"""The studies that come with the package, which `interp run` knows by name."""

from pathlib import Path

from interp.core.errors import InterpError

FOLDER = Path(__file__).with_name("files")


def names() -> list[str]:
    return sorted(file.stem for file in FOLDER.glob("*.toml"))


def study_file(given: Path) -> Path:
    """A file of the user's wins over a bundled study of the same name."""
    if given.is_file() or given.parent != Path():
        return given
    if (name := given.name.removesuffix(".toml").lower()) in names():
        return FOLDER / f"{name}.toml"
    raise InterpError(
        f"Cannot read the study {given}: there is no such file. Give one, or any of: {', '.join(names())}."
    )
