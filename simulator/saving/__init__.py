"""Save agents and messages as data, so that a run can be resumed."""
