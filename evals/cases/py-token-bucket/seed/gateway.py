def handle(request, allow=lambda: True):
    return (200, request.upper()) if allow() else (429, "slow down")
