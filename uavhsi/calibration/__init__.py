"""From counts to reflectance: references, panels, light and alignment."""
