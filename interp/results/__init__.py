"""From a stored folder to DataFrames with statistics. Nothing here imports torch or Plotly."""
