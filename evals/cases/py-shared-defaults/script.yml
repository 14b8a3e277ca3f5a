flaw:
- path: tenants.py
  old: deepcopy(overrides)
  new: overrides
