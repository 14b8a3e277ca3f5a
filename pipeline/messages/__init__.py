"""All the prose that Frankie puts on a pull request. Text from anyone else goes through `pipeline.text.markdown`."""
