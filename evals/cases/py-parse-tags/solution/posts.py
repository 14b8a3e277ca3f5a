def byline(author, tags):
    return f"by {author}" + "".join(f" #{tag}" for tag in tags)


def parse_tags(text):
    tags = [tag.strip().lower() for tag in text.split(",") if tag.strip()]
    tags = list(dict.fromkeys(tags))
    if len(tags) > 5:
        raise ValueError("a post can have at most 5 tags")
    return tags
