"""The measure of docs/inside.md on all of `demo`, and its figure in figures/inside/.

python analyses/ffn_size.py
"""

import interp

size = interp.Measure(
    "ffn_size",
    lambda capture: (capture.post_ffn - capture.pre_ffn).norm(dim=-1).mean(-1),
    unit="L2 norm",
)

if __name__ == "__main__":
    conditions = ["counter-all", "control"]
    run = interp.probe("demo", "smollm2-135m", limit=80, condition=conditions, measure=size, out="runs/ffn-size")
    figure = run.plot_measure("ffn_size")
    figure.update_layout(title_text="What a false answer does to the size of each FFN's output")
    print(interp.save_figure(figure, "figures/inside/ffn-size.png"))
    print(run.measure_summary("ffn_size", axes=()).to_string())
    print(run.compare("ffn_size").to_string())
