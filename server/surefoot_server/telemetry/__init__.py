"""What the orchestrator tells its operators: its log, metrics and traces."""
