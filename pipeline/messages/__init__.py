"""All that Frankie says. Anyone else's text goes through `pipeline.text.markdown` first."""
