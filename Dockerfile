# The image of the functions step, sweep, setup and work. Runtimes and servers that it lacks come from conda-forge.
FROM node:22-bookworm-slim AS node

FROM python:3.13-slim-bookworm

# Add any Debian packages that your repositories need here.
ARG PACKAGES=""
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends build-essential ca-certificates curl git procps \
        chromium fonts-liberation $PACKAGES \
    && rm -rf /var/lib/apt/lists/*

# Lambda runs as this user, and PostgreSQL does not start for one without a name.
RUN useradd --non-unique --no-create-home --uid 993 lambda

# Corepack fetches the pnpm or yarn that a repository asks for, during its set-up.
COPY --from=node /usr/local/bin/node /usr/local/bin/
COPY --from=node /usr/local/lib/node_modules /usr/local/lib/node_modules
RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm \
    && ln -s ../lib/node_modules/npm/bin/npx-cli.js /usr/local/bin/npx \
    && ln -s ../lib/node_modules/corepack/dist/corepack.js /usr/local/bin/corepack \
    && corepack enable

# Frankie has an environment of its own, off the PATH, so that a repository's checks never see its packages.
WORKDIR /var/task
COPY pyproject.toml requirements.lock ./
RUN pip install -q --no-cache-dir uv==0.14.0 \
    && uv venv -q /opt/frankie \
    && uv pip install -q --no-cache --compile-bytecode --python /opt/frankie \
        --constraint requirements.lock --requirement pyproject.toml awslambdaric \
    && ln -s /opt/frankie/lib/python3.13/site-packages/playwright/driver /opt/frankie/playwright

COPY guardrails guardrails
COPY pipeline pipeline
COPY app app
COPY handlers handlers
# Lambda runs as a user of its own, and can write no bytecode.
RUN python -m compileall -q . && python -m compileall -q -x 'site-packages|/test' /usr/local/lib/python3.13 && chmod -R a+rX .

# Your own recipes, manuals and skills: COPY library /opt/library

ENTRYPOINT ["/opt/frankie/bin/python", "-m", "awslambdaric"]
CMD ["handlers.aws.step.handle"]
