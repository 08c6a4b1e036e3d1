"""`interp doctor`: checking a model on the user's own machine, before a long run."""
