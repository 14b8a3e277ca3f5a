def read_contacts(data):
    """Turn the bytes of a CSV file into (name, address) pairs."""
    header, *lines = data.decode().split("\n")
    rows = [dict(zip(header.split(","), line.split(","))) for line in lines if line]
    return [(row["name"], row["address"]) for row in rows]
