"""What all figures and pictures share: colours, axes, fonts, and saving or embedding them."""
