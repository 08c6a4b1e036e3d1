"""From stored probes to tables with intervals and tests."""
