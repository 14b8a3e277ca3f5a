"""The offline suite: cases, trials, grades, reports and the gate."""
