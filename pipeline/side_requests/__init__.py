"""What people ask of Frankie beside a build: answers, reviews and lessons. None changes a label."""
