"""Read and write the text that people type: Markdown, commands, specs and commit messages."""
