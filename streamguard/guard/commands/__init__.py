"""The last stage: from accepted epochs to one command for one intention."""
