"""What is computed inside the model, one module each. None imports torch before a worker calls it."""
