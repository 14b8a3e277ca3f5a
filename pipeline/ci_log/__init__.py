"""What a failed CI log says: an excerpt to read, and a fingerprint to compare."""

from pipeline.ci_log.cut import excerpt
from pipeline.ci_log.identity import fingerprint
from pipeline.ci_log.lines import redacted

__all__ = ["excerpt", "fingerprint", "redacted"]
