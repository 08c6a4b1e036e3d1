"""The summaries of probes as text, for the terminal, the page and the export."""
