import time


def retry(action, attempts=3, sleep=time.sleep):
    """Call `action` until it stops raising ConnectionError."""
    for attempt in range(attempts):
        try:
            return action()
        except ConnectionError:
            if attempt == attempts - 1:
                raise
            sleep(1)
