"""From a stream of samples and markers to the epochs that are due."""
