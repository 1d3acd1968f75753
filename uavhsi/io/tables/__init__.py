"""Tables, vector files and spectrometer files."""
