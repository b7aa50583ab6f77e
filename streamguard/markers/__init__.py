"""From what a stimulus program sends to what the guard believes."""
