def log_line(level, message):
    return f"[{level.upper()}] {message}"
