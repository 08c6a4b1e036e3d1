"""The functions that `import interp` offers."""
