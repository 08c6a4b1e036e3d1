"""Write the tables and figures of studies again, from the folders of `interp run`. No model is loaded."""

import argparse
from pathlib import Path

import interp

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", type=Path, help="such as runs/*-small")
    parser.add_argument("--format", default="png", help="html, png, svg or pdf; comma-separated (default: png)")
    parser.add_argument(
        "--out", default=Path("build/figures"), type=Path, help="gets a folder for each (default: build/figures)"
    )
    arguments = parser.parse_args()
    try:
        for folder in arguments.studies:
            print(interp.open_study(folder).write_figures(arguments.out / folder.resolve().name, arguments.format))
    except interp.InterpError as error:
        parser.exit(2, f"{error}\n")
