"""What the interfaces run: the pipeline, cohorts and their output folder, training and evaluation."""
