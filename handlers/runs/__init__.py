"""What the dashboard and the commands about runs share: finding runs, and describing them."""
