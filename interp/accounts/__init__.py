"""Accounts: direct logit attribution of the choice between the true answer and the false one."""
