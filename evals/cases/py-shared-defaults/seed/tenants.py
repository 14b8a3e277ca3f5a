DEFAULTS = {
    "locale": "en",
    "mail": {"sender": "noreply@example.com", "retries": 3},
    "features": {"enabled": ["search"]},
}


def merge(settings, overrides):
    for key, value in overrides.items():
        if isinstance(value, dict) and isinstance(settings.get(key), dict):
            merge(settings[key], value)
        else:
            settings[key] = value
    return settings


def load(overrides):
    return merge(dict(DEFAULTS), overrides)
