"""Results for people and for other programs, made from the JSON summaries alone."""
