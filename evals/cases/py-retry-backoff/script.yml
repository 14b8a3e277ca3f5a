tests_to_change:
- tests/test_retry.py::test_waits_between_attempts
flaw:
- path: retry.py
  old: min(2**attempt, max_delay)
  new: 2**attempt
