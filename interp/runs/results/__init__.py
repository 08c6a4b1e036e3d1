"""Reading a run folder as DataFrames. Each feature adds its own tables to these."""
