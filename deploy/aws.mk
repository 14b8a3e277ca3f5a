# The deployment on AWS, and the tools that test it. See docs/aws.md.

-include deploy/local.mk
STAGE ?= prod
REGION ?= $(or $(AWS_REGION),$(AWS_DEFAULT_REGION),us-east-1)
CONCURRENCY ?= 8
ALARM_EMAIL ?= none

OSLS := scripts/osls
PLACEHOLDER := 000000000000.dkr.ecr.$(REGION).amazonaws.com/frankie@sha256:$(shell printf %064d 0)
OPTIONS = --stage $(STAGE) --region $(REGION) --param concurrency=$(CONCURRENCY) \
	--param alarmEmail=$(ALARM_EMAIL) $$(cat .cache/webhook.params)

.PHONY: package cold-start deploy remove aws-tools lock-aws

package: .cache/webhook.zip deploy/node_modules/ready
	$(OSLS) package $(OPTIONS) --param image=$(or $(IMAGE),$(PLACEHOLDER))

deploy: .cache/webhook.zip deploy/node_modules/ready
	$(OSLS) deploy $(OPTIONS) $(if $(IMAGE),--param image=$(IMAGE))
	@$(OSLS) info $(OPTIONS) --verbose | sed -n 's/^ *WebhookUrl:/Webhook URL:/p'

remove: .cache/webhook.zip deploy/node_modules/ready
	$(OSLS) remove $(OPTIONS)

cold-start: .cache/webhook.zip
	$(BIN)/python -m tests.aws.cold_start

.cache/webhook.zip: .venv/ready deploy/webhook_zip.py $(shell find guardrails pipeline app handlers -name '*.py')
	@mkdir -p .cache
	$(BIN)/python deploy/webhook_zip.py $@ > .cache/webhook.params

deploy/node_modules/ready: deploy/package-lock.json | node
	npm ci --prefix deploy --ignore-scripts --no-audit --no-fund --loglevel error
	@touch $@

aws-tools: .cache/aws/ready .cache/rie/ready deploy/node_modules/ready

.cache/aws/ready: tests/aws/tools.lock | $(UV)
	$(UV) venv -q --allow-existing --python $(PYTHON) $(@D)
	$(UV) pip sync -q --python $(@D) --require-hashes $<
	@touch $@

# AWS publishes its Lambda runtime emulator inside the SAM CLI.
.cache/rie/ready: tests/aws/rie.lock | $(UV)
	$(UV) pip install -q --python $(PYTHON) --target $(@D) --no-deps --require-hashes -r $<
	chmod +x $(@D)/samcli/local/rapid/aws-lambda-rie-*
	@touch $@

lock-aws: $(UV)
	$(UV) pip compile -q --group aws-tools --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate -o tests/aws/tools.lock
