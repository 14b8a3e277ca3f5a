import re


def words(text):
    """Split text into its words."""
    return re.findall(r"[^\W_]+", text)
