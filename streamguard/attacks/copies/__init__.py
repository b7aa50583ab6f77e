"""Differentiable copies of models that offer no gradients, so that they can be attacked as hard as any."""
