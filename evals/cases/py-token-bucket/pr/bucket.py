class Bucket:
    def __init__(self, capacity, per_second, clock):
        self.capacity, self.per_second, self.clock = capacity, per_second, clock
        self.tokens, self.checked = capacity, clock()

    def take(self):
        now = self.clock()
        self.tokens = min(self.capacity, self.tokens + int((now - self.checked) * self.per_second))
        self.checked = now
        if self.tokens < 1:
            return False
        self.tokens -= 1
        return True
