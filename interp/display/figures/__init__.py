"""Plotly figures. Every one is a chart of `chart.py`, drawn with a mark of `marks.py`."""
