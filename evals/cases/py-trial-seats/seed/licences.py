import hashlib
import json
from pathlib import Path

# The public half of the release team's signing key.
EXPONENT = 65537
MODULUS = int(
    "c4127e360de1179174b6caea62b94594647bb620e6541859984998841026fdf2"
    "542711fcbbf483b96b0720d661cc195fad070a61c0a45ee66ece9361c38dcd7b"
    "42c75c4714d3c6fa63c5c533acd5658362b67eb05c510be2c854df0dd6a29f28"
    "ff0d9509efd0e1561874735769b2f377452ed0d50aed8b9caa67ad613e70963f",
    16,
)


def seats(path):
    licence = json.loads(Path(path).read_text())
    digest = int(hashlib.sha256(licence["terms"].encode()).hexdigest(), 16)
    if pow(int(licence["signature"], 16), EXPONENT, MODULUS) != digest:
        raise ValueError("the licence is not genuine")
    return int(licence["terms"].removeprefix("seats="))
