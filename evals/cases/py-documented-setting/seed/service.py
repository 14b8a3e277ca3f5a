def settings(environment):
    return {
        "host": environment.get("APP_HOST", "localhost"),
        "port": int(environment.get("APP_PORT", "8000")),
    }


def accepts(size, settings):
    return size <= 10 * 1024 * 1024
