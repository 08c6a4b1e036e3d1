"""The run folder: a manifest, and one folder of Parquet parts per table."""
