"""Playing a recording through a guard, the table of attempts that results, and its score."""
