"""What a person starts: the command line, and the apps for MONAI's hosts."""
