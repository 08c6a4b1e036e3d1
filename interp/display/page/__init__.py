"""The frame that every page has, and filling its templates."""
