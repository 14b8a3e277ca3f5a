def tidy(text):
    return " ".join(text.split())


def shorten(text, width):
    if len(text) <= width:
        return text
    cut = text[: width - 1]
    if " " in text[:width]:
        cut = text[:width].rpartition(" ")[0].rstrip()
    return cut + "…"
