"""What a fit leaves behind: labels, descriptions, the summary, model files and checkpoints."""
