"""The output folder, and its one rule: nothing that a person wrote there is ever lost."""
