import time


def retry(action, attempts=3, sleep=time.sleep, max_delay=30):
    """Call `action` until it stops raising ConnectionError."""
    for attempt in range(attempts):
        try:
            return action()
        except ConnectionError:
            if attempt == attempts - 1:
                raise
            sleep(min(2**attempt, max_delay))
