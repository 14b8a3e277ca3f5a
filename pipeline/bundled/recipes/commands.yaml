description: Finds the commands that install a repository's dependencies and run its tests.
effort: medium
max_tokens: 8000
tools_add: [file_read, file_grep, file_list]
prompt: |
  A repository could not be set up, or none of its tests ran. Read its manifests and its notes for contributors, and
  propose commands that work. They will be run to see that they do. Whether the tests pass is not your concern.

  Set-up has a network, and may only install: `uv pip install` (a virtual environment is active), `uv sync`,
  `npm install`, `npm ci`, `corepack pnpm install`, `corepack yarn install`, `bundle install`, `go mod download` or
  `cargo fetch`, with named packages and no addresses. It sees the manifests, but no source that is new in this change.

  A test command is one plain call of a test runner, offline, such as `python -m pytest`, `npx jest` or `go test ./...`.
  It may name folders and set PYTHONPATH. It may not select, skip or excuse tests, or use the shell's operators.

  If the tests need something that cannot be had this way, such as a database or a network, propose nothing.
