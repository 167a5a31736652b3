"""Results and progress for people: terminal text and report.html."""
