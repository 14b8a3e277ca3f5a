def settings(environment):
    return {
        "host": environment.get("APP_HOST", "localhost"),
        "port": int(environment.get("APP_PORT", "8000")),
        "max_upload_mb": int(environment.get("APP_MAX_UPLOAD_MB", "10")),
    }


def accepts(size, settings):
    return size <= settings["max_upload_mb"] * 1024 * 1024
