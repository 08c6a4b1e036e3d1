"""Rebuild figures/causes/ from the folders of `interp patch`, `dial` and `attribute`. No model is loaded."""

import argparse
from pathlib import Path

import interp
from interp.display.figures.images import write_images

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help="holds patch/, spans/, dial/ and attribute/")
    parser.add_argument("--format", default="png", choices=["png", "svg", "pdf"])
    parser.add_argument("--out", default=Path("figures/causes"), type=Path)
    arguments = parser.parse_args()
    try:
        patched = interp.open_run(arguments.runs / "patch")
        figures = {
            "pks": patched.plot_pks().update_layout(height=380),
            "patching": patched.plot_patching(),
            "spans": interp.open_run(arguments.runs / "spans").plot_patch_map(),
            "dial": interp.compare(*sorted(arguments.runs.glob("dial/factor-*"))).plot_dial(),
            "attribution": interp.open_run(arguments.runs / "attribute").plot_attribution(),
        }
        write_images({arguments.out / f"{name}.{arguments.format}": figure for name, figure in figures.items()})
    except interp.InterpError as error:
        parser.exit(2, f"{error}\n")
    print(arguments.out)
