def byline(author, tags):
    return f"by {author}" + "".join(f" #{tag}" for tag in tags)
