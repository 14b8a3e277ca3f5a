"""What the adapters for AWS share. The webhook imports this package, so it stays light."""
