"""The one input layer: whatever users hold becomes a Table, or a Tally of moments."""
