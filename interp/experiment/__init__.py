"""Planning the missing work, running it, and handing its rows to the run folder."""
