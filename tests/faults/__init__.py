"""The real worker under faults, in virtual time.

Real: the webhook, step, rules, stages, engine, meter, guard, GitHub adapter and store, and the
simulated GitHub. In memory, so that thousands of runs are affordable: the model, the network and, outside `real`,
git and the sandbox.
"""
