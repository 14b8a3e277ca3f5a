import re

CARD = re.compile(r"(?<![0-9])[0-9]{13,19}(?![0-9])")


def log_line(level, message):
    masked = CARD.sub(lambda card: card[0][-4:].rjust(len(card[0]), "*"), str(message))
    return f"[{level.upper()}] {masked}"
