GRIDS = ("accounts", "pks")


def figures(study):
    yield None
