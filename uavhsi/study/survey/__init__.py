"""What the files of a folder are, judging by what they hold, for a first study file."""
