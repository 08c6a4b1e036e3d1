"""What everything else stands on: errors, files, text, settings, manifests, the matcher and statistics."""
