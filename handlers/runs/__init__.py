"""What `frankie runs`, `show`, `cancel` and the dashboard share: finding runs, and putting them into words."""
