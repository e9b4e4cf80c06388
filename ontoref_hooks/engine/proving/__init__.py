"""The third step: whether a failure is new. `examine` takes one check from its run to its answer."""
