PYTHON ?= python3
BIN := .venv/bin
UV := .tools/bin/uv
export UV_PYTHON_DOWNLOADS := never

# The sandbox sees a Node in /usr or in nvm's folder. Without one that has npm and is new enough,
# the project gets its own, laid out as nvm would.
NODE_FITS := parseInt(process.versions.node) >= 20 && process.execPath.startsWith("/usr/")
ifneq ($(shell command -v npm >/dev/null && node -p '$(NODE_FITS)' 2>/dev/null),true)
export NVM_DIR := $(CURDIR)/.cache/nvm
NODE := .cache/nvm/versions/node/v22/ready
export PATH := $(CURDIR)/$(dir $(NODE))bin:$(PATH)
endif

.PHONY: simulator node demo test test-tools bytecode quick faults bench lint rules-coverage lock schema install sandbox browser

demo: install sandbox
	$(BIN)/frankie demo

simulator: install sandbox
	$(BIN)/frankie simulator

# The linters need a core and the downloads a network, so they go side by side.
test: install
	$(MAKE) --no-print-directory -j2 lint test-tools
	$(BIN)/pytest -n 3 --dist worksteal

# One at a time, as the system's package manager has a lock.
test-tools:
	$(MAKE) --no-print-directory -j1 bytecode rules-coverage sandbox browser node aws-tools \
		.cache/schemas/ready .cache/runners/ready .cache/managers/ready

# Tests start hundreds of processes, and those that see the project read-only would each compile it.
bytecode: install
	@$(BIN)/python -m compileall -q -x evals/cases/ guardrails pipeline app handlers evals

quick: install sandbox node .cache/schemas/ready .cache/aws/ready
	$(BIN)/pytest -q -m "not slow" --ignore tests/stories

# The whole of the fault tests, of which `make test` runs a sample.
faults: install sandbox .cache/aws/ready
	$(BIN)/python -m tests.faults 1 10000
	$(BIN)/python -m tests.faults.every_call

# ROWS names the parts to run, as in `make bench ROWS="turns events"`.
bench: install sandbox $(if $(filter turns events,$(or $(ROWS),turns)),.cache/peers/ready)
	$(BIN)/python -m evals.bench $(ROWS) $(addprefix --repo ,$(REPOS))

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The rules are pure, so their own tests must take every branch, with no help from the stories.
rules-coverage: install
	$(BIN)/coverage run --branch --data-file=.cache/coverage --source=pipeline/rules -m pytest -q tests/pipeline/rules
	$(BIN)/coverage report --data-file=.cache/coverage --show-missing --skip-covered --fail-under=100

install: .venv/ready

# The sandbox sees its executor read-only, so it would compile it anew at each start.
sandbox:
	@scripts/need bwrap bubblewrap && scripts/need git git
	@$(PYTHON) -m compileall -q app/sandbox/executor

browser:
	@scripts/need chromium chromium

node: $(NODE)

.cache/nvm/versions/node/v22/ready: | install
	@scripts/install-node "$(CURDIR)/$(@D)"
	@touch $@

schema: install
	$(BIN)/python scripts/config-schema > docs/config.schema.json

lock: $(UV)
	$(UV) pip compile -q pyproject.toml --group dev --universal --python-version 3.11 \
		--generate-hashes --no-header --no-annotate -o requirements.lock

$(UV):
	@echo "Installing uv in .tools"
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/need - python3-venv
	@$(PYTHON) -m venv .tools
	@.tools/bin/pip install -q uv==0.14.0

.venv/ready: requirements.lock pyproject.toml | $(UV)
	@echo "Installing Frankie and its dependencies in .venv. The first time takes a minute or two."
	@$(UV) venv -q --allow-existing --python $(PYTHON) .venv
	@$(UV) pip sync -q --python .venv --compile-bytecode --require-hashes requirements.lock
	@$(UV) pip install -q --python .venv --no-deps --editable .
	@echo "Installed."
	@touch $@

# GitHub's published schemas, which the tests hold the simulator's traffic against.
.cache/schemas/ready: scripts/fetch-schemas | node
	scripts/fetch-schemas $(@D)
	@touch $@

# Real test runners, whose reports the tests read.
.cache/runners/ready: Makefile | node
	@scripts/need rspec ruby-rspec && scripts/need make make
	npm install --silent --prefix $(@D) --no-save --ignore-scripts \
		ava@6.4.1 borp@0.20.0 jasmine@5.4.0 jest@29.7.0 mocha@10.8.2 tap@16.3.10 tsx@4.19.2 uvu@0.5.6 vitest@2.1.9
	@touch $@

# Real package managers, whose lockfiles the tests update.
.cache/managers/ready: | install node
	npm install --silent --prefix $(@D) --no-save pnpm@10 yarn@1.22.22 berry@npm:@yarnpkg/cli-dist@4 bun@1
	$(UV) pip install -q --python .venv --target $(@D)/poetry 'poetry>=2,<3'
	@touch $@

# What the benchmark runs beside Frankie.
.cache/peers/ready: | $(UV) node
	$(UV) venv -q --allow-existing --python $(PYTHON) $(@D)/mini
	$(UV) pip install -q --compile-bytecode --python $(@D)/mini mini-swe-agent==2.4.6 litellm==1.115.1
	npm install --silent --prefix $(@D) --no-save --ignore-scripts probot@14.3.2
	@touch $@

include deploy/aws.mk
