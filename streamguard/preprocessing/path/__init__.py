"""What is done to the samples: the linear path from the source to the classifier, and its units."""
