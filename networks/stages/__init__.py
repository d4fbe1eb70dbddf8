"""What every stage of an anatomy model shares: its protocol, poses and windows."""
