"""The one way to run the model: `Runner.forward` takes items and hooks, and a back end makes the passes."""
