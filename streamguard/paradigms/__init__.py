"""The kinds of BCI. Each says what its markers mean, and which rule gives its commands."""
