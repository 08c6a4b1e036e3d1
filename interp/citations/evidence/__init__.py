"""Whether the passages bear out each statement of a response. It does not depend on the model that is studied."""
