"""The command line and the public functions, and `Run` and the page, put together from the features' parts."""
