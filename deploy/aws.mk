# The deployment on AWS, and the tools that test it. See docs/aws.md.

.PHONY: lock-aws

lock-aws: $(UV)
	$(UV) pip compile -q --group aws-tools --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate -o tests/aws/tools.lock

.cache/aws/ready: tests/aws/tools.lock | $(UV)
	$(UV) venv -q --allow-existing --python $(PYTHON) $(@D)
	$(UV) pip sync -q --python $(@D) --require-hashes $<
	@touch $@
