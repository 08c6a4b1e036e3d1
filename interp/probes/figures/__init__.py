"""The figures of probes. Importing one of these imports Plotly."""
