"""Made-up scans: the phantom, and lesions painted into real studies."""
