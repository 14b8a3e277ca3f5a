"""The real worker under faults, in virtual time.

The webhook, step, rules, stages, engine, meter, guard, GitHub adapter and store are real, and talk
to the simulated GitHub. So that thousands of runs are affordable, the model and the network are in
memory. So are git and the sandbox, except in the place `real`.
"""
